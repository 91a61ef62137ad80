"""Take from an archive what fits the files on disk. It goes into this index's folder, and into no shared cache."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from msgspec import DecodeError, msgpack

from ctxkit_indexers.arrays import Bools, Ints, Keys, Progress
from ctxkit_indexers.build.index import Index
from ctxkit_indexers.build.vectors import VectorIndex
from ctxkit_indexers.chunking.analysis import BROKEN_MANIFEST, CRASHED, Analysis, Links, digest_of
from ctxkit_indexers.chunking.grammars import TOO_DEEP, TOO_SLOW
from ctxkit_indexers.chunking.records import Kind
from ctxkit_indexers.languages.imports import is_manifest
from ctxkit_indexers.languages.registry import language_of
from ctxkit_indexers.notices import warn
from ctxkit_indexers.source.records import Skip
from ctxkit_indexers.source.screen import GUESSES, screen
from ctxkit_indexers.source.secrets import secret_lines
from ctxkit_indexers.source.text import decode, encoding_of, lines_of
from ctxkit_indexers.store.analysis_cache import analysis_key, kept_key
from ctxkit_indexers.store.archive import Archive, File
from ctxkit_indexers.store.snapshot import Snapshot
from ctxkit_indexers.store.version import analysis_version
from ctxkit_indexers.views.embeddings import Codes
from ctxkit_indexers.views.postings import Bags
from ctxkit_indexers.views.units import COLUMNS

FREE_BYTES = 256_000_000
BYTES_FOR_A_BYTE = 30
"""An archive may unpack to `FREE_BYTES`, and this much more for each byte of the repository's files."""
_SAVED_TOGETHER_BYTES = 8_000_000


def import_analyses(index: Index, path: Path, progress: Progress) -> Archive:
    """Before a refresh, which then finds them. Returns the archive, for its vectors."""
    files = index.listing().files
    archive = Archive(path, FREE_BYTES + BYTES_FOR_A_BYTE * sum(stamp[0] for stamp in files.values()))
    if archive.header.index_version != analysis_version():
        warn(
            "index",
            f"{path} is from another version of ctxkit or of its grammars, so the files are parsed here. "
            "Install the same versions on both machines.",
        )
        return archive
    wanted = {key: file for file in files if (key := _read(index, file)[0])}
    total, offered, unfit = len(wanted), 0, []
    with contextlib.closing(index.open_analyses()) as cache:
        for records in _in_batches(archive.files()):
            taken = {}
            for record in records:
                if file := wanted.pop(record.key, None):
                    if place := _checked_key(index, file, record):
                        taken[place] = record.analysis
                    else:
                        unfit.append(file)
            cache.imported.put(taken)
            offered += len(records)
            progress("importing", total - len(wanted), total)
        progress("importing", total, total)
    if 2 * (matched := total - len(wanted)) < offered:
        warn("index", f"only {matched:,} of the {offered:,} files in {path} are here unchanged. Is it the right one?")
    if unfit:
        warn(
            "index",
            f"what {path} says of {len(unfit):,} of the files, such as {unfit[0]}, could not be confirmed, "
            "so they are parsed here.",
        )
    return archive


def import_vectors(archive: Archive, snapshot: Snapshot, vectors: VectorIndex) -> None:
    header, model = archive.header, vectors.embedder.name
    if not header.model:
        warn("index", f"{archive.path} holds no vectors, so they are made here.")
    elif header.model != model or header.width != vectors.embed_queries(["width"]).shape[1]:
        # Its model is not named: no text of an archive's is ever shown.
        warn(
            "index",
            f"the vectors in {archive.path} are not by {model}, so they are made here. "
            "Use the same [embeddings] settings on both machines.",
        )
    else:
        vectors.adopt(snapshot, _pieces(archive), header.width)


def _pieces(archive: Archive) -> Iterator[tuple[Keys, Codes]]:
    for record in archive.vectors():
        yield np.frombuffer(record.keys, "<u8"), np.frombuffer(record.codes, np.int8).reshape(-1, archive.header.width)


def _in_batches(records: Iterable[File]) -> Iterator[list[File]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record.key) + len(record.analysis) + 256
        if size >= _SAVED_TOGETHER_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _read(index: Index, path: str) -> tuple[bytes, bytes]:
    """A file's key and content, or nothing."""
    data = index.disk.read(path)
    return (
        (b"", b"") if isinstance(data, Skip) else (analysis_key(index.disk.analysed_name(path), digest_of(data)), data)
    )


def _checked_key(index: Index, path: str, record: File) -> bytes | None:
    """Where to store a record that fits its file. Whether the file is skipped is decided here, not by the archive."""
    (key, data), name = _read(index, path), index.disk.analysed_name(path)
    if key != record.key or isinstance(text := decode(data), Skip):
        return None
    skip = screen(name, text)
    if (skip and skip not in GUESSES) or not fits(record.analysis, name, data):
        return None
    return kept_key(key) if skip else key


