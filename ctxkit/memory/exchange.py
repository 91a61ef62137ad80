"""Turn one level's memories into entries, and merge other people's entries into it."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from ctxkit.memory import drafts, policy
from ctxkit.memory.anchors import Anchor
from ctxkit.memory.drafts import cleaned, cleaned_line
from ctxkit.memory.records import Entry, Forgotten, Relation, Transfer, Version, name_of, now
from ctxkit.memory.scopes import Level
from ctxkit.memory.store import LIVE, MemoryRow, Store, gist_of
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.notices import Notice, messages, warn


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


def summary(entries: Sequence[Entry], notices: Iterable[Notice]) -> Transfer:
    changed = {entry.id for entry in entries if isinstance(entry, Version)}
    forgotten = {entry.id for entry in entries if isinstance(entry, Forgotten)}
    return Transfer(len(changed), len(forgotten), messages(notices))


def admitted(entry: Entry) -> Entry:
    """Held to the rules of any other write."""
    if isinstance(entry, Forgotten):
        return entry
    try:
        drafts.in_utc(entry.time, "time", now())
        if isinstance(entry, Relation):
            return entry
        drafts.in_utc(entry.expires or entry.time, "expires", now())
        drafts.in_utc(entry.review or entry.time, "review", now())
        anchors = msgspec.convert(entry.anchors, list[Anchor])
        if not all(re.fullmatch("[0-9a-f]{1,16}", clue) for anchor in anchors for clue in anchor.clues):
            raise UsageError("an anchor is malformed.")
        return replace(
            entry,
            text=cleaned(entry.text, f"text of {entry.id}", None),
            title=cleaned_line(entry.title, f"title of {entry.id}", None),
            source=cleaned_line(entry.source, f"source of {entry.id}", None),
            topic=drafts.topic_key(entry.topic),
        )
    except (UsageError, msgspec.ValidationError) as error:
        raise CtxkitError(f"nothing was imported. Remove the files of memory {entry.id}: {error}") from None


def merge(store: Store, level: Level, entries: Sequence[Entry], arrived: Sequence[str] = ()) -> list[Entry]:
    """Returns the entries that changed something. The order of imports makes no difference to what is kept.

    `arrived` names memories that are here already, but have yet to be compared with the others.
    """
    doomed = {entry.id for entry in entries if isinstance(entry, Forgotten)}
    versions = sorted((each for each in entries if isinstance(each, Version)), key=_age)
    gone, taken = doomed | store.forgotten(level), list[Entry](store.restore(versions, level))
    damaged = store.damaged(level)
    superseded = {row.id for row in store.select("superseded", level)}
    for version in versions:
        if version.id not in gone and version.id not in damaged and _take(store, level, version):
            taken.append(version)
    for relation in _latest(entries):
        _relate(store, level, relation, gone)
    changed = sorted({*arrived, *(entry.id for entry in taken)})
    for id in sorted(doomed):
        if id in damaged:
            store.forget(damaged[id])
            taken.append(Forgotten(id))
        elif row := _at(store, level, id):
            policy.forget(store, row)
            taken.append(Forgotten(id))
        store.add_tombstone(level, id)
    for id in sorted({*changed, *(relation.other for relation in _latest(entries))}):
        if (row := _at(store, level, id)) and row.superseded:
            _reopen(store, level, row)
    _break_rings(store, level)
    for id in sorted({*changed, *superseded}):  # One that a verdict brought back has new neighbours too.
        for row in store.select(f"id = :id AND {LIVE}", level, id=id):
            _reconcile(store, level, row)
    return taken


def merge_untrusted(store: Store, level: Level, entries: Sequence[Entry]) -> list[Entry]:
    """Take in a stranger's present memories as untrusted ones. They change and delete nothing that is here."""
    past = {entry.id for entry in entries if isinstance(entry, Forgotten)}
    past |= {relation.other for relation in _latest(entries) if relation.verdict == "supersedes"}
    newest = {each.id: each for each in sorted((each for each in entries if isinstance(each, Version)), key=_age)}
    gone, taken = {*store.forgotten(level), *store.damaged(level)}, list[Entry]()
    for version in newest.values():
        id = hashlib.sha256(name_of(version).encode()).hexdigest()[:12]  # The same each time, so it stays forgotten.
        if version.id not in past and id not in gone and not store.find(id):
            draft = replace(version, id=id, number=1, trusted=False, topic=None, time=min(version.time, store.now))
            row, outcome = policy.save(store, level, draft, dated=True, renewed={})
            if outcome == "created":
                taken.append(draft)
                _report_contradictions(row, policy.contradicting(store, row))
    return taken


def _take(store: Store, level: Level, version: Version) -> bool:
    if not (row := _at(store, level, version.id)):
        if elsewhere := store.find(version.id):
            warn("memory", f"{version.id} is here at the {store.levels[elsewhere.scope]} level, and was left as it is.")
            return False
        store.create(level, version)
        return True
    if version in (known := store.versions(row)):
        return False
    store.revise(row, version)
    rival_edits = Counter(number for number, _ in {(each.number, gist_of(each)) for each in (*known, version)})
    if rival_edits[version.number] > 1:
        warn("memory", f"{version.id} was changed in two places at once. One change holds; its history has the other.")
    return True


def _relate(store: Store, level: Level, relation: Relation, gone: set[str]) -> None:
    ids = relation.id, relation.other
    rows = {id: row for id in ids if (row := _at(store, level, id))}
    if not rows or relation.id == relation.other or not {*ids} <= {*rows, *gone & {*ids}}:
        return
    known = (link.relation for link in store.links(next(iter(rows.values()))))
    if all(_age(each) < _age(relation) for each in known if {each.id, each.other} == {*ids}):
        store.relate(relation, *(rows[id].scope if id in rows else store.add_tombstone(level, id) for id in ids))


def _reopen(store: Store, level: Level, row: MemoryRow) -> None:
    """A memory that one person superseded and another then changed must not take that change out of sight."""
    gist = gist_of(row.newest)
    reworded = min(version.time for version in store.versions(row) if gist_of(version) == gist)
    for link in list(store.links(row)):
        relation, other = link.relation, link.other
        if not other or store.levels[other.scope] != level or gist_of(other.newest) == gist:
            continue
        if (relation.verdict, relation.other) == ("supersedes", row.id) and relation.time < reworded:
            policy.judge(store, row, other, "suspected", reworded)
            _report_contradictions(row, [other])


def _break_rings(store: Store, level: Level) -> None:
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
            warn("memory", f"memories superseded each other in a ring, so {relation.other} is back. Check it.")
        else:
            replaced[relation.id].append(relation.other)


def _reconcile(store: Store, level: Level, row: MemoryRow) -> None:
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
        _report_contradictions(row, policy.contradicting(store, row))


def _report_contradictions(row: MemoryRow, others: Sequence[MemoryRow]) -> None:
    for pair in (sorted([row.id, other.id]) for other in others):
        warn("memory", f"{' and '.join(pair)} seem to contradict each other. Both are labelled until resolved.")


def _latest(entries: Sequence[Entry]) -> Iterable[Relation]:
    relations = sorted((entry for entry in entries if isinstance(entry, Relation)), key=_age)
    return {frozenset([each.id, each.other]): each for each in relations}.values()


def _at(store: Store, level: Level, id: str) -> MemoryRow | None:
    return next(iter(store.select("id = :id", level, id=id)), None)


def _age(entry: Version | Relation) -> tuple[int, float, str]:
    return entry.number, entry.time.timestamp(), name_of(entry)
