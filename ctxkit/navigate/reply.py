"""Show as many of a plan's steps as fit. The finished text is counted whole, with its line on what was left out."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ctxkit.config.settings import Format
from ctxkit.engine import Engine, Reading
from ctxkit.navigate import WAS_CUT
from ctxkit.navigate.code import Code, Plan, Shown, Step
from ctxkit.pack.frame import WITHHELD, Excerpt, Passage, render
from ctxkit.records import Pack, Span
from ctxkit_indexers.models import Tokenizer
from ctxkit_indexers.notices import warn

_LAST_RESORT = "Nothing fits. Raise the budget.\n"
_FIRST_TRY = 64
"""Most replies have fewer steps, and are then written once."""
_LONGEST_LAST_LINE = 150
"""A cut reply ends with what was left out, so the whole may fit even if a part is this far over the budget."""


def navigate(engine: Engine, plan: Callable[[Code], Plan], budget: int) -> Pack:
    """Plan a reply over one consistent read of the repository, and fit it into the budget."""

    def answer(reading: Reading) -> Pack:
        code = Code(engine, reading, budget)
        return _Fitter(code, plan(code), budget, engine.config.pack.format, reading.tokenizer).pack()

    return engine.reply(answer)


@dataclass(frozen=True, slots=True)
class _Attempt:
    taken: int
    text: str
    tokens: int
    passages: Sequence[tuple[Passage, Shown]]


@dataclass(frozen=True, slots=True)
class _Fitter:
    code: Code
    plan: Plan
    budget: int
    format: Format
    tokenizer: Tokenizer
    known: dict[tuple[str, str, int], list[tuple[Passage, Shown]]] = field(default_factory=dict)
    """A file's passages, by how many of its steps are taken. Most are the same from one attempt to the next."""

    def pack(self) -> Pack:
        best = self._longest()
        if best is None:
            text = _LAST_RESORT if self.tokenizer.count(_LAST_RESORT) <= self.budget else ""
            best = _Attempt(0, text, self.tokenizer.count(text) if text else 0, ())
            warn("budget", f"a budget of {self.budget} tokens holds nothing of this reply. Raise the budget.")
        elif best.taken < len(self.plan.steps):
            warn("budget", f"{WAS_CUT} {self.budget} tokens. Its last line says how to get the rest.")
        paths = self.code.snapshot.files.paths
        if secret := [f"{paths[shown.file]}:{passage.start}" for passage, shown in best.passages if not passage.lines]:
            warn("secret", f"lines that seem to hold secrets were left out, at {', '.join(secret)}.")
        spans = tuple(self._span(passage, shown) for passage, shown in best.passages if passage.lines)
        return Pack(best.text, best.tokens, self.budget, (), spans, self.tokenizer.name, ())

    def _longest(self) -> _Attempt | None:
        total = len(self.plan.steps)
        fitting, over = None, self._attempt(min(total, _FIRST_TRY))
        while over.taken < total and over.tokens <= self.budget + _LONGEST_LAST_LINE:
            fitting = over if over.tokens <= self.budget else fitting
            growth = 1.1 * (self.budget + _LONGEST_LAST_LINE) / max(over.tokens, 1)  # Aimed just past the budget.
            over = self._attempt(min(total, int(min(growth, 4) * over.taken)))
        if over.tokens <= self.budget:
            return over
        if (fitting := fitting or self._attempt(0)).tokens > self.budget:
            return None
        for turn in itertools.count():
            if (gap := over.taken - fitting.taken) <= 1:
                break
            # Interpolation mostly lands within a step or two. Halving now and then bounds the worst case.
            share = 0.5 if turn % 3 == 2 else (self.budget - fitting.tokens) / (over.tokens - fitting.tokens)
            tried = self._attempt(fitting.taken + min(max(int(gap * share), 1), gap - 1))
            fitting, over = (tried, over) if tried.tokens <= self.budget else (fitting, tried)
        return fitting

    def _attempt(self, taken: int) -> _Attempt:
        steps, rest = self.plan.steps[:taken], self.plan.steps[taken:]
        snapshot = self.code.snapshot
        by_path: dict[tuple[str, str], list[Step]] = {}
        for step in sorted(steps, key=lambda step: step.section):
            if step.shown or step.quoted:
                by_path.setdefault((step.section, step.path), []).append(step)
        excerpts, on_disk = [], list[tuple[Passage, Shown]]()
        headed = set[str]()
        for (section, path), of_file in by_path.items():
            file = snapshot.files.ids.get(path)
            quoted = [step.quoted for step in of_file if step.quoted]
            if (own := self.known.get((section, path, len(of_file)))) is None:
                own = [] if file is None else list(self._passages(file, of_file, {quote.start for quote in quoted}))
                self.known[section, path, len(of_file)] = own
            on_disk += own
            passages = sorted([*quoted, *(passage for passage, _ in own)], key=lambda passage: passage.start)
            if passages:
                language = "" if file is None else snapshot.entries[file].language
                length = 0 if file is None else len(self.code.lines(file))
                excerpts.append(Excerpt(path, language, length, passages, "" if section in headed else section))
                headed.add(section)
        above = [self.plan.heading, *(step.note for step in steps)]
        text = "".join(map(_line, above)) + render(excerpts, self.format)
        text += _line(self.plan.left_out(rest)) if rest else ""
        return _Attempt(taken, text, self.tokenizer.count(text) if text else 0, on_disk)

    def _passages(self, file: int, steps: Sequence[Step], breaks: set[int]) -> Iterator[tuple[Passage, Shown]]:
        lines, secrets = self.code.lines(file), frozenset(self.code.snapshot.entries[file].secrets)
        chosen: dict[int, Shown] = {}
        for shown in sorted((shown for step in steps for shown in step.shown), key=_precedence):
            for line in range(shown.start, min(shown.end, len(lines)) + 1):
                chosen.setdefault(line, shown)
        runs: list[tuple[str, list[int]]] = []
        for line in sorted(chosen):
            shown = chosen[line]
            note = WITHHELD if line in secrets else shown.label or ("signature" if shown.form == "signature" else "")
            # A span has one reason, so a use that follows its definition must not join it.
            is_apart = line in breaks or {shown.why, chosen.get(line - 1, shown).why} == {"definition", "reference"}
            if runs and runs[-1][0] == note and runs[-1][1][-1] == line - 1 and not is_apart:
                runs[-1][1].append(line)
            else:
                runs.append((note, [line]))
        for note, run in runs:
            text = () if note == WITHHELD else lines[run[0] - 1 : run[-1]]
            yield Passage(run[0], run[-1], note, text), min((chosen[line] for line in run), key=_precedence)

    def _span(self, passage: Passage, shown: Shown) -> Span:
        snapshot = self.code.snapshot
        units = snapshot.units_between(shown.file, max(shown.start, passage.start), passage.end)
        name = snapshot.units.name(units[0]) if units else ""
        tokens = self.tokenizer.count("\n".join(passage.lines) + "\n")
        path = snapshot.files.paths[shown.file]
        return Span(path, passage.start, passage.end, shown.form, 1.0, {shown.why: 1.0}, name, tokens)


def _precedence(shown: Shown) -> tuple[bool, bool, bool]:
    return not shown.label, shown.form != "body", shown.why == "encloses_shown_code"


def _line(note: str) -> str:
    """A note holds paths and names from the repository. They cannot start a line of their own, or a frame."""
    return " ".join(note.splitlines()).replace("<", "\u2039").replace("```", "'''") + "\n" if note else ""