_PROBLEMS = ("", TOO_DEEP, TOO_SLOW, CRASHED, BROKEN_MANIFEST)
_FREE_BYTES = 4096
_BYTES_FOR_A_CHARACTER = 40
_MOST_COUNTED = 1 << 24  # Weighted or summed, a count must stay within 32 bits.
_MOST_NAME_CHARACTERS = 1000
_MAY_BE_CUT_CHARACTERS = 100
_WORD = re.compile(r"\w+")


def fits(encoded: bytes, name: str, data: bytes) -> bool:
    """Whether an analysis from another machine is safe to use for a file, judged without parsing the file.

    What a reply can show is checked against the text. What only ranks, such as terms, is checked for its shape alone.
    """
    encoding = encoding_of(data)
    text = decode(data, encoding)
    if isinstance(text, Skip) or len(encoded) > _FREE_BYTES + _BYTES_FOR_A_CHARACTER * len(text):
        return False
    try:
        analysis = msgpack.decode(encoded, type=Analysis)
        links = msgpack.decode(analysis.links, type=Links)
    except (DecodeError, UnicodeDecodeError, RecursionError):
        return False
    lines, count = lines_of(text), len(analysis.names)
    language = language_of(name, lines[0] if lines else "")
    bags = analysis.body_terms, analysis.name_terms, analysis.defines, analysis.references, analysis.bases
    return (
        analysis.language in (language.name, *(other.language.name for other in language.lookalikes))
        and analysis.encoding == encoding
        and links.module.language == analysis.language
        and (not links.manifest or is_manifest(name))
        and analysis.problem in _PROBLEMS
        and not analysis.lacks_grammar
        and analysis.secrets == secret_lines(text, name)
        and len(analysis.gists) == count
        and _units_fit(analysis.units, count, len(lines))
        and all(_bags_fit(one, count) for one in bags)
        and _are_quoted(analysis.names, lines, analysis.secrets)
    )


def _units_fit(rows: bytes, count: int, line_count: int) -> bool:
    if len(rows) != 4 * len(COLUMNS) * count:
        return False
    table = np.frombuffer(rows, np.int32).reshape(count, len(COLUMNS))
    column = dict(zip(COLUMNS, table.T, strict=True))
    start, end = column["start"], column["end"]

    def absent_or_inside(first: Ints, last: Ints) -> Bools:
        fitting: Bools = ((first == 0) & (last == 0)) | ((start <= first) & (first <= last) & (last <= end))
        return fitting

    holds = (
        (table >= 0) & (table <= _MOST_COUNTED),
        (start >= 1) & (start <= end) & (end <= line_count),
        start[1:] > end[:-1],
        column["kind"] <= max(Kind),
        column["parent_distance"] <= np.arange(count),
        (column["part"] == 0) | (column["parent_distance"] > 0),
        column["tokens"] > 0,
        absent_or_inside(column["signature_start"], column["signature_end"]),
        absent_or_inside(column["doc_start"], column["doc_end"]),
        absent_or_inside(column["fields_start"], column["fields_end"]),
    )
    return all(each.all() for each in holds)


def _bags_fit(bags: Bags, count: int) -> bool:
    if len(bags.sizes) != 4 * count or len(bags.counts) % 4 or len(bags.keys) != 2 * len(bags.counts):
        return False
    sizes, counts = np.frombuffer(bags.sizes, np.uint32), np.frombuffer(bags.counts, np.int32)
    return bool(sizes.sum(dtype=np.int64) == len(counts) and ((counts > 0) & (counts <= _MOST_COUNTED)).all())


def _are_quoted(names: Iterable[str], lines: list[str], secrets: Iterable[int]) -> bool:
    """Whether all that stands between the names' dots also stands in the file, as whole words, outside its secrets."""
    hidden = frozenset(secrets)
    text = " ".join(" ".join(line for number, line in enumerate(lines, 1) if number not in hidden).split())
    words, at = set(_WORD.findall(text)), 0
    quoted = words | {""}
    for name in names:
        if len(name) > _MOST_NAME_CHARACTERS or len(name.splitlines()) > 1:
            return False
        for piece in name.split("."):
            if piece not in quoted:
                phrase, whole = " ".join(piece.split()), _WORD.findall(piece)
                if len(name) >= _MAY_BE_CUT_CHARACTERS and name.endswith(piece):
                    whole = whole[:-1]
                # Names come in the order of the text, so looking on from the last keeps this linear.
                at = found if (found := text.find(phrase, at)) >= 0 else text.find(phrase)
                if at < 0 or not words.issuperset(whole):
                    return False
                quoted.add(piece)
    return True
