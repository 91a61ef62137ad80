"""Whatever a file that users write or carry holds, it is read, or refused with one of ctxkit's own errors."""

import contextlib
import gzip
import io
import json
import math
import shutil
import sqlite3
import zipfile

import msgspec
import pytest
from hypothesis import strategies as st

import ctxkit
from compatibility.write_samples import TOOLS, new_window
from ctxkit.mcp.config_edits import entry_in
from ctxkit.mcp.setup import plan
from ctxkit.mcp.targets import target_for
from ctxkit.memory.export_files import file_name
from ctxkit.memory.records import Entry
from ctxkit.rank.weights import load_weights
from ctxkit.traces.log import Log
from ctxkit.window.guidance_checks import Survey, problems_of
from ctxkit.window.guidance_files import FolderGuidance
from ctxkit_evals.experiments.config import load_experiment
from ctxkit_evals.experiments.results import Results
from ctxkit_evals.studies.conversations import load_conversations
from ctxkit_evals.tasks import mining
from ctxkit_evals.tasks.corpus_names import checksums_for
from ctxkit_evals.tasks.files import load_tasks, write_tasks
from fuzz.mutations import fuzzed, json_texts, no_hang, read_or_refused, saved, texts, toml_texts, values
from history import History
from loading import load_config
from samples import NO_VECTORS, PROJECT

STORED = PROJECT / "tests/compatibility/samples/0.1.0"


def written(name):
    return (STORED.parent / "written" / name).read_text(encoding="utf-8")


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


PYPROJECT = '[project]\nname = "a"\n\n[tool.ctxkit.pack]\nbudget = 500\ntokenizer = "words.json"\n'
WEIGHTS = {"version": 1, "weights": {"bm25": 2.0}, "for_questions": {"vector": 1}, "calibration": [1.0, 0.0]}
PATCH = "--- a/tax.py\n+++ b/tax.py\n@@ -1,2 +1,2 @@\n def tax():\n-    return 1\n+    return 2\n"
INSTANCE = {"instance_id": "a-1", "repo": "a", "base_commit": "COMMIT", "problem_statement": "Tax", "patch": PATCH}
LOCOMO = {
    "sample_id": "one",
    "conversation": {
        "session_1_date_time": "1:56 pm on 8 May, 2023",
        "session_1": [{"speaker": "A", "dia_id": "D1:1", "text": "We flew.", "blip_caption": "a wing"}],
    },
    "qa": [{"question": "Who flew?", "evidence": ["D1:01; D:1:1"], "category": 1}],
}
LONG_MEM_EVAL = {
    "question_id": "q1",
    "question": "Which bicycle?",
    "haystack_dates": ["2023/05/20 (Sat) 02:21"],
    "haystack_sessions": [[{"role": "user", "content": "A red one.", "has_answer": True}]],
}
PAGES = (
    '---\nname: tax\ndescription: "Round \\u00e9 tax"\nmetadata:\n  triggers: [vat, &a duty, *a]\n---\n# Tax\n',
    "---\ndescription: >\n  Tax\nglobs: *.{py,ts}, src/** # ours\nalwaysApply: false\n---\n```\n`a`\n```\n",
    '---\npaths:\n  - "src/*.py"\n---\nSee @docs/a.md, [it](../a%20b.md#c), `src/a.py:rate`. Write `a.b()` to it.\n',
)
PAGE_PATHS = ("CLAUDE.md", ".claude/rules/a.md", ".cursor/rules/a.mdc", ".agents/skills/tax/SKILL.md")
SERVERS = {"mcpServers": {"other": {"url": "a//b"}, "ctxkit": {"args": ["serve", "--repo", "a", "-v"], "env": {}}}}
JSONC = '// Ours\n{\n\t"mcpServers": { /* none */\n\t\t"other": {"args": ["a\\"",],},\n\t},\n}\n'
CODEX = (
    '# Ours\nm = "a"\n\n[mcp_servers.ctxkit]\nargs = ["serve", "-v"]\n[mcp_servers.ctxkit.env]\nHF_HOME = "a"\n[b]\n',
    'mcp_servers = { other = { command = "a" } }\nlimit = 1.5\n',
    '[mcp_servers]\nctxkit.command = "a"\nother.notes = """\n[mcp_servers.ctxkit]\n"""\n',
)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    history = History(tmp_path_factory.mktemp("clone") / "shop")
    return history.folder, history.commit("Start", {"tax.py": "def tax():\n    return 1\n"})


@fuzzed(saved(toml_texts(written("ctxkit.toml"))), st.booleans())
def test_any_config_gives_settings_that_hold(tmp_path, data, is_the_users):
    path = put(tmp_path / "ctxkit.toml", data)
    if loaded := read_or_refused(load_config, tmp_path, path if is_the_users else None):
        config, _ = loaded
        assert config.pack.budget >= 0 and config.pack.strategy in config.strategies
        assert is_the_users or not (config.index.follow_links or config.embeddings.model or config.traces.enabled)


