"""The baselines: BM25 over files, windows or units; grep and read; and the oracle, which is the ceiling."""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from ctxkit import UsageError
from ctxkit_evals.providers.corpus import Corpus, PerFile, Text, fill, read_text
from ctxkit_evals.records import Context, Located, Region
from ctxkit_indexers.models.tokenizers import load_tokenizer
from ctxkit_indexers.source.records import SourceRules
from ctxkit_indexers.source.secrets import secret_lines
from ctxkit_indexers.views.terms import parts_of, term_keys, words_of

# BM25, scored by rank-bm25. The three differ in what a document is, and all get ctxkit's terms.

Documents = list[tuple[Region, list[int]]]

_WINDOW_LINES = 50
_NAME_REPEATS = 3
"""Repeating a field's terms weighs the field, as in BM25F."""
_LENGTH_NORMALISATION = 0.5
"""Below the usual 0.75, which favours one-line definitions over the functions that do the work."""
_MOST_RANKED = 5000


def whole_file(corpus: Corpus, path: str) -> Documents:
    lines = corpus.text_of(path).lines
    return [(Region(path, 1, len(lines)), _terms([path, *lines]))] if lines else []


def windows(corpus: Corpus, path: str) -> Documents:
    lines = corpus.text_of(path).lines
    bounds = ((start, min(start + _WINDOW_LINES, len(lines))) for start in range(0, len(lines), _WINDOW_LINES))
    return [(Region(path, start + 1, end), _terms([path, *lines[start:end]])) for start, end in bounds]


def fielded_units(corpus: Corpus, path: str) -> Documents:
    if not corpus.is_source(path):
        return []
    lines, files, units = corpus.text_of(path).lines, corpus.snapshot.files, corpus.snapshot.units
    documents = []
    for unit in files.units_of(files.ids[path]):
        start, end = int(units.start[unit]), int(units.end[unit])
        fields = [path, *[units.name(unit)] * _NAME_REPEATS, *lines[start - 1 : end]]
        documents.append((Region(path, start, end), _terms(fields)))
    return documents


class Bm25Baseline:
    def __init__(self, split: Callable[[Corpus, str], Documents]) -> None:
        try:
            from rank_bm25 import BM25Okapi  # type: ignore[import-untyped]
        except ImportError as error:
            raise UsageError(
                """the BM25 baselines need rank-bm25. In ctxkit's folder, run `pip install ".[evals]"`."""
            ) from error
        self._build = BM25Okapi
        self._parameters = {"b": _LENGTH_NORMALISATION} if split is fielded_units else {}
        self._documents = PerFile(split)

    def index(self, corpus: Corpus) -> frozenset[str]:
        by_path = self._documents.over(corpus)
        documents = [document for of_file in by_path.values() for document in of_file]
        self._regions, terms = [region for region, _ in documents], [terms for _, terms in documents]
        self._scorer = self._build(terms, **self._parameters) if any(terms) else None
        return frozenset(path for path, of_file in by_path.items() if not of_file)

    def rank(self, query: str) -> list[Region]:
        if self._scorer is None:
            return []
        scores = np.zeros(len(self._regions))
        for term, repeats in Counter(_terms([query])).items():
            if term in self._scorer.idf:
                # By its logarithm, or a pasted log's repeated words would drown the rest.
                scores += (1 + math.log(repeats)) * self._scorer.get_scores([term])
        return [self._regions[at] for at in np.argsort(-scores, kind="stable")[:_MOST_RANKED] if scores[at]]


def _terms(texts: Sequence[str]) -> list[int]:
    return list(term_keys(words_of("\n".join(texts))))


# Grep and read, as an agent does in one round: search for the query's rarest words, read around the best matches.

_SEARCHES = 8
_SHORTEST_WORD = 3
_BEFORE, _AFTER = 10, 40
"""The lines read around a match."""
_CODE_WORD = 2.0
"""An agent tries identifiers before English, however rare the English is."""
_DEFINITION = 2.0
_NOT_SOURCE = 0.3
"""It opens source before tests and docs."""

