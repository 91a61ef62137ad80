import json
import os
import subprocess
import sys

import pytest

from ctxkit.pack.frame import Excerpt, Passage, render
from ctxkit_evals import Context, Fact, Task
from ctxkit_evals.studies.ragas_metrics import require_ragas
from fake_chat import serve_chat
from samples import SHOP

needs_ragas = pytest.mark.needs("ragas")

# Stops every connection before it is made, and says so: ragas would swallow the error.
WITHOUT_A_NETWORK = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("tried to connect:", arguments, file=sys.stderr)
        raise OSError("no network in this test")

sys.addaudithook(refuse)
from ctxkit.cli import main
sys.exit(main(sys.argv[1:]))
"""


class Fixed:
    def __init__(self, text):
        self.text = text

    def prepare(self, root):
        pass

    def provide(self, query, budget):
        return Context(self.text, [])

    def close(self):
        pass


@needs_ragas
def test_the_model_free_metrics_run_and_make_no_connection_even_with_tracing_on(folder):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("CTXKIT_MODEL")}
    with serve_chat() as host:
        tracing = {"LANGSMITH_TRACING": "true", "LANGCHAIN_TRACING_V2": "true", "LANGSMITH_ENDPOINT": host.url}
        done = subprocess.run(
            [sys.executable, "-c", WITHOUT_A_NETWORK, "eval", "ragas", folder],
            env=environment | tracing | {"RAGAS_DO_NOT_TRACK": "false", "LANGSMITH_TRACING_V2": "true"},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    assert "tried to connect" not in done.stderr
    scores = json.loads((folder / "ragas.json").read_text())["scores"]

    def values(task, provider):
        return [one["value"] for one in scores if (one["task"], one["provider"]) == (task, provider)]

    # The fact is the second of two passages, and one of three lines.
    assert values("lock", "accounts") == pytest.approx([1 / 2, 1, 1 / 3, 1])
    assert values("refund", "accounts") == [0] * 4
    assert values("refund", "oracle") == pytest.approx([1] * 4)


@needs_ragas
def test_ragas_loads_the_export(folder, command):
    require_ragas()
    from ragas import EvaluationDataset

    samples = EvaluationDataset.from_jsonl(command("ragas", folder, options="--export-only").table[0])
    assert len(samples) == 6
    assert samples[0].retrieved_contexts == ["import hashlib\nimport hmac", "LOCK_AFTER = 5"]
    assert (samples[0].reference, samples[0].reference_context_ids) == ("5", ["shop/accounts.py:8"])


@needs_ragas
def test_with_an_endpoint_the_judged_metrics_run_and_a_garbled_verdict_is_not_scored(folder, command):
    def judge(prompt):
        if "Default currency?" in prompt:
            return "{Well"
        verdict = int("LOCK_AFTER" in prompt)
        statements = [{"statement": "5", "reason": "", "attributed": verdict}]
        return json.dumps({"reason": "", "verdict": verdict, "classifications": statements})

    with serve_chat(model=judge) as host:
        done = command("ragas", folder, host.url, "--provider accounts")
    assert done.table[1].endswith("0.500 (2 of 3) 1.000 (2 of 3)")
    assert "2 of the scores left out: the judge's JSON" in done.err


@needs_ragas
def test_packs_that_are_empty_in_markdown_or_in_a_frame_of_their_own(make_run, command, tmp_path):
    task = Task("lock", f"dir:{SHOP}", "How many?", (Fact("shop/accounts.py", (8,)),))
    passages = [
        Passage(1, 1, "", ["@@ 8"]),
        Passage(2, 7, "secret withheld", []),
        Passage(8, 8, "", ["LOCK_AFTER = 5"]),
    ]
    markdown = render([Excerpt("shop/accounts.py", "python", 23, passages)], "markdown")
    providers = {"empty": Fixed(""), "markdown": Fixed(markdown), "own": Fixed("LOCK_AFTER = 5\n\nimport os")}
    assert command("ragas", make_run(tmp_path / "run", [task], providers)).table[1:] == [
        "empty 300 0.000 0.000 0.000 0.000",
        "markdown 300 0.500 1.000 0.500 1.000",
        "own 300 1.000 1.000 - -",
    ]


def test_without_the_extra_there_is_one_clear_error_and_the_export_still_works(folder, command, monkeypatch):
    monkeypatch.setitem(sys.modules, "ragas", None)
    done = command("ragas", folder)
    assert done.status == 1
    assert 'pip install ".[ragas]"' in done.err
    assert command("ragas", folder, options="--export-only").status == 0
