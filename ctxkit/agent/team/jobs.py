"""Open a job with its hand-off, and record how its result fared at the gate, for every kind of worker."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
from filelock import Timeout
from msgspec import structs

from ctxkit.agent.budget import Budget
from ctxkit.agent.calls import in_words
from ctxkit.agent.checkpoint import repository_digest
from ctxkit.agent.limits import Ceilings, Spent
from ctxkit.agent.team.baselines import BASELINE, take_baseline
from ctxkit.agent.team.gate import MOST_NAMED, Inspection, inspect_reply
from ctxkit.agent.team.handoffs import Brief, Handoff, compose, counter, single_engine
from ctxkit.agent.team.results import Result, judge_form, reply_form, reply_from
from ctxkit.agent.team.store import Activity, JobRecord, RunFolder, Spending, Terms
from ctxkit.agent.team.writer_lock import WriterLock
from ctxkit.api.repository import Repository
from ctxkit.config.settings import TeamSettings
from ctxkit.window.prompt import in_data_frame
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.phrases import printable, show, some_of, suggest
from ctxkit_indexers.system import remove_tree, write_whole

FIX_DIFF, HANDOFF, REPLY = "fix.diff", "handoff.txt", "reply.json"
_LONGEST_FAULT = 600
_LOCK_SECONDS = 1
"""Another process may hold the writer lock for a moment, only to look for a claim."""


@dataclass(frozen=True, slots=True)
class Assignment:
    """A job that is due."""

    id: str
    terms: Terms
    brief: Brief
    inputs: str = ""
    """Empty if the job depends on the code alone."""
    next: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Job:
    """What a worker is given."""

    id: str
    role: str
    model: str
    attempt: int
    writes: bool
    handoff: Handoff
    folder: Path
    """Where it writes its artifacts."""
    budget: Budget = field(default_factory=Budget, repr=False)
    """Its share of the team's. Give it to a guard, or call `spend`."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """A worker's result after the gate, which is all that the orchestrator needs to see."""

    job: str
    passed: bool
    faults: tuple[str, ...]
    status: str
    summary: str
    artifacts: tuple[str, ...]
    changed: tuple[str, ...]
    risks: tuple[str, ...]
    next: str
    text: str
    """The same for a model, in a frame that the worker's words cannot close."""
    stored: bool = False
    """Whether it is that of an earlier launch."""


Check = Callable[[Outcome], str | None]
"""The user's own check of a result that passed the others. It returns what is wrong, or None."""


