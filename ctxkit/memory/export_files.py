"""Memories as files: an export, which is a folder of small JSON files that git merges without conflicts, or a skill.

A file is named after its content and is never edited or removed, so two branches only ever add. Forgetting is the
exception: it overwrites a memory's files, with the same bytes whoever does it. Removing them would not do, since git
takes a removed file and a similar new one for a rename, which conflicts with a removal on another branch.
"""

import json
import os
import re
import unicodedata
from pathlib import Path

import msgspec

from ctxkit.memory.records import Entry, Forgotten, MemoryRecord, Version, encoded, name_of
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.notices import warn
from ctxkit_indexers.system import write_whole

FORMAT = 2
"""It added preferences and review dates. A file with neither is written as format 1, which any release reads."""

_NAME = re.compile(r"(?P<id>[0-9a-f]{12})\.(?:(?P<sort>version|relation)-[0-9a-f]{16}|forgotten)\.json")
_MOST_BYTES = 2_000_000
_REMEDY = "Restore it from git or remove it; nothing was imported."
_LONGEST_NAME, _LONGEST_DESCRIPTION = 64, 1024
"""The limits of the SKILL.md format."""


def file_name(entry: Entry) -> str:
    if isinstance(entry, Forgotten):
        return f"{entry.id}.forgotten.json"
    return f"{entry.id}.{type(entry).__name__.lower()}-{name_of(entry)}.json"


def read(folder: Path) -> list[Entry]:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Name the folder that an export made.")
    files = sorted(file for file in folder.iterdir() if file.suffix.lower() == ".json" and file.name[0] != ".")
    ours = [file for file in files if _NAME.fullmatch(file.name)]
    if others := sorted({*files} - {*ours}):
        warn(
            "memory", f"{len(others)} JSON files, such as {others[0].name!r}, have no export's name and were not read."
        )
    elif not ours:
        warn("memory", f"{folder} holds no exported memories.")
    return [_entry(file) for file in ours]


def write(folder: Path, entries: list[Entry]) -> list[Entry]:
    """Returns the entries that were new to the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    there = {name: match for name in os.listdir(folder) if (match := _NAME.fullmatch(name))}
    gone = {match["id"] for match in there.values() if not match["sort"]}
    if behind := gone & {entry.id for entry in entries if isinstance(entry, Version)}:
        warn("memory", f"{len(behind)} memories are forgotten in {folder}, and were left out. Import it to follow.")
    new = [
        entry
        for entry in entries
        if file_name(entry) not in there and not (isinstance(entry, Version) and entry.id in gone)
    ]
    for entry in new:
        write_whole(folder / file_name(entry), _content(entry), synced=False)
    gone |= {entry.id for entry in entries if isinstance(entry, Forgotten)}
    for name, match in there.items():
        if match["sort"] == "version" and match["id"] in gone:
            file, blank = folder / name, _content(Forgotten(match["id"]))
            if not _is_plain(file) or file.read_bytes().replace(b"\r\n", b"\n") != blank:
                write_whole(file, blank)
    return new


def _content(entry: Entry) -> bytes:
    is_newer = isinstance(entry, Version) and (entry.review or entry.kind == "preference")
    fields = {"format": FORMAT if is_newer else 1, **json.loads(encoded(entry))}
    return json.dumps(fields, indent=2, ensure_ascii=False).encode() + b"\n"


def _is_plain(file: Path) -> bool:
    return not file.is_symlink() and file.is_file() and file.stat().st_size <= _MOST_BYTES


def _entry(file: Path) -> Entry:
    if not _is_plain(file):
        raise CtxkitError(f"{file} is a link, or not a plain file of at most {_MOST_BYTES:,} bytes. {_REMEDY}")
    try:
        fields = json.loads(file.read_bytes())  # It knows UTF-16 and byte order marks, as Windows tools write them.
        format = fields.pop("format", None) if isinstance(fields, dict) else None
        if isinstance(format, int) and format > FORMAT:
            raise CtxkitError(f"{file} is of format {format}, and this ctxkit reads up to {FORMAT}. Upgrade ctxkit.")
        if format not in range(1, FORMAT + 1):
            raise ValueError(f"its `format` is not a number from 1 to {FORMAT}")
        entry: Entry = msgspec.convert(fields, Entry)
        name = file_name(entry)
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise CtxkitError(f"{file} is not an exported memory ({str(error)!r:.150}). {_REMEDY}") from None
    if file.name != name and not (isinstance(entry, Forgotten) and file.name.startswith(entry.id)):
        raise CtxkitError(
            f"{file} was edited: it no longer matches its name. Change memories through ctxkit. {_REMEDY}"
        )
    return entry


def write_skill(record: MemoryRecord, folder: Path) -> Path:
    """Write a procedure as a SKILL.md. An agent obeys a skill and sees no labels, so a labelled one is refused."""
    if record.kind != "procedure":
        raise UsageError(f"only a procedure can be a skill, and {record.id} is of kind {record.kind}. Save it as one.")
    if record.labels:
        raise UsageError(
            f"{record.id} is {' and '.join(record.labels)}, and an agent obeys a skill. "
            "Check it with its repository open, then save it again or resolve it."
        )
    summary = record.title or record.text.partition("\n")[0]
    name = _slug(record.topic or "") or _slug(summary) or f"procedure-{record.id}"
    description = " ".join(re.sub("[<>\ufffe\uffff]", " ", summary).split())[:_LONGEST_DESCRIPTION] or name
    mark = f'  ctxkit-memory: "{record.id}"\n'
    front = f'name: "{name}"\ndescription: {json.dumps(description, ensure_ascii=False)}\nmetadata:\n{mark}'
    file = folder / name / "SKILL.md"
    if file.parent.is_symlink() or (file.exists() and mark not in file.read_text("utf-8", "replace")):
        raise UsageError(f"{file} is another skill, or behind a link. Choose another folder, or another title.")
    file.parent.mkdir(parents=True, exist_ok=True)
    write_whole(file, f"---\n{front}---\n\n{record.text}\n".encode())
    return file


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", plain.lower()))[:_LONGEST_NAME].strip("-")
