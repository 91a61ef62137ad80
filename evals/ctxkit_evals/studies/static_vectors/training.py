"""From a manifest of projects to a table, and how well a table finds changed code in projects that it has not seen.

The manifest lists each project's `url` and `commit`. Those marked `held_out` only measure the table.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from msgspec import Struct
from numpy.typing import NDArray

from ctxkit.config.toml_file import convert, read_toml
from ctxkit_evals.studies.static_vectors import distilling
from ctxkit_evals.studies.static_vectors.contrastive import Model, Recipe, TrainingSet, train
from ctxkit_evals.studies.static_vectors.pairs import COMMITS_LISTED, Mined, mine
from ctxkit_evals.tasks.commits import deepen, open_repository
from ctxkit_evals.tasks.corpus_names import CorpusName, is_url
from ctxkit_indexers.arrays import Progress
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.models.embedders import load_embedder
from ctxkit_indexers.models.static import StaticEmbedder, Vocabulary
from ctxkit_indexers.system import replacing

TERMS = 30_000
WIDTH = 256
"""With `TERMS`, this keeps the table under 10 MB."""
TEACHER_TEXTS = 12_000


class _Project(Struct, forbid_unknown_fields=True):
    url: str
    commit: str
    held_out: bool = False


class _TrainingManifest(Struct, forbid_unknown_fields=True):
    version: Literal[1]
    project: list[_Project]


def train_from_manifest(manifest: Path, out: Path, progress: Progress) -> str:
    """Write the table, and return a line on each held-out project."""
    listed = convert(read_toml(manifest), _TrainingManifest, str(manifest)).project
    mined = []
    for project in listed:
        source = CorpusName("git", project.url).anchored(manifest.parent).source
        objects, commit = open_repository(source, project.commit)
        if is_url(source):
            deepen(objects, commit, COMMITS_LISTED)
        mined.append(mine(objects, commit))
        progress("mining", len(mined), len(listed))
    training = [one for one, project in zip(mined, listed, strict=True) if not project.held_out]
    if not (pairs := sum(len(one.pairs) for one in training)):
        raise UsageError(f"{manifest} gives nothing to learn from. List projects that have code and a history.")
    table = train_table(training, progress)
    with replacing(out) as file:
        np.save(file, table)
    lines = [f"{out} was trained on {pairs:,} pairs."]
    for one, project in zip(mined, listed, strict=True):
        if project.held_out:
            found = found_in_top_ten(table, one)
            lines.append(f"{project.url}: {sum(found)} of {len(found)} commit messages find a changed unit in ten.")
    return "\n".join([*lines, ""])


def train_table(projects: Sequence[Mined], progress: Progress) -> NDArray[Any]:
    torch.set_num_threads(1)  # How a sum is shared among threads changes its last bits.
    keys, words, frequencies = distilling.choose_vocabulary(projects, TERMS)
    texts = distilling.teacher_texts(projects, TEACHER_TEXTS)
    progress("teaching", 0, len(texts))
    of_teacher = load_embedder("onnx", retry=True).embed(texts)
    progress("teaching", len(texts), len(texts))
    inputs = distilling.input_vectors(words)
    distilled = distilling.distil(keys, inputs, texts, of_teacher, WIDTH)
    model = Model(distilling.spread_out(distilled, inputs, frequencies), frequencies)
    vocabulary = Vocabulary(keys)
    train(model, [TrainingSet(vocabulary, mined) for mined in projects], Recipe(), progress)
    return model.table(keys)


def found_in_top_ten(table: NDArray[Any], mined: Mined) -> list[bool]:
    """For each commit message, whether a unit that it changed is among the ten nearest."""
    embedder, pairs = StaticEmbedder(table), [pair for pair in mined.pairs if pair.origin == "message"]
    fields = embedder.vocabulary.unit_fields(mined.paths, mined.names, [mined.bodies])
    units = embedder.sum_fields(fields, len(mined.names))
    units /= np.maximum(np.linalg.norm(units, axis=1, keepdims=True), 1)
    cosines = embedder.embed([pair.query for pair in pairs]) @ units.T
    return [bool((row >= row[list(pair.units)].max()).sum() <= 10) for pair, row in zip(pairs, cosines, strict=True)]