class Run:
    """One run's jobs. Threads and processes may share it."""

    def __init__(self, repo: Repository, name: str) -> None:
        self.repo, self.engine = repo, single_engine(repo)
        self.folder, self.writer_lock = RunFolder(repo.root, name), WriterLock(repo.root)

    @property
    def settings(self) -> TeamSettings:
        return self.engine.config.team

    def code_digest(self) -> str:
        return str(repository_digest(self.repo))

    def stored(self, assignment: Assignment) -> Outcome | None:
        """The result of the same job on the same inputs, if it passed and its artifacts are still there."""
        inputs = assignment.inputs or self.code_digest()
        with self.folder.editing() as state:
            record = state.jobs.get(assignment.id)
            if not record or (record.state, record.inputs) != ("passed", inputs):
                return None
            is_whole = self.folder.note_edits(assignment.id, record)
            return replace(self.outcome(assignment.id, record), stored=True) if is_whole else None

    def open(self, assignment: Assignment, by_file: bool = False) -> tuple[Job, int]:
        """The job and the number of its launch. The caller has the job's lock, and the writer lock if it writes.

        With `by_file`, the worker finds its hand-off in the job's folder, and leaves its reply there.
        """
        id, terms, settings, before = assignment.id, assignment.terms, self.settings, self.folder.read()
        spent = Spent(tokens=sum(spending.tokens for spending in before.spending.values()))
        Ceilings(None, settings.max_tokens or None, None, None, "the team").check(spent)
        inputs, record = assignment.inputs or self.code_digest(), before.jobs.get(id) or JobRecord(terms)
        launch, is_retry = record.launches + 1, record.inputs == inputs and record.state != "passed"
        draft = self.folder.file(f"{id}/draft-{launch}")
        handoff = compose(self.repo, self._brief(assignment, launch, record if is_retry else None, by_file))
        draft.mkdir(parents=True, exist_ok=True)
        if by_file:
            write_whole(draft / HANDOFF, handoff.text.encode())
        # A writer that failed or was killed may have done some of the work, so its baseline serves the next one too.
        baseline = self.folder.file(f"{id}/{BASELINE}")
        is_anew = record.state == "passed" or (terms.kind == "task" and record.state == "failed" and not is_retry)
        if terms.writes and (is_anew or not record.launches or not baseline.exists()):
            write_whole(baseline, msgspec.json.encode(take_baseline(self.engine, terms.kind != "task")))
        model = settings.models.get(terms.role) or settings.models.get("default", "")
        with self.folder.editing() as state:
            record = state.jobs.setdefault(id, record)
            record.terms, record.inputs, record.state, record.launches = terms, inputs, "running", launch
            record.failures, record.faults = (record.failures, record.faults) if is_retry else (0, ())
            state.spending[f"{id}/{launch}"] = Spending(terms.role, model, seen=handoff.tokens)
            state.activity = Activity()
        return Job(id, terms.role, model, record.failures + 1, terms.writes, handoff, draft), launch

    def hand_out(self, assignment: Assignment) -> Job | Outcome | None:
        """Open a job for a worker outside this process. None if a worker has it already."""
        id = assignment.id
        with contextlib.suppress(Timeout), self.folder.lock(f"{id}/lock").acquire(timeout=0):
            if stored := self.stored(assignment):
                return stored
            if id in self.folder.read().running():
                return None
            if not assignment.terms.writes:
                return self.open(assignment, by_file=True)[0]
            lock = self.writer_lock.hold(_LOCK_SECONDS)
            try:
                self.writer_lock.claim(self.folder, id)
                return self.open(assignment, by_file=True)[0]
            finally:
                lock.release()
        return None

    def hand_in(self, id: str, reply: str | None, check: Check | None, spent: Spent) -> Outcome:
        """Gate a job that was handed out. Without a `reply`, it is the one that the worker left in the job's folder."""
        self.record(id)  # An unknown id must not get a folder for its lock.
        try:
            with self.folder.lock(f"{id}/lock").acquire(timeout=_LOCK_SECONDS):
                if (record := self.record(id)).state != "running":
                    raise UsageError(f"{id} has {record.state} already, and awaits no result.")
                if reply is None and (file := self.draft(id) / REPLY).is_file():
                    with file.open("rb") as source:
                        reply = reply_from(source)
                self.charge(id, record.launches, spent)
                return self.gate(id, reply, check, f"the worker wrote no {REPLY}." if reply is None else "")
        except Timeout:
            raise CtxkitError(f"another process is running or gating {id}. Wait for it.") from None

    def record(self, id: str) -> JobRecord:
        if id not in (jobs := self.folder.read().jobs):
            remedy = suggest(id, jobs) if jobs else self.folder.other_runs()
            raise UsageError(f"the run {self.folder.name} has started no job {show(id)}. {remedy}".strip())
        return jobs[id]

    def draft(self, id: str) -> Path:
        """The folder of the job's latest worker."""
        return self.folder.file(f"{id}/draft-{self.record(id).launches}")

    def redo(self, id: str) -> None:
        """Forget what a job was started from, so that it is due again with all its attempts."""
        if self.record(id).state == "running":
            raise UsageError(f"{id} is running. Gate it first, once its worker has ended.")
        with self.folder.editing() as state:
            state.jobs[id].inputs = ""

    def charge(self, id: str, launch: int, spent: Spent) -> None:
        """`spent` is the launch's total so far. It grows by one response at a time, which shows the window's size."""
        with self.folder.editing() as state:
            spending = state.spending[f"{id}/{launch}"]
            spending.seen = max(spending.seen, spent.tokens - spending.tokens)
            spending.tokens, spending.cost = spent.tokens, spent.cost

    def gate(self, id: str, reply: object, check: Check | None = None, failure: str = "") -> Outcome:
        """Check a running job's reply, or record the `failure` of a worker that gave none. The caller has its locks."""
        record = self.record(id)
        draft = f"{id}/draft-{record.launches}"
        found = Inspection(faults=[failure]) if failure else inspect_reply(self.engine, self.folder, id, draft, reply)
        if check and not found.faults:
            if_passed = structs.replace(record, state="passed", faults=(), result=found.result)
            found.faults += _own_faults(check, self.outcome(id, if_passed, draft))
        # A delegated writer's result describes the code that it left, not the code that it found.
        inputs = self.code_digest() if record.terms.kind == "task" and record.terms.writes else record.inputs
        with self.folder.editing() as state:
            record = state.jobs[id]
            record.inputs, record.result, record.locations = inputs, found.result, tuple(found.locations)
            record.faults = tuple(printable(fault[:_LONGEST_FAULT]) for fault in found.faults[:MOST_NAMED])
            if found.faults:
                is_blocked = found.result and found.result.status == "blocked"
                record.state, record.failures = "failed", self.settings.attempts if is_blocked else record.failures + 1
            else:
                record.state = "passed"
                self._publish(id, record, found)
            outcome = self.outcome(id, record)
            state.spending[f"{id}/{record.launches}"].returned = counter(self.engine)(outcome.text)
        if outcome.passed:
            remove_tree(self.folder.file(draft), ignore_errors=True)
        return outcome

    def outcome(self, id: str, record: JobRecord, folder: str = "") -> Outcome:
        result, passed = record.result or Result("failed", ""), record.state == "passed"
        artifacts = tuple(f"{self.folder.path}/{folder or id}/{name}" for name in result.artifacts if passed)
        changed = result.changed if passed else ()
        lists = {"Faults": record.faults, "Artifacts": artifacts, "Changed": changed, "Risks": result.risks}
        summary = result.summary if result.status == "done" else ""  # Otherwise it is in the fault.
        lines = [summary, *(f"{name}: {some_of(items, MOST_NAMED)}" for name, items in lists.items() if items)]
        words = "\n".join(filter(None, [*lines, result.next and f"Next: {result.next}"]))
        text = f"{id} {'passed' if passed else 'failed'} its gate.\n{in_data_frame(f'result of {id}', words)}\n"
        said = result.status, result.summary, artifacts, changed, result.risks, result.next
        return Outcome(id, passed, record.faults, *said, text)

    def is_exhausted(self, record: JobRecord | None, inputs: str) -> bool:
        has_failed = record and (record.state, record.inputs) == ("failed", inputs)
        return bool(record and has_failed and record.failures >= self.settings.attempts)

    def _brief(self, assignment: Assignment, launch: int, last: JobRecord | None, by_file: bool) -> Brief:
        """`last` is the attempt that this one follows, which failed or was cut off."""
        terms, brief, limit = assignment.terms, assignment.brief, self.settings.summary_budget
        folder = f"{self.folder.path}/{assignment.id}/draft-{launch}"
        if terms.kind == "judge":
            form = judge_form(limit, terms.rechecked)
        else:
            form = reply_form(limit, terms.writes, folder, terms.artifacts, assignment.next)
        if by_file:
            form += f"\nSave that object as {folder}/{REPLY}, and answer with one word. "
            form += f"All paths start from {printable(str(self.repo.root))}."
        if not last:
            return replace(brief, form=form)
        # The faults quote a worker, so they are data. What to do about them must stand outside that frame.
        notes = [f"The last attempt at this job was refused: {fault}" for fault in last.faults]
        form += "\nEarlier results says why the last attempt was refused. Avoid that." if notes else ""
        form += "\nThe last attempt may have left edits in the code. List those too." if terms.writes else ""
        drafts = sorted(self.folder.file(f"{assignment.id}/draft-{last.launches}").glob("*.md"))
        drafted = [printable(f"{file.relative_to(self.repo.root).as_posix()} (the last attempt's)") for file in drafts]
        earlier = "\n".join([*notes, brief.earlier]).strip()
        return replace(brief, form=form, earlier=earlier, artifacts=[*brief.artifacts, *drafted])

    def _publish(self, id: str, record: JobRecord, found: Inspection) -> None:
        """Before the state is saved, so that a passed job always has its files."""
        self.folder.note_edits(id, record)  # What a person wrote is never overwritten without being kept.
        for name, text in found.texts.items():
            self.folder.keep_version(id, record, name, text)
            write_whole(self.folder.file(f"{id}/{name}"), text.encode())
        if found.diff:
            write_whole(self.folder.file(f"{id}/{FIX_DIFF}"), found.diff.encode())


def _own_faults(check: Check, outcome: Outcome) -> list[str]:
    try:
        fault = check(outcome)
    except Exception as error:
        return [f"the check raised {in_words(error)}"]
    if not isinstance(fault, str | None):  # False could be meant either way.
        raise UsageError(f"a check must return what is wrong as text, or None, not {fault!r:.40}.")
    return [fault] if fault else []
