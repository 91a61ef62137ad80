"""A verb is one method and one row. A toy verb shows that every way of calling then has it."""

import asyncio
import inspect
import json
import runpy
from pathlib import Path

import pytest

import ctxkit
import ctxkit.aio
import ctxkit.cli
from ctxkit.api.methods import Navigation
from ctxkit.api.verbs import BUDGET, VERBS, Parameter, Verb
from ctxkit.navigate.code import Plan, Shown, Step, summary_then
from samples import SHOP


def plan_lines_with(code, word, ignore_case):
    fold = str.lower if ignore_case else str
    steps = [
        Step("matches", path, [Shown(file, number, number, "body", "match")])
        for file, path in enumerate(code.snapshot.files.paths)
        for number, line in enumerate(code.lines(file), 1)
        if fold(word) in fold(line)
    ]
    return Plan(f"Lines with {word}.", steps, summary_then("Raise the budget."))


def lines_with(self, word, ignore_case=False, budget=None):
    return self._navigate(lambda code: plan_lines_with(code, word, ignore_case), budget)


ROW = Verb(
    "lines_with",
    (Parameter("word", required=True), Parameter("ignore_case", bool, option="Match in any case."), BUDGET),
    help="Print the lines that hold WORD.",
    tool="The lines that hold a word.",
    more="a longer word",
)
FOUND = "class Cart:"


@pytest.fixture
def repo(monkeypatch):
    monkeypatch.setattr(Navigation, "lines_with", lines_with, raising=False)
    monkeypatch.setitem(VERBS, ROW.name, ROW)
    with ctxkit.open(SHOP, background=False) as opened:
        yield opened


def test_a_new_verb_answers_in_python_within_its_budget(repo):
    assert FOUND in repo.lines_with("class Cart").text
    cut = repo.lines_with("e", budget=150)
    assert cut.spans and cut.tokens <= 150 and "Left out: " in cut.text and "was cut" in cut.warnings[-1]


def test_a_session_does_not_repeat_what_a_new_verb_showed(repo):
    session = repo.session()
    assert session.lines_with("", budget=100_000).spans
    assert session.pack("How is the cart's total computed?").loaded


def test_a_new_verb_can_be_awaited(repo):
    aio = runpy.run_path(ctxkit.aio.__file__)  # As imported after the verb was written.

    async def ask():
        async with aio["open"](SHOP, background=False) as opened:
            assert inspect.iscoroutinefunction(opened.lines_with)
            return [await each.lines_with("class Cart") for each in (opened, opened.session())]

    assert [reply.text for reply in asyncio.run(ask())] == [repo.lines_with("class Cart").text] * 2


def test_a_new_verb_is_a_command(repo, capsys):
    main = runpy.run_path(inspect.getfile(ctxkit.cli.main))["main"]  # As imported after the verb was written.
    assert main(["lines_with", "CLASS CART", "--ignore-case", "--repo", str(SHOP), "--budget", "500", "--json"]) == 0
    reply = json.loads(capsys.readouterr().out)
    assert FOUND in reply["text"] and reply["budget"] == 500
    assert main(["--help"]) == 0
    assert "Print the lines that hold WORD." in capsys.readouterr().out


def test_a_new_verb_is_a_tool(repo):
    tools = ctxkit.Tools(repo)
    (schema,) = (tool.schema for tool in tools.definitions if tool.name == "lines_with")
    assert schema["required"] == ["word"] and schema["properties"]["ignore_case"] == {"type": "boolean"}
    reply = tools.call("lines_with", {"word": "class Cart"})
    assert FOUND in reply and reply.splitlines()[-1].startswith("More: a longer word")
    assert tools.call("lines_with", {}).startswith("error: lines_with needs the argument word.")


def test_each_navigation_method_has_a_row_with_its_parameters():
    methods = {name: method for name, method in vars(Navigation).items() if not name.startswith("_")}
    assert methods.keys() == {verb.name for verb in VERBS.values() if verb.help}
    for name, method in methods.items():
        _, *taken = inspect.signature(method).parameters.values()
        listed = [each for each in VERBS[name].parameters if not each.tool_only]
        assert [(each.name, each.default is each.empty) for each in taken] == [(p.name, p.required) for p in listed]
        assert method.__doc__


def manual_entry(verb):
    arguments = [each for each in verb.parameters if not (each.option or each.tool_only)]
    command = " ".join(each.name.upper() if each.required else f"[{each.name.upper()}]" for each in arguments)
    call = ", ".join(each.name if each.required else f"{each.name}={each.default!r}" for each in arguments)
    return f"| `ctxkit {verb.name} {command}` | `repo.{verb.name}({call})` | {verb.gives} |".replace("'.'", '"."')


@pytest.mark.parametrize("verb", [verb for verb in VERBS.values() if verb.help], ids=lambda verb: verb.name)
def test_the_manual_has_the_entry_that_the_row_gives(verb):
    manual = (Path(__file__).parents[3] / "docs" / "navigation.md").read_text(encoding="utf-8")
    assert manual_entry(verb) in manual.splitlines(), f"Put this into docs/navigation.md:\n{manual_entry(verb)}"


def test_the_manuals_commands_run(shop, monkeypatch, capsys):
    monkeypatch.chdir(project := Path(__file__).parents[3])
    manual = (project / "docs" / "navigation.md").read_text(encoding="utf-8")
    for command in manual.split("```sh\n")[1].split("```")[0].splitlines():
        assert ctxkit.cli.main(command.split()[1:]) == 0
        assert "shop/cart.py" in capsys.readouterr().out
