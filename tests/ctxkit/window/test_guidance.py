import json
import os
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctxkit
from ctxkit.window import guidance_files
from ctxkit.window.markdown import parse_page
from samples import NO_VECTORS, PROJECT, write_files

SECRET = "ghp_" + "Zk3vT9qLm2Xw8RbN5cYd7HsJ4fGa6UeP1oKi"


def skill(name, description="Knit a scarf from wool.", more="", under=".claude/skills"):
    return {f"{under}/{name}/SKILL.md": f"---\nname: {name}\ndescription: {description}\n{more}---\nSteps of {name}.\n"}


def guidance(root, texts):
    return ctxkit.Guidance(write_files(root, texts), config=NO_VECTORS)


def names(pairs):
    return [name for name, _ in pairs]


def test_nested_rules_follow_the_always_on_ones_and_only_for_their_paths(tmp_path):
    texts = {"AGENTS.md": "Top", ".cursorrules": "Old", "web/CLAUDE.md": "Web", "web/ui/AGENTS.md": "UI"}
    found = guidance(tmp_path, {**texts, "webs/AGENTS.md": "Other", "web/node_modules/x/AGENTS.md": "Theirs"})
    assert found.rules() == [("AGENTS.md", "Top"), (".cursorrules", "Old")]
    for paths in (["web/ui/a.ts", "web/b.ts", "web/node_modules/x/y.js"], tmp_path / "web/ui", ".\\web\\ui\\new.ts"):
        assert found.rules(paths) == list(texts.items())


@pytest.mark.parametrize("claude", ["@AGENTS.md\n", "Be brief.\r\n", "AGENTS.md", None])
def test_an_import_a_copy_or_a_link_counts_once(tmp_path, claude):
    found = guidance(tmp_path, {"AGENTS.md": "Be brief.\n", **({"CLAUDE.md": claude} if claude else {})})
    if not claude:
        (tmp_path / "CLAUDE.md").symlink_to("AGENTS.md")
    assert found.rules() == [("AGENTS.md", "Be brief.")]


def test_imports_are_followed_through_a_cycle_but_not_from_code(tmp_path):
    claude = "See @docs/a.md. Ask @ann about @types/node, not `@c.md`.\n```\n@c.md\n```\n"
    found = guidance(tmp_path, {"CLAUDE.md": claude, "docs/a.md": "A @b.md", "docs/b.md": "B @a.md", "c.md": "C"})
    assert names(found.rules()) == ["CLAUDE.md", "docs/a.md", "docs/b.md"]
    assert not found.warnings


def test_nothing_outside_the_root_and_no_secret_is_shown(tmp_path):
    write_files(tmp_path, {"AGENTS.md": "PRIVATE", **skill("out", "PRIVATE", under="elsewhere")})
    claude = f"Keep this.\ntoken = {SECRET}\n@../AGENTS.md @{tmp_path}/AGENTS.md @.env @.git/config"
    found = guidance(root := tmp_path / "root", {"CLAUDE.md": claude, ".env": "PRIVATE", ".git/config": "PRIVATE"})
    (root / "AGENTS.md").symlink_to(tmp_path / "AGENTS.md")
    (root / "skills").symlink_to(tmp_path / "elsewhere")
    (root / "up").symlink_to(tmp_path)
    os.mkfifo(root / ".cursorrules")
    shown = str([found.rules(["../x", "up/x", tmp_path / "x"]), found.catalogue(), found.warnings])
    assert "Keep this." in shown and "PRIVATE" not in shown and SECRET not in shown
    assert "CLAUDE.md:2: a line that holds a secret" in shown and "skills:1: not read: outside the root" in shown


@pytest.mark.parametrize(
    "globs", ["*.py, web/**/*.{ts,tsx}", '["*.py", "web/**/*.tsx"]', "\n  - *.py\n  - web/**", '"*.py,*.tsx"']
)
def test_cursor_globs_are_read_however_they_are_written(tmp_path, globs):
    rule = f"---\ndescription: Style: strict\nglobs: {globs}\nalwaysApply: false\n---\nTyped."
    found = guidance(tmp_path, {".cursor/rules/a.mdc": rule})
    assert found.rules("x/a.py") == found.rules("web/a/b.tsx") == [(".cursor/rules/a.mdc", "Typed.")]
    assert found.rules("a.go") == [] and not found.warnings


