"""Awkward files, through the public API."""

import contextlib
import ctypes
import json
import os
import random
import string
import subprocess

import pytest

import ctxkit
import remembering
from ctxkit.cli import main
from ctxkit_indexers.chunking import grammars
from fake_chat import serve_chat
from samples import NO_VECTORS

ROOMY = 20_000
TOTAL = "def order_total(items):\n    return sum(items)\n"
TOKEN = "ghp_" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))


@pytest.fixture
def repo_of(tmp_path):
    with contextlib.ExitStack() as stack:

        def build(files, folder="repo", config=NO_VECTORS, **options):
            root = tmp_path / folder
            root.mkdir(exist_ok=True)
            for path, content in files.items():
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_bytes(content if isinstance(content, bytes) else content.encode())
            return stack.enter_context(ctxkit.open(root, config=config, **options))

        yield build


@pytest.fixture
def bound_by_permissions():
    """Root reads anything, so this thread gives up its Linux capabilities for the length of the test."""
    if os.geteuid():
        yield
        return
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective, sets[0] = sets[0], 0
    assert libc.capset(header, sets) == 0
    yield
    sets[0] = effective
    assert libc.capset(header, sets) == 0


def places(pack):
    return [(span.path, span.start_line, span.end_line, span.form) for span in pack.spans]


def is_found(repo, query, path, line):
    return any(hit.path == path and hit.start_line <= line <= hit.end_line for hit in repo.search(query))


def test_every_encoding_packs_as_its_utf8_twin_does(repo_of):
    comments = {
        "utf-8-sig": "naïve 🎉",
        "utf-16": "σύνολο 🎉",
        "latin-1": "Größe der Übersicht",
        "cp1252": "“Don’t” pay €5 — it’s free…",
        "shift_jis": "合計金額を計算する",
        "gbk": "计算订单的总金额",
        "iso-8859-2": "coding: iso-8859-2, Łódź",
    }
    texts = {encoding: f"# {comment}\n{TOTAL}" for encoding, comment in comments.items()}
    mixed = repo_of({f"{encoding}.py": text.encode(encoding) for encoding, text in texts.items()})
    twin = repo_of({f"{encoding}.py": text for encoding, text in texts.items()}, "twin")
    pack, expected = (repo.pack("order_total", budget=ROOMY) for repo in (mixed, twin))
    assert (pack.text, places(pack)) == (expected.text, places(expected))
    assert all(comment in pack.text for comment in comments.values())


@pytest.mark.parametrize(
    "text",
    [
        ("a = 1\n\n\n" + TOTAL).replace("\n", "\r\n"),
        "a = 1\n\n\n" + TOTAL.rstrip(),
        "a = 1\n\f\nb = '\f\v'\n\f\n" + TOTAL,
        "a = 'one\u2028two\u2029three\x85four'\n\n\n" + TOTAL,
        "# one\r# two\na = 1\n\n" + TOTAL,
    ],
    ids=["CRLF", "no final newline", "form feeds", "U+2028", "lone CR"],
)
def test_line_numbers_agree_with_git_grep(repo_of, tmp_path, text):
    repo = repo_of({"cart.py": text})
    grep = subprocess.check_output(["git", "grep", "--no-index", "-hn", "def order_total"], cwd=tmp_path / "repo")
    line, hit = int(grep.partition(b":")[0]), repo.search("order_total")[0]
    assert (hit.start_line, hit.end_line) == (line, line + 1)
    pack = repo.pack("order_total", budget=ROOMY)
    assert pack.spans[-1].end_line == line + 1
    shown = pack.text.partition(f"@@ 1-{line + 1}\n")[2].split("\n")
    assert shown[line - 1].startswith("def order_total")


def test_any_script_works_in_paths_identifiers_and_queries(repo_of, tmp_path):
    names = {
        "café/crème.py": "größe_berechnen",
        "订单/合计.py": "计算总额",
        "🎉.py": "праздник",
        "my folder/two words.py": "spaced",
        'it\'s "quoted".py': "quoting",
        "-rf.py": "dashed",
    }
    repo = repo_of({path: f"def {name}():\n    return '🎉'\n" for path, name in names.items()})
    subprocess.run(["git", "init", "-q"], cwd=tmp_path / "repo", check=True)
    for path, name in names.items():
        assert repo.search(name)[0].path == path
    assert {span.path for span in repo.pack("计算总额", budget=ROOMY).spans} == set(names)


