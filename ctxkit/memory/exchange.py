"""Turn one level's memories into entries, and merge other people's entries into it."""

import hashlib
import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxkit.memory import drafts, policy
from ctxkit.memory.anchors import Anchor
from ctxkit.memory.drafts import cleaned, cleaned_line
from ctxkit.memory.records import Entry, Forgotten, MemoryRecord, Relation, Transfer, Version, encoded, name_of, now
from ctxkit.memory.scopes import Level
from ctxkit.memory.store import LIVE, Row, Store, gist_of
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.system import write_whole


def entries_of(store: Store, level: Level) -> list[Entry]:
    """Nothing of another level goes out, not even an id."""
    rows, forgotten = store.select(level=level), store.forgotten(level)
    ids = forgotten | {row.id for row in rows}
    relations = {link.relation for row in rows for link in store.links(row)}
    return [
        *map(Forgotten, sorted(forgotten)),
        *(version for row in rows for version in store.versions(row)),
        *(relation for relation in relations if {relation.id, relation.other} <= ids),
    ]


def summary(entries: Sequence[Entry], warnings: Iterable[str]) -> Transfer:
    changed = {entry.id for entry in entries if isinstance(entry, Version)}
    forgotten = {entry.id for entry in entries if isinstance(entry, Forgotten)}
    return Transfer(len(changed), len(forgotten), tuple(dict.fromkeys(warnings)))


def admitted(entry: Entry, warnings: list[str]) -> Entry:
    """Held to the rules of any other write."""
    if isinstance(entry, Forgotten):
        return entry
    try:
        drafts.in_utc(entry.time, "time", now())
        if isinstance(entry, Relation):
            return entry
        drafts.in_utc(entry.expires or entry.time, "expires", now())
        anchors = msgspec.convert(entry.anchors, list[Anchor])
        if not all(re.fullmatch("[0-9a-f]{1,16}", clue) for anchor in anchors for clue in anchor.clues):
            raise UsageError("an anchor is malformed.")
        return replace(
            entry,
            text=cleaned(entry.text, f"text of {entry.id}", warnings, None),
            title=cleaned_line(entry.title, f"title of {entry.id}", warnings, None),
            source=cleaned_line(entry.source, f"source of {entry.id}", warnings, None),
            topic=drafts.topic_key(entry.topic),
        )
    except (UsageError, msgspec.ValidationError) as error:
        raise CtxkitError(f"nothing was imported. Remove the files of memory {entry.id}: {error}") from None


def merge(store: Store, level: Level, entries: Sequence[Entry], warnings: list[str]) -> list[Entry]:
    """Returns the entries that changed something. The order of imports makes no difference to what is kept."""
    doomed = {entry.id for entry in entries if isinstance(entry, Forgotten)}
    gone, taken = doomed | store.forgotten(level), list[Entry]()
    superseded = {row.id for row in store.select("superseded", level)}
    for version in sorted((each for each in entries if isinstance(each, Version)), key=_age):
        if version.id not in gone and _take(store, level, version, warnings):
            taken.append(version)
    for relation in _latest(entries):
        _relate(store, level, relation, gone)
    changed = sorted({entry.id for entry in taken})
    for id in sorted(doomed):
        if row := _at(store, level, id):
            policy.forget(store, row)
            taken.append(Forgotten(id))
        store.bar(level, id)
    for id in sorted({*changed, *(relation.other for relation in _latest(entries))}):
        if (row := _at(store, level, id)) and row.superseded:
            _reopen(store, level, row, warnings)
    _break_rings(store, level, warnings)
    for id in sorted({*changed, *superseded}):  # One that a verdict brought back has new neighbours too.
        for row in store.select(f"id = :id AND {LIVE}", level, id=id):
            _reconcile(store, level, row, warnings)
    return taken


