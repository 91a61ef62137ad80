"""All that a window remembers: its history, its prompt and its working state, and their stored form."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from ctxkit.window.file_reads import FileDigests, paths_in
from ctxkit.window.formats import format_named
from ctxkit.window.history import Excerpts, History, Kind
from ctxkit.window.instructions import Instructions
from ctxkit.window.messages import Message, Meter, Native, ToolCall, plain
from ctxkit.window.prompt import ItemForm, PromptItem, capped, repeated, same_output, whole
from ctxkit.window.records import Cut
from ctxkit.window.settings import DEFAULTS
from ctxkit_indexers.errors import UsageError


@dataclass(frozen=True, slots=True)
class Notes:
    """The working state: what an agent must not forget."""

    goal: str = ""
    plan: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()

    def since(self, told: "Notes") -> str:
        """What differs from `told`. Facts come last and newest first, so that a cut takes the oldest."""
        parts = [f"Goal: {self.goal or 'none'}"] if self.goal != told.goal else []
        for title, items, before in (("Plan", self.plan, told.plan), ("Open errors", self.errors, told.errors)):
            if items != before:
                parts.append(_listed(title, items))
        if withdrawn := tuple(fact for fact in told.facts if fact not in self.facts):
            parts.append(_listed("No longer true", withdrawn))
        if new := tuple(fact for fact in reversed(self.facts) if fact not in told.facts):
            parts.append(_listed("Confirmed facts, newest first", new))
        return "\n".join(parts)


def _listed(title: str, items: tuple[str, ...]) -> str:
    return "\n- ".join([f"{title}:", *items]) if items else f"{title}: none"


VERSION = 2
"""Version 1 lacked `Progress.cache_ttl`, and never shortened a user's message."""
_RECENT_PATHS = 20
_LONGEST_LABEL = 80


@dataclass(slots=True)
class Progress:
    """Where the conversation stands. The names of these fields are stored."""

    pins: list[str] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    paths: list[str] = field(default_factory=list)
    """Named by recent calls, newest last."""
    waiting: list[ToolCall] = field(default_factory=list)
    current: int = -1
    """The entry of the user's current message."""
    cuts: list[Cut] = field(default_factory=list)
    """Made since the last build."""
    told: Notes = field(default_factory=Notes)
    """The working state as the model last saw it."""
    sent: int = 0
    """How much of the prompt the last request held."""
    sent_head: str = ""
    sent_entries: int = 0
    growth: float = 0
    """Tokens added in a turn, as a moving mean."""
    cache_ttl: str = ""
    """The longest lifetime that a message's cache mark asked for."""


class _StoredItem(msgspec.Struct):
    """A `PromptItem`, with its message in the provider's format: empty if it is the same as in the log."""

    slice: str
    kind: Kind
    message: Native
    tokens: int
    entry: int = -1
    form: ItemForm = "whole"
    name: str = ""
    flagged: bool = False
    files: dict[str, str] = {}


class _Stored(msgspec.Struct):
    version: int
    style: str
    progress: Progress
    log: list[tuple[Kind, Native, str, dict[str, str]]]
    stale: list[int]
    prompt: list[_StoredItem] = msgspec.field(name="view")


