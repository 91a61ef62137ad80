"""The had-the-right-fact rate of one repository's real use."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import structs

from ctxkit.cli.commands import table
from ctxkit.cli.traces import shortened
from ctxkit.traces.log import SECRET_MARK, Contents, Log, Need, NeedsReport, Trace, Tree, without_secrets
from ctxkit.traces.trees import MOST_COPIES, is_blob
from ctxkit_evals.experiments.judged_files import lines_meeting, lines_named
from ctxkit_evals.records import Fact, Located, Region, Task
from ctxkit_evals.reports.significance import CONFIDENCE, bootstrap_interval
from ctxkit_evals.tasks.commits import Objects, is_plain_path, local_repository
from ctxkit_evals.tasks.corpus_names import CorpusName, last_name
from ctxkit_evals.tasks.diffs import changes_between, is_code, is_cosmetic, kept_lines
from ctxkit_evals.tasks.locating import locate_in_text
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.notices import warn
from ctxkit_indexers.source.read import read_bytes
from ctxkit_indexers.source.records import Role, Skip, SourceRules
from ctxkit_indexers.source.roles import role_of
from ctxkit_indexers.source.text import decode, lines_of

# Read files as they stood at a pack or a commit. Lines that hold a secret are blank in every version.


class CannotJudge(CtxkitError):
    """Why a pack cannot be judged, or gives no task."""


class PastFiles:
    def __init__(self, root: Path) -> None:
        self.root, self.log = root, Log(root)
        self._objects: Objects | None = None
        self._blobs: dict[str, dict[str, str]] = {}

    @property
    def objects(self) -> Objects:
        self._objects = self._objects or local_repository(self.root)
        return self._objects

    def at_pack(self, tree: Tree, path: str) -> list[str] | None:
        """None for a file that was not there."""
        if path in tree.uncommitted:
            if (text := self.log.copy(tree.uncommitted[path], path)) is None:
                raise CannotJudge(f"the copy of {path} is missing or damaged")
            return lines_of(text)
        if tree.unkept:
            raise CannotJudge(
                f"no copy of {path} was kept: over {MOST_COPIES} files were uncommitted, or one was changing"
            )
        return self.at_commit(tree.commit, tree.prefix + path) if tree.commit else None

    def at_commit(self, commit: str, path: str) -> list[str] | None:
        blob = self.blobs(commit).get(path)
        return lines_in(path, next(self.objects.contents([blob]))) if blob else None

    def blobs(self, commit: str) -> dict[str, str]:
        if commit not in self._blobs:
            try:
                self._blobs[commit] = self.objects.files(commit)
            except CtxkitError:
                raise CannotJudge(f"the commit {commit[:12]} is no longer in the repository") from None
        return self._blobs[commit]


def lines_in(path: str, data: bytes) -> list[str] | None:
    text = decode(data)
    return lines_of(without_secrets(text, path)) if isinstance(text, str) else None


# Whether a traced pack showed what was reported as needed, and the task that asks for it again.


@dataclass(frozen=True, slots=True)
class Verdict:
    trace: Trace
    by: str
    facts: tuple[Fact, ...]
    missed: tuple[Fact, ...]


def judge(past: PastFiles, trace: Trace, report: NeedsReport) -> Verdict:
    """Raises `CannotJudge` unless every fact can be found in the files as they stood."""
    files = {path: _file(past, trace, path) for path in dict.fromkeys(need.path for need in report.needs)}
    facts = tuple(_fact(need, files[need.path]) for need in report.needs)
    shown = set(lines_named(Region(*structs.astuple(span)) for span in (*trace.spans, *trace.loaded)))
    missed = [fact for fact in facts if not lines_meeting(_located(fact, files[fact.path]), shown)]
    return Verdict(trace, report.by, facts, tuple(missed))


def task_of(past: PastFiles, verdict: Verdict) -> Task:
    """Its corpus is the pack's commit. Raises `CannotJudge` if the facts are not all in that."""
    trace, tree = verdict.trace, verdict.trace.tree
    if not tree.commit:
        raise CannotJudge("it was not made at a git commit")
    if not trace.query.replace(SECRET_MARK, "").strip():
        raise CannotJudge("nothing of its query was kept")
    past.blobs(tree.commit)
    return Task(
        id=f"{last_name(past.objects.source)}-{trace.id}",
        corpus=str(CorpusName("git", past.objects.source, tree.commit)),
        query=trace.query,
        facts=tuple(_as_committed(past, trace, fact) for fact in verdict.facts),
        tags=("trace", "missed") if verdict.missed else ("trace",),
        labelled_by=verdict.by,
    )