def quote(store: Store, level: Level, entries: Sequence[Entry], warnings: list[str]) -> list[Entry]:
    """Take in a stranger's present memories as untrusted ones. They change and delete nothing that is here."""
    past = {entry.id for entry in entries if isinstance(entry, Forgotten)}
    past |= {relation.other for relation in _latest(entries) if relation.verdict == "supersedes"}
    newest = {each.id: each for each in sorted((each for each in entries if isinstance(each, Version)), key=_age)}
    gone, taken = store.forgotten(level), list[Entry]()
    for version in newest.values():
        id = hashlib.sha256(name_of(version).encode()).hexdigest()[:12]  # The same each time, so it stays forgotten.
        if version.id not in past and id not in gone and not store.find(id):
            draft = replace(version, id=id, number=1, trusted=False, topic=None, time=min(version.time, store.now))
            row, outcome = policy.save(store, level, draft, dated=True, renewed={})
            if outcome == "created":
                taken.append(draft)
                _report_contradictions(row, policy.contradicting(store, row), warnings)
    return taken


def _take(store: Store, level: Level, version: Version, warnings: list[str]) -> bool:
    if not (row := _at(store, level, version.id)):
        if elsewhere := store.find(version.id):
            warnings.append(
                f"{version.id} is here at the {store.levels[elsewhere.scope]} level, and was left as it is."
            )
            return False
        store.create(level, version)
        return True
    if version in (known := store.versions(row)):
        return False
    store.revise(row, version)
    rival_edits = Counter(number for number, _ in {(each.number, gist_of(each)) for each in (*known, version)})
    if rival_edits[version.number] > 1:
        warnings.append(f"{version.id} was changed in two places at once. One change holds; its history has the other.")
    return True


def _relate(store: Store, level: Level, relation: Relation, gone: set[str]) -> None:
    ids = relation.id, relation.other
    rows = {id: row for id in ids if (row := _at(store, level, id))}
    if not rows or relation.id == relation.other or not {*ids} <= {*rows, *gone & {*ids}}:
        return
    known = (link.relation for link in store.links(next(iter(rows.values()))))
    if all(_age(each) < _age(relation) for each in known if {each.id, each.other} == {*ids}):
        store.relate(relation, *(rows[id].scope if id in rows else store.bar(level, id) for id in ids))


def _reopen(store: Store, level: Level, row: Row, warnings: list[str]) -> None:
    """A memory that one person superseded and another then changed must not take that change out of sight."""
    gist = gist_of(row.newest)
    reworded = min(version.time for version in store.versions(row) if gist_of(version) == gist)
    for link in list(store.links(row)):
        relation, other = link.relation, link.other
        if not other or store.levels[other.scope] != level or gist_of(other.newest) == gist:
            continue
        if (relation.verdict, relation.other) == ("supersedes", row.id) and relation.time < reworded:
            policy.judge(store, row, other, "suspected", reworded)
            _report_contradictions(row, [other], warnings)


def _break_rings(store: Store, level: Level, warnings: list[str]) -> None:
    """Several people's verdicts may supersede memories in a ring, which would hide them all. The last is reopened."""
    rows = {row.id: row for row in store.select("superseded", level)}
    relations = {link.relation for row in rows.values() for link in store.links(row)}
    replaced: dict[str, list[str]] = {id: [] for id in rows}
    for relation in sorted(relations, key=lambda each: (each.time, name_of(each))):
        if relation.verdict != "supersedes" or not {relation.id, relation.other} <= rows.keys():
            continue
        reached, pending = {relation.other}, [relation.other]
        while pending:
            pending += (further := set(replaced[pending.pop()]) - reached)
            reached |= further
        if relation.id in reached:
            policy.judge(store, rows[relation.id], rows[relation.other], "suspected", relation.time)
            warnings.append(f"memories superseded each other in a ring, so {relation.other} is back. Check it.")
        else:
            replaced[relation.id].append(relation.other)


