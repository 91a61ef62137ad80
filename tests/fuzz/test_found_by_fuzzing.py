"""Inputs that once crashed a reader, or that it misread."""

import json
import shutil

import pytest

import ctxkit
from compatibility.write_samples import new_window
from ctxkit.rank.weights import load_weights
from ctxkit.traces.log import Log
from ctxkit.window.guidance_checks import Survey, problems_of
from ctxkit.window.guidance_files import FolderGuidance
from ctxkit.window.markdown import parse_page
from ctxkit_evals.experiments.results import Results
from ctxkit_evals.studies.conversations import load_conversations
from ctxkit_evals.tasks.diffs import changes_in
from ctxkit_evals.tasks.files import load_tasks
from ctxkit_indexers.source.globs import folder_filter, path_filter
from fuzz.test_fuzz_readers import INSTANCE, PATCH, STORED, put, zipped
from history import History

DEEP = b'{"x": ' + b"[" * 100_000 + b"\n"


def test_json_that_is_nested_too_deeply_counts_as_damaged(tmp_path):
    with pytest.raises(ctxkit.CtxkitError, match="not a usable weights file"):
        load_weights(str(put(tmp_path / "weights.json", DEEP)))
    for name in ("rows.jsonl", "run.json"):
        put(shutil.copytree(STORED / "results", tmp_path / name) / name, DEEP)
        with pytest.raises(ctxkit.CtxkitError, match=f"{name}.* is damaged"):
            Results(tmp_path / name)
    put(Log(tmp_path).folder / "log.jsonl", DEEP)
    assert "damaged" in Log(tmp_path).read().warnings[0]


@pytest.mark.parametrize("change", [{"slice": "other"}, {"entry": 9}, {"kind": "aside"}, {"message": {"content": "a"}}])
def test_a_window_state_whose_parts_disagree_is_refused_at_once(change):
    state = json.loads((STORED / "window.json").read_bytes())
    state["view"][2] |= change
    with pytest.raises(ctxkit.CtxkitError, match="state is damaged"):
        new_window().restore(state)


def test_a_weight_that_would_overflow_is_refused(tmp_path):
    with pytest.raises(ctxkit.CtxkitError, match="<= 1000000"):
        load_weights(str(put(tmp_path / "weights.json", b'{"version": 1, "weights": {"bm25": 1e308}}')))


@pytest.mark.parametrize("path", ['"a/\\x"', '"a/\\777"', '"a/b', "a/../b", "a/b\0", '"a/\\377"'])
def test_a_patch_with_an_impossible_path_is_refused_by_its_line(tmp_path, path):
    history = History(tmp_path / "shop")
    row = INSTANCE | {"base_commit": history.commit("Start", {"a": "a"}), "patch": PATCH.replace("a/tax.py", path)}
    with pytest.raises(ctxkit.CtxkitError, match=r"rows\.jsonl:1: .*(path|patch)"):
        load_tasks(put(tmp_path / "rows.jsonl", json.dumps(row).encode()), clone=history.folder)


def test_a_hunk_at_an_impossible_line_names_no_line_that_cannot_be():
    assert not list(changes_in(["--- a/a", "+++ b/a", f"@@ -{'9' * 5000} +1 @@", "-a", "+b"]))
    changes = changes_in(["--- a/a", "+++ b/a", "@@ -0 +1 @@", "-a", "+b"])
    assert [change.fact.lines for change in changes] == [(1,)]


def test_a_corpus_may_start_with_a_tilde_that_is_no_users_home(tmp_path):
    row = {"id": "a", "corpus": "dir:~no-such-user", "query": "Tax", "facts": [{"symbol": "tax"}]}
    [task] = load_tasks(put(tmp_path / "tasks.jsonl", json.dumps(row).encode()))
    assert task.corpus == f"dir:{tmp_path.resolve() / '~no-such-user'}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('version = "1"', 'version must be 1, not "1". Write it without quotes.'),
        (f'version = 1\nhistory = [{{ url = "a\\u0000", commit = "{"a" * 40}", count = 1 }}]', "control character"),
    ],
)
def test_a_mistyped_manifest_is_told_what_to_change(tmp_path, text, message):
    with pytest.raises(ctxkit.CtxkitError, match=message):
        load_tasks(put(tmp_path / "history.toml", text.encode()))


def test_a_zip_with_a_damaged_name_is_refused(tmp_path):
    data = zipped(0).encode("latin-1").replace("é".encode(), b"\xff\xff")
    with pytest.raises(ctxkit.CtxkitError, match="cannot be unzipped"):
        load_conversations(put(tmp_path / "talks.zip", data))


def test_escapes_in_front_matter_always_give_text_that_can_be_sent():
    assert parse_page('---\na: "\\ud83d\\ude00 \\ud800"\n---\n').fields == {"a": "😀 \ufffd"}
    for escape in ("\\U7fffffff", "\\Uffffffff"):
        assert parse_page(f'---\na: "{escape}"\n---\n').not_yaml


def test_a_folder_is_entered_if_an_exclusion_spares_some_of_its_files():
    exclude = ["src/*[!s]", "build?/"]
    assert path_filter((), exclude)("src/a.ts")
    assert [folder_filter(exclude)(folder) for folder in ("src", "build2")] == [True, False]


def test_a_rule_may_name_a_folder_longer_than_the_system_allows(tmp_path):
    put(tmp_path / "AGENTS.md", f"See `{'s' * 300}/a.py`.".encode())
    shelf = FolderGuidance(tmp_path, "")
    assert not problems_of(Survey(tmp_path, ["src/a.py"], shelf.rules, shelf.skills, shelf.problems))


def test_a_glob_knows_gits_classes_of_characters():
    included = path_filter(["log[[:digit:][:upper:]_].txt"], ())
    assert [included(f"log{middle}.txt") for middle in ("7", "Q", "_", "d", "d]")] == [True, True, True, False, False]
