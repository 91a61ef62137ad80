"""Read and write task files: ctxkit's own, with one JSON object a line, and SWE-bench's."""

import json
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import structs

from ctxkit_evals.records import Fact, Task
from ctxkit_evals.tasks.commits import is_plain_path, local_repository
from ctxkit_evals.tasks.corpus_names import CorpusName, checksums_for, parse_corpus
from ctxkit_evals.tasks.diffs import changes_in
from ctxkit_evals.tasks.mining import mine_manifest
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.notices import warn
from ctxkit_indexers.phrases import suggest
from ctxkit_indexers.source.text import to_text, with_unix_line_ends

VERSION = 1

S = TypeVar("S", bound=msgspec.Struct)


def load_tasks(path: str | Path, *, clone: str | Path | None = None) -> list[Task]:
    """Read a task file, mine a `.toml` manifest of histories, or read a SWE-bench file about `clone`."""
    path = Path(os.path.expanduser(path))
    tasks = mine_manifest(path) if path.suffix.lower() == ".toml" else _read(path, Path(clone) if clone else None)
    if not tasks:
        raise UsageError(f"{path} holds no tasks. Write one on each line, or make some with `ctxkit eval mine`.")
    return tasks


def write_tasks(path: str | Path, tasks: Iterable[Task]) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(encode_tasks(tasks))


def encode_tasks(tasks: Iterable[Task]) -> bytes:
    return msgspec.json.Encoder().encode_lines([{"version": VERSION, **msgspec.to_builtins(task)} for task in tasks])


def _read(path: Path, clone: Path | None) -> list[Task]:
    rows = rows_of(path, ("version", *Task.__struct_fields__, *Instance.__struct_fields__))
    folder = path.absolute().parent.resolve()
    checksums = checksums_for(folder)
    placed, instances = [], []
    for place, row in rows:
        try:
            if not isinstance(row, dict):
                raise UsageError("a task is a JSON object with id, corpus, query and facts. Correct the row.")
            if "instance_id" in row and "facts" not in row:
                instances.append((place, _converted(row, Instance)))
            else:
                placed.append((place, _task(row, folder, checksums)))
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None
    if instances:
        placed += tasks_of(instances, path, clone)
    places: dict[str, str] = {}
    for place, task in placed:
        if task.id in places:
            raise UsageError(f"{place}: the id {task.id!r} is also at {places[task.id]}. Give each task its own.")
        places[task.id] = place
    return [task for _, task in placed]


def _task(row: dict[str, Any], folder: Path, checksums: dict[str, str]) -> Task:
    row = _given(row)
    if (version := row.pop("version", VERSION)) not in (VERSION, str(VERSION)):
        raise UsageError(f"its version is {version!r}, and this ctxkit reads version {VERSION}. Upgrade ctxkit.")
    if type(row.get("id")) is int:
        row["id"] = str(row["id"])
    if isinstance(row.get("facts"), list):
        row["facts"] = [_known_fields(fact) if isinstance(fact, dict) else fact for fact in row["facts"]]
    task = _converted(row, Task)
    for field, value in (("id", task.id.strip()), ("query", task.query.strip()), ("facts", task.facts)):
        if not value:
            raise UsageError(f'"{field}" is empty. Fill it in, or remove the row.')
    corpus = parse_corpus(task.corpus.strip()).anchored(folder)
    if corpus.kind in ("pypi", "npm") and not corpus.sha256:
        corpus = replace(corpus, sha256=checksums.get(corpus.name, ""))
    return structs.replace(task, corpus=str(corpus), facts=tuple(map(_checked, task.facts)))


def _given(row: dict[str, Any]) -> dict[str, Any]:
    """Tables write null for a field that a row lacks."""
    return {key: value for key, value in row.items() if value is not None}


def _known_fields(fact: dict[str, Any]) -> dict[str, Any]:
    """A task may carry fields of its own, but a misspelt one in a fact would change the score."""
    for key in fact:
        if key not in Fact.__struct_fields__:
            raise UsageError(f"a fact has no field {key!r}. {suggest(key, Fact.__struct_fields__)}")
    for key, choices in (("need", ("all", "any")), ("form", ("body", "signature"))):
        if fact.get(key) not in (None, *choices):
            raise UsageError(f'"{key}" cannot be {fact[key]!r}. {suggest(fact[key], choices)}')
    return _given(fact)


def _converted(row: dict[str, Any], struct: type[S]) -> S:
    try:
        json.dumps([row.get(field) for field in struct.__struct_fields__], ensure_ascii=False, default=str).encode()
        return msgspec.convert(row, struct, strict=False)
    except UnicodeEncodeError:
        raise UsageError("it holds half of a surrogate pair. Correct the \\u escape.") from None
    except msgspec.ValidationError as error:
        raise UsageError(f"{error}. Correct the row.") from None


