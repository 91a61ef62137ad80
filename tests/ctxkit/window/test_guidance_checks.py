import json
import re
import subprocess

import pytest

from ctxkit.cli.program import main
from samples import PROJECT, write_files

CODE = {"src/cart.py": "class Cart:\n    def add_item(self): ...\n", ".gitignore": "local.py\nout/\n"}


def check(root, capsys):
    status = main(["skills", "check", "--repo", str(root), "--json"])
    problems = json.loads(capsys.readouterr().out)["problems"]
    assert status == bool(problems)
    return [f"{problem['line']}: {problem['message']}" for problem in problems]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Just text", "no front matter"),
        ("---\nname: a\ndescription: d\n", "never closed"),
        ("---\nname: a\n---\n", "`description` is missing"),
        ("---\ndescription: d\n---\n", "`name` is missing"),
        ("---\nname: A_b\ndescription: d\n---\n", "not allowed"),
        ("---\nname: b\ndescription: d\n---\n", "differs from its folder"),
        ("---\nname: a\ndescription: Use when: ever\n---\n", "3: the front matter is not YAML"),
        ("---\nname: a\nname: a\ndescription: d\n---\n", "3: `name` is given twice"),
        (f"---\nname: a\ndescription: {'d' * 1025}\n---\n", "1,025 characters"),
        ("---\nname: a\ndescription: d\npaths: gone/**\n---\n", "no file matches gone/**"),
        ("---\nname: a\ndescription: d\n---\nSee [it](references/gone.md).", "5: there is no file references/gone.md"),
    ],
)
def test_a_broken_skill_is_named_once(tmp_path, capsys, text, said):
    (problem,) = check(write_files(tmp_path, {"web/.agents/skills/a/SKILL.md": text}), capsys)
    assert said in problem


@pytest.mark.parametrize(
    ("name", "rest", "said"),
    [
        ("a", "description: other", "also called"),
        ("b", "description: other\ntriggers: [Go]", 'the trigger "go"'),
        ("b", "description: first", "same description"),
        ("a", "description: first\ntriggers: go", None),
    ],
)
def test_skills_clash_unless_one_is_a_copy(tmp_path, capsys, name, rest, said):
    write_files(tmp_path, {".claude/skills/a/SKILL.md": "---\nname: a\ndescription: first\ntriggers: go\n---\n"})
    problems = check(write_files(tmp_path, {f"skills/{name}/SKILL.md": f"---\nname: {name}\n{rest}\n---\n"}), capsys)
    assert [said in problem for problem in problems] == ([True] if said else [])


def test_what_is_gone_is_reported_and_what_was_never_ours_is_not(tmp_path, capsys):
    rules = [
        "Read `setup.py` or `out/` and call `old_total()`.",
        "Use `Cart.drop_item`, `src/cart.py:Basket` and `src/tax.py`.",
        "Use `Cart.add_item()`, `cart.py`, `src/cart.py:2`, `src/local.py`, `os.path.join()` and `useEffect`.",
        "Push to `origin/main` as `application/json`; see [docs](https://example.invalid/a.md) and `Node.js`.",
        "Create `src/new.py`. Name it `src/my_feature.py`. `old_total` was removed.",
        "```\n`src/tax.py`\n```",
    ]
    write_files(tmp_path, {**CODE, "setup.py": "def old_total(): ...\n", "AGENTS.md": "\n".join(rules), "out/a": ""})
    for command in ("init -q", "add -f .", "commit -qm First", "rm -q setup.py out/a", "commit -qm Second"):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    assert [problem.removesuffix(". Update or remove the reference.") for problem in check(tmp_path, capsys)] == [
        "1: the code has no old_total",
        "1: there is no file setup.py",
        "2: src/cart.py has no Basket",
        "2: the code has no drop_item",
        "2: there is no file src/tax.py",
    ]


def test_the_documented_commands_print_what_is_shown(tmp_path, capsys, monkeypatch):
    page = (PROJECT / "docs/window.md").read_text(encoding="utf-8")
    example = re.search(r"```markdown\n(.*?)```", page, re.DOTALL)[1]
    texts = {"AGENTS.md": "Prices are in `src/tax.py`.", "src/CLAUDE.md": "Typed.", "db/1.sql": ""}
    monkeypatch.chdir(write_files(tmp_path, {**CODE, **texts, "skills/migrations/SKILL.md": example}))
    listed, checked = re.findall(r"\$ ctxkit (.*)\n([^$`]*)", page)
    for command, shown in (listed, checked):
        main(command.split())
        assert capsys.readouterr().out == shown
