"""Whatever an earlier release stored opens whole. The samples are never edited, and these tests use copies."""

import gzip
import hashlib
import json
import os
import re
import shutil
from pathlib import Path

import msgspec
import pytest

import ctxkit
from compatibility.write_samples import CORPUS, EXPIRES, NO_MODEL, SAMPLES, SAVED, TAX, TOOLS, make_shop, new_window
from ctxkit.cli.program import main
from ctxkit.config.toml_file import read_toml
from ctxkit.rank.weights import load_weights
from ctxkit.traces.log import Lines, Log, Need
from ctxkit_evals import Fact, Task
from ctxkit_evals.experiments.config import load_experiment
from ctxkit_evals.experiments.results import Results
from ctxkit_evals.tasks import load_tasks
from fake_chat import serve_chat
from history import History
from loading import load_config


@pytest.fixture(params=sorted(folder.name for folder in SAMPLES.glob("[0-9]*")))
def stored(request, tmp_path, monkeypatch):
    """One release's samples, as the user's data folder."""
    data = shutil.copytree(SAMPLES / request.param, tmp_path / "data")
    for file in data.rglob("*.sqlite.gz"):
        file.with_suffix("").write_bytes(gzip.decompress(file.read_bytes()))
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(data))
    return data


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path / "data"))
    return shutil.copytree(SAMPLES / "written", tmp_path / "written").resolve()


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXKIT_CORPORA", str(tmp_path / "corpora"))
    return make_shop(tmp_path / "corpora")


def assert_holds_the_projects_memories(memory):
    tax = memory.recall("tax rounded")[0]
    assert (tax.text, tax.kind, tax.title, tax.topic) == ("Tax is rounded once.", "decision", "Rounding", "rounding")
    assert (tax.source, tax.created, tax.version, tax.level, tax.labels) == ("audit", SAVED, 2, "project", ())
    assert [(each.place, each.state) for each in tax.anchors] == [("tax.py:tax", "fresh")]
    assert {each.number: each.text for each in memory.history(tax.id)} == {1: "Tax is rounded per line.", 2: tax.text}

    [timeout] = memory.recall("timeout")
    assert timeout.text == "The timeout is 60 seconds."
    old = memory.get(exported_id("30 seconds"))
    assert (old.text, old.superseded_by, old.labels) == ("The timeout is 30 seconds.", (timeout.id,), ("superseded",))

    [quoted] = memory.recall("cafes")
    assert (quoted.text, quoted.expires, quoted.labels) == ("Cafés open at nine.", EXPIRES, ("untrusted",))
    assert not memory.recall("mistake")


def exported_id(words):
    """A superseded memory is found only by its id, which the exported files' names begin with."""
    files = (Path(os.environ["CTXKIT_DATA_DIR"]) / "memories").iterdir()
    return next(file.name.partition(".")[0] for file in files if words.encode() in file.read_bytes())


def test_a_memory_store_opens_and_takes_more(stored, root):
    (root / "tax.py").write_text(f"# Lines move, and the anchor's fingerprint must still match.\n\n\n{TAX}")
    with ctxkit.open(root, config=NO_MODEL) as repo, ctxkit.Memory(repo, project="shop") as memory:
        assert_holds_the_projects_memories(memory)
        assert [(each.text, each.level) for each in memory.recall("prefers")] == [("Prefers short answers.", "user")]
        assert memory.remember("The timeout is 60 seconds.").outcome == "merged"
        assert memory.remember("Tax is never rounded.", topic="rounding").record.version == 3
        assert memory.export_to(stored / "again").changed == 4
        assert len(list((stored / "again").glob("*.forgotten.json"))) == 1


def test_exported_memories_are_imported_and_exported_under_the_same_names(stored, root, tmp_path):
    with (
        ctxkit.open(root, config=NO_MODEL) as repo,
        ctxkit.Memory(repo, project="shop", path=tmp_path / "new.sqlite") as memory,
    ):
        imported = memory.import_from(stored / "memories")
        assert (imported.changed, imported.warnings) == (4, ())
        assert_holds_the_projects_memories(memory)
        assert memory.export_to(stored / "memories").changed == 0


