"""The BM25 retriever."""

from dataclasses import dataclass

import numpy as np

from ctxkit.retrieve.query import Query
from ctxkit_indexers.arrays import Floats
from ctxkit_indexers.source import Role
from ctxkit_indexers.store import Snapshot
from ctxkit_indexers.views import Found


@dataclass(frozen=True, slots=True)
class Lexical:
    text: Floats
    title: Floats
    of_files: Floats
    title_of_files: Floats
    phrase: Floats
    quote: Floats
    """For a unit with every word of a quoted message: 1, shared with the others that have them too."""
    weights: Floats
    """Of the query's terms, as is `in_title`."""
    in_title: Floats
    in_text: Found
    in_names: Found
    in_paths: Found


def retrieve_lexical(query: Query, snapshot: Snapshot) -> Lexical:
    bm25 = snapshot.bm25
    keys = np.fromiter(query.terms, np.uint64)
    weights = np.fromiter(query.terms.values(), float)
    in_title = np.array([key in query.title_terms for key in query.terms], float)
    in_text = bm25.text.find(keys)
    text = in_text.scores(weights)
    of_files, title_of_files = bm25.file.scores(keys, [weights, in_title])
    return Lexical(
        text=text,
        title=text if np.array_equal(weights, in_title) else in_text.scores(in_title),
        of_files=of_files,
        title_of_files=title_of_files,
        phrase=bm25.text.find(np.array(query.phrases, np.uint64)).scores(np.ones(len(query.phrases))),
        quote=_holding_quotes(query, snapshot),
        weights=weights,
        in_title=in_title,
        in_text=in_text,
        in_names=bm25.name.find(keys),
        in_paths=bm25.path.find(keys),
    )


def _holding_quotes(query: Query, snapshot: Snapshot) -> Floats:
    holding = np.zeros(len(snapshot.units))
    for quote in query.quotes:
        held = snapshot.bm25.text.find(np.array(quote, np.uint64)).presence(np.ones(len(quote)))
        units = np.flatnonzero(held == len(quote))
        rivals = int(np.count_nonzero(snapshot.unit_roles[units] == Role.SOURCE))
        holding[units] = np.maximum(holding[units], 1 / max(rivals, 1) ** 0.5)
    return holding
