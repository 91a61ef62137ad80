"""`ctxkit handoff` and `ctxkit team`, for an agent with subagents of its own. It is given jobs, and has them gated."""

import contextlib
import dataclasses
import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

import ctxkit
from ctxkit.cli import terminal
from ctxkit.cli.commands import table
from ctxkit.cli.terminal import print_output, print_warnings, query_from
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.phrases import printable, show

if TYPE_CHECKING:
    from ctxkit.agent.team.jobs import Assignment, Check, Job, Run

_END_OF_OUTPUT = 400
"""The bytes of a failed check's output that the next attempt is told."""

budget = click.option("--budget", type=int, metavar="TOKENS", help="The most tokens in a hand-off. [default: 8000]")
scope = click.option("--scope", metavar="GLOB", multiple=True, help="The files to keep to. Can be repeated.")


def in_a_run(command: Callable[..., None]) -> Callable[..., None]:
    """The options that name a run. The command passes them on to `opened_run`."""
    name = click.option("--run", "name", metavar="NAME", default="default", help="The run's name. [default: default]")
    return name(terminal.folder(terminal.config(terminal.as_json(command))))


@contextlib.contextmanager
def opened_run(name: str, repo: str, config: str | None) -> Iterator["Run"]:
    from ctxkit.agent.team.jobs import Run

    with terminal.opened(repo, config) as repository:
        yield Run(repository, name)


def hand_out(run: "Run", due: Sequence["Assignment"]) -> tuple[dict[str, Any], str]:
    """The jobs as JSON and as text. A writer that must wait for the lock holds up no reader."""
    from ctxkit.agent.team.jobs import Job
    from ctxkit.agent.team.writer_lock import LockTaken

    given: dict[str, list[Any]] = {"jobs": [], "outcomes": [], "running": [], "waiting": []}
    lines, warnings = [], list[str]()
    for assignment in due:
        id = assignment.id
        try:
            found = run.hand_out(assignment)
        except LockTaken as taken:
            given["waiting"].append({"id": id, "reason": str(taken)})
            lines.append(f"{id} must wait: {taken}")
            continue
        if isinstance(found, Job):
            given["jobs"].append(job := _job_json(found))
            retry = f"attempt {found.attempt}" if found.attempt > 1 else ""
            who = ", ".join(filter(None, [found.role, found.model, retry]))
            lines.append(f"{id} ({who}): have a worker read and follow {job['handoff']}")
            warnings += found.handoff.warnings
        elif found:
            given["outcomes"].append(found)
            lines += found.text.splitlines()
        else:
            given["running"].append(id)
            lines.append(f"{id} was given out already. Once its worker has ended, run {_command(run, 'gate', id)}.")
    print_warnings(warnings := list(dict.fromkeys(warnings)))
    return given | {"warnings": warnings}, as_lines(lines)


def as_lines(lines: Iterable[str]) -> str:
    """With no control characters, which a worker could aim at the terminal."""
    return "".join(f"{printable(line)}\n" for line in lines)


def as_data(about: str, lines: Sequence[str]) -> str:
    """Lines that hold workers' words, for an orchestrator that is a model too."""
    from ctxkit.window.prompt import in_data_frame

    return in_data_frame(about, as_lines(lines).rstrip()) + "\n" if lines else ""


def _command(run: "Run", name: str, argument: str) -> str:
    return f"`ctxkit team {name} {argument} --run {run.folder.name}`"


def _job_json(job: "Job") -> dict[str, object]:
    """The hand-off is given by its path, so that it passes to the worker without filling the orchestrator's window."""
    from ctxkit.agent.team.jobs import HANDOFF

    about = {name: getattr(job, name) for name in ("id", "role", "model", "attempt", "writes")}
    return about | {"handoff": str(job.folder / HANDOFF), "tokens": job.handoff.tokens}


@click.command()
@click.argument("task")
@terminal.folder
@budget
@scope
@click.option(
    "--artifact",
    "artifacts",
    metavar="FILE",
    multiple=True,
    help="A file of earlier work to point to. Can be repeated.",
)
@terminal.config
@terminal.as_json
def handoff(task: str, repo: str, config: str | None, as_json: bool, **options: Any) -> None:
    """Print a worker's whole starting context for TASK, within a token budget.

    TASK may be - for standard input.
    """
    with terminal.opened(repo, config) as repository:
        made = ctxkit.handoff(repository, query_from(task), **options)
    print_warnings(made.warnings)
    print_output(as_json, made, made.text)


@click.group("team")
def group() -> None:
    """Delegate to subagents, and take a change through phases."""


