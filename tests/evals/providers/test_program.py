import re
import sys

import psutil
import pytest

from ctxkit import CtxkitError, UsageError
from ctxkit_evals.records import Region
from samples import SHOP

PROGRAM = r"""
import json, os, subprocess, sys, time
def send(**message):
    print(json.dumps({"id": request["id"], **message}), flush=True)
while line := sys.stdin.readline():
    request = json.loads(line)
    query = request.get("query")
    if request["op"] == "prepare":
        path = request["options"].get("path", request["files"][0])
        send(unindexed=["beta.py"])
    elif query == "crash":
        sys.exit("out of cheese")
    elif query == "hang":
        print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]).pid, flush=True)
        time.sleep(60)
    elif query == "count":
        send(count="one two three")
        send(text=str(json.loads(sys.stdin.readline())["tokens"]))
    elif query.startswith("{"):
        send(**json.loads(query))
    else:
        if query == "noise":
            os.write(2, b"x" * 200_000)
            os.write(1, b'Loading \xff\n{"level": "info"}\n[1]\n\n50%... ')
        send(ranked=[{"path": path, "start_line": 2, "end_line": 2}])
"""
COMMAND = (sys.executable, "-c", PROGRAM)
SECOND_LINE = [Region("alpha.py", 2, 2)]


@pytest.mark.parametrize("query", ["plain", "noise"])
def test_a_programs_ranking_fills_the_budget(query, provider, project):
    context = provider("mine", project, command=COMMAND).provide(query, 100)
    assert (context.spans, context.unindexed) == (SECOND_LINE, {"beta.py"})
    assert "doubled = value * 2" in context.text


def test_snippets_can_be_widened_to_their_function(provider, project):
    (project / "alpha.py").write_text("def long(x):\n" + "    x = step(x, 1)\n" * 200 + "def other(): ...\n")
    context = provider("mine", project, command=COMMAND, widen=True).provide("plain", 8000)
    assert context.spans == [Region("alpha.py", 1, 201)]


def test_a_program_can_have_its_text_counted(provider, project):
    assert provider("mine", project, command=COMMAND).provide("count", 100).text == "3"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("crash", "status 1.*out of cheese"),
        ('{"error": "no index"}', "mine failed: no index"),
        ('{"ranked": [{"path": "alpha.py"}]}', "bad reply.*start_line"),
        ("{}", "gave nothing"),
    ],
)
def test_a_failure_costs_one_query_and_is_explained(query, message, provider, project):
    program = provider("mine", project, command=COMMAND)
    with pytest.raises(CtxkitError, match=message):
        program.provide(query, 100)
    assert program.provide("plain", 100).spans == SECOND_LINE


def test_a_program_that_hangs_is_ended_with_its_children(provider, project):
    program = provider("mine", project, command=COMMAND, timeout=3)
    with pytest.raises(CtxkitError, match="no reply in 3 s") as raised:
        program.provide("hang", 100)
    assert program.provide("plain", 100).spans == SECOND_LINE
    child = int(re.search(r"said: (\d+)", str(raised.value))[1])
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_a_path_outside_the_corpus_is_not_read(provider, project):
    (project.parent / "outside.py").write_text("one\ntwo\n")
    context = provider("mine", project, command=COMMAND, options={"path": "../outside.py"}).provide("plain", 100)
    assert context.text == ""
    assert "../outside.py" in context.warnings[0]


def test_a_missing_program_is_named(provider, project):
    with pytest.raises(UsageError, match="cannot run"):
        provider("mine", project, command=(str(project / "absent"),))


def test_the_documented_program_works(provider, project):
    page = (SHOP.parents[1] / "docs/tasks-and-providers.md").read_text(encoding="utf-8")
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    context = provider("mine", project, command=(sys.executable, "-c", code)).provide("Where is gamma?", 100)
    assert context.spans == [Region("gamma.py", 1, 3)]