@fuzzed(saved(toml_texts(PYPROJECT)))
def test_any_pyproject_gives_settings_that_hold(tmp_path, data):
    put(tmp_path / "pyproject.toml", data)
    if loaded := read_or_refused(load_config, tmp_path):
        assert loaded[0].pack.budget >= 0 and "words" not in loaded[0].pack.tokenizer


@fuzzed(saved(json_texts(WEIGHTS)))
def test_any_weights_can_be_summed(tmp_path, data):
    if weights := read_or_refused(load_weights, str(put(tmp_path / "weights.json", data))):
        assert math.isfinite(1000 * sum(map(abs, [*weights.blended(0.5).values(), *weights.calibration])))


@fuzzed(saved(json_texts(*rows(written("tasks.jsonl"))) | texts(written("tasks.jsonl"))), share=2)
def test_any_tasks_that_load_can_be_written_and_loaded_again(tmp_path, data):
    if tasks := read_or_refused(load_tasks, put(tmp_path / "tasks.jsonl", data)):
        write_tasks(tmp_path / "again.jsonl", tasks)
        assert load_tasks(tmp_path / "again.jsonl") == tasks


@fuzzed(json_texts(INSTANCE) | texts(PATCH).map(lambda patch: json.dumps(INSTANCE | {"patch": patch})), share=0.4)
def test_any_swe_bench_row_that_loads_is_a_valid_task(tmp_path, clone, text):
    path = put(tmp_path / "rows.jsonl", text.replace("COMMIT", clone[1]).encode())
    if tasks := read_or_refused(load_tasks, path, clone=clone[0]):
        write_tasks(tmp_path / "again.jsonl", tasks)
        assert load_tasks(tmp_path / "again.jsonl") == tasks


@fuzzed(saved(toml_texts(written("experiment.toml"))))
def test_any_experiment_has_tasks_providers_and_budgets(tmp_path, data):
    put(tmp_path / "tasks.jsonl", b"")
    # A pattern that starts at the top of the disk would search all of it.
    data = data.replace(b"**", b"*")
    if experiment := read_or_refused(load_experiment, put(tmp_path / "experiment.toml", data)):
        assert experiment.tasks and experiment.providers and min(experiment.budgets) > 0


@fuzzed(saved(toml_texts(written("history.toml"))))
def test_any_history_manifest_names_sources_that_git_could_be_given(tmp_path, monkeypatch, data):
    def mine(source, count, revision):
        """A damaged URL must not be fetched."""
        assert source and "\0" not in source and count > 0 and revision.isalnum()
        return []

    monkeypatch.setattr(mining, "mine", mine)
    assert read_or_refused(load_tasks, put(tmp_path / "history.toml", data)) is None


@fuzzed(saved(toml_texts(written("corpora.toml"))), share=0.5)
def test_any_checksums_are_sha256(tmp_path, data):
    put(tmp_path / "corpora.toml", data)
    for checksum in (read_or_refused(checksums_for, tmp_path) or {}).values():
        assert bytes.fromhex(checksum).hex() == checksum and len(checksum) == 64


def zipped(method):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("é.json"), json.dumps(LONG_MEM_EVAL), method)
    return data.getvalue().decode("latin-1")


@fuzzed(
    saved(json_texts(LOCOMO, [LONG_MEM_EVAL]))
    | saved(texts(*map(zipped, [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])), ["latin-1"]),
    share=2,
)
def test_the_evidence_of_any_conversation_is_among_its_turns(tmp_path, data):
    for conversation in read_or_refused(load_conversations, put(tmp_path / "talks.json", data)) or ():
        ids = {turn.id for turn in conversation.turns}
        assert len(ids) == len(conversation.turns)
        assert all(question.evidence <= ids for question in conversation.questions)
        msgspec.json.encode(conversation)


@fuzzed(st.sampled_from(PAGE_PATHS), saved(texts(*PAGES)), share=1.5)
def test_any_rule_or_skill_is_read_and_checked(tmp_path, monkeypatch, path, data):
    monkeypatch.setenv("PATH", "")  # Without git, references are judged by the files alone, and far more quickly.
    file = put(tmp_path / path, data)
    try:
        with no_hang():
            shelf = FolderGuidance(tmp_path, "")
            problems = problems_of(Survey(tmp_path, ["src/a.py"], shelf.rules, shelf.skills, shelf.problems))
    finally:
        file.unlink()
    assert all(problem.line >= 1 and str(problem).encode() for problem in problems)
    for skill in shelf.skills:
        assert 0 < len(skill.name) <= 64 and len(skill.description) <= 1024
        msgspec.json.encode([skill.name, skill.description, skill.triggers, skill.globs.patterns, skill.text])


@pytest.fixture(scope="module")
def shop_without_vectors():
    with ctxkit.open(PROJECT / "datasets/shop", config=NO_VECTORS) as repo:
        yield repo


