"""Signals: one number for each candidate, mostly from 0 to 1. Their weights live in `weights.json`.

Each function gives one group of signals, and nothing if the view behind it was not asked. A view or a user's
retriever that gives a plain score needs no function: the score is a signal of the same name.
"""

from collections import Counter

import numpy as np

from ctxkit.retrieve.candidates import Candidates, share_of_best
from ctxkit_indexers.arrays import Floats, best
from ctxkit_indexers.chunking import Kind
from ctxkit_indexers.source import Role
from ctxkit_indexers.views import term_keys, words_of

Signals = dict[str, Floats]

PRIORS = frozenset(
    {"function", "type", "values", "file_head", "branches", "doc_share", "size", "code_lines", "references"}
    | {"file_size", "file_branches", "central", "often_changed", "other_kind_of_file", "unlikely_kind_of_file"}
)
"""These describe a unit rather than a match. They alone may weigh against it."""
NOT_REASONS = PRIORS | {
    "first_pass_rank",
    "file_rank",
    "rank_in_file",
    "match_in_file",
    "match_in_folder",
    "vector_rank",
}
"""These restate other signals or hold for any query, so they do not explain a choice."""

_BEST_TESTS = 6


def signals_of(candidates: Candidates) -> Signals:
    signals = {name: values for group in GROUPS.values() for name, values in group(candidates).items()}
    return signals | {name: candidates.relative(scores) for name, scores in candidates.evidence.plain_scores.items()}


def _words(candidates: Candidates) -> Signals:
    if not (lexical := candidates.evidence.lexical):
        return {}
    units, weights = candidates.units, lexical.weights + lexical.in_title
    is_candidate = np.zeros(len(lexical.text), bool)
    is_candidate[units] = True
    in_text = lexical.in_text.where(is_candidate.take(lexical.in_text.matches.documents))
    title_idf = in_text.idf * lexical.in_title
    query = candidates.evidence.query
    as_code = {key for one in query.mentions if one.as_code for key in list(term_keys(words_of(one.name)))[-1:]}
    return {
        "bm25_code": candidates.relative(in_text.scores(lexical.weights * [key in as_code for key in query.terms])),
        "bm25": candidates.relative(lexical.text),
        "bm25_title": candidates.relative(lexical.title),
        "bm25_name": candidates.relative(lexical.in_names.scores(weights)),
        "bm25_phrase": candidates.relative(lexical.phrase),
        "holds_quote": lexical.quote[units],
        "rare_words": candidates.relative(in_text.presence(in_text.idf**3 * weights)),
        "title_covered": in_text.presence(title_idf)[units] / (title_idf.sum() or 1),
        "name_covered": lexical.in_names.share_matched()[units],
    }


def _words_of_files(candidates: Candidates) -> Signals:
    if not (lexical := candidates.evidence.lexical):
        return {}
    paths = lexical.in_paths
    of_files = {
        "bm25_file": lexical.of_files,
        "bm25_file_title": lexical.title_of_files,
        "bm25_path": paths.scores(lexical.weights + lexical.in_title),
        "title_in_path": paths.presence(paths.idf * lexical.in_title),
    }
    return {name: candidates.evidence.relative_of_files(scores)[candidates.files] for name, scores in of_files.items()}


def _tests(candidates: Candidates) -> Signals:
    """Tests often use the words of a bug report, and their paths and imports lead to the source that they test."""
    if not (lexical := candidates.evidence.lexical):
        return {}
    snapshot = candidates.snapshot
    tests = best(lexical.text * (snapshot.unit_roles == Role.TEST), _BEST_TESTS)
    path_terms: Counter[int] = Counter()
    imported = np.zeros(len(snapshot.files))
    for test, weight in zip(tests.tolist(), share_of_best(lexical.text[tests]) ** 3, strict=True):
        path_terms.update(dict.fromkeys(term_keys(words_of(snapshot.path_of(test).rsplit(".", 1)[0])), weight))
        files = snapshot.imports.imports(snapshot.units.file[test])
        imported[files] += weight / np.sqrt(len(files) + 1)
    paths = snapshot.bm25.path.find(np.fromiter(path_terms, np.uint64)).scores(np.fromiter(path_terms.values(), float))
    signals = {"path_like_test": share_of_best(paths * (snapshot.files.role == Role.SOURCE))[candidates.files]}
    if candidates.neighbours:
        signals["imported_by_test"] = share_of_best(imported)[candidates.files]
    return signals


def _vectors(candidates: Candidates) -> Signals:
    if not (semantic := candidates.evidence.semantic):
        return {}
    text, title = candidates.relative(semantic.text), candidates.relative(semantic.title)
    return {
        "vector": text,
        "vector_title": title,
        "vector_rank": _by_rank(text + title),
        "vector_in_file": share_of_best(candidates.best_in_file(semantic.text) * candidates.role_weight),
        "vector_title_in_file": share_of_best(candidates.best_in_file(semantic.title) * candidates.role_weight),
    }


