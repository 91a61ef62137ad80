"""Choose the vocabulary, and give each term a first vector from a transformer, the teacher.

Running the teacher is slow, so it embeds only a few thousand texts. A term starts as the teacher's input vectors for
its word pieces. A linear map takes those to the teacher's output, and a ridge regression corrects the common terms.
"""

import itertools
import random
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from safetensors import safe_open
from tokenizers import Tokenizer
from torch.nn.functional import embedding_bag, normalize

from ctxkit_evals.studies.static_vectors.pairs import Mined
from ctxkit_indexers.arrays import Floats, Keys, offsets_of, positions_in
from ctxkit_indexers.models.sentence_transformers import SentenceTransformerEmbedder
from ctxkit_indexers.views.postings import Rows
from ctxkit_indexers.views.terms import key_of, parts_of, stem_of, term_keys, words_of

_WORDS_OF_A_TEXT = 10
_PLAIN_WORD_WORTH = 2.5
_MAP_RIDGE = 1.0
_TERM_RIDGE = 0.3
_SOLVER_STEPS = 10
_INPUTS_KEPT = 0.6
_WHITENING = 0.4


def choose_vocabulary(projects: Sequence[Mined], size: int) -> tuple[Keys, list[str], Floats]:
    """The terms that the most projects use: their sorted keys, their spellings, and how often a text holds each."""
    of_projects = []
    for project in projects:
        asked = [key for pair in project.pairs for key in set(term_keys(words_of(pair.query)))]
        used = np.concatenate([Rows.of([project.bodies]).keys, np.array(asked, np.uint64)])
        of_projects.append(np.unique(used, return_counts=True))
    keys, places, spread = np.unique(
        np.concatenate([keys for keys, _ in of_projects]), return_inverse=True, return_counts=True
    )
    counts = np.bincount(places, np.concatenate([counts for _, counts in of_projects]))
    spelled = _spellings(projects)
    words = [spelled.get(key, "") for key in keys.tolist()]
    # A joined pair or a number needs more projects than a plain word does, since its parts already have rows.
    worth = (spread - 0.5) * np.array([_PLAIN_WORD_WORTH if word.isalpha() else 1 for word in words])
    spelt = np.flatnonzero(list(map(bool, words)))
    chosen = np.sort(spelt[np.lexsort((-counts[spelt], -worth[spelt]))[:size]])
    texts = sum(len(project.names) + len(project.pairs) for project in projects)
    return keys[chosen], [words[at] for at in chosen], counts[chosen] / texts


def _spellings(projects: Sequence[Mined]) -> dict[int, str]:
    """The usual words for each key, as a term is only a stem: "query" for `queri`, and "get name" for `getnam`."""
    words: Counter[str] = Counter()
    for project in projects:
        words.update(words_of(" ".join([*project.names, *project.gists, *(pair.query for pair in project.pairs)])))
    phrases: Counter[str] = Counter()
    for word, count in words.items():
        parts = parts_of(word)
        for phrase in dict.fromkeys([*parts, *map(" ".join, itertools.pairwise(parts)), " ".join(parts)]):
            phrases[phrase] += count
    return {key_of(stem_of(phrase.replace(" ", ""))): phrase for phrase, _ in reversed(phrases.most_common())}


def teacher_texts(projects: Sequence[Mined], count: int) -> list[str]:
    """Short texts for the teacher: the ends of cards, and the openings of queries."""
    chance = random.Random(0)
    cards = [card for project in projects for card in project.cards]
    queries = [pair.query for project in projects for pair in project.pairs if pair.origin != "test"]
    texts = [card.partition(". ")[2] for card in chance.sample(cards, min(count // 2, len(cards)))]
    texts += [query.partition("\n")[0] for query in chance.sample(queries, min(count // 2, len(queries)))]
    chance.shuffle(texts)
    parts = ([part for word in words_of(text) for part in parts_of(word) if part.isalpha()] for text in texts)
    return [" ".join(words[:_WORDS_OF_A_TEXT]) for words in parts if words]


def input_vectors(words: Sequence[str]) -> torch.Tensor:
    """For each word, the teacher's input vectors for its pieces, summed and brought to length 1."""
    folder = SentenceTransformerEmbedder("", retry=True).files.folder
    with safe_open(folder / "model.safetensors", "pt") as weights:
        table = weights.get_tensor("embeddings.word_embeddings.weight")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    pieces = [tokenizer.encode(word, add_special_tokens=False).ids for word in words]
    flat, starts = torch.tensor([piece for word in pieces for piece in word]), offsets_of(map(len, pieces))[:-1]
    sums = embedding_bag(flat, table - table.mean(dim=0), torch.tensor(starts), mode="sum")
    return normalize(sums)


def distil(keys: Keys, inputs: torch.Tensor, texts: Sequence[str], vectors: Floats, width: int) -> torch.Tensor:
    """A row for each key, such that a text's rows sum to about the teacher's vector, cut to its main components."""
    targets = torch.tensor(vectors, dtype=torch.float32)
    targets -= targets.mean(dim=0)
    targets = targets @ torch.linalg.eigh(targets.T @ targets).eigenvectors[:, -width:]
    sizes = np.array([len(text.split()) for text in texts])
    rows = positions_in(keys, np.array([key_of(stem_of(word)) for word in " ".join(texts).split()], np.uint64))
    cells = torch.tensor(np.stack([np.repeat(np.arange(len(texts)), sizes), rows])[:, rows >= 0])
    weights = torch.tensor(np.repeat(sizes**-0.5, sizes)[rows >= 0], dtype=torch.float32)
    bags = torch.sparse_coo_tensor(cells, weights, (len(texts), len(keys)), check_invariants=True).coalesce()
    sums = bags @ inputs
    table = inputs @ torch.linalg.solve(sums.T @ sums + _MAP_RIDGE * torch.eye(sums.shape[1]), sums.T @ targets)
    fitted: torch.Tensor = table + _ridge(bags, targets - bags @ table)
    return fitted


def spread_out(distilled: torch.Tensor, inputs: torch.Tensor, frequencies: Floats) -> torch.Tensor:
    """Mix the input vectors back in and partly whiten the result, so that related terms are still told apart."""
    mixed = torch.cat([normalize(distilled), _INPUTS_KEPT * inputs], dim=1)
    weights = torch.tensor(frequencies**0.25, dtype=torch.float32)[:, None]
    mixed -= (mixed * weights).sum(dim=0) / weights.sum()
    variances, axes = torch.linalg.eigh((mixed * weights).T @ mixed)
    main = slice(-distilled.shape[1], None)
    spread: torch.Tensor = mixed @ axes[:, main] * variances[main].clamp(min=1e-3) ** -_WHITENING
    return spread


def _ridge(bags: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """By conjugate gradients, preconditioned with the diagonal."""
    diagonal = torch.bincount(bags.indices()[1], bags.values() ** 2, bags.shape[1])[:, None] + _TERM_RIDGE
    transposed = bags.T.coalesce()
    residual = transposed @ targets
    table, direction = torch.zeros_like(residual), residual / diagonal
    error = (residual * direction).sum(dim=0)
    for _ in range(_SOLVER_STEPS):
        image = transposed @ (bags @ direction) + _TERM_RIDGE * direction
        step = error / (direction * image).sum(dim=0).clamp(min=1e-20)
        table += step * direction
        residual -= step * image
        last_error, error = error, (residual * residual / diagonal).sum(dim=0)
        direction = residual / diagonal + error / last_error.clamp(min=1e-20) * direction
    return table
