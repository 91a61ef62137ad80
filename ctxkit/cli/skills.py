"""`ctxkit skills`."""

from typing import TYPE_CHECKING

import click

from ctxkit.cli import terminal
from ctxkit.cli.commands import table
from ctxkit.cli.terminal import print_json, print_result, print_warnings
from ctxkit_indexers.phrases import printable

if TYPE_CHECKING:
    from ctxkit.window.guidance_checks import Survey
    from ctxkit.window.guidance_formats import Rule, Skill

folders = click.option(
    "--skills", "folders", metavar="DIR", multiple=True, help="Another folder of skills. Can be repeated."
)


@click.group()
def skills() -> None:
    """List and check a repository's rules and skills."""


@skills.command("list")
@terminal.folder
@folders
@terminal.as_json
def list_skills(repo: str, folders: tuple[str, ...], as_json: bool) -> None:
    """List each rule and skill, and when it loads."""
    found = _surveyed(repo, folders)
    print_warnings(map(str, found.unread))
    rules = [{"source": rule.source, "loads": _when_rule(rule), "text": rule.text.strip()} for rule in found.rules]
    listed = [
        {"name": s.name, "source": s.source, "loads": _when_skill(s), "description": s.description}
        for s in found.skills
    ]
    if as_json:
        print_json({"rules": rules, "skills": listed, "warnings": [str(problem) for problem in found.unread]})
    elif rules or listed:
        rows = [("rule", "", rule["source"], rule["loads"]) for rule in rules]
        rows += [("skill", skill["name"], skill["source"], skill["loads"]) for skill in listed]
        print_result(table([("kind", "name", "file", "loads"), *rows]))
    else:
        click.echo("There are no rules or skills here. Start with an AGENTS.md.", err=True)


@skills.command()
@terminal.folder
@folders
@terminal.as_json
@click.pass_context
def check(context: click.Context, repo: str, folders: tuple[str, ...], as_json: bool) -> None:
    """Find broken front matter, clashes and dead references. Exits with 1 if there are any."""
    from ctxkit.window.guidance_checks import problems_of

    found = _surveyed(repo, folders)
    problems = problems_of(found)
    if as_json:
        print_json({"problems": problems})
    else:
        print_result("".join(f"{printable(str(problem))}\n" for problem in problems))
        click.echo(f"Rules: {len(found.rules)}. Skills: {len(found.skills)}. Problems: {len(problems)}.", err=True)
    context.exit(1 if problems else 0)


def _surveyed(repo: str, folders: tuple[str, ...]) -> "Survey":
    from ctxkit.window.guidance import root_of, skill_folders
    from ctxkit.window.guidance_checks import survey

    root = root_of(repo)
    return survey(root, skill_folders(root, folders))


def _when_rule(rule: "Rule") -> str:
    if not rule.folder and not rule.globs.patterns:
        return "always"
    return f"for {', '.join(rule.globs.patterns) or 'files'}{_under(rule.folder)}"


def _when_skill(skill: "Skill") -> str:
    if skill.by_name_only:
        return f"by name{_under(skill.folder)}"
    ways = ["by name or meaning", *(f'on "{trigger}"' for trigger in skill.triggers)]
    return ", ".join([*ways, *(f"for {glob}" for glob in skill.globs.patterns)]) + _under(skill.folder)


def _under(folder: str) -> str:
    return f" under {folder}" if folder else ""
