"""The commands that join ctxkit to a coding agent: `setup`, and the `hook` that it installs."""

import shutil
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ctxkit.cli.terminal import print_result, print_warnings
from ctxkit.mcp.agents import AGENTS, PARTS
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.notices import gather, messages
from ctxkit_indexers.phrases import printable

if TYPE_CHECKING:
    from ctxkit.mcp.config_files import SetupChange
    from ctxkit.mcp.targets import Scope, Target

_PART = click.Choice(list(dict.fromkeys(PARTS.values())))


@click.command()
@click.argument("agent", metavar="[AGENT]", type=click.Choice(list(AGENTS)), required=False)
@click.option("--hooks/--no-hooks", default=None, help="Install or remove the hooks, which add context unasked.")
@click.option("--without", type=_PART, multiple=True, help="Leave one of the hooks out. Can be repeated.")
@click.option("--skill/--no-skill", default=None, help="Install or remove the skill that teaches `ctxkit team`.")
@click.option("--repo", metavar="DIR", help="Serve this repository and no other. [default: ., and its worktrees]")
@click.option("--user", is_flag=True, help="Set up all your projects, not only this one.")
@click.option("--shared", is_flag=True, help="Write files to commit, which run the ctxkit on the PATH.")
@click.option("--dry-run", is_flag=True, help="Print the change as a diff, and write nothing.")
@click.option("--undo", is_flag=True, help="Take ctxkit out again, with its hooks and skill.")
def setup(
    agent: str | None,
    hooks: bool | None,
    without: tuple[str, ...],
    skill: bool | None,
    repo: str | None,
    user: bool,
    shared: bool,
    dry_run: bool,
    undo: bool,
) -> None:
    """Add the server to a coding agent's config.

    AGENT is claude-code, codex, gemini-cli, opencode, cursor, vscode, copilot-cli, windsurf, zed or cline. Without it,
    all that are installed are set up. All else in their files stays as it is.
    """
    from ctxkit.mcp.setup import plan, plan_skill
    from ctxkit.mcp.targets import installed_agents, target_for

    if user and shared:
        raise click.UsageError("Give --user or --shared, not both.")
    if without and not hooks:
        raise click.UsageError("--without goes with --hooks.")
    scope: Scope = "user" if user else "shared" if shared else "project"
    if not (names := [agent] if agent else [n for n in installed_agents() if AGENTS[n].project_file or not shared]):
        raise CtxkitError(f"no coding agent was found. Name one of {', '.join(AGENTS)}.")
    if not agent:
        print_result(f"Found {', '.join(AGENTS[name].title for name in names)}.\n")
    targets = [target_for(name, scope, repo, undo=undo) for name in names]
    # All is planned before anything is written, so a file that is refused leaves no agent half set up.
    plans = [plan(target, undo=undo, hooks=hooks, without=without) for target in targets]
    with gather() as notices:
        skills = [plan_skill(target, False if undo else skill) for target in targets]
    for target, changes, of_skill in zip(targets, plans, skills, strict=True):
        _carry_out(target, [*changes, *filter(None, [of_skill])], hooks=bool(hooks), dry_run=dry_run, undo=undo)
        if not undo:
            print_warnings(_warnings_for(target, changes, bool(hooks), bool(skill)))
    print_warnings(messages(notices))
    if (shared or skill) and not undo and not shutil.which("ctxkit"):
        print_warnings(["ctxkit is not on the PATH, where the agent will look. Install it with uv tool or pipx."])


def _carry_out(target: "Target", changes: Sequence["SetupChange"], *, hooks: bool, dry_run: bool, undo: bool) -> None:
    if not (needed := [change for change in changes if change.after != change.before]):
        file = printable(str(changes[0].place.file))
        print_result(f"ctxkit is {'not' if undo else 'already'} in {file}. Nothing to do.\n")
    for change in needed:
        is_out, file = change.after == change.without_ctxkit, printable(str(change.place.file))
        # Hooks and skills act unasked, so they are always shown. Some agents keep hooks in the server's file.
        if dry_run or (not is_out and (change is not changes[0] or (hooks and _has_one_file(target)))):
            print_result(change.diff())
        if not dry_run:
            change.apply()
            print_result(f"Took ctxkit out of {file}.\n" if is_out else f"Put ctxkit in {file}.\n")
    if needed and not (dry_run or undo):
        agent = target.agent
        print_result(" ".join([agent.next_step, agent.hooks.next_step if hooks and agent.hooks else ""]).strip() + "\n")


def _has_one_file(target: "Target") -> bool:
    return bool(target.hooks_place and target.hooks_place.file == target.server_place.file)


def _warnings_for(target: "Target", changes: Sequence["SetupChange"], hooks: bool, skill: bool) -> list[str]:
    from ctxkit.mcp.config_edits import entry_in
    from ctxkit.mcp.setup import SKILL
    from ctxkit.mcp.targets import differences, would_be_committed

    title, place, warnings = target.agent.title, changes[0].place, []
    if hooks and not target.agent.hooks:
        warnings.append(f"ctxkit has no hooks for {title}, so none were installed.")
    if skill and not target.agent.skills:
        warnings.append(f"ctxkit does not know where {title} keeps its skills. Copy {SKILL} there yourself.")
    if not target.agent.project_file and target.served:
        warnings.append(
            f"{title} has one config for all projects, and it names {target.root}. Run this again in another."
        )
    if target.scope == "shared":
        return warnings
    if names := differences(target, entry_in(changes[0].after or b"", place.syntax, place.keys) or {}):
        warnings.append(
            f"the entry sets {', '.join(names)} and this shell does not, so the server and the command will use "
            f"different files. Set the same here, or take it out of {place.file}."
        )
    return warnings + [
        f"git does not ignore {change.place.file}, and it has this machine's paths. "
        "Add it to .git/info/exclude, or use --shared for a file that you can commit."
        for change in changes
        if change.place.repository and change.after != change.without_ctxkit and would_be_committed(change.place.file)
    ]


class _NeverFails(click.Command):
    """To most agents, a hook's exit status of 2 means that the user's prompt must be refused."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            print_warnings([f"{error.format_message()} See `ctxkit hook --help`."])
            ctx.exit(0)


@click.command(cls=_NeverFails)
@click.argument("agent", metavar="AGENT", type=click.Choice([name for name in AGENTS if AGENTS[name].hooks]))
@click.option("--without", type=_PART, multiple=True, help="Do nothing at this kind of event. Can be repeated.")
@click.option("--repo", metavar="DIR", help="The repository. [default: the one that the event names]")
@click.option("--config", metavar="FILE", help="If no server is running, a config file that overrides the others.")
@click.option("--env", metavar="NAME=VALUE", multiple=True, help="If no server is running, a variable to set.")
def hook(agent: str, without: tuple[str, ...], repo: str | None, config: str | None, env: tuple[str, ...]) -> None:
    """Answer one event of a coding agent.

    `ctxkit setup AGENT --hooks` installs this. It reads the agent's JSON on standard input, and prints the context to
    add. On any failure it adds nothing, and the exit status is still 0.
    """
    from ctxkit.mcp.hook import run_hook

    run_hook(agent, without, repo, config, env)
