"""A LangGraph store. An item is a memory whose topic is its namespace and key, and whose text is its value as JSON."""

import asyncio
import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from operator import eq, ge, gt, le, lt, ne
from typing import Any
from urllib.parse import unquote

from ctxkit.arguments import one_of, whole_number
from ctxkit.integrations.extras import issue_warnings, needs_extra
from ctxkit.memory import drafts
from ctxkit.memory.access import ACCESS
from ctxkit.memory.api import Memory
from ctxkit.memory.store import LIVE, MemoryRow, moment
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.notices import gather, messages

with needs_extra("langchain-agents"):
    from langgraph.store import base

__all__ = ["CtxkitStore"]

_ESCAPED = re.compile(r"[^a-z0-9_.-]")
"""Topics ignore letter case and spacing, and keys do not."""
_COMPARISONS = {"$eq": eq, "$ne": ne, "$gt": gt, "$gte": ge, "$lt": lt, "$lte": le}


class CtxkitStore(base.BaseStore):
    """It keeps its items at the project level of `memory`, and leaves the other memories alone."""

    def __init__(self, memory: Memory) -> None:
        if not isinstance(memory, Memory):
            raise UsageError(f"the store needs a ctxkit.Memory, not a {type(memory).__name__}.")
        self._memory = memory

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        return [self._run(op) for op in ops]

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        return await asyncio.to_thread(self.batch, ops)

    def _run(self, op: base.Op) -> base.Result:
        if isinstance(op, base.SearchOp):
            return self._search(op)
        if isinstance(op, base.ListNamespacesOp):
            return self._namespaces(op)
        topic = _topic([*op.namespace, op.key])
        if isinstance(op, base.GetOp):
            return next((base.Item(**_fields(row)) for row in self._rows("topic = :topic", topic)), None)
        if op.value is not None:
            self._put(op, topic)
        elif rows := self._rows("topic = :topic", topic):
            self._memory.forget(*(row.id for row in rows))
        return None

    def _put(self, op: base.PutOp, topic: str) -> None:
        if op.index is not None or op.ttl is not None:
            raise UsageError("this store searches the whole of every value, and keeps it. Leave out `index` and `ttl`.")
        text = _text(op.value)
        # Memory merges texts that are nearly the same. With the digest, a small change is still an update.
        digest = hashlib.sha256(text.encode()).hexdigest()[:12]
        saved = self._memory.remember(text, title=f"{op.key[:80]} ({digest})", topic=topic, source="LangGraph")
        issue_warnings(saved.warnings)

    def _search(self, op: base.SearchOp) -> list[base.SearchItem]:
        start, end = _page(op)
        items = {row.id: base.SearchItem(**_fields(row)) for row in self._under(op.namespace_prefix)}
        items = {id: item for id, item in items.items() if _matches(item.value, op.filter or {})}
        if not (op.query and items and end):
            return [*items.values()][start:end]
        asked = end
        while True:  # Other memories may take places in the ranking.
            recalled = self._memory.recall(op.query, asked)
            found = [items[record.id] for record in recalled if record.id in items]
            if len(found) >= min(end, len(items)) or len(recalled) < asked:
                issue_warnings(self._memory.warnings)
                return found[start:end]
            asked *= 4

    def _namespaces(self, op: base.ListNamespacesOp) -> list[tuple[str, ...]]:
        start, end = _page(op)
        every = {_path(row)[:-1] for row in self._under(())}
        wanted = (each for each in every if all(_meets(each, rule) for rule in op.match_conditions or ()))
        return sorted({each[: op.max_depth] for each in wanted})[start:end]

    def _under(self, namespace: Sequence[str]) -> list[MemoryRow]:
        return self._rows("instr(topic, :topic) = 1", f"{_topic(namespace)}/")

    def _rows(self, where: str, topic: str) -> list[MemoryRow]:
        """The newest first. An item has no labels, so an untrusted memory is never one."""
        with gather() as notices, ACCESS[self._memory].reading() as store:
            rows = store.select(f"{where} AND trusted AND {LIVE}", "project", order="seen DESC, row DESC", topic=topic)
        issue_warnings(messages(notices))
        return rows


def _topic(path: Sequence[str]) -> str:
    escaped = (_ESCAPED.sub(lambda found: "%" + found[0].encode().hex("%"), part) for part in path)
    return "/".join(["langgraph", *escaped])


def _path(row: MemoryRow) -> tuple[str, ...]:
    return tuple(map(unquote, str(row.newest.topic).split("/")[1:]))


def _text(value: Any) -> str:
    """Memory would cut a secret or a private span out of a text, and a value must come back as it was put."""
    try:
        text = json.dumps({**value}, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise UsageError(f"a value must be a dict of JSON's types: {error}. Convert it first.") from None
    text = "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)
    with gather() as removed:
        drafts.cleaned(text, "value")
        drafts.cleaned(text.replace("\\n", "\n").replace('\\"', '"'), "value")  # An escape can hide a secret.
    if removed:
        raise UsageError("the value holds a secret or a private span, so nothing was saved. Put it without that.")
    return text


def _fields(row: MemoryRow) -> dict[str, Any]:
    try:
        value = {**json.loads(row.newest.text)}
    except (TypeError, ValueError):
        raise CtxkitError(f"memory {row.id} has an item's topic, but is not a JSON object. Forget it.") from None
    path, created, updated = _path(row), moment(row.created), moment(row.seen)
    return {"namespace": path[:-1], "key": path[-1], "value": value, "created_at": created, "updated_at": updated}


def _matches(value: Any, wanted: Any) -> bool:
    if not isinstance(wanted, Mapping):
        return bool(value == wanted)
    return all(
        _compares(value, name, each)
        if name.startswith("$")
        else isinstance(value, dict) and _matches(value.get(name), each)
        for name, each in wanted.items()
    )


def _compares(value: Any, name: str, other: Any) -> bool:
    one_of(name, "comparison", tuple(_COMPARISONS))
    try:
        return bool(_COMPARISONS[name](value, other))
    except TypeError:  # The field is missing, or of another type.
        return False


def _meets(namespace: tuple[str, ...], rule: base.MatchCondition) -> bool:
    step = 1 if rule.match_type == "prefix" else -1
    pairs = zip(namespace[::step], rule.path[::step], strict=False)
    return len(namespace) >= len(rule.path) and all(wanted in ("*", label) for label, wanted in pairs)


def _page(op: base.SearchOp | base.ListNamespacesOp) -> tuple[int, int]:
    start = whole_number(op.offset, "offset", 0)
    return start, start + whole_number(op.limit, "limit", 0)
