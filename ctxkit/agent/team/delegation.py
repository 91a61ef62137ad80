"""When an orchestrator should delegate, the job that it then hands over, and what delegating has cost and saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ctxkit.agent.checkpoint import digest
from ctxkit.agent.team.graph import checked_name
from ctxkit.agent.team.handoffs import Brief, checked_task
from ctxkit.agent.team.jobs import Assignment, Run
from ctxkit.agent.team.store import Spending, Terms
from ctxkit.retrieve.scope import relative_path


@dataclass(frozen=True, slots=True)
class RoleUsage:
    model: str
    launches: int
    tokens: int
    """As the model's responses reported them, in and out, over all requests."""
    cost: float
    returned: int
    """The tokens of the results, which are all that the orchestrator is given."""
    kept_out: int
    """The tokens in the workers' windows at their fullest, less those returned."""


@dataclass(frozen=True, slots=True)
class Report:
    roles: Mapping[str, RoleUsage]
    total: RoleUsage


def note_call(run: Run, read: Sequence[str], wrote: Sequence[str], explored: bool) -> tuple[str, ...]:
    """Count one call of the orchestrator's own, and give each rule that now tells it to delegate."""
    rules = run.settings.delegate
    with run.folder.editing() as state:
        done = state.activity
        done.read.update(digest(relative_path(run.repo.root, path)) for path in read)
        done.written.update(digest(relative_path(run.repo.root, path)) for path in wrote)
        done.calls += 1
        done.exploratory_reads += explored
    counts = {
        "files read": (len(done.read), rules.files_read),
        "files written": (len(done.written), rules.files_written),
        "calls": (done.calls, rules.calls),
        "exploratory reads": (done.exploratory_reads, rules.exploratory_reads),
    }
    return tuple(f"{what}: {count} (delegate at {most})" for what, (count, most) in counts.items() if count >= most)


def assignment_for(task: str, role: str | None, scope: Sequence[str], writes: bool) -> Assignment:
    """The same role, task and scope make the same job, whose result is stored for as long as the code is the same."""
    role, task = checked_name(role or ("writer" if writes else "explorer"), "a role"), checked_task(task)
    # The order of globs matters only if one is negated.
    globs = list(scope) if any(glob.startswith("!") for glob in scope) else sorted(set(scope))
    id = f"{role}.{digest([task.split(), globs, writes])[:12]}"
    return Assignment(id, Terms("task", role, writes, scope=tuple(scope)), Brief(task, scope))


def report_of(run: Run) -> Report:
    launches = list(run.folder.read().spending.values())
    roles = dict.fromkeys(launch.role for launch in launches)
    return Report({role: _usage([each for each in launches if each.role == role]) for role in roles}, _usage(launches))


def _usage(launches: Sequence[Spending]) -> RoleUsage:
    return RoleUsage(
        ", ".join(dict.fromkeys(each.model for each in launches if each.model)),
        len(launches),
        sum(each.tokens for each in launches),
        sum(each.cost for each in launches),
        sum(each.returned for each in launches),
        sum(max(each.seen - each.returned, 0) for each in launches),
    )