def _checked(fact: Fact) -> Fact:
    if bool(fact.lines) + bool(fact.symbol.strip()) + bool(fact.text.strip()) != 1:
        raise UsageError('a fact needs exactly one of "lines", "symbol" and "text". Correct it.')
    if fact.lines and not fact.path:
        raise UsageError('a fact with "lines" needs a "path". Add it.')
    if min(fact.lines, default=1) < 1:
        raise UsageError(f"a fact names line {min(fact.lines)}. Count lines from 1.")
    path = fact.path and posixpath.normpath(fact.path.replace("\\", "/"))
    if path and ("\0" in path or not is_plain_path(path)):
        raise UsageError(f"the path {fact.path!r} is not inside the corpus. Write it relative to the corpus's top.")
    return structs.replace(fact, path=path, symbol=fact.symbol.strip())


# Make tasks from SWE-bench's rows: the report asks, and the lines that the fix changed answer.


class Instance(msgspec.Struct, frozen=True):
    instance_id: Annotated[str, msgspec.Meta(pattern=r"\S")]
    base_commit: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{7,64}\\Z")]
    problem_statement: Annotated[str, msgspec.Meta(pattern=r"\S")]
    patch: Annotated[str, msgspec.Meta(pattern=r"(?m)^(diff |@@ )")]
    repo: str = ""


def tasks_of(instances: Sequence[tuple[str, Instance]], path: Path, clone: Path | None) -> list[tuple[str, Task]]:
    """Those of the clone's project. A file holds many projects, and the others are left out with a warning."""
    if clone is None:
        raise UsageError(f"{path} is in SWE-bench's format, which holds no source. Name a clone of the project too.")
    objects = local_repository(clone)
    commits = objects.commit_ids([instance.base_commit for _, instance in instances])
    projects = {instance.repo for (_, instance), commit in zip(instances, commits, strict=True) if commit}
    if not projects:
        raise UsageError(f"{clone} has none of the commits of {path}. Name a full clone of one of its projects.")
    tasks = []
    for (place, instance), commit in zip(instances, commits, strict=True):
        if instance.repo not in projects:
            continue
        if not commit:
            raise UsageError(f"{place}: {clone} has no commit {instance.base_commit}. Fetch it, or remove the row.")
        try:
            facts = tuple(dict.fromkeys(change.fact for change in changes_in(instance.patch.split("\n"))))
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None
        for fact in facts:
            if not is_plain_path(fact.path) or re.search(r"[\0\\\ud800-\udfff]", fact.path):
                raise UsageError(f"{place}: its patch names {fact.path!r}, which a task cannot. Remove the row.")
        if facts:
            corpus = str(CorpusName("git", objects.source, commit))
            tasks.append((place, Task(instance.instance_id, corpus, instance.problem_statement, facts)))
        else:
            warn("files", f"{place}: left out, because its patch changes no existing line.")
    if others := sum(instance.repo not in projects for _, instance in instances):
        warn("files", f"{path}: left out {others} of {len(instances)} rows, which are not about {clone}.")
    return tasks


# Read the rows of a JSONL, JSON or Parquet file, each with the place that an error should name.

_BETWEEN = re.compile(r"[\s,\ufeff\x1a]*")  # A byte order mark inside a file is where two were joined.


def rows_of(path: Path, columns: tuple[str, ...]) -> Iterator[tuple[str, object]]:
    """Of a Parquet file, only `columns` are read."""
    try:
        if not path.is_file():
            raise UsageError(f"{path}: {'not a file' if path.exists() else 'no such file'}. Name a task file.")
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path}: cannot be read ({error.strerror}). Check its path and permissions.") from None
    if data.startswith(b"PAR1"):
        return _parquet_rows(path, columns)
    return _json_rows(path, with_unix_line_ends(to_text(data)))


def _json_rows(path: Path, text: str) -> Iterator[tuple[str, object]]:
    """Values one after another, or in one array."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    at, line, counted = _skip(text, 0), 1, 0
    in_array = text.startswith("[", at)
    at += in_array
    while (at := _skip(text, at)) < len(text):
        if in_array and text[at] == "]":
            in_array, at = False, at + 1
            continue
        line, counted = line + text.count("\n", counted, at), at
        try:
            row, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise UsageError(
                f"{path}:{line}: not valid JSON ({error.msg.removesuffix(' at')} at line {error.lineno}, "
                f"column {error.colno}). Write one JSON object for each task."
            ) from None
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path}:{line}: {error}. Correct the row.") from None
        yield f"{path}:{line}", row
    if in_array:
        raise UsageError(f"{path}:{line}: the array is never closed. Check that the file is complete.")


def _skip(text: str, at: int) -> int:
    return match.end() if (match := _BETWEEN.match(text, at)) else at


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    row: dict[str, object] = {}
    for key, value in pairs:
        if row.setdefault(key, value) != value:
            raise ValueError(f"{key!r} is given twice")
    return row


def _parquet_rows(path: Path, columns: tuple[str, ...]) -> Iterator[tuple[str, object]]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            rows = file.read([name for name in file.schema_arrow.names if name in columns]).to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
        raise UsageError(f"{path}: not a readable Parquet file. Check that it is complete.") from None
    return ((f"{path}: row {number}", row) for number, row in enumerate(rows, 1))
