"""Decide what a write becomes: a new memory, a new version of one, or one more save of the same."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec.structs import replace

from ctxkit.memory.claims import claims_in, keywords
from ctxkit.memory.contradictions import contradict
from ctxkit.memory.places import place_of
from ctxkit.memory.records import Outcome, Relation, Verdict, Version
from ctxkit.memory.scopes import Level
from ctxkit.memory.store import LIVE, MemoryRow, Store, gist_of
from ctxkit_indexers.errors import CtxkitError, UsageError

Renewed = Mapping[str, Sequence[dict[str, Any]]]
"""New anchors for a duplicate's old places: whoever says a thing again says it of the code as it is now."""
Rulings = Mapping[tuple[int, str], bool]
"""By a memory's row and its text then, whether a draft was found to contradict it."""

_MOST_COMPARED = 30
_MOST_WORDS = 48


def new_id() -> str:
    return secrets.token_hex(6)


def save(
    store: Store, level: Level, draft: Version, *, dated: bool, renewed: Renewed | None, rulings: Rulings | None = None
) -> tuple[MemoryRow, Outcome]:
    """`renewed` is None when there is no code to look at. The old anchors then stay."""
    duplicate, holder = duplicate_of(store, level, draft, dated), _topic_holder(store, level, draft)
    if duplicate and (not holder or holder.row == duplicate.row):
        return _merge(store, duplicate, draft, renewed or {}), "merged"
    outcome: Outcome = "updated" if holder else "created"
    if holder:
        anchors = holder.newest.anchors if renewed is None else draft.anchors
        revised = replace(draft, anchors=anchors, review=_next_review(store, holder.newest, draft))
        row = store.revise(holder, replace(revised, id=holder.id, number=holder.newest.number + 1))
        row = store.confirm(row, draft.time)
    else:
        row = store.create(level, draft)
    flag_contradictions(store, row, draft.time, rulings=rulings)
    return row, outcome


def with_topic(store: Store, topic: str | None, level: Level | None) -> MemoryRow | None:
    """A trusted memory before an untrusted one, and then that of the narrowest level."""
    holders = store.select("topic = :topic AND superseded = 0", level, topic=topic)
    return max(holders, key=lambda row: (row.newest.trusted, store.depth(row)), default=None)


def check_version(store: Store, topic: str | None, level: Level, expected: int) -> None:
    holder = with_topic(store, topic, level)
    if (found := holder.newest.number if holder else 0) != expected:
        raise CtxkitError(
            f"the topic {topic!r:.60} is at version {found} at the {level} level, not {expected}, so nothing was "
            "saved. Read it again, and give its version."
        )


def flag_contradictions(
    store: Store, row: MemoryRow, time: datetime, *, reopen: bool = True, rulings: Rulings | None = None
) -> list[MemoryRow]:
    """With `reopen`, verdicts of compatible are dropped too, since they were given on other words."""
    rivals = {rival.row: rival for rival in _rivals(store, row, rulings or {})}
    for link in list(store.links(row)):
        if not link.other:
            continue
        verdict, is_rival = link.relation.verdict, link.other.row in rivals
        if reopen and verdict == "suspected" and not is_rival:
            judge(store, row, link.other, "compatible", time)
        elif not (reopen and verdict == "compatible"):
            rivals.pop(link.other.row, None)
    for rival in rivals.values():
        judge(store, row, rival, "suspected", time)
    return list(rivals.values())


def resolve(store: Store, row: MemoryRow, other: MemoryRow, verdict: Verdict) -> None:
    if row.row == other.row:
        raise UsageError("a verdict is on two memories. Give two different ids.")
    if verdict == "supersedes":
        if store.depth(row) > store.depth(other):
            level = store.levels[other.scope]
            raise UsageError(
                f"{other.id} is seen by the whole {level}, and {row.id} is not, so it cannot take its place. "
                f"Save it at the {level} level, or mark the two as conflicting."
            )
        if successors := set(superseders(store, row)) - {other.id}:
            raise UsageError(f"{row.id} is itself superseded. Give the verdict on {min(successors)}.")
    judge(store, row, other, verdict, store.now)
    for revived in store.numbered([each.row for each in (row, other) if each.superseded]):
        flag_contradictions(store, revived, store.now, reopen=False)


def forget(store: Store, row: MemoryRow) -> None:
    """With the copies of it that an import folded into it."""
    where = "gist = :gist AND superseded AND row != :row"
    copies = store.select(where, store.levels[row.scope], gist=gist_of(row.newest), row=row.row)
    for each in (*(copy for copy in copies if row.id in superseders(store, copy)), row):
        store.forget(each.row)