@group.command()
@click.argument("task")
@click.option("--parts", type=int, default=3, show_default=True, help="The most parts.")
@terminal.folder
@budget
@terminal.config
@terminal.as_json
def split(task: str, parts: int, repo: str, budget: int | None, config: str | None, as_json: bool) -> None:
    """Split a broad TASK into parts of the repository.

    Each line has one part's options for `ctxkit handoff`. With --json, the hand-offs come too.
    """
    with terminal.opened(repo, config) as repository:
        made = ctxkit.Team(repository).split(query_from(task), parts, budget)
    print_warnings(warnings := list(dict.fromkeys(warning for each in made for warning in each.warnings)))
    lines = (shlex.join(f"--scope={glob}" for glob in each.scope or ["**"]) for each in made)
    print_output(as_json, {"handoffs": made, "warnings": warnings}, as_lines(lines))


@group.command()
@click.option("--read", metavar="FILE", multiple=True, help="A file that the call read. Can be repeated.")
@click.option("--wrote", metavar="FILE", multiple=True, help="A file that it wrote. Can be repeated.")
@click.option("--explored", is_flag=True, help="The call was a search, or an exploratory read.")
@in_a_run
def note(read: tuple[str, ...], wrote: tuple[str, ...], explored: bool, as_json: bool, **where: Any) -> None:
    """Record one of the orchestrator's tool calls, and say whether to delegate."""
    from ctxkit.agent.team.delegation import note_call

    with opened_run(**where) as run:
        reasons = note_call(run, read, wrote, explored)
    text = f"Delegate now: {'; '.join(reasons)}.\n" if reasons else "Go on.\n"
    print_output(as_json, {"delegate": bool(reasons), "reasons": reasons}, text)


@group.command()
@click.argument("task")
@click.option("--role", metavar="NAME", help="The role, which chooses the model. [default: explorer, or writer]")
@scope
@click.option("--writes", is_flag=True, help="The worker changes code, so the job takes the writer lock.")
@click.option("--parts", type=int, metavar="N", help="Split the task among this many readers, as `split` does.")
@in_a_run
def delegate(
    task: str, role: str | None, scope: tuple[str, ...], writes: bool, parts: int | None, as_json: bool, **where: Any
) -> None:
    """Give out a job for TASK.

    If it was done on this very code, its result is printed instead.
    """
    from ctxkit.agent.team.delegation import assignment_for
    from ctxkit.agent.team.splitting import scopes_for

    if parts is not None and (scope or writes):
        raise UsageError("--parts chooses the scopes, and is for readers. Leave out --scope and --writes.")
    task = query_from(task)
    with opened_run(**where) as run:
        scopes = [scope] if parts is None else scopes_for(run.repo, task, parts)
        due, jobs = [assignment_for(task, role, each, writes) for each in scopes], run.folder.read().jobs
        for id in (each.id for each in due if each.id in jobs):
            if run.is_exhausted(jobs[id], run.code_digest()):
                raise CtxkitError(f"{id} has used up its attempts. To try again, run {_command(run, 'redo', id)}.")
        print_output(as_json, *hand_out(run, due))


@group.command()
@click.argument("task")
@click.option("--graph", metavar="FILE", help="A TOML file of phases. [default: the one that ships with ctxkit]")
@in_a_run
def start(task: str, graph: str | None, as_json: bool, **where: Any) -> None:
    """Start taking TASK through a graph of phases."""
    from ctxkit.agent.team import phases

    with opened_run(**where) as run:
        phases.start(run, query_from(task), graph)
        print_output(as_json, *_status(run))


@group.command("next")
@in_a_run
def next_phases(as_json: bool, **where: Any) -> None:
    """Give out a job for each phase that may start."""
    from ctxkit.agent.team import phases

    with opened_run(**where) as run:
        statuses, due = phases.survey(run)
        if not statuses:
            remedy = f"Begin with `ctxkit team start TASK`. {run.folder.other_runs()}"
            raise UsageError(f"the run {run.folder.name} has no phases. {remedy}".strip())
        given, text = hand_out(run, due)
        statuses = phases.survey(run)[0]
    for name, each in statuses.items():
        if each.state == "needs approval":
            text += f"{name} needs approval. Have a person read the artifacts in {run.folder.path}.\n"
        elif each.state == "failed":
            text += f"{name} has failed. `ctxkit team status --run {run.folder.name}` says why.\n"
    states = {name: each.state for name, each in statuses.items()}
    is_done = set(states.values()) == {"passed"}
    print_output(as_json, given | {"phases": states, "done": is_done}, "Every phase has passed.\n" if is_done else text)


