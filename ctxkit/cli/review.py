"""`ctxkit review`. The results of its jobs go to `ctxkit team gate`, as all others do."""

from typing import TYPE_CHECKING, Any

import click

from ctxkit.cli import terminal
from ctxkit.cli.team import as_data, as_lines, budget, hand_out, in_a_run, opened_run
from ctxkit.cli.terminal import print_output, print_warnings, query_from
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.phrases import counted

if TYPE_CHECKING:
    from ctxkit.agent.team.jobs import Assignment, Run
    from ctxkit.agent.team.review import Decision, ReviewStatus


@click.group("review")
def group() -> None:
    """Plan and run a bounded review of a change."""


@group.command()
@click.argument("range", required=False)
@terminal.folder
@budget
@terminal.config
@terminal.as_json
def plan(range: str | None, repo: str, budget: int | None, config: str | None, as_json: bool) -> None:
    """Choose the lenses for a change. With --json, each has its hand-off.

    RANGE is as for `ctxkit diff`. Without it, the working tree is compared with HEAD.
    """
    from ctxkit.agent.team.review import plan_review

    with terminal.opened(repo, config) as repository:
        found = plan_review(repository, range and query_from(range), budget)
    print_warnings(found.warnings)
    lines = [f"Lenses: {', '.join(found.lenses) or 'none'}", f"Changed lines: {found.changed_lines:,}"]
    lines += [f"{name}: {why}" for name, why in found.risks.items()]
    print_output(as_json, found, as_lines(lines))


@group.command()
@click.argument("range", required=False)
@in_a_run
def start(range: str | None, as_json: bool, **where: Any) -> None:
    """Start a review of RANGE, or of the working tree."""
    from ctxkit.agent.team import review

    with opened_run(**where) as run:
        review.start(run, range)
        status, _ = _surveyed(run)
    print_output(as_json, status, _heading(status))


@group.command("next")
@in_a_run
def next_jobs(as_json: bool, **where: Any) -> None:
    """Give out the jobs of the judges or the fixer.

    Give each to a new worker, and then run `ctxkit team gate`.
    """
    with opened_run(**where) as run:
        status, due = _surveyed(run)
        given, text = hand_out(run, due)
    about = {"state": status.state, "reason": status.reason}
    print_output(as_json, given | about, _heading(status) + text if due else _ledger(status))


@group.command()
@in_a_run
def ledger(as_json: bool, **where: Any) -> None:
    """Show the review's state and its findings, where their code is now."""
    with opened_run(**where) as run:
        status, _ = _surveyed(run)
    print_output(as_json, status, _ledger(status))


@group.command()
@click.argument("finding")
@click.argument("decision", type=click.Choice(["fix", "wontfix"]))
@in_a_run
def decide(finding: str, decision: "Decision", as_json: bool, **where: Any) -> None:
    """Record a person's decision on a FINDING, such as F2."""
    from ctxkit.agent.team import review

    with opened_run(**where) as run:
        review.decide(run, finding, decision)
        status, _ = _surveyed(run)
    print_output(as_json, status, _ledger(status))


def _surveyed(run: "Run") -> tuple["ReviewStatus", list["Assignment"]]:
    from ctxkit.agent.team import review

    status, due = review.survey(run)
    if not status:
        others = run.folder.other_runs()
        raise UsageError(f"the run {run.folder.name} has no review. Begin with `ctxkit review start`. {others}".strip())
    return status, due


def _heading(status: "ReviewStatus") -> str:
    done = f"{counted(status.sweeps, 'sweeps')} and {status.fixes} {'fix' if status.fixes == 1 else 'fixes'}"
    return f"State: {status.state}, after {done} ({', '.join(status.lenses)}).\n"


def _ledger(status: "ReviewStatus") -> str:
    lines = [status.reason] if status.reason else []
    for each in status.findings:
        lines.append(f"{each.id} {each.place}: {each.status}, {each.agreement}, {each.severity}, {each.lens}")
        lines += [*(f"  for: {text}" for text in each.evidence), *(f"  against: {text}" for text in each.objections)]
    return _heading(status) + as_data("findings", lines)
