"""The files and queries that every tool is timed on."""

import random
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ctxkit_indexers.build.index import Index
from ctxkit_indexers.source.records import Role, SourceRules
from ctxkit_indexers.store.snapshot import Snapshot

_SHORTEST_QUESTION = 6
_LINES_OF_A_REPORT = 25


@dataclass(frozen=True, slots=True)
class Sample:
    """Queries are made of the code's own doc lines, so no task file is needed."""

    questions: list[str]
    other_questions: list[str]
    """No row asks what an earlier one did, which would flatter a cache."""
    reports: list[str]


def copy_sample(folders: Sequence[Path], tokens: int, target: Path, queries: int) -> Sample:
    """Copy each folder's source, then its tests and docs, until there are enough tokens. No content is taken twice."""
    seen: set[bytes] = set()
    sentences: set[str] = set()
    total = 0.0
    for place, folder, snapshot, file in _files_in(folders):
        if (digest := snapshot.entries[file].digest) in seen and snapshot.file_tokens[file]:
            continue  # An empty file stays: it may mark a package.
        seen.add(digest)
        path = snapshot.files.paths[file]
        (target / place / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / path, target / place / path)
        sentences |= _doc_lines(snapshot, snapshot.files.units_of(file))
        if (total := total + snapshot.file_tokens[file]) >= tokens:
            break
    else:
        sys.exit(f"these folders hold only about {total:,.0f} tokens. Name more, or lower --tokens.")
    return _sample(sentences, queries)


def sample_of(folder: Path, queries: int) -> Sample:
    snapshot = snapshot_of(folder)
    return _sample(_doc_lines(snapshot, range(len(snapshot.units))), queries)


def snapshot_of(folder: Path) -> Snapshot:
    with closing(Index(folder.resolve(), SourceRules())) as index:
        return index.refresh(lambda *_: None).snapshot


def _doc_lines(snapshot: Snapshot, units: range) -> set[str]:
    lines = (snapshot.units.gist(unit).partition("\n")[0] for unit in units)
    return {line for line in lines if len(line.split()) >= _SHORTEST_QUESTION}


def _sample(sentences: set[str], queries: int) -> Sample:
    if len(sentences) < 2 * queries:
        sys.exit(f"these files have only {len(sentences)} doc lines to ask about. Take more, or lower --queries.")
    chance, lines = random.Random(0), sorted(sentences)
    reports = ["\n".join(chance.choices(lines, k=_LINES_OF_A_REPORT)) for _ in range(queries)]
    questions = chance.sample(lines, 2 * queries)
    return Sample(questions[:queries], questions[queries:], reports)


def _files_in(folders: Sequence[Path]) -> Iterator[tuple[str, Path, Snapshot, int]]:
    for number, folder in enumerate(folders, 1):
        snapshot = snapshot_of(folder)
        place, roles = f"project{number}" if len(folders) > 1 else "", snapshot.files.role
        for file in roles.argsort(kind="stable").tolist():
            if roles[file] <= Role.DOC:
                yield place, folder, snapshot, file
