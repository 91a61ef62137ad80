"""A bounded review: sweeps by blind judges, then fixes of what they confirmed, each checked on its own diff."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ctxkit.agent.team.handoffs import Brief, Handoff, compose, single_engine
from ctxkit.agent.team.jobs import FIX_DIFF, Assignment, Run
from ctxkit.agent.team.ledger import Finding, JudgeReport, enter, findings_of
from ctxkit.agent.team.results import judge_form
from ctxkit.agent.team.risks import assess
from ctxkit.agent.team.store import ReviewRecord, Stage, State, Terms
from ctxkit.api.repository import Repository
from ctxkit.arguments import one_of
from ctxkit.config.settings import Lens
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.phrases import counted, show, suggest
from ctxkit_indexers.source import checkout_around

Decision = Literal["fix", "wontfix"]

_LOOK_FOR: Mapping[Lens, str] = {
    "security": "missing checks of identity or rights, injection, leaked secrets, and trust in outside input",
    "maintainability": "misleading names, duplication, needless complexity, and uses or docs that were left behind",
    "reliability": "wrong results, missed edge cases, broken callers, and behaviour that no test covers",
    "resilience": "what happens on a time-out, a retry, a crash half way, heavy load or two runs at once",
}
_NO_CHANGE = "nothing has changed, so there is nothing to review. For the last commit, give HEAD~1..HEAD."
_FIX = (
    "Judges agreed on the findings under Earlier results. Mend each of them with the smallest change that does it, "
    "and change nothing else."
)


@dataclass(frozen=True, slots=True)
class ReviewPlan:
    lenses: tuple[Lens, ...]
    risks: Mapping[str, str]
    """Each risk that the change has, with what showed it."""
    changed_lines: int
    judges: int
    handoffs: Mapping[Lens, Handoff]
    warnings: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ReviewStatus:
    state: Stage
    reason: str
    """Why it needs a person, if it does."""
    lenses: tuple[Lens, ...]
    sweeps: int
    fixes: int
    findings: tuple[Finding, ...]


def plan_review(repo: Repository, range: str | None, budget: int | None) -> ReviewPlan:
    engine = single_engine(repo)
    found, form = assess(engine, range), judge_form(engine.config.team.summary_budget)
    handoffs = {lens: compose(repo, replace(_sweep(lens, range or ""), form=form), budget) for lens in found.lenses}
    warnings = tuple(dict.fromkeys(warning for handoff in handoffs.values() for warning in handoff.warnings))
    warnings += () if handoffs else (_NO_CHANGE,)
    return ReviewPlan(found.lenses, found.risks, found.changed_lines, engine.config.review.judges, handoffs, warnings)


def start(run: Run, range: str | None) -> None:
    """Resumes the review of the same range, unless that has stopped and the code has changed since."""
    if not checkout_around(run.repo.root):
        raise UsageError("a review needs git, to tell what a fix changed. Run `git init` and commit what is not new.")
    lenses, code = assess(run.engine, range).lenses, _code_and_commit(run)
    with run.folder.editing() as state:
        last = state.review
        if last and last.range == (range or "") and last.code in ("", code):
            return
        if not lenses:
            raise UsageError(_NO_CHANGE)
        number, judges = last.number + 1 if last else 1, run.engine.config.review.judges
        for entry in state.ledger.values():
            entry.status = "open" if entry.status == "fixed" else entry.status  # Nobody verified that fix.
        # A person may have mended what the last review left open, and a fixer would then have nothing to do.
        left = _ids(state, "confirmed")
        state.review = ReviewRecord(number, range or "", lenses, judges, "recheck" if left else "sweep", fixing=left)


def survey(run: Run) -> tuple[ReviewStatus | None, list[Assignment]]:
    """Take in the round if all its jobs have passed. Returns the review's status, and the jobs that are due."""
    if not run.folder.read().review:
        return None, []
    with run.folder.editing() as state:
        review = state.review
        assert review
        if (ids := _round(review, state)) and all(_has_passed(state, id) for id in ids):
            _conclude_round(run, state, review)
        findings = findings_of(run.engine, state.ledger)
    waiting = {id: judge for id, judge in _round(review, state).items() if not _has_passed(state, id)}
    status = ReviewStatus(review.stage, "", review.lenses, review.sweeps, review.fixes, tuple(findings))
    if failed := [id for id in waiting if run.is_exhausted(state.jobs.get(id), id)]:
        reason = f"{failed[0]} failed: {state.jobs[failed[0]].faults[0]} Redo that job to go on."
        return replace(status, state="escalated", reason=reason), []
    if review.stage == "escalated":
        status = replace(status, reason=f"{', '.join(_ids(state, 'confirmed'))} still open after {review.fixes} fixes.")
    elif review.stage == "waiting":
        status = replace(status, reason=f"the judges disagree on {', '.join(_ids(state, 'contradicted'))}. Decide.")
    fixing = [finding for finding in findings if finding.id in review.fixing]
    return status, [_assignment(run, review, id, judge, fixing) for id, judge in waiting.items()]


