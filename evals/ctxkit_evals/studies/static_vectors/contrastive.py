"""Train the table so that a query's vector is nearer to the unit that it asks for than to that project's others.

The ranker has BM25 and a unit's size beside the vectors. So does the training, and the table learns the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch.nn.functional import embedding_bag, normalize

from ctxkit_evals.studies.static_vectors.pairs import Mined, Origin
from ctxkit_indexers.arrays import Bools, Floats, Ints, Keys, Progress, offsets_of, ranges
from ctxkit_indexers.models.static import SHARES, SPARE_ROWS, Field, Vocabulary, damped, row_type
from ctxkit_indexers.views.bm25 import K1
from ctxkit_indexers.views.postings import Rows

_INITIAL_SQUARES = torch.tensor([1.0, 0.05])
"""Added to Adagrad's sums of squares, so that one pair does not move a rare term far."""
_B = 0.75
"""BM25's usual value, which the shipped table was trained with. The index has a lower one."""
_BM25_HITS = 30
"""Near misses are drawn from this many of each query's best."""


@dataclass(frozen=True, slots=True)
class Recipe:
    """Chosen by retrieval on projects that were left out of the training."""

    queries: int = 192
    """In a batch. They are of one project, so that each one's answer is a fair wrong answer for the others."""
    doc_share: float = 0.5
    """Of the pairs from doc comments, which are many and easy."""
    neighbours: int = 96
    """Wrong answers from the files of the right ones."""
    near_misses: int = 300
    """Wrong answers from BM25's best."""
    random_negatives: int = 200
    """Wrong answers from anywhere in the project."""
    inverse_temperature: float = 16.0
    bm25_weight: float = 3.0
    vector_rate: float = 0.6
    weight_rate: float = 0.3
    dropout: float = 0.2
    """The share of terms that a batch hides, so that no pair is learned by one rare word."""


class Documents:
    """Units or queries, each a run of entries: a row of the table, a field and a damped count."""

    def __init__(self, vocabulary: Vocabulary, fields: dict[Field, Rows], count: int) -> None:
        documents = np.concatenate([bags.documents for bags in fields.values()])
        order = np.argsort(documents, kind="stable")
        self.rows = np.concatenate([vocabulary.rows_of(bags.keys) for bags in fields.values()])[order].astype(np.int32)
        self.fields = np.repeat(list(fields), [len(bags.keys) for bags in fields.values()])[order].astype(np.int8)
        self.counts = damped(np.concatenate([bags.counts for bags in fields.values()]))[order].astype(np.float32)
        self.offsets = offsets_of(np.bincount(documents, minlength=count))

    def entries(self, chosen: Ints) -> tuple[Ints, Ints, Floats, Ints]:
        """The rows, fields and counts of some documents, and each entry's place in `chosen`."""
        sizes = self.offsets[chosen + 1] - self.offsets[chosen]
        at = ranges(self.offsets[chosen], sizes)
        return self.rows[at], self.fields[at], self.counts[at], np.repeat(np.arange(len(chosen)), sizes)

    def matrix(self, values: Floats, width: int) -> csr_array:
        """For each document and row of the table, the sum of its entries' values."""
        matrix = csr_array((values, self.rows, self.offsets), (len(self.offsets) - 1, width), copy=True)
        matrix.sum_duplicates()
        return matrix


@dataclass(frozen=True, slots=True)
class Batch:
    """Each matrix has a row for each query that is `asked`, and a column for each unit that is `shown`."""

    asked: Ints
    shown: Ints
    is_right: Bools
    head_start: Floats
    """The log-odds that a unit has without its vector."""


class TrainingSet:
    def __init__(self, vocabulary: Vocabulary, mined: Mined) -> None:
        self.pairs, self.size = mined.pairs, len(mined.names)
        self.files = np.unique(mined.paths, return_inverse=True)[1]
        fields = vocabulary.unit_fields(mined.paths, mined.names, [mined.bodies])
        self.units = Documents(vocabulary, fields, self.size)
        self.bare_units = Documents(vocabulary, fields | {Field.BODY: Rows.of([mined.bodies_without_docs])}, self.size)
        texts = [f"\n{pair.query}" if pair.origin == "test" else pair.query for pair in self.pairs]
        self.queries = Documents(vocabulary, vocabulary.text_fields(texts), len(texts))
        width = len(vocabulary.keys) + SPARE_ROWS
        counts = self.units.matrix(self.units.counts**2, width)
        lengths, terms = counts.sum(axis=1), np.diff(counts.indptr)
        counts.data /= counts.data + np.repeat(K1 * (1 - _B + _B * lengths / lengths.mean()), terms)
        holders = np.bincount(counts.indices, minlength=width)
        asking = self.queries.matrix(self.queries.counts * (1 + (self.queries.fields == Field.TITLE)), width).sqrt()
        asking.data *= np.log((self.size + 1) / (holders + 0.5))[asking.indices]
        self._asking, self._postings, self._log_sizes = asking, counts.T.tocsr(), np.log(lengths + 10)

    def pairs_from(self, *origins: Origin) -> list[int]:
        return [number for number, pair in enumerate(self.pairs) if pair.origin in origins]

    def batch(self, asked: Ints, recipe: Recipe, chance: np.random.Generator, with_bm25: bool) -> Batch:
        right = [self.pairs[number].units for number in asked]
        is_right = np.zeros((len(asked), self.size), bool)
        is_right[np.repeat(np.arange(len(asked)), list(map(len, right))), np.concatenate(right)] = True
        answers = np.array([unit for answer in right for unit in answer[:2]])
        neighbours = chance.choice(answers, recipe.neighbours) + chance.integers(-6, 7, recipe.neighbours)
        shown = np.union1d(
            answers, [*neighbours % self.size, *chance.integers(self.size, size=recipe.random_negatives)]
        )
        if not with_bm25:
            return Batch(asked, shown, is_right[:, shown], np.zeros((len(asked), len(shown))))
        bm25 = (self._asking[asked] @ self._postings).toarray()
        bm25 /= np.maximum(bm25.max(axis=1, keepdims=True), 1e-6)
        best = np.argpartition(-bm25, min(_BM25_HITS, self.size - 1))[:, :_BM25_HITS]
        shown = np.union1d(shown, chance.choice(best.ravel(), recipe.near_misses))
        return Batch(asked, shown, is_right[:, shown], recipe.bm25_weight * bm25[:, shown] + self._log_sizes[shown])