def test_an_export_of_format_2_keeps_its_preference_and_its_review_date(tmp_path):
    folder = shutil.copytree(SAMPLES / "0.2.0/memories-2", tmp_path / "memories")
    with ctxkit.Memory(project="shop", path=tmp_path / "new.sqlite") as memory:
        assert memory.import_from(folder).changed == 2
        assert {each.text: (each.kind, each.review, each.labels) for each in memory.recall()} == {
            "Prefers tabs.": ("preference", None, ()),
            "The rate is a fifth.": ("fact", SAVED, ("needs-review",)),
        }
        assert memory.export_to(folder).changed == 0


def test_a_checkpoint_resumes_without_repeating_anything(stored):
    def never(*_):
        pytest.fail("finished work was done again")

    window = new_window()
    with ctxkit.Guard(TOOLS, never, checkpoint="sample", window=window, prompt="Pay.", side_effects=["pay"]) as guard:
        assert guard.resumed and not guard.warnings
        assert (guard.spent.steps, guard.spent.tokens) == (1, 34)
        assert window.build()["messages"][-1] == {"role": "user", "content": "Pay the tax."}
        assert guard.step(never)["content"] == "I will pay."
        assert guard.call("look", {"for": "tax"}) == "in tax.py"
        with pytest.raises(ctxkit.Stop) as stopped:
            guard.call("pay", {"cents": 20})
        assert stopped.value.reason == "unfinished_effect"
        guard.resolve(stopped.value.key, "paid")
        assert guard.call("pay", {"cents": 20}) == "paid"
        assert guard.step(lambda: {"content": "Done."}) == {"content": "Done."}


def test_a_window_state_of_version_2_keeps_its_cache_ttl():
    window = ctxkit.Window(8000, style="anthropic")
    window.restore(json.loads((SAMPLES / "0.2.0/window-2.json").read_bytes()))
    (system,) = window.build()["system"]
    assert "Never edit tests." in system["text"] and system["cache_control"]["ttl"] == "1h"


def test_a_window_state_is_restored_with_what_was_cut(stored):
    window = new_window()
    window.restore(json.loads((stored / "window.json").read_bytes()))
    system, user, assistant, result, state = window.build()["messages"]
    assert "Never edit tests." in system["content"]
    assert user == {"role": "user", "content": "Where is the tax rounded?"}
    assert assistant["tool_calls"][0]["function"]["name"] == "look"
    assert result["tool_call_id"] == assistant["tool_calls"][0]["id"]
    assert "row 59" in result["content"] and "row 15" not in result["content"]
    assert "row 15" in window.recall_cut("h2", 81)
    assert "Mend the rounding" in state["content"] and "Prices are in cents." in state["content"]


def test_a_trace_log_is_found_and_judged(stored, root, capsys):
    folder = f"pypi-shop-1-0-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"
    (stored / "traces").rename(stored / folder)
    (stored / "traces").mkdir()
    (stored / folder).rename(stored / "traces" / folder)

    contents = Log(root).read()
    [trace] = contents.traces
    assert not contents.warnings
    assert (trace.query, trace.budget, trace.spans) == ("Where is the tax rounded?", 300, (Lines("tax.py", 1, 3),))
    assert Log(root).copy(trace.tree.uncommitted["tax.py"]) == TAX
    assert contents.reports[trace.id].needs == (Need("tax.py", symbol="tax"), Need("tax.py", run=(2, 3)))
    assert main(["eval", "traces", "--repo", str(root)]) == 0
    assert re.search(r"\b1(/| of )1\b", capsys.readouterr().out)


def test_a_results_folder_keeps_its_rows_and_packs(stored):
    results = Results(stored / "results")
    task = Task("tax-1", CORPUS, "How is tax rounded?", (Fact("tax.py", (3,)),), answer="once")
    assert results.tasks == {"tax-1": task}
    assert [(row.provider, row.budget, row.had_all) for row in results.rows] == [
        ("oracle", 5, False),
        ("oracle", 200, True),
    ]
    assert ["cents * 0.2" in results.shown(row).text for row in results.rows] == [False, True]
    assert main(["eval", "report", str(results.folder)]) == 0