@group.command()
@click.argument("job", required=False)
@click.option("--reply", type=click.File("rb"), metavar="FILE", help="JOB's reply, if its worker did not save it.")
@click.option("--check", metavar="COMMAND", help="A shell command that must exit with 0, run in the repository.")
@click.option(
    "--tokens", type=click.IntRange(0, 10**15), default=0, metavar="N", help="The tokens that JOB's worker used."
)
@click.option("--cost", type=float, default=0.0, metavar="AMOUNT", help="What the worker cost.")
@in_a_run
def gate(
    job: str | None, reply: BinaryIO | None, check: str | None, tokens: int, cost: float, as_json: bool, **where: Any
) -> None:
    """Check the result of JOB, or every saved reply.

    Exits with 1 if any is refused. A JOB that is named and has no reply counts as a failed attempt.
    """
    from ctxkit.agent.limits import Spent
    from ctxkit.agent.team.jobs import REPLY
    from ctxkit.agent.team.results import reply_from
    from ctxkit.arguments import amount

    if not job and (reply or tokens or cost):
        raise UsageError("--reply, --tokens and --cost are for one job. Name it.")
    text, spent = reply_from(reply) if reply else None, Spent(tokens=tokens, cost=amount(cost, "the cost"))
    with opened_run(**where) as run:
        own = _command_check(check, run.repo.root, run.settings.max_seconds) if check else None
        ended = [job] if job else [id for id in run.folder.read().running() if (run.draft(id) / REPLY).exists()]
        outcomes = [run.hand_in(id, text, own, spent) for id in ended]
        running = run.folder.read().running()
    if not outcomes and not running:
        raise UsageError(f"the run {run.folder.name} has no job to gate. {run.folder.other_runs()}".strip())
    lines = [line for outcome in outcomes for line in outcome.text.splitlines()]
    lines += [] if job else [f"{id} has no reply yet. If its worker has ended, gate it by name." for id in running]
    print_output(as_json, {"outcomes": outcomes, "running": running}, as_lines(lines))
    click.get_current_context().exit(0 if all(outcome.passed for outcome in outcomes) else 1)


def _command_check(command: str, root: Path, seconds: float) -> "Check":
    """The command is the user's own, typed as for a shell. Nothing that a worker wrote is put into it."""
    import subprocess
    import tempfile

    from ctxkit_indexers.system import end_with_children

    def check(_: object) -> str | None:
        with tempfile.TemporaryFile() as output:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, shell=True, cwd=root, start_new_session=True, **streams)
            try:
                process.wait(seconds)
            except subprocess.TimeoutExpired:
                return f"the check {show(command)} did not end in {seconds:g} seconds."
            finally:
                end_with_children(process)
                process.wait()
            output.seek(max(output.seek(0, os.SEEK_END) - _END_OF_OUTPUT, 0))
            said = " ".join(output.read().decode(errors="replace").split())
        return f"the check {show(command)} exited with {process.returncode}. {said}" if process.returncode else None

    return check


@group.command()
@click.argument("phase")
@in_a_run
def approve(phase: str, as_json: bool, **where: Any) -> None:
    """Approve a PHASE that waits for a person, so that it can start."""
    from ctxkit.agent.team import phases

    with opened_run(**where) as run:
        phases.approve(run, phase)
        print_output(as_json, *_status(run))


@group.command()
@click.argument("job")
@in_a_run
def redo(job: str, as_json: bool, **where: Any) -> None:
    """Make a phase or another JOB due again, with all its attempts."""
    with opened_run(**where) as run:
        run.redo(job)
        print_output(as_json, *_status(run))


@group.command()
@in_a_run
def status(as_json: bool, **where: Any) -> None:
    """Show each phase, and each role's tokens and cost."""
    with opened_run(**where) as run:
        print_output(as_json, *_status(run))


def _status(run: "Run") -> tuple[dict[str, object], str]:
    from ctxkit.agent.team import delegation, phases

    statuses, report, running = phases.survey(run)[0], delegation.report_of(run), run.folder.read().running()
    rows = [
        (name, each.state, " ".join(f"{path} (v{version})" for path, version in each.artifacts.items()))
        for name, each in statuses.items()
    ]
    faults = [f"{name}: {fault}" for name, each in statuses.items() for fault in each.faults]
    usage = [
        (role, each.model, str(each.launches), f"{each.tokens:,}", f"{each.cost:.2f}", f"{each.kept_out:,}")
        for role, each in [*report.roles.items(), ("all", dataclasses.replace(report.total, model=""))]
    ]
    parts = [
        table(rows) if rows else f"The run {run.folder.name} has no phases.\n",
        as_data("why attempts were refused", faults),
        table([("role", "model", "launches", "tokens", "cost", "kept out"), *usage]) if report.roles else "",
        f"Running: {', '.join(running)}\n" if running else "",
        f"{others}\n" if (others := run.folder.other_runs()) else "",
    ]
    return {"phases": statuses, "report": report, "running": running}, "\n".join(filter(None, parts))
