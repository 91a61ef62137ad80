"""Files are read as their authors see them."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxkit_indexers.source.records import Skip
from ctxkit_indexers.source.text import decode, encoding_of, is_surely_binary, lines_of, to_text


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        *((encoding, "naïve 日本語 🎉") for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "utf-16-le")),
        ("utf-16-be", "naïve"),
        ("utf-16-le", "plain"),
        ("cp1250", "vrátí počet řádků"),
        ("cp1254", "Kullanıcı girişi"),
        ("latin-1", "Größe der Übersicht"),
        ("latin-1", "é"),
        ("latin-1", "© 2001 José Muñoz, São Paulo"),
        ("latin-1", "informações não são válidas"),
        ("cp1252", "“Don’t” pay €5 — it’s free…"),
        ("shift_jis", "合計金額を計算する"),
        ("euc_jp", "合計金額を計算する"),
        ("gbk", "计算订单的总金额"),
        ("gbk", "用户"),
        ("big5", "計算訂單的總金額"),
        ("euc_kr", "주문의 총 금액을 계산합니다"),
        ("cp1251", "Вычисляет общую сумму заказа и возвращает её покупателю"),
    ],
)
def test_the_encoding_is_found_from_one_comment(encoding, comment):
    text = f"// {comment}\nint total(void) {{ return 1; }}\n"
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("name", "declaration"),
    [
        ("a.py", "# -*- coding: iso-8859-2 -*-"),
        ("tool", "#!/usr/bin/python\n# coding=iso-8859-2"),
        ("a.xml", '<?xml version="1.0" encoding="ISO-8859-2"?>'),
    ],
)
def test_a_declared_encoding_is_believed(name, declaration):
    text = f"{declaration}\nŁódź\n"
    assert decode(text.encode("iso-8859-2")) == text


@pytest.mark.parametrize("declared", ["nonsense", "ascii", "hex", "unicode_escape", "utf-16"])
def test_a_declaration_that_cannot_be_right_is_passed_over(declared):
    text = f"# coding: {declared}\nname = 'café\\n'\n"
    assert decode(text.encode("latin-1")) == text


@pytest.mark.parametrize("comment", ["Größe der Übersicht", "合計金額を計算する", "Вычисляет сумму"])
@pytest.mark.parametrize("damage", [b"\xff", b"\x92", "計".encode()[:2]])
def test_a_damaged_byte_in_utf8_costs_one_character(comment, damage):
    assert decode(f"// {comment}\n// a".encode() + damage + b"b\n") == f"// {comment}\n// a\ufffdb\n"


@given(st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe"]), st.binary(max_size=40))
def test_the_kept_encoding_gives_the_same_text_again(mark, data):
    assert to_text(mark + data, encoding_of(mark + data)) == to_text(mark + data)


@pytest.mark.parametrize("data", [b"\x7fELF\x02\x01\x01" + bytes(60), bytes(100), bytes(range(1, 256)) * 4])
def test_a_binary_is_skipped_whatever_its_name(data):
    assert decode(data) == Skip("binary")


@given(st.text("a\u0100\u4e00\U00010000\0", max_size=9), st.sampled_from(["utf-8", "utf-16", "utf-32", "utf-32-be"]))
def test_only_a_text_with_a_nul_is_taken_for_binary_without_a_guess(text, encoding):
    assert "\0" in text or not is_surely_binary(text.encode(encoding))
    assert is_surely_binary(f"{text}\0".encode("utf-32"))


@given(st.lists(st.sampled_from([b"\n", b"word ", *(bytes([code]) for code in range(0x80, 0xFE))])).map(b"".join))
def test_a_wrong_guess_still_keeps_the_line_numbers(data):
    assert decode(data).count("\n") == data.count(b"\n")


def test_a_pack_on_a_warm_index_does_not_load_the_decoder(tmp_path):
    (tmp_path / "cart.py").write_bytes("def total():\n    return 'Größe der Übersicht'\n".encode("latin-1"))
    script = (
        "import sys, ctxkit\n"
        "with ctxkit.open(sys.argv[1], config={'embeddings': {'backend': 'none'}}) as repo:\n"
        "    print('\\xdcbersicht' in repo.pack('total', tokenizer='bytes').text, 'bs4' in sys.modules)"
    )
    cold, warm = (subprocess.check_output([sys.executable, "-c", script, tmp_path]).split() for _ in range(2))
    assert (cold, warm) == ([b"True", b"True"], [b"True", b"False"])


def test_lines_end_only_where_git_ends_them():
    assert lines_of("a\r\nb\fc\u2028d\re\n\nlast") == ["a", "b\fc\u2028d\re", "", "last"]
    assert lines_of("") == []
