"""Before a write, find the memories that are near it, and decide which of them it contradicts.

It happens outside any transaction, since a judge may be slow.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ctxkit.memory import policy
from ctxkit.memory.access import Access
from ctxkit.memory.claims import claims_in
from ctxkit.memory.contradictions import contradict, could_contradict
from ctxkit.memory.recall import MemoryRanker
from ctxkit.memory.records import Version
from ctxkit.memory.scopes import Level
from ctxkit.memory.store import MemoryRow
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.models import load_embedder
from ctxkit_indexers.notices import warn

Judge = Callable[[str, str], bool | None]
"""Given an old text and a new one: True if they contradict each other, False if not, and None to leave it open."""

_KINDS = ("fact", "decision", "procedure", "preference")
_MOST_BY_MEANING = 10
_MOST_JUDGED = 8
_RELATED_COSINE = 0.22
"""Below this, a judge is not asked: a model of inference often calls unrelated statements contradictory."""
_CONTRADICTS = 0.5
_SAYS_THE_SAME = 0.95


class Comparer:
    def __init__(self, access: Access, judge: Judge | str | None) -> None:
        self._access, self._judge = access, InferenceModel(judge) if isinstance(judge, str) else judge

    @functools.cached_property
    def ranker(self) -> MemoryRanker:
        """With the table of vectors that ships with ctxkit, so that saving needs no download."""
        return MemoryRanker(self._access.database, load_embedder("static"))

    def compare(self, level: Level, draft: Version) -> policy.Rulings:
        with self._access.reading() as store:
            if draft.kind == "episode" or policy.duplicate_of(store, level, draft, dated=False):
                return {}
            scopes, now = list(store.levels), store.now.timestamp()
        hits = self.ranker.rank(scopes, draft.text, limit=_MOST_BY_MEANING, now=now, kinds=_KINDS, method="vectors")
        related = [hit.row for hit in hits if hit.score - 1 >= _RELATED_COSINE]  # A score is 1 and the cosine.
        with self._access.reading() as store:
            near = {other.row: other for other in (*store.numbered(related), *policy.sharing_words(store, draft))}
        ours, rulings, doubtful = claims_in(draft.text), {}, []
        for other in near.values():
            theirs = claims_in(other.newest.text)
            rulings[other.row, other.newest.text] = suspected = contradict(ours, theirs)
            is_replaced = draft.topic and draft.topic == other.newest.topic
            if not is_replaced and (suspected or (other.row in related and could_contradict(ours, theirs))):
                doubtful.append((not suspected, other))
        doubtful.sort(key=lambda each: each[0])
        return rulings | self._judged(draft.text, [other for _, other in doubtful[:_MOST_JUDGED]])

    def _judged(self, text: str, others: list[MemoryRow]) -> dict[tuple[int, str], bool]:
        rulings = {}
        for other in others:
            try:
                ruling = self._judge(other.newest.text, text) if self._judge else None
                if not isinstance(ruling, bool | np.bool_ | None):
                    raise TypeError(f"it must return True, False or None, not {ruling!r:.40}")
            except Exception as error:  # Whatever becomes of the user's judge, the memory is saved.
                warn("memory", f"the judge failed, so contradictions were sought without it: {error!s:.300}")
                break
            if ruling is not None:
                rulings[other.row, other.newest.text] = bool(ruling)
        return rulings


class InferenceModel:
    """A cross-encoder for natural language inference as a judge. It is loaded on first use, and never downloaded."""

    def __init__(self, name: str) -> None:
        self._name, self._lock = name, threading.Lock()

    def __call__(self, old: str, new: str) -> bool | None:
        with self._lock:  # transformers reconfigures the tokenizer on each call.
            model = self._model
            chances = model.predict([(old, new), (new, old)], apply_softmax=True, show_progress_bar=False)
        of = {label.lower(): chances[:, at] for at, label in model.config.id2label.items()}
        if not {"contradiction", "entailment"} <= of.keys():
            raise CtxkitError(f"{self._name} has no labels `contradiction` and `entailment`. Choose an NLI model.")
        if of["contradiction"].mean() >= _CONTRADICTS:
            return True
        return False if of["entailment"].min() >= _SAYS_THE_SAME else None

    @functools.cached_property
    def _model(self) -> Any:
        try:
            from sentence_transformers import CrossEncoder

            return CrossEncoder(self._name, local_files_only=True, trust_remote_code=False)
        except ImportError:
            raise CtxkitError("""in ctxkit's folder, run `pip install ".[sentence-transformers]"`.""") from None
        except OSError:
            raise CtxkitError(f"{self._name} is not on disk. Run `hf download {self._name}`.") from None
