"""The parts that a user may supply. Any object with these members will do."""

from collections.abc import Sequence
from typing import Protocol

from ctxkit.records import Hit
from ctxkit_indexers.models import Embedder, Tokenizer

__all__ = ["Embedder", "Ranker", "Retriever", "Tokenizer"]


class Retriever(Protocol):
    """A further source of hits, fused with those of the four views."""

    @property
    def name(self) -> str:
        """The name of its signal in `why`."""

    def retrieve(self, query: str, limit: int) -> Sequence[Hit]:
        """Only `path`, the lines and `score` are read. Scores are positive, on any scale."""


class Ranker(Protocol):
    """Has the last word on the best hits."""

    def score(self, query: str, hits: Sequence[Hit]) -> Sequence[float]:
        """How much each hit is worth: 0 to drop it, and otherwise in proportion to the chance that it is needed."""