class Model:
    """`StaticEmbedder.sum_fields` with gradients. A batch changes only the rows that it uses, by Adagrad."""

    def __init__(self, distilled: torch.Tensor, frequencies: Floats) -> None:
        spare = torch.randn(SPARE_ROWS, distilled.shape[1], generator=torch.Generator().manual_seed(0))
        self.vectors = torch.cat([normalize(distilled), normalize(spare)])
        rarity = torch.tensor(np.log(np.log(1 + 1 / frequencies) / 4), dtype=torch.float32)
        self.log_weights = torch.cat([rarity, torch.zeros(SPARE_ROWS)])[:, None].repeat(1, len(Field))
        self._squares = torch.zeros(len(self.vectors), 2)
        self._chance = np.random.default_rng(0)

    def step(self, queries: Documents, units: Documents, batch: Batch, recipe: Recipe, decay: float) -> None:
        asked, shown, wanted = batch.asked, batch.shown, torch.tensor(batch.is_right).float()
        sides = [queries.entries(asked), units.entries(shown)]
        rows, fields, counts, documents = map(np.concatenate, zip(*sides, strict=True))
        documents[len(sides[0][0]) :] += len(asked)
        kept = self._chance.random(len(rows)) >= recipe.dropout
        used, rows = np.unique(rows[kept], return_inverse=True)
        at = torch.tensor(used).long()
        vectors, log_weights = self.vectors[at].requires_grad_(), self.log_weights[at].requires_grad_()
        sums = _summed(vectors, log_weights, rows, fields[kept], counts[kept], documents[kept], len(asked) + len(shown))
        cosines = sums[: len(asked)] @ sums[len(asked) :].T
        chances = (recipe.inverse_temperature * cosines + torch.tensor(batch.head_start).float()).log_softmax(dim=1)
        loss = -((chances * wanted).sum(dim=1) / wanted.sum(dim=1)).sum()
        vector_slopes, weight_slopes = torch.autograd.grad(loss, [vectors, log_weights])
        weight_slopes += weight_slopes.mean(dim=1, keepdim=True) * 3  # A term's fields learn from each other.

        squares = self._squares[at] + torch.stack([vector_slopes.norm(dim=1), weight_slopes.norm(dim=1)], dim=1) ** 2
        self._squares[at] = squares
        rates = decay * torch.tensor([recipe.vector_rate, recipe.weight_rate]) / (squares + _INITIAL_SQUARES).sqrt()
        # Other projects' unknown terms will mean other things.
        rates[torch.from_numpy(used >= len(self.vectors) - SPARE_ROWS)] = 0
        self.vectors.index_add_(0, at, vector_slopes.mul_(-rates[:, :1]))
        self.log_weights.index_add_(0, at, weight_slopes * -rates[:, 1:])

    def table(self, keys: Keys) -> NDArray[Any]:
        vectors = self.vectors.numpy()
        table = np.zeros(len(vectors), row_type(vectors.shape[1]))
        table["key"][: len(keys)] = keys
        table["weights"] = self.log_weights.exp().numpy()
        table["scale"] = np.maximum(np.abs(vectors).max(axis=1), 1e-6) / 127
        table["codes"] = np.rint(vectors / table["scale"][:, None])
        return table


def _summed(
    vectors: torch.Tensor,
    log_weights: torch.Tensor,
    rows: Ints,
    fields: Ints,
    counts: Floats,
    documents: Ints,
    count: int,
) -> torch.Tensor:
    groups = torch.tensor(documents * len(Field) + fields)
    weights = torch.tensor(counts) * log_weights.exp().flatten().index_select(
        0, torch.tensor(rows * len(Field) + fields)
    )
    lengths = (torch.zeros(count * len(Field)).index_add(0, groups, weights * weights) + 1).sqrt()
    weights = weights * torch.tensor(SHARES[fields], dtype=torch.float32) / lengths.index_select(0, groups)
    starts = torch.tensor(np.searchsorted(documents, np.arange(count)))
    return normalize(embedding_bag(torch.tensor(rows), vectors, starts, mode="sum", per_sample_weights=weights))


def train(model: Model, projects: Sequence[TrainingSet], recipe: Recipe, progress: Progress) -> None:
    """One pass over the pairs. More passes did no better on other projects."""
    chance = np.random.default_rng(0)
    batches = []
    for project in projects:
        docs = [number for number in project.pairs_from("doc") if chance.random() < recipe.doc_share]
        for is_doc, asked in ((False, project.pairs_from("message", "test")), (True, docs)):
            if count := -(-len(asked) // recipe.queries):
                batches += [(project, is_doc, part) for part in np.array_split(chance.permutation(asked), count)]
    for done, at in enumerate(chance.permutation(len(batches))):
        project, is_doc, part = batches[at]
        # A doc line must not find itself, so it asks among units without their docs, and without BM25.
        units = project.bare_units if is_doc else project.units
        batch = project.batch(part, recipe, chance, with_bm25=not is_doc)
        model.step(project.queries, units, batch, recipe, decay=1 - done / len(batches) / 2)
        progress("training", done + 1, len(batches))