def decide(run: Run, id: str, decision: Decision) -> None:
    """A person's word on a finding. A review that had ended goes on from it, within its bound on fixes."""
    one_of(decision, "decision", ("fix", "wontfix"))
    if id not in (ledger := run.folder.read().ledger):
        raise UsageError(f"the ledger has no finding {show(id)}. {suggest(id, ledger) if ledger else 'It is empty.'}")
    with run.folder.editing() as state:
        entry, review = state.ledger[id], state.review
        if review and review.stage in ("fix", "recheck") and id in review.fixing:
            raise UsageError(f"{id} is being fixed or checked. Decide once that has ended.")
        entry.is_decided, entry.status = True, "open" if decision == "fix" else "wontfix"
        entry.agreement = "confirmed" if decision == "fix" else entry.agreement
        if review and review.stage in ("waiting", "approved", "escalated"):
            reviewed = review.code
            _choose_stage(run, state, review)
            review.code = review.code and reviewed  # Whatever was edited since then has not been reviewed.


_Judge = tuple[Lens, int] | None
"""A judge's lens and number, or None for the fixer."""


def _round(review: ReviewRecord, state: State) -> dict[str, _Judge]:
    """The jobs of the present stage."""
    if review.stage == "fix":
        return {_fix_id(review, review.fixes + 1): None}
    if review.stage == "sweep":
        name, lenses = f"sweep{review.sweeps + 1}", review.lenses
    elif review.stage == "recheck":
        name, lenses = f"recheck{review.fixes}", tuple(dict.fromkeys(state.ledger[id].lens for id in review.fixing))
    else:
        return {}
    judges = range(1, review.judges + 1)
    return {f"review{review.number}.{name}.{lens}.{judge}": (lens, judge) for lens in lenses for judge in judges}


def _conclude_round(run: Run, state: State, review: ReviewRecord) -> None:
    settings = run.engine.config.review
    if review.stage == "fix":
        review.stage, review.fixes = "recheck", review.fixes + 1
        for id in review.fixing:
            state.ledger[id].status = "fixed"
        return
    reports = []
    verdicts: dict[str, dict[int, str | None]] = {}
    for job, judge in _round(review, state).items():
        result = state.jobs[job].result
        assert judge and result
        reports.append(JudgeReport(*judge, result.findings or (), state.jobs[job].locations))
        for id, is_fixed in result.fixed.items():
            verdicts.setdefault(id, {})[judge[1]] = result.summary if is_fixed else None
    for id, of_judges in verdicts.items():
        entry, mended = state.ledger[id], {number: said for number, said in of_judges.items() if said}
        entry.status = "verified" if len(mended) == len(of_judges) else "open"
        if mended and entry.status == "open":
            entry.objections, entry.agreement, entry.is_decided = mended, "contradicted", False
    new = enter(run.engine, state.ledger, reports)
    if not review.sweeps and review.stage == "recheck":
        review.stage, review.fixing = "sweep", ()
        return
    if review.stage == "sweep":
        review.sweeps, review.quiet_sweeps = review.sweeps + 1, 0 if new else review.quiet_sweeps + 1
        if review.sweeps < settings.max_sweeps and review.quiet_sweeps < settings.quiet_sweeps:
            return
    _choose_stage(run, state, review)