def test_cursor_rules_are_always_on_described_or_called_by_name(tmp_path):
    found = guidance(
        tmp_path,
        {
            ".cursor/rules/on.mdc": "---\nglobs: *.go\nalwaysApply: true\n---\nOn",
            ".cursor/rules/sub/wool.mdc": "---\ndescription: Knit a scarf\nglobs:\n---\nWool",
            ".cursor/rules/manual.mdc": "Manual",
        },
    )
    assert found.rules() == [(".cursor/rules/on.mdc", "On")]
    assert found.catalogue() == "- wool: Knit a scarf"
    assert found.matching("the manual on knitting scarfs") == [("wool", "Wool")]
    assert found.matching("do @manual") == [("manual", "Manual")]


def test_a_body_loads_by_name_then_trigger_then_glob_then_words(tmp_path):
    found = guidance(
        tmp_path,
        skill("a", "Bake sourdough bread.")
        | skill("b", more="paths: '*.sql'\n")
        | skill("c", more="metadata:\n  triggers: ship it, tag\n")
        | skill("d", more="disable-model-invocation: true\n"),
    )
    assert names(found.matching("/d Ship  it, baking bread", ["x.sql"])) == ["d", "c", "b", "a"]
    assert found.matching("stage the /docs", ["x.py"]) == []
    assert "Steps" not in found.catalogue() and "- d:" not in found.catalogue()
    assert "words alone" in found.warnings[0]


def test_the_real_model_finds_skills_by_meaning_and_leaves_most_other_requests_alone(tmp_path):
    labels = json.loads((PROJECT / "datasets/skills/matching.json").read_text(encoding="utf-8"))
    for name, about in labels["skills"].items():
        write_files(tmp_path, skill(name, json.dumps(about["description"])))
    found = ctxkit.Guidance(tmp_path)
    assert names(found.matching("Blind people cannot navigate our site"))[0] == "accessibility"
    assert sum(bool(found.matching(request)) for request in labels["unrelated"]) <= len(labels["unrelated"]) / 4
    assert not found.warnings


def test_edits_are_noticed_and_unchanged_files_are_not_read_again(tmp_path, monkeypatch):
    found = guidance(tmp_path, {"CLAUDE.md": "One @later.md", **skill("a")})
    reads, read, now = [], guidance_files.read_bytes, time.time_ns
    monkeypatch.setattr(guidance_files, "read_bytes", lambda *given: reads.append(given) or read(*given))
    monkeypatch.setattr(time, "time_ns", lambda: now() + 10**10)  # Files changed a moment ago are always read again.
    assert found.rules() == found.rules() and found.catalogue() and len(reads) == 2
    write_files(tmp_path, {"CLAUDE.md": "Other @later.md"})
    assert found.rules() == [("CLAUDE.md", "Other @later.md")]
    write_files(tmp_path, skill("b"))
    assert "- b:" in found.catalogue()
    write_files(tmp_path, {"later.md": "Later"})
    assert ("later.md", "Later") in found.rules()
    (tmp_path / ".claude/skills/a/SKILL.md").unlink()
    assert "- a:" not in found.catalogue()


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\n"), ("cp1252", "\r")])
def test_a_skill_is_read_as_its_author_saved_it(tmp_path, encoding, end):
    found = guidance(tmp_path, texts := skill("no", ">\n\u00a0 Préparer un café\n  très serré."))
    for path, text in texts.items():
        (tmp_path / path).write_bytes(text.replace("\n", end).encode(encoding))
    assert (found.catalogue(), found.warnings) == ("- no: Préparer un café très serré.", ())


@given(st.lists(st.sampled_from(["---\n", "\n", "a:", " ", "*", "[", "{", '"', "- ", "&x", "? ", "\t", "\x07", "b"])))
def test_any_front_matter_leaves_the_body_at_its_own_line(pieces):
    page = parse_page(text := "---\n" + "".join(pieces) + "\n---\nEnd")
    assert text.split("\n")[page.first_line - 1 :] == page.body.split("\n")