def _names(candidates: Candidates) -> Signals:
    if not (named := candidates.evidence.named):
        return {}
    table, units = candidates.snapshot.units, candidates.units
    owners = table.parent[table.definition[units]]
    of_owner = named.definitions[owners] * (owners >= 0)
    uses = candidates.relative(named.uses)
    return {
        "named": named.definitions[units],
        "member_of_named": of_owner,
        "named_with_its_type": np.sqrt(
            named.definitions[units] * np.maximum(of_owner, named.ancestors[owners] * (owners >= 0))
        ),
        "named_in_file": candidates.best_in_file(named.definitions),
        "uses_named": uses,
        "asked_for_caller": uses * candidates.evidence.query.wants_callers,
        "in_trace": named.traced[units],
        "line_named": named.lines[units],
        "path_named": named.of_files[candidates.files],
    }


def _graph(candidates: Candidates) -> Signals:
    if not (neighbours := candidates.neighbours):
        return {}
    return {
        "called_by_leader": neighbours.callees[candidates.units],
        "calls_leader": neighbours.callers[candidates.units],
        "imported_by_leader": neighbours.imported_files[candidates.files],
        "central": share_of_best(np.log(candidates.snapshot.imports.centrality))[candidates.files],
    }


def _second_pass(candidates: Candidates) -> Signals:
    if not (related := candidates.related):
        return {}
    signals = {name: votes[candidates.units] for name, votes in related.of_units.items()}
    signals |= {name: votes[candidates.files] for name, votes in related.of_files.items()}
    return signals | {"often_changed": share_of_best(np.log1p(candidates.history.counts()))[candidates.files]}


def _first_pass(candidates: Candidates) -> Signals:
    """How a unit, its neighbours, its file and its folder fared in the first pass."""
    evidence, snapshot, units, files = candidates.evidence, candidates.snapshot, candidates.units, candidates.files
    match, distinct = evidence.own_match, candidates.distinct_files
    best_of_files = snapshot.files.combined(np.maximum, evidence.first_pass, distinct)
    by_file = np.lexsort((-match[units], files))
    place_in_file = np.empty(len(units))
    place_in_file[by_file] = np.arange(len(units)) - np.searchsorted(files, files)
    beside = np.clip([units - 1, units + 1], 0, max(len(match) - 1, 0))
    folders = snapshot.files.folder[files]
    best_of_folders = np.zeros(len(snapshot.files))
    np.maximum.at(best_of_folders, folders, best_of_files[files])
    return {
        "first_pass_rank": _by_rank(evidence.first_pass[units]),
        "file_rank": _by_rank(best_of_files[distinct])[np.searchsorted(distinct, files)],
        "rank_in_file": (match[units] > 0) / (1 + place_in_file),
        "match_in_file": match[units] / np.maximum(candidates.best_in_file(match), 1e-9),
        "beside_match": (match[beside] * (snapshot.units.file[beside] == files)).max(axis=0)
        / (match.max(initial=0) or 1),
        "match_in_folder": share_of_best(best_of_folders[folders]),
    }


def _shape(candidates: Candidates) -> Signals:
    snapshot, units, files = candidates.snapshot, candidates.units, candidates.files
    table = snapshot.units
    kinds, lines = table.kind[units], table.end[units] - table.start[units] + 1
    branches_of_files = snapshot.files.combined(np.add, table.branches, candidates.distinct_files)
    branches_of_files /= np.diff(snapshot.files.first_units) + 1
    return {
        "function": 1.0 * (kinds == Kind.FUNCTION),
        "type": 1.0 * (kinds == Kind.TYPE),
        "values": 1.0 * (kinds == Kind.VALUES),
        "file_head": 1.0 * (kinds == Kind.IMPORTS),
        "branches": np.log1p(table.branches[units]) / 3,
        "doc_share": table.doc_lines[units] / lines,
        "size": np.log1p(table.tokens[units]) / 6,
        "code_lines": np.log1p(np.maximum(lines - table.doc_lines[units], 0)) / 4,
        "references": np.log1p(snapshot.symbols.references.lengths()[units]) / 3,
        "file_size": np.log1p(snapshot.file_tokens[files]) / 10,
        "file_branches": np.log1p(10 * branches_of_files[files]) / 4,
        "other_kind_of_file": 1.0 * (candidates.role_weight < 1),
        "unlikely_kind_of_file": 1 - candidates.role_weight,
    }


def _by_rank(scores: Floats) -> Floats:
    """1 for the best, falling with the logarithm of the rank to 0 at about the thousandth, or for no score."""
    ranks = np.searchsorted(np.sort(-scores), -scores)
    closeness: Floats = np.maximum(1 - np.log1p(ranks) / 7, 0) * (scores > 0)
    return closeness


GROUPS = {
    "words": _words,
    "files": _words_of_files,
    "tests": _tests,
    "vectors": _vectors,
    "names": _names,
    "graph": _graph,
    "related": _second_pass,
    "standing": _first_pass,
    "shape": _shape,
}