def _choose_stage(run: Run, state: State, review: ReviewRecord) -> None:
    """What is confirmed is fixed first, so that a contradiction holds up nothing else. A suspect holds up nothing."""
    review.fixing = _ids(state, "confirmed")
    if review.fixing:
        review.stage = "fix" if review.fixes < run.engine.config.review.max_fixes else "escalated"
    else:
        review.stage = "waiting" if _ids(state, "contradicted") else "approved"
    review.code = "" if review.stage == "fix" else _code_and_commit(run)


def _code_and_commit(run: Run) -> str:
    """After a commit, the same range names another change, though no file differs."""
    checkout = checkout_around(run.repo.root)
    return f"{run.code_digest()} {checkout.head() if checkout else ''}"


def _assignment(run: Run, review: ReviewRecord, id: str, judge: _Judge, fixing: Sequence[Finding]) -> Assignment:
    """A job's inputs are its own id, since no round is ever held twice."""
    if judge is None:
        query = "\n".join(f"{finding.place} {' '.join(finding.evidence)}" for finding in fixing)
        return Assignment(id, Terms("fix", "fixer", writes=True), Brief(_FIX, earlier=_listed(fixing), query=query), id)
    lens = judge[0]
    if review.stage == "sweep":
        return Assignment(id, Terms("judge", "judge"), _sweep(lens, review.range, review.sweeps + 1), id)
    own = [finding for finding in fixing if finding.lens == lens]
    task = (
        f"The change under Code is meant to mend the {lens} findings under Earlier results. Say of each whether it is "
        "mended. Report a new finding only if this change brought it in."
    )
    last_fix = run.folder.file(f"{_fix_id(review, review.fixes)}/{FIX_DIFF}")
    diff = last_fix.read_bytes().decode() if review.fixes else review.range
    brief = Brief(task, earlier=_listed(own), diff=diff, memories=False)
    return Assignment(id, Terms("judge", "judge", rechecked=tuple(finding.id for finding in own)), brief, id)


def _sweep(lens: Lens, range: str, number: int = 1) -> Brief:
    """It holds nothing that a worker wrote, and no memories, through which one judge could reach another."""
    task = (
        f"Review the change under Code for {lens} alone. Look for {_LOOK_FOR[lens]}. "
        "Report only faults that this change causes or exposes, and that you can show in the code."
    )
    again = f" It has had {counted(number - 1, 'sweeps')} already, so look past the obvious too." if number > 1 else ""
    return Brief(task + again, diff=range, memories=False)


def _listed(findings: Sequence[Finding]) -> str:
    """Every finding's place comes before any evidence, so that a cut loses no finding."""
    places = [f"{finding.id}: {finding.severity}, {finding.lens}, at {finding.place}" for finding in findings]
    return "\n".join([*places, *(f"{finding.id}: {text}" for finding in findings for text in finding.evidence)])


def _ids(state: State, agreement: str) -> tuple[str, ...]:
    return tuple(id for id, entry in state.ledger.items() if (entry.status, entry.agreement) == ("open", agreement))


def _has_passed(state: State, id: str) -> bool:
    return id in state.jobs and (state.jobs[id].state, state.jobs[id].inputs) == ("passed", id)


def _fix_id(review: ReviewRecord, number: int) -> str:
    return f"review{review.number}.fix{number}"
