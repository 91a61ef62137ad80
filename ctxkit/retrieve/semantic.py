"""The embeddings retriever."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ctxkit.retrieve.query import Query
from ctxkit_indexers.arrays import Floats, Ints
from ctxkit_indexers.source import secret_lines
from ctxkit_indexers.views import Codes, Embeddings

_EMBEDDED_CHARACTERS = 700
"""A report's opening says what it is about, and a model's time grows with the length."""
_SENTENCE = re.compile(r"(?![\s#]).{0,200}?[a-z]{2} [a-z]{2,20} [a-z]{2}")
"""A sentence model makes more of a report's prose than of its code, logs and headings."""


@dataclass(frozen=True, slots=True)
class Vectors:
    embeddings: Embeddings
    embed_queries: Callable[[Sequence[str]], Codes]
    is_static: bool = False
    """A static table reads all of a report, code included, and weighs its first line apart."""


@dataclass(frozen=True, slots=True)
class Semantic:
    """How far each unit's cosine is above the repository's mean. 0 below it, or without a vector."""

    text: Floats
    title: Floats


def retrieve_semantic(query: Query, vectors: Vectors, favoured: Ints | None) -> Semantic:
    """Given the units that other views favour, the search is approximate for all the rest."""
    title, *rest = _without_secrets(query.text[: 8 * _EMBEDDED_CHARACTERS]).split("\n")
    if vectors.is_static:
        texts = list(dict.fromkeys(["\n".join([title, *rest]), title]))
    else:
        text = " ".join([title, *(list(filter(_SENTENCE.match, rest)) or rest)])
        texts = list(dict.fromkeys([text[:_EMBEDDED_CHARACTERS], title[:_EMBEDDED_CHARACTERS]]))
    scores = [
        vectors.embeddings.above_mean(codes)
        if favoured is None
        else vectors.embeddings.roughly_above_mean(codes, favoured)
        for codes in vectors.embed_queries(texts)
    ]
    return Semantic(text=scores[0], title=scores[-1])


def _without_secrets(text: str) -> str:
    """A user's own embedder may be remote."""
    hidden = set(secret_lines(text))
    return "\n".join(line for number, line in enumerate(text.split("\n"), 1) if number not in hidden)