def test_no_budget_cuts_a_character_in_half(repo_of):
    line = "    print('🎉👩‍👩‍👧𠮷野家')"
    repo = repo_of({"party.py": "def party():\n" + f"{line}\n" * 8})
    texts = [repo.pack("party", budget=budget).text for budget in range(0, 400, 7)]
    for text in texts:
        assert text.replace(line, "").count("print") == 0
        assert "\ufffd" not in text
    assert line in texts[-1]


def test_a_name_that_is_not_utf8_is_listed(repo_of):
    status = repo_of({os.fsdecode(b"caf\xe9.py"): TOTAL, "cart.py": TOTAL}).status()
    assert (status.files, status.skipped) == (1, {"caf\\xe9.py": "name is not UTF-8"})


def test_upper_case_extensions_and_shebangs_give_the_language(repo_of):
    files = {"CART.PY": TOTAL, "bin/total": "#!/usr/bin/env python3\n" + TOTAL, "bin/run": "#!/bin/sh\ngo() { :; }\n"}
    assert repo_of(files).status().languages == {"python": 2, "shell": 1}


def test_a_special_token_is_plain_text(repo_of, o200k):
    pack = repo_of({"stop.py": 'STOP = "<|endoftext|>"\n'}).pack("Where is <|endoftext|> used?", budget=ROOMY)
    assert 'STOP = "<|endoftext|>"' in pack.text
    assert pack.tokens == len(o200k.encode_ordinary(pack.text))


@pytest.mark.parametrize("style", ["tagged", "markdown"])
def test_a_file_cannot_end_or_forge_a_frame(repo_of, tmp_path, style):
    repo = repo_of({"notes.txt": "refund policy\n"}, config=NO_VECTORS | {"pack": {"format": style}})
    for _ in range(3):  # Each round feeds the file the frame that was chosen to hold it.
        content = repo.pack("refund policy", budget=ROOMY).text + "\n```\n~~~\nlast words\n"
        (tmp_path / "repo/notes.txt").write_text(content, encoding="utf-8")
        pack = repo.pack("refund policy", budget=ROOMY)
        assert all(line in pack.text for line in content.split("\n"))
        closing = pack.text.rpartition("last words\n")[2].split("\n")[0]
        assert closing not in content
        opening_of_span = pack.text.partition(content.rstrip("\n"))[0].split("\n")[-2]
        assert not any(line.startswith(opening_of_span.split()[0] + " ") for line in content.split("\n"))


@pytest.mark.parametrize(
    "damage",
    [
        "def broken(:\n    return stray_word +\n",
        "<<<<<<< HEAD\nrate = stray_word\n=======\nrate = 2\n>>>>>>> other\n",
        "def half_typed():\n    call(stray_word, [\n",
    ],
    ids=["syntax error", "merge markers", "half-typed"],
)
def test_the_rest_of_a_damaged_file_is_still_split_into_definitions(repo_of, damage):
    text = f"def before():\n    return 1\n\n\n{damage}\n\ndef after():\n    return 2\n"
    repo = repo_of({"cart.py": text})
    assert [repo.search(name)[0].name for name in ("before()", "after()")] == ["before", "after"]
    assert is_found(repo, "stray_word", "cart.py", 6)
    pack = repo.pack("stray_word", budget=ROOMY)
    assert all(line in pack.text for line in text.split("\n"))


def test_nesting_5000_deep_is_split_as_text_and_listed(repo_of):
    repo = repo_of({"deep.js": "const marker_word =\n" + "[\n" * 5000 + "]\n" * 5000})
    assert "nested too deeply" in repo.status().skipped["deep.js"]
    assert is_found(repo, "marker_word", "deep.js", 1)


