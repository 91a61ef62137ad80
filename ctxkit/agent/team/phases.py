"""Where each phase of a run stands, and which are due. All of it follows from the jobs' records and the artifacts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ctxkit.agent.checkpoint import digest
from ctxkit.agent.team.baselines import diff_since, read_baseline
from ctxkit.agent.team.graph import ancestors, load_graph
from ctxkit.agent.team.handoffs import Brief, checked_task
from ctxkit.agent.team.jobs import Assignment, Run
from ctxkit.agent.team.results import Result
from ctxkit.agent.team.store import State, Terms
from ctxkit.arguments import PathName
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.phrases import show, suggest

PhaseState = Literal["pending", "needs approval", "ready", "running", "passed", "failed", "out of date"]


@dataclass(frozen=True, slots=True)
class PhaseStatus:
    state: PhaseState
    summary: str
    artifacts: Mapping[str, int]
    """The version of each, by its path."""
    faults: tuple[str, ...]
    """Why its last attempt was refused."""


def start(run: Run, task: str, graph: PathName | None) -> None:
    """Starting a run again with its own task resumes it, and takes in any change to the graph that is named."""
    task, phases = checked_task(task), load_graph(graph)
    with run.folder.editing() as state:
        if state.task not in ("", task):
            raise UsageError(
                f"the run {run.folder.name} has another task, {show(state.task)}. Give this one a new name."
            )
        state.task, state.phases = task, phases if graph or not state.phases else state.phases


def survey(run: Run) -> tuple[dict[str, PhaseStatus], list[Assignment]]:
    """Each phase's status, and the jobs that may start or have started."""
    if not run.folder.read().phases:
        return {}, []
    statuses: dict[str, PhaseStatus] = {}
    due = []
    with run.folder.editing() as state:
        for name, phase in state.phases.items():
            record = state.jobs.get(name)
            is_whole = record is not None and run.folder.note_edits(name, record)
            has_passed, inputs = record is not None and record.state == "passed", _inputs(state, name)
            now: PhaseState
            if any(statuses[other].state != "passed" for other in phase.after):
                now = "out of date" if has_passed else "pending"
            elif record and has_passed and is_whole and record.inputs == inputs:
                now = "passed"
            elif run.is_exhausted(record, inputs):
                now = "failed"
            elif phase.approval and state.approvals.get(name) != inputs:
                now = "needs approval"
            else:
                now = "out of date" if has_passed else "running" if record and record.state == "running" else "ready"
                due.append(_assignment(run, state, name, inputs, statuses))
            result = record.result if record and has_passed else None
            versions = {each: record.artifacts[each].version for each in result.artifacts} if record and result else {}
            artifacts = {f"{run.folder.path}/{name}/{each}": version for each, version in versions.items()}
            statuses[name] = PhaseStatus(
                now, result.summary if result else "", artifacts, record.faults if record else ()
            )
    return statuses, due


def approve(run: Run, name: str) -> None:
    """The approval is of the earlier artifacts as they are now. If one changes, the phase waits again."""
    statuses, _ = survey(run)
    if name not in statuses:
        remedy = suggest(name, statuses) if statuses else "Start the run first."
        raise UsageError(f"the run {run.folder.name} has no phase {show(name)}. {remedy}")
    if statuses[name].state != "needs approval":
        raise UsageError(f"{name} is not waiting for approval: it is {statuses[name].state}.")
    with run.folder.editing() as state:
        state.approvals[name] = _inputs(state, name)


def _inputs(state: State, name: str) -> str:
    """A phase depends on its own definition, and on each earlier phase's launch and artifacts."""
    records = [state.jobs.get(other) for other in ancestors(state.phases, name)]
    earlier = [[job.launches, {name: each.digest for name, each in job.artifacts.items()}] for job in records if job]
    phase = state.phases[name]
    return digest([phase.task, phase.scope, phase.artifacts, phase.writes, earlier])


def _assignment(run: Run, state: State, name: str, inputs: str, earlier: Mapping[str, PhaseStatus]) -> Assignment:
    """It gets references to all earlier artifacts, and only the summaries of the phases just before it."""
    phase = state.phases[name]
    artifacts = [
        f"{path} (version {version})"
        for other in ancestors(state.phases, name)
        for path, version in earlier[other].artifacts.items()
    ]
    results = {other: result for other in phase.after if (result := state.jobs[other].result)}
    summaries = [
        line
        for other, result in results.items()
        for line in (f"{other}: {result.summary}", *(f"{other}, a risk: {risk}" for risk in result.risks))
    ]
    # The files that were changed are likelier to be needed than any that the task's words find.
    changed = [path for result in results.values() for path in result.changed]
    brief = Brief(
        f"Your part is the {name} phase alone. {phase.task.strip()}\n\nThe team's whole task:\n{state.task}",
        phase.scope,
        artifacts=artifacts,
        earlier="\n".join(summaries),
        query="\n".join([state.task, *changed]),
        # A writer needs more than the edits, and a diff would not keep to a scope.
        diff=None if phase.writes or phase.scope else _edits_of(run, results),
    )
    following = [other for other, later in state.phases.items() if name in later.after]
    terms = Terms("phase", phase.role, phase.writes, phase.artifacts or (), phase.scope)
    return Assignment(name, terms, brief, inputs, following)


def _edits_of(run: Run, results: Mapping[str, Result]) -> str | None:
    """The diff of each file that these phases changed. Without a commit, the old lines are not known."""
    diff, seen = "", set[str]()
    for name, result in results.items():
        if result.changed and (baseline := read_baseline(run.folder, name)) and baseline.commit:
            diff += diff_since(run.engine, baseline, set(result.changed) - seen)
            seen.update(result.changed)
    return diff or None