@pytest.mark.parametrize("wrong", [{"root": "no/such"}, {"skills": ".."}, {"threshold": 30}])
def test_a_wrong_argument_is_refused(tmp_path, wrong):
    with pytest.raises(ctxkit.UsageError):
        ctxkit.Guidance(**{"root": tmp_path, **wrong})


def test_the_documented_example_runs(tmp_path, monkeypatch):
    page = (PROJECT / "docs/window.md").read_text(encoding="utf-8")
    example = re.search(r"```markdown\n(.*?)```", page, re.DOTALL)[1]
    monkeypatch.chdir(write_files(tmp_path, {"skills/migrations/SKILL.md": example}))
    exec(re.search(r"```python\n(guidance.*?)```", page, re.DOTALL)[1], made := {"ctxkit": ctxkit})
    assert names(made["skills"]) == ["migrations"] and not made["guidance"].warnings


def test_a_window_holds_the_rules_and_the_catalogue_and_a_body_only_once_it_is_called_for(tmp_path):
    window = ctxkit.Window(8000, guidance=guidance(tmp_path, {"AGENTS.md": "Be brief.", **skill("knit")}))
    window.add("Hello")
    first = str(window.build())
    assert "Be brief." in first and "Knit a scarf" in first and "Steps of knit" not in first
    window.add({"role": "assistant", "content": "Yes?"}, "Use the knit skill")
    assert "Steps of knit" in str(window.build())


def test_an_override_takes_the_place_of_the_agents_file_beside_it_unless_it_is_empty(tmp_path):
    texts = {"AGENTS.md": "Top", "AGENTS.override.md": "Mine", "web/AGENTS.md": "Web", "web/AGENTS.override.md": "\n"}
    assert guidance(tmp_path, texts).rules("web/a.ts") == [("AGENTS.override.md", "Mine"), ("web/AGENTS.md", "Web")]


@pytest.mark.parametrize(("word", "is_on"), [("yes", True), ("On", True), ("no", False), ("OFF", False)])
def test_a_boolean_may_be_any_of_yamls_words(tmp_path, word, is_on):
    found = guidance(tmp_path, skill("knit", more=f"disable-model-invocation: {word}\n"))
    assert (not found.catalogue(), found.warnings) == (is_on, ())


def test_a_skill_with_no_description_is_offered_by_its_opening(tmp_path):
    found = guidance(tmp_path, {".claude/skills/knit/SKILL.md": "Knit a\nscarf.\n\nCast on."})
    assert found.catalogue() == "- knit: Knit a scarf."
    assert names(found.matching("/knit")) == ["knit"]


def test_a_claude_rules_bare_glob_matches_only_at_the_top(tmp_path):
    found = guidance(tmp_path, {".claude/rules/a.md": '---\npaths: ["*.md", "{*.py,**/*.go}"]\n---\nRule'})
    paths = ["a.md", "docs/a.md", "a.py", "src/a.py", "a.go", "src/a.go"]
    assert [path for path in paths if found.rules(path)] == ["a.md", "a.py", "a.go", "src/a.go"]


def test_cursor_passes_over_plain_markdown(tmp_path):
    texts = {f".cursor/rules/a.{suffix}": f"---\nalwaysApply: true\n---\n{suffix}" for suffix in ("md", "mdc")}
    assert guidance(tmp_path, texts).rules() == [(".cursor/rules/a.mdc", "mdc")]


def test_claudes_files_lose_their_comments_outside_code(tmp_path):
    kept = "Write `<!-- -->`.\n```\n<!-- kept -->\n```"
    text = f"<!-- For people:\n```\n@a.md\n-->\n{kept}"
    found = guidance(tmp_path, {"CLAUDE.md": text, "a.md": "A", ".claude/rules/b.md": "<!-- Why. --> B"})
    assert found.rules() == [("CLAUDE.md", kept), (".claude/rules/b.md", "B")]


def test_imports_go_four_hops(tmp_path):
    found = guidance(tmp_path, {"CLAUDE.md": "@1.md", **{f"{n}.md": f"Rule {n} @{n + 1}.md" for n in range(1, 6)}})
    assert names(found.rules()) == ["1.md", "2.md", "3.md", "4.md"]
