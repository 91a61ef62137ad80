"""Move a task's facts through a context of fixed content and length, to see whether a model loses its middle."""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from msgspec import Struct
from msgspec.structs import replace

from ctxkit.cli.commands import table
from ctxkit.pack.frame import Excerpt, Passage, legend, render
from ctxkit_evals.experiments.results import Results
from ctxkit_evals.providers.corpus import Corpus
from ctxkit_evals.providers.product import Lease
from ctxkit_evals.records import Row
from ctxkit_evals.reports.significance import bootstrap_interval, holm, mcnemar
from ctxkit_evals.studies.answers import Question, config_of, questions_of, rate_text
from ctxkit_evals.studies.grading import mentions
from ctxkit_evals.studies.replies import VERSION, Replies
from ctxkit_indexers.arrays import Progress

_DISTRACTOR_LINES = 12
_LEAST_FILL = 0.9  # Of the length. A shorter context would be an easier one.
_MOST_MISFITS = 50


class Trial(Struct, frozen=True):
    task: str
    position: float
    """As wanted: 0 at the start, 1 at the end."""
    reached: float
    """The share of the distractors' tokens that come before the facts."""
    tokens: int
    right: bool
    reply: str


class Accuracy(Struct, frozen=True):
    position: float
    right: int
    tasks: int
    interval: tuple[float, float]
    p_against_middle: float | None


class Sweep(Struct, frozen=True):
    version: int
    model: str
    max_tokens: int
    length: int
    seed: int
    accuracy: list[Accuracy]
    trials: list[Trial]
    left_out: dict[str, str]


def sweep_tasks(
    results: Results, rows: Sequence[Row], replies: Replies, progress: Progress, *, length: int, positions: int
) -> Sweep:
    """A task counts at every position or at none, so that positions are compared on the same tasks."""
    wanted = [step / (positions - 1) for step in range(positions)]
    seed = results.info.seed
    trials: list[Trial] = []
    left_out: dict[str, str] = {}
    with closing(Lease(config_of(results) or None)) as lease:
        for question in questions_of(results, rows, left_out, progress):
            lease.move_to(question.root)
            outcome = _try(question, Corpus(lease), replies, wanted, length, seed)
            if isinstance(outcome, str):
                left_out[question.task.id] = outcome
            else:
                trials += outcome
    accuracy = _accuracy(trials, wanted, seed) if trials else []
    return Sweep(VERSION, replies.model, replies.max_tokens, length, seed, accuracy, trials, left_out)


def sweep_table(sweep: Sweep) -> str:
    lines: list[Sequence[str]] = [("position", "right", "95% interval", "p against the middle")]
    for at in sweep.accuracy:
        p_value = "" if at.p_against_middle is None else f"{at.p_against_middle:.3f}"
        lines.append((f"{at.position:.0%}", *rate_text(at.right, at.tasks, sweep.seed), p_value))
    return table(lines)


def _try(
    question: Question, corpus: Corpus, replies: Replies, wanted: Sequence[float], length: int, seed: int
) -> list[Trial] | str:
    """The trials, or why there are none."""
    count = corpus.tokenizer.count
    gold = [_excerpt(corpus, span.path, span.start_line, span.end_line) for span in question.gold.spans]
    room = length - count(render(gold, "tagged"))
    if room < length / 2:
        return "its facts take over half of the length"
    slack = (1 - _LEAST_FILL) * length
    distractors, costs = _fitting(_distractors(question, corpus, seed), room, slack, count)
    if room - sum(costs) > slack:
        return "too few distractors to fill the length"
    shares = [before / sum(costs) for before in itertools.accumulate(costs, initial=0)]
    cuts = [min((abs(share - position), cut) for cut, share in enumerate(shares))[1] for position in wanted]
    texts = [render([*distractors[:cut], *gold, *distractors[cut:]], "tagged") for cut in cuts]
    all_said = replies.to_each([question.prompt(text) for text in texts])
    return next((said.problem for said in all_said if said.problem), None) or [
        Trial(question.task.id, position, shares[cut], count(text), question.is_right(said.text), said.text)
        for position, cut, text, said in zip(wanted, cuts, texts, all_said, strict=True)
    ]


def _distractors(question: Question, corpus: Corpus, seed: int) -> Iterator[Excerpt]:
    """Random runs of the corpus's other files, holding neither the answer nor a secret."""
    with_facts = {place.path for places in question.places for place in places}
    paths = sorted(set(corpus.paths) - with_facts)
    chance = random.Random(f"{seed} {question.task.id}")
    chance.shuffle(paths)
    starts: dict[str, list[int]] = {}
    while paths:
        for path in paths:  # One run of each file in turn, so that few files of a large corpus are read.
            text = corpus.text_of(path)
            if path not in starts:
                starts[path] = list(range(1, len(text.lines) + 1, _DISTRACTOR_LINES))
                chance.shuffle(starts[path])
            if not starts[path]:
                continue
            start = starts[path].pop()
            end = min(start + _DISTRACTOR_LINES - 1, len(text.lines))
            gives_away = question.task.answer and mentions("\n".join(text.lines[start - 1 : end]), question.task.answer)
            if not gives_away and not any(start <= line <= end for line in text.withheld):
                yield _excerpt(corpus, path, start, end)
        paths = [path for path in paths if starts[path]]


def _fitting(
    offered: Iterator[Excerpt], room: int, slack: float, count: Callable[[str], int]
) -> tuple[list[Excerpt], list[int]]:
    """Whole excerpts while they fit, then their openings while more than `slack` is left. With each one's tokens."""
    taken: list[Excerpt] = []
    costs: list[int] = []

    def take(excerpt: Excerpt) -> bool:
        cost = count(render([excerpt], "tagged")) - count(legend())
        if fits := sum(costs) + cost <= room:
            taken.append(excerpt)
            costs.append(cost)
        return fits

    for misfit in list(itertools.islice(itertools.filterfalse(take, offered), _MOST_MISFITS + 1)):
        whole = misfit.passages[0]
        for size in range(len(whole.lines) - 1, 0, -1):
            opening = Passage(whole.start, whole.start + size - 1, "", whole.lines[:size])
            if room - sum(costs) <= slack or take(replace(misfit, passages=[opening])):
                break
    return taken, costs


def _excerpt(corpus: Corpus, path: str, start: int, end: int) -> Excerpt:
    lines = corpus.text_of(path).lines
    return Excerpt(path, "", len(lines), [Passage(start, end, "", lines[start - 1 : end])])


def _accuracy(trials: Sequence[Trial], positions: Sequence[float], seed: int) -> list[Accuracy]:
    tasks = len({trial.task for trial in trials})
    right = {at: {trial.task for trial in trials if trial.position == at and trial.right} for at in positions}
    middle = positions[len(positions) // 2]
    others = [at for at in positions if at != middle]
    raw = [mcnemar(len(right[at] - right[middle]), len(right[middle] - right[at])) for at in others]
    p_values = dict(zip(others, holm(raw), strict=True))
    return [
        Accuracy(at, len(right[at]), tasks, bootstrap_interval(len(right[at]), tasks, seed), p_values.get(at))
        for at in positions
    ]