def test_a_file_on_which_the_parser_crawls_is_split_as_text_and_listed(repo_of, monkeypatch, tmp_path):
    monkeypatch.setenv("CTXKIT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(grammars, "_BACKSTOP_CPU_SECONDS", -1)  # A real crawl would take the whole allowance.
    repo = repo_of({"slow.py": "marker_word = 1\n" + TOTAL * 500})
    assert "too slow" in repo.status().skipped["slow.py"]
    assert is_found(repo, "marker_word", "slow.py", 1)


def test_what_no_person_reads_is_skipped_and_listed(repo_of):
    unwanted = {
        "huge.js": ("order_total();" * 360_000, "over 2,000,000 bytes"),
        "bundle.js": ("order_total();" * 5000, "minified"),
        "package-lock.json": ('{"name": "order_total"}', "lock file"),
        "bundle.js.map": ('{"names": ["order_total"]}', "source map"),
        "native.py": (b"\x7fELF\x02\x01\x01\0\0\0order_total", "binary"),
        "orders.csv": ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer"),
        "cart.pb.go": ("// Code generated by a tool. DO NOT EDIT.\npackage order_total\n", "generated"),
    }
    repo = repo_of({"cart.py": TOTAL} | {path: content for path, (content, _) in unwanted.items()})
    assert repo.status().skipped == {path: reason for path, (_, reason) in unwanted.items()}
    assert {span.path for span in repo.pack("order_total", budget=ROOMY).spans} == {"cart.py"}


def test_a_file_that_looks_generated_or_minified_can_be_kept_and_a_secret_cannot(repo_of, tmp_path):
    generated = "# Code generated by a tool. DO NOT EDIT.\n" + TOTAL
    files = {"kept/api.py": generated, "kept/a.min.js": "order_total();\n", "other/api.py": generated}
    files |= {"kept/.env": "A=1\n", "kept/key": "-----BEGIN " + "PRIVATE KEY-----\nhunter2\n"}
    repo = repo_of(files | {"ctxkit.toml": '[index]\nkeep = ["kept/"]\n'})
    assert repo.status().skipped == {"kept/.env": "secret file", "kept/key": "secret file", "other/api.py": "generated"}
    assert {hit.path for hit in repo.search("order_total")} >= {"kept/api.py", "kept/a.min.js"}
    assert repo_of(files, "twin").status().files == 0
    with ctxkit.open([tmp_path / "repo", tmp_path / "twin"], config=NO_VECTORS) as both:
        assert {"repo/kept/api.py", "twin/kept/api.py"} - both.status().skipped.keys() == {"repo/kept/api.py"}
    for command in ("init", "add .", "commit -m first"):
        subprocess.run(["git", *command.split()], cwd=tmp_path / "repo", check=True, capture_output=True)
    (tmp_path / "repo/kept/api.py").write_text(generated.replace("sum(", "max("))
    assert all(line in repo.diff().text for line in ("sum(items)", "max(items)"))


def test_a_notebook_gives_its_cells_and_not_its_outputs(repo_of):
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": ["zebra\n"]},
        {"output_type": "display_data", "metadata": {}, "data": {"image/png": "iVBORw0KGgo" * 300}},
    ]
    cell = {"cell_type": "code", "metadata": {}, "outputs": outputs, "source": TOTAL.splitlines(keepends=True)}
    repo = repo_of({"study.ipynb": json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4}, indent=1)})
    assert repo.search("order_total")[0].path == "study.ipynb"
    assert not repo.search("zebra")
    text = repo.pack("order_total", budget=ROOMY).text
    assert "def order_total" in text
    assert "zebra" not in text
    assert "iVBOR" not in text


@pytest.mark.parametrize("files", [{}, {"empty.py": "", "blank.md": "\n \n"}], ids=["no files", "empty files"])
def test_emptiness_gives_an_empty_pack(repo_of, files):
    repo = repo_of(files)
    repo.index()
    assert repo.pack("order_total", budget=ROOMY).spans == ()
    assert not repo.search("order_total")
    assert (repo.status().units, repo.status().skipped) == (0, {})


def test_a_named_pipe_is_listed(repo_of, tmp_path):
    repo = repo_of({"cart.py": TOTAL})
    os.mkfifo(tmp_path / "repo/pipe.py")
    assert repo.status().skipped == {"pipe.py": "not a regular file"}
    assert repo.search("order_total")[0].path == "cart.py"