def judge(
    store: Store, row: MemoryRow, other: MemoryRow, verdict: Verdict | Literal["suspected"], time: datetime
) -> None:
    numbers = [link.relation.number for link in store.links(row) if link.other and link.other.row == other.row]
    relation = Relation(id=row.id, other=other.id, verdict=verdict, number=max(numbers, default=0) + 1, time=time)
    store.relate(relation, row.scope, other.scope)


def superseders(store: Store, row: MemoryRow) -> list[str]:
    relations = (link.relation for link in store.links(row))
    return sorted(each.id for each in relations if each.verdict == "supersedes" and each.other == row.id)


def contradicting(store: Store, row: MemoryRow) -> list[MemoryRow]:
    """A memory that is superseded or has expired contradicts nothing."""
    disputed = (link.other for link in store.links(row) if link.relation.verdict in ("suspected", "conflicts"))
    live = [] if row.superseded else store.numbered([other.row for other in disputed if other])
    return sorted(live, key=lambda other: other.id)


def duplicate_of(store: Store, level: Level, draft: Version, dated: bool) -> MemoryRow | None:
    """`dated` says that the caller gave the time: the same episode at another time is another episode."""
    duplicates = store.select(
        f"gist = :gist AND kind = :kind AND {LIVE} AND (:time IS NULL OR created = :time) "
        "AND (:topic IS NULL OR topic IS NULL OR topic = :topic)",
        level,
        order="topic IS :topic DESC, trusted DESC, row",
        limit=1,
        gist=gist_of(draft),
        kind=draft.kind,
        topic=draft.topic,
        time=draft.time.timestamp() if dated and draft.kind == "episode" else None,
    )
    return next(iter(duplicates), None)


def _topic_holder(store: Store, level: Level, draft: Version) -> MemoryRow | None:
    """An untrusted write never replaces a trusted memory."""
    where = "topic = :topic AND superseded = 0 AND trusted <= :trusted"
    holders = store.select(where, level, order="trusted DESC, row", limit=1, topic=draft.topic, trusted=draft.trusted)
    return next(iter(holders), None)


def _merge(store: Store, duplicate: MemoryRow, draft: Version, renewed: Renewed) -> MemoryRow:
    old = duplicate.newest
    if old.trusted and not draft.trusted:
        return duplicate
    present = [each for anchor in old.anchors for each in renewed.get(_place(anchor), [anchor])]
    anchors = {_place(anchor): anchor for anchor in (*present, *draft.anchors)}
    merged = replace(old, topic=draft.topic or old.topic, expires=draft.expires, anchors=tuple(anchors.values()))
    merged = replace(merged, review=_next_review(store, old, draft))
    if draft.trusted and not old.trusted:
        merged = replace(merged, trusted=True, source=draft.source, title=draft.title, text=draft.text)
    if merged != old:
        duplicate = store.revise(duplicate, replace(merged, number=old.number + 1, time=draft.time))
    if merged.topic != old.topic:
        flag_contradictions(store, duplicate, draft.time, reopen=False)
    return store.confirm(duplicate, draft.time)


def _next_review(store: Store, old: Version, draft: Version) -> datetime | None:
    """Saving a memory again counts as the review that was due. A date that is still to come stays."""
    return draft.review or (old.review if old.review and old.review > store.now else None)


def _place(anchor: dict[str, Any]) -> str:
    return place_of(anchor["path"], anchor.get("symbol", ""))


def sharing_words(store: Store, version: Version) -> list[MemoryRow]:
    return store.sharing_words(keywords(version.text)[:_MOST_WORDS], _MOST_COMPARED)


def _rivals(store: Store, row: MemoryRow, rulings: Rulings) -> Iterator[MemoryRow]:
    """Episodes tell what happened once, so only a topic sets two against each other."""
    ours, gist = row.newest, gist_of(row.newest)
    yield from store.select(f"topic = :topic AND gist != :gist AND {LIVE}", topic=ours.topic, gist=gist)
    if ours.kind != "episode":
        claims, found = claims_in(ours.text), store.numbered([number for (number, _), it in rulings.items() if it])
        for other in (*found, *sharing_words(store, ours)):
            ruling = rulings.get((other.row, other.newest.text))
            if other.row != row.row and (
                contradict(claims, claims_in(other.newest.text)) if ruling is None else ruling
            ):
                yield other
