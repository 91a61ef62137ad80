"""Write a sample of each format that ctxkit stores: `python -m compatibility.write_samples NEW_FOLDER`, in `tests/`.

To change a stored format:

1. Raise its version, and keep reading every earlier one. For the memory store, add a step to `STEPS` in
   `ctxkit/memory/database.py`.
2. Leave the files in `samples/` as they are. A released sample is never written again.
3. Run this with `compatibility/samples/RELEASE` to add new samples. For a file that users write themselves, add one to
   `samples/written/`, with a test.

The names of ranking signals are part of the weights format. The way that checkpoints and trace folders are named is
part of their formats.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from datetime import UTC, datetime
from pathlib import Path

import ctxkit
import ctxkit_evals
from ctxkit.cli.program import main
from fake_chat import serve_chat

SAMPLES = Path(__file__).with_name("samples")
TAX = 'def tax(cents):\n    """Round the tax once."""\n    return round(cents * 0.2)\n'
NO_MODEL = {"embeddings": {"backend": "none"}}
TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("look", "pay")]
SAVED = datetime(2025, 1, 2, tzinfo=UTC)
EXPIRES = datetime(2199, 1, 1, tzinfo=UTC)
CORPUS = "pypi:shop==1.0"


def make_shop(corpora):
    """Named so that it stands for `CORPUS`, which keeps every path out of the samples."""
    root = corpora / "pypi-shop-1.0"
    root.mkdir(parents=True)
    (root / "tax.py").write_bytes(TAX.encode())
    return root.resolve()


def new_window():
    return ctxkit.Window(4000, rules="Cite lines.", output_cap=100)


def write_memories(out, repo, data):
    with ctxkit.Memory(repo, project="shop") as memory:
        memory.remember("Tax is rounded per line.", topic="rounding", about="tax.py:tax", time=SAVED)
        memory.remember(
            "Tax is rounded once.",
            kind="decision",
            title="Rounding",
            topic="rounding",
            about="tax.py:tax",
            source="audit",
        )
        old = memory.remember("The timeout is 30 seconds.").record
        memory.resolve(memory.remember("The timeout is 60 seconds.").record.id, old.id, "supersedes")
        memory.remember("Cafés open at nine.", trusted=False, expires=EXPIRES)
        gone = memory.remember("A mistake to forget.").record
        memory.export_to(out / "memories")
        memory.forget(gone.id)
        memory.export_to(out / "memories")
        memory.remember("Prefers short answers.", level="user")
    _compress(data / "memory.sqlite", out)


def write_window(out):
    window = new_window()
    window.pin("Never edit tests.")
    window.note(goal="Mend the rounding", facts=["Prices are in cents."])
    call = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    window.add("Where is the tax rounded?", {"role": "assistant", "content": None, "tool_calls": [call]})
    window.add_result("c1", "\n".join(f"row {number}" for number in range(60)))
    window.build()
    (out / "window.json").write_text(json.dumps(window.state()) + "\n", encoding="utf-8")


def write_checkpoint(out, data):
    def run(name, arguments):
        if name == "pay":
            raise TimeoutError("the reply was lost")
        return "in tax.py"

    window = new_window()
    window.add("Pay the tax.")
    with ctxkit.Guard(TOOLS, run, checkpoint="sample", window=window, prompt="Pay.", side_effects=["pay"]) as guard:
        guard.step(lambda: {"content": "I will pay.", "usage": {"input_tokens": 30, "output_tokens": 4}})
        guard.call("look", {"for": "tax"})
        try:
            guard.call("pay", {"cents": 20})
        except ctxkit.Stop as stop:
            assert stop.reason == "unfinished_effect"
    (out / "runs").mkdir()
    _compress(next((data / "runs").glob("*.sqlite")), out / "runs")


def write_traces(out, root, data):
    with ctxkit.open(root, config=NO_MODEL | {"traces": {"enabled": True}}) as repo:
        repo.pack("Where is the tax rounded?", budget=300)
        repo.report_needed(["tax.py:tax", "tax.py:2-3"])
    shutil.copytree(next((data / "traces").glob("*/log.jsonl")).parent, out / "traces")


def write_team(out, root):
    """Two phases, of which the second was blocked, and a review that ended with one confirmed finding open."""

    def worker(job):
        if job.role == "judge":
            finding = {"path": "tax.py", "line": 3, "severity": "high", "evidence": "The rate is fixed."}
            return {"status": "done", "summary": "One fault.", "findings": [finding]}
        (job.folder / f"{job.id}.md").write_text("Round once.", encoding="utf-8")
        return {"status": "done" if job.id == "plan" else "blocked", "summary": "Planned."}

    subprocess.run(["git", "init", "-q", root], check=True)
    review = {"max_sweeps": 1, "max_fixes": 0, "lenses": ["reliability"]}
    with ctxkit.open(root, config=NO_MODEL | {"review": review}) as repo:
        team = ctxkit.Team(repo, worker, name="sample")
        team.run("Mend the rounding", SAMPLES / "written" / "phases.toml")
        team.approve("apply")
        team.run("Mend the rounding")
        team.review()
    shutil.copytree(root / ".ctxkit/runs/sample", out / "team", ignore=shutil.ignore_patterns("*lock", "review*"))


def write_results(out):
    task = ctxkit_evals.Task(
        "tax-1", CORPUS, "How is tax rounded?", (ctxkit_evals.Fact("tax.py", (3,)),), answer="once"
    )
    ctxkit_evals.run(tasks=[task], providers=["oracle"], budgets=[5, 200], out="results")
    with serve_chat(model=lambda prompt: "Just once." if "0.2" in prompt else "No idea.") as server:
        assert main(["eval", "answer", "results", "--url", server.url, "--model", "sample"]) == 0
    # The reports are made again from the rest.
    unneeded = shutil.ignore_patterns(".gitignore", "*.lock", "*.html", "*.svg", "*.csv", "*.md", "report*", "summary*")
    shutil.copytree("results", out / "results", ignore=unneeded)


def _compress(file, folder):
    (folder / f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes(), mtime=0))


if __name__ == "__main__":
    out = Path(sys.argv[1]).resolve()
    out.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        home = Path(scratch)
        for name in ("CACHE_DIR", "CONFIG_DIR", "CORPORA", "DATA_DIR"):
            os.environ[f"CTXKIT_{name}"] = str(home / name)
        root, data = make_shop(home / "CORPORA"), home / "DATA_DIR"
        with ctxkit.open(root, config=NO_MODEL) as repo:
            write_memories(out, repo, data)
        write_window(out)
        write_checkpoint(out, data)
        write_traces(out, root, data)
        write_results(out)
        write_team(out, root)