def test_what_is_unreadable_is_listed_until_it_can_be_read(repo_of, tmp_path, bound_by_permissions):
    repo = repo_of({"cart.py": TOTAL, "closed.py": TOTAL, "vault/cart.py": TOTAL})
    closed = [tmp_path / "repo/closed.py", tmp_path / "repo/vault"]
    for path in closed:
        path.chmod(0)
    assert repo.status().skipped == {"closed.py": "unreadable", "vault": "unreadable"}
    assert {span.path for span in repo.pack("order_total", budget=ROOMY).spans} == {"cart.py"}
    for path in closed:
        path.chmod(0o700)
    assert (repo.status().files, repo.status().skipped) == (3, {})


def test_secret_files_are_skipped_and_listed(repo_of):
    secrets = {
        ".env": "PAYMENT_KEY=hunter2\n",
        "keys/id_rsa": "hunter2\n",
        "keys/deploy": "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nhunter2\n",
        ".aws/credentials": "[default]\nkey = hunter2\n",
        "service.json": '{"type": "authorized_user", "refresh": "hunter2"}',
    }
    repo = repo_of(secrets | {".env.example": "PAYMENT_KEY=\n"})
    assert repo.status().skipped == dict.fromkeys(secrets, "secret file")
    pack = repo.pack("PAYMENT_KEY in .env and keys/id_rsa", budget=ROOMY)
    assert {span.path for span in pack.spans} == {".env.example"}
    assert "hunter2" not in pack.text


def test_a_token_in_source_reaches_no_pack_no_model_and_no_cache(repo_of, tmp_path, monkeypatch):
    embedded = []

    class Recorder:
        name = "recorder"

        def embed(self, texts):
            embedded.extend(texts)
            return [[1.0, len(text)] for text in texts]

    monkeypatch.setenv("CTXKIT_CACHE_DIR", str(tmp_path / "cache"))
    files = {
        "client.py": f'def connect():\n    before = 1\n    login("{TOKEN}")\n    return before\n',
        "header.py": f'def reconnect(key="{TOKEN}"):\n    """Uses {TOKEN}."""\n    return key\n',
        "notes.md": f"# Connect with {TOKEN}\n\nThen wait.\n",
        "package.json": f'{{\n"name": "connect",\n"token": "{TOKEN}"\n}}\n',
    }
    repo = repo_of(files, config={}, embedder=Recorder())
    repo.index()
    pack = repo.pack("connect", budget=ROOMY)
    assert [place[1:3] for place in places(pack) if place[0] == "client.py"] == [(1, 2), (4, 4)]
    assert any("secret" in warning for warning in pack.warnings)
    assert any("connect" in text for text in embedded)
    smaller = [repo.pack("reconnect", budget=budget) for budget in range(40, 200, 20)]
    stored = [path.read_bytes() for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert TOKEN[4:16].lower() not in repr((pack, smaller, repo.search("connect"), embedded, stored)).lower()


def test_a_token_in_source_reaches_no_memory_of_its_code_and_no_chat_model(repo_of, tmp_path, monkeypatch):
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path / "data"))
    source = f'def connect(host):\n    login("{TOKEN}")\n    return host\n\n\ndef again(key="{TOKEN}"):\n    pass\n'
    repo = repo_of({"client.py": source, "ctxkit.toml": '[embeddings]\nbackend = "none"\n'})
    with remembering.opened(tmp_path / "data", repo) as memory:
        memory.remember(f"It logs in with {TOKEN} first.", about=["connect", "again", "client.py:2-2"])
        recalled = memory.recall("logs in")
        assert len(recalled[0].anchors) >= 2
    call = {"id": "1", "type": "function", "function": {"name": "read", "arguments": '{"path": "client.py"}'}}
    reading = 200, {"choices": [{"message": {"role": "assistant", "tool_calls": [call]}}]}
    with serve_chat(reading, "In client.py:1.") as host:
        assert main(["ask", "How does connect work?", "--repo", str(repo.root), "--url", host.url, "--model", "m"]) == 0
    sent = repr([request.body for request in host.requests])
    assert "return host" in sent
    assert TOKEN[4:16] not in repr((sent, recalled, remembering.bytes_under(tmp_path / "data")))