def _file(past: PastFiles, trace: Trace, path: str) -> list[str]:
    if not is_plain_path(path) or (lines := past.at_pack(trace.tree, path)) is None:
        raise CannotJudge(f"{path} was not among the files at the pack")
    return lines


def _fact(need: Need, lines: list[str]) -> Fact:
    if not need.run:
        return Fact(need.path, need.lines, need.need, need.symbol)
    start, end = need.run
    filled = tuple(number for number, line in enumerate(lines[start - 1 : end], start) if line.strip())
    if not filled:
        raise CannotJudge(f"{need.path} had no code at lines {start}-{end}")
    return Fact(need.path, filled)


def _located(fact: Fact, lines: list[str]) -> Located:
    located = locate_in_text(fact, "".join(f"{line}\n" for line in lines))
    if not located.choices:
        raise CannotJudge(located.problem)
    return located


def _as_committed(past: PastFiles, trace: Trace, fact: Fact) -> Fact:
    tree = trace.tree
    moved = structs.replace(fact, path=tree.prefix + fact.path)
    if fact.path not in tree.uncommitted:
        return moved
    uncommitted = CannotJudge(f"the code needed in {fact.path} was not yet committed")
    if (committed := past.at_commit(tree.commit, moved.path)) is None:
        raise uncommitted
    if fact.symbol:
        try:
            _located(moved, committed)
        except CannotJudge:
            raise uncommitted from None
        return moved
    numbers = kept_lines(_file(past, trace, fact.path), committed)
    lines = tuple(numbers[line] for line in fact.lines if line in numbers)
    if len(lines) < (1 if fact.need == "any" else len(fact.lines)):
        raise uncommitted
    return structs.replace(moved, lines=lines)


@dataclass(frozen=True, slots=True)
class TraceSummary:
    packs: int
    verdicts: Sequence[Verdict]
    unjudged: Mapping[str, str]
    """By id, why a pack that has a report could not be judged."""

    def as_dict(self) -> dict[str, Any]:
        kinds = sorted({verdict.by for verdict in self.verdicts})
        return {
            "packs": self.packs,
            "unreported": self.packs - len(self.verdicts) - len(self.unjudged),
            "unjudged": dict(self.unjudged),
            **_rate(self.verdicts),
            "by": {by: _rate([verdict for verdict in self.verdicts if verdict.by == by]) for by in kinds},
            "missed": {v.trace.id: [_place(fact) for fact in v.missed] for v in self.verdicts if v.missed},
        }

    def as_text(self) -> str:
        figures = self.as_dict()
        rows = [("Had the right fact", _in_words(figures))]
        rows += [(f"  by the {by}'s report", _in_words(rate)) for by, rate in figures["by"].items()]
        rows += [("Packs traced", str(self.packs)), ("  with no report", str(figures["unreported"]))]
        rows += [("  could not be judged", str(len(self.unjudged)))]
        misses = [
            (f"  {verdict.trace.id}", shortened(verdict.trace.query), ", ".join(map(_place, verdict.missed)))
            for verdict in self.verdicts
            if verdict.missed
        ]
        unjudged = [(f"  {trace}", why) for trace, why in self.unjudged.items()]
        lists: dict[str, Sequence[Sequence[str]]] = {"Missed": misses, "Not judged": unjudged}
        return table(rows) + "".join(f"\n{title}\n{table(listed)}" for title, listed in lists.items() if listed)


def summarise(past: PastFiles, found: Contents) -> TraceSummary:
    verdicts, unjudged = [], {}
    for trace in found.traces:
        if report := found.reports.get(trace.id):
            try:
                verdicts.append(judge(past, trace, report))
            except CannotJudge as unknown:
                unjudged[trace.id] = str(unknown)
    return TraceSummary(len(found.traces), verdicts, unjudged)


def tasks_of(past: PastFiles, summary: TraceSummary) -> list[Task]:
    """A question that was asked again, of the same commit and with the same facts, gives one task."""
    tasks = {}
    for verdict in summary.verdicts:
        try:
            task = task_of(past, verdict)
            tasks[task.corpus, task.query, task.facts] = task
        except CannotJudge as unknown:
            warn("trace", f"pack {verdict.trace.id} gives no task: {unknown}.")
    return list(tasks.values())