_LOOKS_LIKE_CODE = re.compile(r"[`.](\w+)|\b(\w+)[(`]|\b(\w*(?:_|[a-z][A-Z])\w*)")
_DEFINES = re.compile(
    r"\b(?:def|fn|fun|func|function|class|struct|enum|interface|trait|type|module|public|private|protected|static)\b"
    r"(?: \([^)]*\))?[^(={:]*"
)


class GrepBaseline:
    def __init__(self) -> None:
        self._lines_by_word = PerFile(_lines_by_word)

    def index(self, corpus: Corpus) -> frozenset[str]:
        self._corpus, self._files = corpus, self._lines_by_word.over(corpus)
        return frozenset()

    def rank(self, query: str) -> list[Region]:
        weights = self._searches(query)
        matches = sorted(match for path in self._files for match in self._matches(path, weights))
        read: dict[str, set[int]] = {}
        regions = []
        for _, path, line in matches:
            if line not in read.setdefault(path, set()):
                start, end = max(line - _BEFORE, 1), min(line + _AFTER, len(self._corpus.text_of(path).lines))
                read[path].update(range(start, end + 1))
                regions.append(Region(path, start, end))
        return regions

    def _searches(self, query: str) -> dict[str, float]:
        """The rarest words that occur at all, with their weights."""
        code = {word.lower() for groups in _LOOKS_LIKE_CODE.findall(query) for word in groups}
        weights = {}
        for word in dict.fromkeys(word.lower() for word in words_of(query) if len(word) >= _SHORTEST_WORD):
            if holders := sum(word in lines for lines in self._files.values()):
                weights[word] = math.log(1 + len(self._files) / holders) * (_CODE_WORD if word in code else 1)
        return dict(sorted(weights.items(), key=lambda item: -item[1])[:_SEARCHES])

    def _matches(self, path: str, weights: Mapping[str, float]) -> Iterator[tuple[float, str, int]]:
        """Each matching line, by its negated score: the weight of the words that a read from there would show."""
        found = {word: self._files[path][word] for word in weights if word in self._files[path]}
        if not found:
            return
        lines = self._corpus.text_of(path).lines
        in_path = sum(weight for word, weight in weights.items() if word in path.lower())
        prior = 1 if self._corpus.is_source(path) else _NOT_SOURCE
        for line in {line for numbers in found.values() for line in numbers}:
            head = _DEFINES.search(lines[line - 1])
            defined = head[0].lower() if head else ""
            score = in_path + sum(
                weights[word] * (_DEFINITION if word in defined else 1)
                for word, numbers in found.items()
                if bisect_left(numbers, line - _BEFORE) < bisect_left(numbers, line + _AFTER + 1)
            )
            yield -score * prior, path, line


def _lines_by_word(corpus: Corpus, path: str) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for number, line in enumerate(corpus.text_of(path).lines, 1):
        for form in {form for word in words_of(line) for form in _forms(word)}:
            found.setdefault(form, []).append(number)
    return found


@lru_cache(100_000)
def _forms(word: str) -> tuple[str, ...]:
    """As with `grep -i`, `timeout` finds `readTimeout`."""
    return (word.lower(), *parts_of(word))


# The ceiling: a task's facts and nothing else.


def oracle_context(root: Path, located: Sequence[Located], budget: int, tokenizer: str = "o200k_base") -> Context:
    """Each fact in its shortest form, shortest first, so that a small budget holds as many as it can."""

    @cache
    def text_of(path: str) -> Text:
        lines = read_text(root, path, SourceRules()).lines
        return Text(lines, secret_lines("\n".join(lines), path))

    def size(regions: Sequence[Region]) -> int:
        return sum(len(line) for at in regions for line in text_of(at.path).lines[at.start_line - 1 : at.end_line])

    chosen = sorted((min(fact.choices, key=size) for fact in located if fact.choices), key=size)
    ranked = [region for regions in chosen for region in regions]
    counter, warnings = load_tokenizer(tokenizer)
    return Context(*fill(ranked, text_of, budget, counter.count), ranked, warnings=warnings)