def test_stored_replies_are_not_paid_for_again(stored, root):
    [summary] = stored.glob("results/answers/*/answers.json")
    before = json.loads(summary.read_bytes())
    summary.unlink()
    with serve_chat() as server:
        assert main(["eval", "answer", str(stored / "results"), "--url", server.url, "--model", "sample"]) == 0
    assert not server.requests
    assert before["answers"] and json.loads(summary.read_bytes())["answers"] == before["answers"]


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("[0-9]*/team")), ids=lambda folder: folder.parent.name)
def test_a_teams_run_resumes_with_its_graph_and_keeps_its_ledger(sample, written, root):
    def worker(job):
        assert job.id == "apply" and "plan/plan.md (version 1)" in job.handoff.text
        (job.folder / "apply.md").write_text("Done.")
        (root / "tax.py").write_text(f"# Lines move.\n{TAX}")
        return {"status": "done", "summary": "Done.", "changed": ["tax.py"]}

    shutil.copytree(sample, root / ".ctxkit/runs/sample")
    with ctxkit.open(root, config=NO_MODEL) as repo:
        team = ctxkit.Team(repo, worker, name="sample")
        assert [each.state for each in team.phases().values()] == ["passed", "failed"]
        team.redo("apply")
        assert team.run("Mend the rounding", written / "phases.toml")["apply"].state == "passed"
        [finding] = team.ledger()
    assert (finding.place, finding.agreement, finding.evidence) == ("tax.py:4", "confirmed", ("The rate is fixed.",))


def holds(loaded, data):
    """Whether every value in `data` is in `loaded`, which may have settings added since."""
    if isinstance(data, dict):
        return all(key in loaded and holds(loaded[key], value) for key, value in data.items())
    return loaded == data


def plain(record):
    return json.loads(msgspec.json.encode(record))


def test_a_config_is_obeyed_in_full(written, root):
    config, warnings = load_config(root, written / "ctxkit.toml")
    expected = read_toml(written / "ctxkit.toml")
    expected["strategies"]["mine"]["weights"] = str(written / "weights.json")
    del expected["version"]
    assert holds(plain(config), expected) and not warnings
    with ctxkit.open(root, config=written / "ctxkit.toml") as repo:
        pack = repo.pack("Where is the tax rounded?")
    assert "```" in pack.text and "cents * 0.2" in pack.text


def test_a_weights_file_keeps_every_signal(written):
    expected = json.loads((written / "weights.json").read_bytes())
    del expected["version"]
    assert holds(plain(load_weights(str(written / "weights.json"))), expected)


def test_a_task_file_loads_with_its_checksums(written):
    first, second = load_tasks(written / "tasks.jsonl")
    assert Path(first.corpus.removeprefix("dir:")) == written / "shop"
    facts = (Fact("tax.py", (2, 3), "any"),)
    assert first == Task("tax-1", first.corpus, "How is tax rounded?", facts, ("tax",), "model", "once")
    facts = (Fact(symbol="tax", form="signature"), Fact("tax.py", text="cents * 0.2"))
    assert second == Task("tax-2", f"{CORPUS}#sha256={'0123456789abcdef' * 4}", "What does tax take?", facts)


def test_a_history_manifest_is_mined(written, monkeypatch):
    for who in ("AUTHOR", "COMMITTER"):  # So that the commits have the ids that the manifest knows.
        monkeypatch.setenv(f"GIT_{who}_DATE", "2025-01-02T00:00:00Z")
    history = History(written / "shop")
    parent = history.commit("Start", {"tax.py": TAX})
    history.commit("Raise the rate charged on every order", {"tax.py": TAX.replace("0.2", "0.25 + 1")})
    [task] = load_tasks(written / "history.toml")
    assert (task.query, task.facts) == ("Raise the rate charged on every order", (Fact("tax.py", (3,)),))
    assert task.corpus.endswith(f"shop@{parent}")


def test_an_experiment_config_loads_in_full(written):
    expected = read_toml(written / "experiment.toml")
    del expected["version"]
    loaded = plain(load_experiment(written / "experiment.toml"))
    paths = [*loaded["tasks"], loaded["clone"], loaded["ctxkit"]]
    assert list(map(Path, paths)) == [
        written / name for name in (*expected.pop("tasks"), expected.pop("clone"), expected.pop("ctxkit"))
    ]
    assert holds(loaded, expected)
