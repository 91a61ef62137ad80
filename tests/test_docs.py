"""The manual as a whole. A page's own examples are run beside the tests of what the page describes."""

import json
import os
import re
import runpy
import shlex
import subprocess
import sys

import click
import msgspec
import pytest

from ctxkit.cli.program import program
from ctxkit.config.settings import Config
from ctxkit.mcp.agents import AGENTS
from history import History, git
from samples import PROJECT

README = PROJECT / "README.md"
PAGES = [README, PROJECT / "datasets" / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
REFERENCE = PROJECT / "docs" / "reference.md"


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks_of(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", text_of(page))


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```$", "", text_of(page))


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_there(target, anchor):
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(PROJECT).as_posix())
def test_links_lead_to_a_page_and_to_a_heading_on_it(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    assert [link for link in links if not is_there(page.parent / link[0] if link[0] else page, link[1])] == []


def test_the_pages_that_code_and_configs_name_are_there():
    files = [PROJECT / "pyproject.toml", *(PROJECT / ".ci").iterdir()]
    for folder in ("ctxkit", "indexers", "evals", "configs"):
        files += [file for file in (PROJECT / folder).rglob("*") if file.suffix in (".py", ".toml", ".md", ".scm")]
    named = {
        (file.relative_to(PROJECT).as_posix(), path, anchor)
        for file in files
        if file.is_file()
        for path, anchor in re.findall(r"(?<![\w/])(docs/[\w-]+\.md)#?([\w-]*)", text_of(file))
    }
    assert named
    assert sorted(each for each in named if not is_there(PROJECT / each[1], each[2])) == []


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name}" not in text_of(README)] == []


def test_the_reference_is_what_the_code_says():
    written = runpy.run_path(str(REFERENCE.with_suffix(".py")))["page"]()
    assert text_of(REFERENCE) == written, "Run `python docs/reference.py`."


def commands_of(group, path="ctxkit"):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield f"{path} {name}", command
        if isinstance(command, click.Group):
            yield from commands_of(command, f"{path} {name}")


def setting_names(table):
    """A table of tables is one whose names are the user's own, such as [strategies]."""
    for name, value in msgspec.structs.asdict(table).items():
        inner = [value] if isinstance(value, msgspec.Struct) else value.values() if isinstance(value, dict) else []
        yield from (each for table in inner for each in setting_names(table)) if inner else [name]


def test_the_reference_explains_every_command_flag_and_setting():
    reference = text_of(REFERENCE)
    for name, command in commands_of(program):
        assert name in reference and command.help
        for option in command.params:
            if isinstance(option, click.Option) and not option.hidden:
                assert option.help and all(flag in reference for flag in option.opts), (name, option.name)
    assert [name for name in setting_names(Config()) if f"`{name} = " not in reference] == []


def test_the_commands_and_flags_in_the_manual_exist():
    """Many of them cannot be run here, for want of a model, a cluster or a network."""
    commands, wrong = dict(commands_of(program)), []
    for page in PAGES:
        code = [*blocks_of(page, "sh"), *re.findall(r"`([^`\n]+)`", prose_of(page))]
        for line in re.findall(r"(?m)(?:^|[|&] )(ctxkit [a-z][^|&#\n]*)", "\n".join(code)):
            words = re.sub(r"\".*?\"|'.*?'", "", line).split()
            is_group = isinstance(commands.get(" ".join(words[:2])), click.Group)
            command = commands.get(" ".join(words[: 3 if is_group else 2]))
            known = {flag for each in command.params for flag in each.opts + each.secondary_opts} if command else set()
            if not command or {word.split("=")[0] for word in words if word.startswith("--")} - known - {"--help"}:
                wrong.append(f"{page.name}: {line}")
    assert wrong == []


def test_the_table_of_agents_has_each_one_with_its_limit():
    rows = re.findall(r"(?m)^\| `([\w-]+)` \|.*?\|.*?\| (.*?) \|.*\|$", text_of(PROJECT / "docs" / "coding-agents.md"))
    assert dict(rows) == {name: f"{a.reply_bytes:,}" if a.reply_bytes else "Not known" for name, a in AGENTS.items()}


def test_the_readmes_python_runs(monkeypatch, capsys):
    monkeypatch.chdir(PROJECT)
    for example in blocks_of(README, "python"):
        exec(example, {})
    assert "shop/" in capsys.readouterr().out


def test_the_pack_in_the_readme_is_what_its_command_prints(shop):
    command, shown = blocks_of(README, "console")[0].removeprefix("$ ").split("\n", 1)
    assert subprocess.check_output([sys.executable, "-m", *shlex.split(command)], cwd=PROJECT).decode() == shown


APP_DIR = '''def get_app_dir(app_name):
    """Where the config folder of an app is found, for this user."""
    return f"~/.config/{app_name}"
'''


def test_the_quickstart_runs_as_written(tmp_path, cache):
    """A small local repository answers for the URL. `.ci/run` runs the first step, as the README has it."""
    install, *steps = blocks_of(PROJECT / "docs" / "quickstart.md", "sh")
    assert f"\n{install.strip()} && " in text_of(README)
    tag, url = re.match(r"git clone --branch (\S+) (\S+)", steps[0]).groups()
    origin = History(tmp_path / "origin")
    origin.commit("Start", {"src/click/utils.py": "\n" * 451 + APP_DIR, "src/click/core.py": "def main():\n    pass\n"})
    origin.git("tag", tag)
    for name in ("home", "ctxkit", "run"):
        (tmp_path / name).mkdir(mode=0o700)
    variables = {
        "HOME": str(tmp_path / "home"),
        "CLAUDE_CONFIG_DIR": str(tmp_path / "home"),
        "XDG_RUNTIME_DIR": str(tmp_path / "run"),
        "GIT_ALLOW_PROTOCOL": "file",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{origin.folder.as_uri()}.insteadOf",
        "GIT_CONFIG_VALUE_0": url,
    }
    script = f'ctxkit() {{ {shlex.quote(sys.executable)} -m ctxkit "$@"; }}\n' + "printf '\\f'\n".join(steps)

    printed = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path / "ctxkit", env=os.environ | variables)

    indexed, packed, followed, set_up, _, hooked, undone = printed.decode().split("\f")
    assert "2 files" in indexed and APP_DIR in packed and followed.count(APP_DIR) == 2
    assert "/mcp lists ctxkit" in set_up and "Took ctxkit out" in undone
    assert APP_DIR in json.loads(hooked)["hookSpecificOutput"]["additionalContext"]
    assert git(tmp_path / "click", "status", "--porcelain", "--ignored") == ""
