import os
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub.constants  # noqa: F401  It reads HF_ENDPOINT once: not while a test has changed it.
import pytest
import requests
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.models import downloads
from ctxkit_indexers.models import tokenizers as loading
from ctxkit_indexers.models.o200k import PieceCounts, separable_parts
from ctxkit_indexers.models.tokenizers import load_tokenizer
from loopback import serve
from vocabulary import FILE_NAME

VOCABULARY = Path(os.environ["TIKTOKEN_CACHE_DIR"], FILE_NAME)
GPT2 = "hf:openai-community/gpt2"


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A first run with no vocabulary, where a server of our own stands in for tiktoken's host and the hub."""
    load_tokenizer(GPT2)
    get = requests.get
    with serve() as host:
        monkeypatch.setattr(requests, "get", lambda url, **more: get(f"{host.url}/{url.rpartition('/')[2]}", **more))
        monkeypatch.setattr(loading, "_loaded", {})
        monkeypatch.setenv("HF_ENDPOINT", host.url)
        monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
        monkeypatch.setenv("CTXKIT_CACHE_DIR", str(tmp_path / "cache"))
        yield host


def in_a_new_process(**options):
    loading._loaded.clear()
    tokenizer, warnings = load_tokenizer("o200k_base", **options)
    return tokenizer.name.partition("@")[0], warnings


@given(st.lists(st.text(st.characters()) | st.sampled_from(["<|endoftext|>", "\r\n", "    ", "\udcff"])).map("".join))
def test_the_default_count_is_tiktokens_and_bytes_never_count_less(o200k, text):
    count = load_tokenizer("o200k_base")[0].count(text)
    assert len(o200k.encode_ordinary(text)) == count <= load_tokenizer("bytes")[0].count(text)


@pytest.fixture(scope="module")
def pieces():
    return PieceCounts(VOCABULARY.read_bytes())


FRAGMENTS = [
    "\r\n",
    "\n",
    "  ",
    " ",
    "/",
    "'s",
    "'LL",
    "'",
    "HTTP",
    "Server",
    "parse",
    "12345",
    "—",
    "É",
    "ß",
    "×",
    "🙂",
]


@given(st.lists(st.text(st.characters(max_codepoint=127)) | st.sampled_from(FRAGMENTS), max_size=30).map("".join))
def test_counts_without_the_encoder_are_tiktokens(o200k, pieces, text):
    assert pieces.count(text) == len(o200k.encode_ordinary(text))


@given(st.lists(st.sampled_from([*"\n\n\n\r \t/;a1'\f\x1c\x85\xa0\u0301\u2028東", "'s"]), max_size=12).map("".join))
def test_the_tokens_of_separable_parts_are_those_of_the_whole(o200k, text):
    tokens = [token for part in separable_parts(text) for token in o200k.encode_ordinary(part)]
    assert tokens == o200k.encode_ordinary(text)


def test_every_character_is_counted_as_tiktoken_counts_it_or_is_left_to_it(o200k, pieces):
    characters = (chr(code) for code in range(sys.maxunicode + 1))
    for each in (each for each in characters if each < "\u0400" or unicodedata.category(each)[0] in "PSZ"):
        text = f"a{each}the {each}{each}\nA{each}B  {each}1'{each}"
        assert pieces.count(text) in (None, len(o200k.encode_ordinary(text))), each


@pytest.mark.parametrize("odd", ["東京", "e\u0301", "\udcff", "=" * 300, "word " * 200_000], ids=range(5))
def test_a_brief_use_builds_the_encoder_only_for_a_text_that_needs_it(o200k, monkeypatch, odd):
    built = []
    monkeypatch.setattr(loading, "_loaded", {})
    monkeypatch.setattr(loading, "build_encoding", lambda *_: built.append(o200k) or o200k)
    tokenizer, _ = load_tokenizer(lazy=True)
    assert tokenizer.count("def café():\n") == len(o200k.encode_ordinary("def café():\n")) and not built
    assert tokenizer.count(odd) == len(o200k.encode_ordinary(odd)) and len(built) == 1


