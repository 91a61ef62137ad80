"""Give a pack the memories that are anchored to its code, within its one budget."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec

from ctxkit.engine import Engine
from ctxkit.memory import disclosure
from ctxkit.memory.access import ACCESS, Access
from ctxkit.memory.anchors import Anchor, Checked, likely_paths
from ctxkit.memory.api import Memory
from ctxkit.memory.places import CodeTree, read_code
from ctxkit.memory.records import MemoryRecord
from ctxkit.memory.store import LIVE, MemoryRow
from ctxkit.pack.fitting import pack_with_addition
from ctxkit.records import Pack, Span
from ctxkit.window.messages import Count
from ctxkit_indexers.errors import UsageError

_SHARE = 0.25
"""Of the budget, the most that memories take. They take only what they need."""
_MOST_SHOWN = 12
_MOST_LOOKED_AT = 1000
"""The newest memories of the pack's files; and as many of any file, whose code may have moved into the pack."""


def with_memories(engine: Engine, memory: object, packed: Callable[[int], Pack], budget: int, count: Count) -> Pack:
    """`packed` makes the pack of code for a budget."""
    if not (access := ACCESS.get(memory) if isinstance(memory, Memory) else None) or access.engine is not engine:
        raise UsageError("`memories` must be True, or a ctxkit.Memory that was opened with this repository.")
    left_out = 0

    def with_notes(pack: Pack) -> str:
        nonlocal left_out
        found = _about(engine, access, [*pack.spans, *pack.loaded])
        notes = disclosure.notes(found[:_MOST_SHOWN], int(_SHARE * budget), count)
        left_out = sum(f"\n- {record.id} " not in notes for record in found)
        return pack.text + notes

    pack = pack_with_addition(budget, packed, with_notes, count)
    cut = [f"{left_out} of the memories about this code did not fit. Recall them."] if left_out else []
    return replace(pack, warnings=(*pack.warnings, *cut))


def _about(engine: Engine, access: Access, spans: Sequence[Span]) -> list[MemoryRecord]:
    """The stale last, and otherwise those of the likeliest code first."""
    paths = {span.path for span in spans}
    with access.reading() as store:
        rows = {row.row: row for row in store.anchored_in(sorted(paths), _MOST_LOOKED_AT)}
        others = store.select(f"row IN (SELECT row FROM places) AND {LIVE}", order="seen DESC", limit=_MOST_LOOKED_AT)
    arrived = read_code(engine, lambda tree: [row for row in others if _may_have_moved(tree, row, paths)])
    ranked = []
    for record in access.records_of(list((rows | {row.row: row for row in arrived}).values())):
        if held := [span for span in spans if any(_shows(span, anchor) for anchor in record.anchors)]:
            ranked.append(((not record.stale, max((span.form == "body", span.score) for span in held)), record))
    return [record for _, record in sorted(ranked, key=lambda pair: pair[0], reverse=True)]


def _may_have_moved(tree: CodeTree, row: MemoryRow, paths: set[str]) -> bool:
    """Asks the index alone, so the memories of other code cost no parsing."""
    return any(
        tree.digest(anchor.path) != anchor.file_digest and not paths.isdisjoint(likely_paths(tree, anchor))
        for anchor in msgspec.convert(row.newest.anchors, list[Anchor])
    )


def _shows(span: Span, anchor: Checked) -> bool:
    """A symbol that is gone goes with the file that it was in."""
    overlaps = span.start_line <= anchor.end_line and anchor.start_line <= span.end_line
    return span.path == anchor.path and (overlaps or anchor.state == "gone")