@dataclass(slots=True)
class Conversation:
    meter: Meter
    files: FileDigests
    output_cap: int
    history: History = field(default_factory=History)
    prompt: list[PromptItem] = field(default_factory=list)
    progress: Progress = field(default_factory=Progress)
    excerpts: Excerpts = field(init=False)
    instructions: Instructions = field(init=False)

    def __post_init__(self) -> None:
        self.excerpts = Excerpts(self.history, self.files)
        self.instructions = Instructions(self.history, self.meter)

    def extend(self, messages: Sequence[Message]) -> None:
        """All of them, or none if one is out of turn."""
        self._check(messages)
        for message in messages:
            if message.role == "system":
                self.progress.pins.append(message.text)
            elif message.role == "result":
                self._add_result(message)
            else:
                entry = self.history.add(message.role, message, message.role, {})
                self.prompt.append(whole(entry, self.meter))
                self.progress.waiting = list(message.calls)
                if entry.kind == "user":
                    self.progress.current = entry.number

    def _check(self, messages: Sequence[Message]) -> None:
        waiting, new = [call.id for call in self.progress.waiting], list[str]()
        for message in messages:
            if message.role == "result":
                if (call_id := message.call_id) not in waiting:
                    raise UsageError(f"no call {call_id!r} is waiting for a result. Add the assistant's message first.")
                waiting.remove(call_id)
            elif message.role != "system":
                if waiting:
                    raise UsageError(f"the call {waiting[0]!r} has no result yet. Add that first, with add_result.")
                waiting = [call.id for call in message.calls]
                new += waiting
        # Servers in OpenAI's style often number each reply's calls from 0.
        if self.meter.format.needs_unique_call_ids and new:
            used = [item.message.call_id for item in self.prompt if item.kind == "result"] + new
            if twice := next((call_id for call_id in new if used.count(call_id) > 1), None):
                raise UsageError(f"the call id {twice!r} is used twice. Add each message once.")

    def _add_result(self, message: Message) -> None:
        progress = self.progress
        call = next(call for call in progress.waiting if call.id == message.call_id)
        progress.waiting.remove(call)
        named, reads = paths_in(call)
        files = {}
        for path in filter(None, map(self.files.inside, named)):
            progress.paths = [*(other for other in progress.paths if other != path), path][-_RECENT_PATHS:]
            if reads and (digest := self.files.digest(path)):
                files[path] = digest
        label = " ".join(f"{call.name}({call.arguments[:_LONGEST_LABEL]})".split())
        entry = self.history.add("result", message, label, files)
        item = capped(entry, self.output_cap, self.meter)
        visible = (self.history.entries[each.entry] for each in self.prompt if each.slice == "output")
        earlier = next((e for e in visible if same_output(entry, e) and e.number not in self.history.stale), None)
        if earlier and (stub := repeated(entry, earlier, self.meter)).tokens * 2 < item.tokens:
            progress.cuts.append(Cut("output", label, "repeats an output", item.tokens - stub.tokens, entry.handle))
            item = stub
        elif item.form != "whole":
            kept = len(item.message.text)  # The rest may be huge, so it is not counted.
            lost = item.tokens * max(len(entry.text) - kept, 0) // kept
            progress.cuts.append(Cut("output", label, "over the cap on one output", lost, entry.handle))
        self.prompt.append(item)

    def stored(self) -> dict[str, Any]:
        log = [(entry.kind, entry.message.native, entry.label, entry.files) for entry in self.history.entries]
        items = []
        for each in self.prompt:
            native = {} if each.entry >= 0 and each.form == "whole" else each.message.native
            fields: dict[str, Any] = {name: getattr(each, name) for name in _StoredItem.__struct_fields__}
            fields["message"] = native
            items.append(_StoredItem(**fields))
        stored = _Stored(VERSION, self.meter.format.name, self.progress, log, sorted(self.history.stale), items)
        state: dict[str, Any] = msgspec.to_builtins(stored)
        # That made a copy, but left the tuples, which JSON lacks. The messages hold none, and are slow to go through.
        return state | {"progress": plain(state["progress"]), "log": list(map(list, state["log"]))}

    def restored(self, state: Mapping[str, Any]) -> "Conversation":
        if not isinstance(state, Mapping) or state.get("version") not in range(1, VERSION + 1):
            raise UsageError(
                f"this is not a window's state up to version {VERSION}. Give what Window.state() returned."
            )
        fresh = Conversation(self.meter, self.files, self.output_cap)
        try:
            stored = msgspec.convert(plain(state), _Stored)
            written_in = format_named(stored.style)
            for kind, native, label, files in stored.log:
                fresh.history.add(kind, written_in.read(native), label, files)
            for each in stored.prompt:  # Counted again, since the tokenizer may be another.
                message = written_in.read(each.message) if each.message else fresh.history.entries[each.entry].message
                fields: dict[str, Any] = msgspec.structs.asdict(each)
                fields.update(message=message, tokens=self.meter.message(message))
                fresh.prompt.append(PromptItem(**fields))
            _check_agreement(stored)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, UsageError) as error:
            raise UsageError(f"the window's state is damaged ({error}). Restore an earlier one.") from None
        if written_in is not self.meter.format:
            raise UsageError(f'the state holds {stored.style} messages. Make the window with style="{stored.style}".')
        fresh.progress, fresh.history.stale = stored.progress, set(stored.stale)
        return fresh


def transcript_of(state: Mapping[str, Any]) -> tuple[list[Message], Notes]:
    """The messages and the working state in what `Window.state` returned."""
    stored = msgspec.convert(state, _Stored)
    format = format_named(stored.style)
    return [format.read(native) for _, native, _, _ in stored.log], stored.progress.notes


def _check_agreement(stored: _Stored) -> None:
    """Types cannot say that one part points into another."""
    progress, entries = stored.progress, range(len(stored.log))
    for item in stored.prompt:
        kind = stored.log[item.entry][0] if item.entry in entries else "aside" if item.entry == -1 else None
        if item.slice not in DEFAULTS or item.kind != kind or (item.slice == "output" and kind != "result"):
            raise ValueError("its view does not match its log")
    if progress.current != -1 and not any(item.entry == progress.current for item in stored.prompt):
        raise ValueError("its view lacks the user's message")
    if not 0 <= progress.sent_entries <= len(entries) or not math.isfinite(progress.growth):
        raise ValueError("its counts do not match its log")