def _rate(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    judged, hits = len(verdicts), sum(not verdict.missed for verdict in verdicts)
    rate, interval = (hits / judged, bootstrap_interval(hits, judged, seed=0)) if judged else (None, None)
    return {"judged": judged, "had_all": hits, "rate": rate, "interval": interval}


def _in_words(rate: Mapping[str, Any]) -> str:
    if not rate["judged"]:
        return "unknown. Report what a pack needed with `ctxkit traces needed`, or add --diff."
    low, high = rate["interval"]
    return (
        f"{rate['rate']:.0%}, {rate['had_all']} of {rate['judged']} ({CONFIDENCE:.0%} interval {low:.0%} to {high:.0%})"
    )


def _place(fact: Fact) -> str:
    lines = "-".join(map(str, dict.fromkeys((*fact.lines[:1], *fact.lines[-1:]))))
    return f"{fact.path}:{fact.symbol or lines}"


# Take what a pack should have shown from a later diff.


@dataclass(frozen=True, slots=True)
class _Range:
    base: str
    tip: str
    """Empty for the working tree."""


def report_diff(past: PastFiles, revisions: str, name: str | None) -> tuple[Trace, NeedsReport]:
    """Log the lines that `revisions` changed as what a pack needed: the named one, or the last that led to them."""
    found = past.log.read()
    trace = found.find(name)
    span = _range(past, revisions)
    if name is None:
        trace = _last_within(past, found, span)
    try:
        needs = tuple(dict.fromkeys(_needs(past, trace.tree, span)))
    except CannotJudge as unknown:
        raise CtxkitError(f"no diff can be laid over pack {trace.id}: {unknown}. Name another with --trace.") from None
    if not needs:
        raise CtxkitError(
            f"the diff changes no source code that pack {trace.id} could have shown. "
            "Name an earlier pack with --trace, or commits with --diff BASE..TIP."
        )
    report = NeedsReport(trace.id, "diff", needs)
    past.log.append(report)
    return trace, report


def _range(past: PastFiles, revisions: str) -> _Range:
    base, dots, tip = revisions.partition("..")
    commits = past.objects.commit_ids([base or "HEAD", tip or "HEAD"])
    if not all(commits):
        raise UsageError(f"{revisions!r} names no commits here. Write BASE..TIP, or BASE to end at the working tree.")
    return _Range(commits[0], commits[1] if dots else "")


def _last_within(past: PastFiles, found: Contents, span: _Range) -> Trace:
    commits = {span.base, *past.objects.run("rev-list", f"{span.base}..{span.tip or 'HEAD'}").decode().split()}
    for trace in reversed(found.traces):
        if trace.tree.commit in commits - {span.tip}:
            if trace.id in found.reports and found.reports[trace.id].by == "agent":
                raise UsageError(f"the agent has reported on pack {trace.id}. To replace that, add --trace {trace.id}.")
            return trace
    raise UsageError("no traced pack was made at the commits that this diff starts from. Name one with --trace.")


def _needs(past: PastFiles, tree: Tree, span: _Range) -> Iterator[Need]:
    committed = past.blobs(tree.commit) if tree.commit else {}
    inside = (path.removeprefix(tree.prefix) for path in committed if path.startswith(tree.prefix))
    for path in sorted({*inside, *tree.uncommitted}):
        if role_of(path) is not Role.SOURCE or not is_code(path):
            continue
        if (after := _changed_to(past, tree, path, span)) is None or (then := past.at_pack(tree, path)) is None:
            continue
        # What already set the base apart from the pack's files is not this diff's doing.
        earlier = changes_between(path, then, past.at_commit(span.base, tree.prefix + path) or then)
        for change in changes_between(path, then, after):
            if change not in earlier and not is_cosmetic(change):
                yield Need(path, lines=change.fact.lines, need=change.fact.need)


def _changed_to(past: PastFiles, tree: Tree, path: str, span: _Range) -> list[str] | None:
    """The file at the diff's end, or None if the diff deletes it or leaves it alone."""
    in_git = tree.prefix + path
    before = past.blobs(span.base).get(in_git)
    if span.tip:
        return None if past.blobs(span.tip).get(in_git) == before else past.at_commit(span.tip, in_git)
    data = read_bytes(past.root, path, SourceRules())
    return None if isinstance(data, Skip) or (before and is_blob(data, before)) else lines_in(path, data)
