"""`Team`: one run, driven by a function of the user's."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from ctxkit.agent.budget import Budget, record_run
from ctxkit.agent.chat import Chat
from ctxkit.agent.limits import Spent
from ctxkit.agent.team import delegation, phases, review
from ctxkit.agent.team.ask_worker import ask_worker
from ctxkit.agent.team.delegation import Report
from ctxkit.agent.team.handoffs import Handoff, handoff
from ctxkit.agent.team.jobs import Assignment, Check, Outcome, Run
from ctxkit.agent.team.ledger import Finding, findings_of
from ctxkit.agent.team.phases import PhaseStatus
from ctxkit.agent.team.review import Decision, ReviewPlan, ReviewStatus
from ctxkit.agent.team.splitting import scopes_for
from ctxkit.agent.team.workers import Worker, Workers, spending_key
from ctxkit.api.repository import Repository
from ctxkit.arguments import PathName, Paths, texts_of
from ctxkit_indexers.errors import UsageError


class Team:
    """A run of workers in one repository. It is kept in `.ctxkit/runs/NAME` there, and the same name resumes it.

    `worker` is a function from a job to its result, or the URL of a chat server for the built-in worker. All workers
    draw on `budget`. `check` is given each outcome that passed ctxkit's own checks, and returns what is wrong or None.
    """

    def __init__(
        self,
        repo: Repository,
        worker: Worker | str | None = None,
        *,
        name: str = "default",
        budget: Budget | None = None,
        check: Check | None = None,
    ) -> None:
        if budget is not None and not isinstance(budget, Budget):
            raise UsageError(f"budget must be a ctxkit.Budget, not {budget!r:.40}. A hand-off's is under [pack].")
        self._run, self._budget, self._check = Run(repo, name), budget or Budget(), check
        if isinstance(worker, str):
            worker = partial(ask_worker, self._run, Chat(worker, "").url)
        self._worker = worker
        for launch, spending in self._run.folder.read().spending.items():
            record_run(self._budget, spending_key(self._run, launch), Spent(tokens=spending.tokens, cost=spending.cost))

    def note(self, *, read: Paths = (), wrote: Paths = (), explored: bool = False) -> tuple[str, ...]:
        """Count one tool call of the orchestrator's own. Returns the rules that now tell it to delegate, if any."""
        return delegation.note_call(self._run, texts_of(read, "read"), texts_of(wrote, "wrote"), bool(explored))

    def delegate(self, task: str, *, role: str | None = None, scope: Paths = (), writes: bool = False) -> Outcome:
        """Have one worker do the task, unless one has done it on this very code. Threads may call this at once."""
        return self._delegate([delegation.assignment_for(task, role, texts_of(scope, "scope"), writes)])[0]

    def split(self, task: str, parts: int = 3, budget: int | None = None) -> list[Handoff]:
        """At most `parts` hand-offs, whose scopes share out the code that the task likely needs. Nothing is stored."""
        repo = self._run.repo
        return [handoff(repo, task, budget, scope=scope) for scope in scopes_for(repo, task, parts)]

    def fan_out(self, task: str, parts: int = 3, *, role: str | None = None) -> list[Outcome]:
        """Split the task as `split` does, and have a reader do each part, side by side."""
        scopes = scopes_for(self._run.repo, task, parts)
        return self._delegate([delegation.assignment_for(task, role, scope, False) for scope in scopes])

    def run(self, task: str, graph: PathName | None = None) -> dict[str, PhaseStatus]:
        """Go through the phases of a graph's file, or of the shipped one, until each has passed or needs a person."""
        phases.start(self._run, task, graph)
        launches = Counter[str]()
        while True:
            statuses, due = phases.survey(self._run)
            # A worker that edits an earlier artifact puts its own phase out of date, so failures alone are no bound.
            if not (due := [each for each in due if launches[each.id] < self._run.settings.attempts]):
                return statuses
            launches.update(each.id for each in due)
            self._perform(due)

    def phases(self) -> dict[str, PhaseStatus]:
        """Where each phase stands, given the artifacts as they are now."""
        return phases.survey(self._run)[0]

    def approve(self, phase: str) -> None:
        """Let a phase that needs approval start, at the next `run`."""
        phases.approve(self._run, phase)

    def redo(self, job: str) -> None:
        """Make a phase or another job due again, whether it passed or used up its attempts."""
        self._run.redo(job)

    def plan_review(self, range: str | None = None, budget: int | None = None) -> ReviewPlan:
        """The lenses that a change calls for, each with its hand-off. `range` is as for `diff`. Nothing is stored."""
        return review.plan_review(self._run.repo, range, budget)

    def review(self, range: str | None = None) -> ReviewStatus:
        """Judge a change and fix what is confirmed, until it is approved, escalated or waiting for a decision."""
        review.start(self._run, range)
        while True:
            status, due = review.survey(self._run)
            if status and not due:
                return status
            self._perform(due)

    def ledger(self) -> list[Finding]:
        """Every finding of this run's reviews, at the place that its code has now."""
        return findings_of(self._run.engine, self._run.folder.read().ledger)

    def decide(self, finding: str, decision: Decision) -> None:
        """Say whether a finding is to be fixed. The next `review` goes on from that."""
        review.decide(self._run, finding, decision)

    def report(self) -> Report:
        """Each role's tokens and cost, and how much stayed out of the orchestrator's window."""
        return delegation.report_of(self._run)

    def _delegate(self, assignments: Sequence[Assignment]) -> list[Outcome]:
        outcomes: dict[str, Outcome] = {}
        for _ in range(self._run.settings.attempts):
            settled = {id for id, outcome in outcomes.items() if outcome.passed or outcome.status == "blocked"}
            outcomes |= {each.job: each for each in self._perform([a for a in assignments if a.id not in settled])}
        return [outcomes[assignment.id] for assignment in assignments]

    def _perform(self, assignments: Sequence[Assignment]) -> list[Outcome]:
        if not callable(self._worker):
            raise UsageError("this team has no worker. Give it a function of a job, or the URL of a chat server.")
        return Workers(self._run, self._worker, self._budget, self._check).perform_all(assignments)