EXPORTED = {file.name: json.loads(file.read_bytes()) for file in sorted((STORED / "memories").iterdir())}


@fuzzed(json_texts(*EXPORTED.values()), st.booleans(), share=0.2)
def test_any_export_is_imported_whole_or_not_at_all(tmp_path, shop_without_vectors, text, trusted):
    shutil.rmtree(folder := tmp_path / "one", ignore_errors=True)
    shutil.copytree(STORED / "memories", folder / "export")
    try:  # Under its right name, so that it gets past the check for edits.
        name = file_name(msgspec.convert({k: v for k, v in json.loads(text).items() if k != "format"}, Entry))
    except (ValueError, AttributeError, RecursionError):
        name = next(iter(EXPORTED))
    put(folder / "export" / name, text.encode())
    with ctxkit.Memory(shop_without_vectors, project="shop", path=folder / "memory.sqlite") as memory:
        imported = read_or_refused(memory.import_from, folder / "export", trusted=trusted)
        assert imported or not memory.export_to(folder / "again").changed
        assert all(trusted or not record.trusted for record in memory.recall("tax timeout cafes"))
        memory.export_to(folder / "again")


RESULTS = {name: (STORED / "results" / name).read_text(encoding="utf-8") for name in ("rows.jsonl", "tasks.jsonl")}
RUN = json.loads((STORED / "results/run.json").read_bytes())


@fuzzed(
    st.one_of(
        st.tuples(st.just("run.json"), json_texts(RUN)),
        *(
            st.tuples(st.just(name), values(*rows(text)).map(json.dumps) | texts(text))
            for name, text in RESULTS.items()
        ),
    )
)
def test_every_row_of_any_results_has_its_task_and_provider(tmp_path, file):
    shutil.copytree(STORED / "results", tmp_path, dirs_exist_ok=True)
    put(tmp_path / file[0], file[1].encode() + b"\n")
    if results := read_or_refused(Results, tmp_path):
        for row in results.rows:
            assert row.task in results.tasks and row.provider in results.info.providers
            read_or_refused(results.shown, row)


@fuzzed(values(json.loads((STORED / "window.json").read_bytes())))
def test_any_window_state_that_is_taken_up_gives_a_request_that_fits(state):
    def restored():
        window = new_window()
        window.restore(state)
        return window.build()

    if request := read_or_refused(restored):
        assert request.report.tokens <= request.report.limit - request.report.reserve


CHECKPOINT = gzip.decompress((STORED / "runs/sample-efaa9d1b2193.sqlite.gz").read_bytes())


@fuzzed(st.data(), share=0.5)
@pytest.mark.slow
def test_any_checkpoint_resumes_or_stops_the_run(tmp_path, monkeypatch, data):
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path))
    path = put(tmp_path / "runs/sample-efaa9d1b2193.sqlite", CHECKPOINT)
    table = data.draw(st.sampled_from(["parts", "log"]))
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        row, text = data.draw(st.sampled_from(database.execute(f"SELECT rowid, json FROM {table}").fetchall()))
        database.execute(f"UPDATE {table} SET json = ? WHERE rowid = ?", (data.draw(json_texts(json.loads(text))), row))

    def resumed():
        with ctxkit.Guard(TOOLS, lambda *_: "found", checkpoint="sample", window=new_window(), prompt="Pay.") as guard:
            guard.step(lambda: {"content": "Done."})
            guard.call("look", {"for": "tax"})
            return guard.resumed

    assert read_or_refused(resumed) is not False


TRACE_LOG = (STORED / "traces/log.jsonl").read_text(encoding="utf-8")


@fuzzed(saved(json_texts(*rows(TRACE_LOG)), ["utf-8"]))
def test_a_damaged_line_of_a_trace_log_costs_no_other(tmp_path, data):
    log = Log(tmp_path)
    put(log.folder / "log.jsonl", data + b"\n" + TRACE_LOG.encode())
    with no_hang():
        contents = log.read()
    assert contents.find(None).query == "Where is the tax rounded?"
    assert len(contents.reports[contents.find(None).id].needs) == 2


@fuzzed(
    st.tuples(st.just("cursor"), saved(json_texts(SERVERS) | texts(JSONC), ["utf-8", "utf-8-sig"]))
    | st.tuples(st.just("codex"), saved(toml_texts(*CODEX), ["utf-8"])),
    st.sampled_from(["project", "shared"]),
    share=2,
)
def test_any_agents_config_gains_the_entry_or_is_left_alone(tmp_path, config, scope):
    agent, data = config
    put(tmp_path / {"cursor": ".cursor/mcp.json", "codex": ".codex/config.toml"}[agent], data)
    for change in read_or_refused(plan, target_for(agent, scope, str(tmp_path))) or ():
        assert "serve" in entry_in(change.after, change.place.syntax, change.place.keys)["args"]
        assert entry_in(change.without_ctxkit, change.place.syntax, change.place.keys) is None
        assert change.diff()