def _reconcile(store: Store, level: Level, row: Row, warnings: list[str]) -> None:
    """Two people may have saved the same thing, or opposite things. Every store picks the same copy to keep."""
    ours = row.newest
    copies = [
        other
        for other in store.select(
            f"gist = :gist AND kind = :kind AND {LIVE}", level, gist=gist_of(ours), kind=ours.kind
        )
        if (ours.kind != "episode" or other.created == row.created)
        and len({ours.topic, other.newest.topic} - {None}) < 2
    ]
    kept = max(copies, key=lambda it: (it.newest.trusted, bool(it.newest.topic), _age(it.newest)), default=row)
    for copy in copies:
        if copy.row != kept.row:
            policy.judge(store, kept, copy, "supersedes", max(kept.newest.time, copy.newest.time))
    if kept.row == row.row:
        policy.flag_contradictions(store, row, ours.time, reopen=False)
        _report_contradictions(row, policy.contradicting(store, row), warnings)


def _report_contradictions(row: Row, others: Sequence[Row], warnings: list[str]) -> None:
    for pair in (sorted([row.id, other.id]) for other in others):
        warnings.append(f"{' and '.join(pair)} seem to contradict each other. Both are labelled until resolved.")


def _latest(entries: Sequence[Entry]) -> Iterable[Relation]:
    relations = sorted((entry for entry in entries if isinstance(entry, Relation)), key=_age)
    return {frozenset([each.id, each.other]): each for each in relations}.values()


def _at(store: Store, level: Level, id: str) -> Row | None:
    return next(iter(store.select("id = :id", level, id=id)), None)


def _age(entry: Version | Relation) -> tuple[int, float, str]:
    return entry.number, entry.time.timestamp(), name_of(entry)


# Read and write an export: a folder of small JSON files that git merges without conflicts.
#
# A file is named after its content and is never edited or removed, so two branches only ever add. Forgetting is the
# exception: it overwrites a memory's files, with the same bytes whoever does it. Removing them would not do, since git
# takes a removed file and a similar new one for a rename, which conflicts with a removal on another branch.

FORMAT = 1

_NAME = re.compile(r"(?P<id>[0-9a-f]{12})\.(?:(?P<sort>version|relation)-[0-9a-f]{16}|forgotten)\.json")
_MOST_BYTES = 2_000_000
_REMEDY = "Restore it from git or remove it; nothing was imported."


def file_name(entry: Entry) -> str:
    if isinstance(entry, Forgotten):
        return f"{entry.id}.forgotten.json"
    return f"{entry.id}.{type(entry).__name__.lower()}-{name_of(entry)}.json"


def read(folder: Path, warnings: list[str]) -> list[Entry]:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Name the folder that an export made.")
    files = sorted(file for file in folder.iterdir() if file.suffix.lower() == ".json" and file.name[0] != ".")
    ours = [file for file in files if _NAME.fullmatch(file.name)]
    if others := sorted({*files} - {*ours}):
        warnings.append(
            f"{len(others)} JSON files, such as {others[0].name!r}, have no export's name and were not read."
        )
    elif not ours:
        warnings.append(f"{folder} holds no exported memories.")
    return [_entry(file) for file in ours]


def write(folder: Path, entries: list[Entry], warnings: list[str]) -> list[Entry]:
    """Returns the entries that were new to the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    there = {name: match for name in os.listdir(folder) if (match := _NAME.fullmatch(name))}
    gone = {match["id"] for match in there.values() if not match["sort"]}
    if behind := gone & {entry.id for entry in entries if isinstance(entry, Version)}:
        warnings.append(f"{len(behind)} memories are forgotten in {folder}, and were left out. Import it to follow.")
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
    fields = {"format": FORMAT, **json.loads(encoded(entry))}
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
        if format != FORMAT:
            raise ValueError(f"its `format` is not the number {FORMAT}")
        entry: Entry = msgspec.convert(fields, Entry)
        name = file_name(entry)
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise CtxkitError(f"{file} is not an exported memory ({str(error)!r:.150}). {_REMEDY}") from None
    if file.name != name and not (isinstance(entry, Forgotten) and file.name.startswith(entry.id)):
        raise CtxkitError(
            f"{file} was edited: it no longer matches its name. Change memories through ctxkit. {_REMEDY}"
        )
    return entry


# Write a procedure as a SKILL.md.

_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 1024


def write_skill(record: MemoryRecord, folder: Path) -> Path:
    """A skill is obeyed and bears no label, so only a procedure that needs no label becomes one."""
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