@pytest.mark.parametrize("character", " \ta=")
def test_a_long_run_of_one_character_is_counted(o200k, character):
    expected = 11 * len(o200k.encode_ordinary(character * 100_000))
    assert load_tokenizer("o200k_base")[0].count(character * 1_100_000 + "x") == pytest.approx(expected, rel=0.01)


def test_threads_share_one_tokenizer(monkeypatch):
    monkeypatch.setattr(loading, "_loaded", {})
    with ThreadPoolExecutor(4) as pool:
        assert len({id(tokenizer) for tokenizer, _ in pool.map(load_tokenizer, [GPT2] * 4)}) == 1


def test_a_hub_tokenizer_reads_special_strings_as_text():
    tokenizer, warnings = load_tokenizer(GPT2)
    assert (tokenizer.count("hello world"), warnings) == (2, ())
    assert tokenizer.count("<|endoftext|>") > 1 and tokenizer.count("\udcff") > 0


def test_a_tokenizer_file_is_neither_padded_nor_truncated(tmp_path):
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, unk_token="?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.enable_padding(length=4)
    words.enable_truncation(4)
    words.save(str(tmp_path / "tokenizer.json"))
    tokenizer, _ = load_tokenizer(str(tmp_path / "tokenizer.json"))
    assert (tokenizer.count("a"), tokenizer.count("a " * 9)) == (1, 9)
    assert tmp_path.name not in tokenizer.name


def test_users_may_bring_a_function_or_an_object():
    assert load_tokenizer(len)[0].count("abc") == 3
    own = SimpleNamespace(name="mine", count=len)
    assert load_tokenizer(own) == (own, ())


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("o200k", "Did you mean 'o200k_base'"),
        ("org/model", "Did you mean 'hf:org/model'"),
        ("", "tokenizer.json"),
        ("hf:", "needs a model's name"),
        ("missing/tokenizer.json", "cannot be read"),
        (3, "A tokenizer is"),
    ],
)
def test_a_wrong_choice_gets_a_remedy(choice, message):
    with pytest.raises(UsageError, match=message):
        load_tokenizer(choice)


def test_a_hub_tokenizer_that_was_asked_for_is_never_replaced(host):
    with pytest.raises(CtxkitError, match="could not be downloaded"):
        load_tokenizer("hf:org/missing")


def test_the_vocabulary_is_downloaded_once(host):
    host.files["/o200k_base.tiktoken"] = VOCABULARY.read_bytes()
    assert in_a_new_process() == in_a_new_process() == ("o200k_base", ())
    assert len(host.requests) == 1


@pytest.mark.parametrize("fault", ["missing", "silent", "login page"])
def test_without_the_vocabulary_gpt2_counts_and_the_host_is_not_waited_for_again(host, monkeypatch, tmp_path, fault):
    monkeypatch.setattr(downloads, "ANSWER_SECONDS", 0.5 if fault == "silent" else 30)
    host.silent = fault == "silent"
    host.files = {"/o200k_base.tiktoken": b"<html>"} if fault == "login page" else {}
    name, [warning] = in_a_new_process()
    assert name == GPT2 and "openai-community/gpt2" in warning and "ctxkit download" in warning
    assert in_a_new_process() == (name, (warning,)) and len(host.requests) == 1
    if fault == "missing":
        (tmp_path / "o200k_base.tiktoken").write_bytes(VOCABULARY.read_bytes())
        assert in_a_new_process() == ("o200k_base", ())


def test_with_no_hub_either_bytes_count_until_a_retry_succeeds(host, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    name, [warning] = in_a_new_process()
    assert name == "bytes" and "bytes" in warning
    host.files["/o200k_base.tiktoken"] = VOCABULARY.read_bytes()
    assert load_tokenizer("o200k_base", retry=True)[0].name == "o200k_base"


def test_preparing_a_vocabulary_that_is_here_does_not_load_it(monkeypatch):
    monkeypatch.setattr(loading, "_loaded", {})
    assert loading.prepare_tokenizer("o200k_base") == () and not loading._loaded


def test_preparing_a_vocabulary_that_cannot_be_had_warns(host):
    [warning] = loading.prepare_tokenizer("o200k_base")
    assert "could not be downloaded" in warning
