"""Measure how much of each question's evidence memory recalls, by the default ranking and by each baseline."""

import contextlib
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctxkit.cli.commands import table
from ctxkit.memory.database import Database
from ctxkit.memory.recall import MemoryRanker, Method
from ctxkit.memory.records import Version
from ctxkit.memory.scopes import MemoryScope
from ctxkit.memory.store import Store
from ctxkit_evals.reports.significance import CONFIDENCE, RESAMPLES, bootstrap_interval, holm, mcnemar
from ctxkit_evals.studies.conversations import Dialogue
from ctxkit_indexers.arrays import Floats
from ctxkit_indexers.models.embedders import Embedder
from ctxkit_indexers.phrases import printable

# Save each turn of a conversation as a memory, and ask its questions of the product's ranking.

METHODS: tuple[Method, ...] = ("default", "bm25", "vectors")


@dataclass(frozen=True, slots=True)
class QuestionRecall:
    conversation: str
    category: str
    evidence: frozenset[str]
    recalled: Mapping[Method, Sequence[str]]
    """The ids of turns, best first."""

    def recall(self, method: Method, k: int) -> float:
        return len(self.evidence.intersection(self.recalled[method][:k])) / len(self.evidence)


def replay(conversation: Dialogue, embedder: Embedder, limit: int) -> list[QuestionRecall]:
    """Uses a temporary store. Turns bypass the write policy, since a merged one could not be told from its twin."""
    if not (questions := [question for question in conversation.questions if question.evidence]):
        return []
    end = max(turn.time for turn in conversation.turns)
    with (
        tempfile.TemporaryDirectory(prefix="ctxkit-eval-") as folder,
        contextlib.closing(Database(Path(folder) / "memories.sqlite")) as database,
    ):
        turn_in = {}
        with database.writing() as sql:
            store = Store(sql, MemoryScope("eval", "eval", "eval"), (), end)
            for number, turn in enumerate(conversation.turns):
                id = f"{number:012x}"
                version = Version(id=id, number=1, time=turn.time, kind="episode", text=turn.text, trusted=True)
                turn_in[store.create("project", version).row] = turn.id
        ranker, scopes, now = MemoryRanker(database, embedder), list(store.levels), end.timestamp()
        ranker.complete(scopes, now)
        outcomes = []
        for question in questions:
            ranked = {each: ranker.rank(scopes, question.text, limit=limit, now=now, method=each) for each in METHODS}
            recalled = {method: [turn_in[hit.row] for hit in hits] for method, hits in ranked.items()}
            outcomes.append(QuestionRecall(conversation.name, question.category, question.evidence, recalled))
        return outcomes


_SEED = 0


@dataclass(frozen=True, slots=True)
class RecallScore:
    k: int
    method: Method
    recall: float
    interval: tuple[float, float]
    by_category: dict[str, float]


@dataclass(frozen=True, slots=True)
class RecallGain:
    k: int
    baseline: Method
    gain: float
    wins: int
    losses: int
    p: float
    """The exact sign test over questions, with Holm's correction over all comparisons."""
    conversations_ahead: int
    conversations_behind: int


@dataclass(frozen=True, slots=True)
class RecallSummary:
    model: str
    conversations: int
    turns: int
    questions: int
    unscored_questions: int
    unknown_evidence: int
    categories: dict[str, int]
    scores: tuple[RecallScore, ...]
    comparisons: tuple[RecallGain, ...]
    version: int = 1


def summarise(
    conversations: Sequence[Dialogue], outcomes: Sequence[QuestionRecall], ks: Sequence[int], model: str
) -> RecallSummary:
    recalls = {(k, way): np.array([each.recall(way, k) for each in outcomes]) for k in ks for way in METHODS}
    categories = np.array([each.category for each in outcomes])
    groups = {name: categories == name for name in sorted({each.category for each in outcomes})}
    scores = tuple(
        RecallScore(
            k, way, float(each.mean()), _interval(each), {name: float(each[at].mean()) for name, at in groups.items()}
        )
        for (k, way), each in recalls.items()
    )
    asked = [question for conversation in conversations for question in conversation.questions]
    return RecallSummary(
        model=model,
        conversations=len(conversations),
        turns=sum(len(conversation.turns) for conversation in conversations),
        questions=len(outcomes),
        unscored_questions=len(asked) - len(outcomes),
        unknown_evidence=sum(question.unknown_evidence for question in asked),
        categories={name: int(members.sum()) for name, members in groups.items()},
        scores=scores,
        comparisons=_compared(recalls, [each.conversation for each in outcomes]),
    )


def as_text(summary: RecallSummary) -> str:
    head = (
        f"Conversations: {summary.conversations:,}. Turns: {summary.turns:,}. Questions: {summary.questions:,}.\n"
        f"Left out: questions without evidence, {summary.unscored_questions:,}; "
        f"labels that name no turn, {summary.unknown_evidence:,}.\nModel: {printable(summary.model)}\n"
    )
    scores = [["k", "method", "evidence recall", f"{CONFIDENCE:.0%} interval"]]
    for score in summary.scores:
        scores.append([str(score.k), score.method, f"{score.recall:.1%}", "{:.1%} to {:.1%}".format(*score.interval)])
    pairs = [["k", "default against", "points", "better on", "worse on", "p", "conversations ahead", "behind"]]
    for pair in summary.comparisons:
        counts = pair.wins, pair.losses, f"{pair.p:.2g}", pair.conversations_ahead, pair.conversations_behind
        pairs.append([str(pair.k), pair.baseline, f"{100 * pair.gain:+.1f}", *map(str, counts)])
    categories = [["k", "category", "questions", *METHODS]]
    for k in dict.fromkeys(score.k for score in summary.scores):
        for name, count in summary.categories.items():
            rates = [f"{score.by_category[name]:.1%}" for score in summary.scores if score.k == k]
            categories.append([str(k), name, str(count), *rates])
    return "\n".join([head, *map(table, (scores, pairs, categories))])


def _compared(recalls: dict[tuple[int, Method], Floats], conversations: Sequence[str]) -> tuple[RecallGain, ...]:
    gains = {(k, way): recalls[k, "default"] - each for (k, way), each in recalls.items() if way != "default"}
    tallies = [(int((each > 0).sum()), int((each < 0).sum())) for each in gains.values()]
    p_values = holm([mcnemar(*tally) for tally in tallies])
    conversation_of = np.unique(conversations, return_inverse=True)[1]
    comparisons = []
    for ((k, way), gain), (wins, losses), p in zip(gains.items(), tallies, p_values, strict=True):
        totals = np.bincount(conversation_of, gain).round(9)
        ahead, behind = int((totals > 0).sum()), int((totals < 0).sum())
        comparisons.append(RecallGain(k, way, float(gain.mean()), wins, losses, p, ahead, behind))
    return tuple(comparisons)


def _interval(recalls: Floats) -> tuple[float, float]:
    """The percentile bootstrap over questions."""
    values, counts = np.unique(recalls, return_counts=True)
    if set(values) <= {0, 1}:
        return bootstrap_interval(int(recalls.sum()), len(recalls), _SEED)
    means = np.random.default_rng(_SEED).multinomial(len(recalls), counts / len(recalls), RESAMPLES) @ values
    low, high = np.quantile(means / len(recalls), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)
