"""All that a window remembers, and its stored form."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from ctxkit.window.counting import Meter
from ctxkit.window.evidence import Entry, Evidence, Excerpts
from ctxkit.window.files import Files, path_in
from ctxkit.window.messages import Call, Kind, Message, Style, answered, calls_of, plain, text_of
from ctxkit.window.records import Cut
from ctxkit.window.settings import DEFAULTS
from ctxkit.window.view import Shown, capped, repeated, same_output, whole
from ctxkit_indexers.errors import UsageError

# The working state: what an agent must not forget.


@dataclass(frozen=True, slots=True)
class Notes:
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


VERSION = 1
_RECENT_PATHS = 20
_LONGEST_LABEL = 80


@dataclass(slots=True)
class Progress:
    """The small part of the state."""

    pins: list[str] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    paths: list[str] = field(default_factory=list)
    """Named by recent calls, newest last."""
    waiting: list[Call] = field(default_factory=list)
    current: int = -1
    """The entry of the user's current message."""
    cuts: list[Cut] = field(default_factory=list)
    """Made since the last build."""
    told: Notes = field(default_factory=Notes)
    sent: int = 0
    """How much of the view the last request held."""
    sent_head: str = ""
    sent_entries: int = 0
    growth: float = 0
    """Tokens added in a turn, as a moving mean."""


@dataclass(frozen=True, slots=True)
class _Stored:
    version: int
    style: Style
    progress: Progress
    log: list[tuple[Kind, Message, str, dict[str, str]]]
    stale: list[int]
    view: list[Shown]


@dataclass(slots=True)
class Conversation:
    style: Style
    meter: Meter
    files: Files
    output_cap: int
    evidence: Evidence = field(default_factory=Evidence)
    view: list[Shown] = field(default_factory=list)
    progress: Progress = field(default_factory=Progress)
    excerpts: Excerpts = field(init=False)

    def __post_init__(self) -> None:
        self.excerpts = Excerpts(self.evidence, self.files)

    def extend(self, messages: Sequence[Message]) -> None:
        """All of them, or none if one is out of turn."""
        self._check(messages)
        for message in messages:
            if message["role"] in ("system", "developer"):
                self.progress.pins.append(text_of(message))
            elif (call_id := answered(message)) is not None:
                self._add_result(message, call_id)
            else:
                entry = self._log(message["role"], message, message["role"], {})
                self.view.append(whole(entry, self.meter))
                self.progress.waiting = calls_of(message)
                if entry.kind == "user":
                    self.progress.current = entry.number

    def _check(self, messages: Sequence[Message]) -> None:
        waiting, new = [call.id for call in self.progress.waiting], list[str]()
        for message in messages:
            if (call_id := answered(message)) is not None:
                if call_id not in waiting:
                    raise UsageError(f"no call {call_id!r} is waiting for a result. Add the assistant's message first.")
                waiting.remove(call_id)
            elif message["role"] in ("user", "assistant"):
                if waiting:
                    raise UsageError(f"the call {waiting[0]!r} has no result yet. Add that first, with add_result.")
                waiting = [call.id for call in calls_of(message)]
                new += waiting
        if self.style == "anthropic" and new:  # Servers in OpenAI's style often number each reply's calls from 0.
            used = [answered(shown.message) for shown in self.view if shown.kind == "result"] + new
            if twice := next((call_id for call_id in new if used.count(call_id) > 1), None):
                raise UsageError(f"the call id {twice!r} is used twice. Add each message once.")

    def _add_result(self, message: Message, call_id: str) -> None:
        progress = self.progress
        call = next(call for call in progress.waiting if call.id == call_id)
        progress.waiting.remove(call)
        named, reads = path_in(call)
        files = {}
        if path := named and self.files.inside(named):
            progress.paths = [*(other for other in progress.paths if other != path), path][-_RECENT_PATHS:]
            if reads and (digest := self.files.digest(path)):
                files[path] = digest
        label = " ".join(f"{call.name}({call.arguments[:_LONGEST_LABEL]})".split())
        entry = self._log("result", message, label, files)
        shown = capped(entry, self.output_cap, self.meter)
        in_sight = (self.evidence.entries[each.entry] for each in self.view if each.slice == "output")
        earlier = next((e for e in in_sight if same_output(entry, e) and e.number not in self.evidence.stale), None)
        if earlier and (stub := repeated(entry, earlier, self.meter)).tokens * 2 < shown.tokens:
            progress.cuts.append(Cut("output", label, "repeats an output", shown.tokens - stub.tokens, entry.handle))
            shown = stub
        elif shown.form != "whole":
            kept = len(text_of(shown.message))  # The rest may be huge, so it is not counted.
            lost = shown.tokens * max(len(entry.text) - kept, 0) // kept
            progress.cuts.append(Cut("output", label, "over the cap on one output", lost, entry.handle))
        self.view.append(shown)

    def _log(self, kind: Kind, message: Message, label: str, files: dict[str, str]) -> Entry:
        entry = Entry(len(self.evidence.entries), kind, message, text_of(message), label, files)
        self.evidence.entries.append(entry)
        return entry

    def stored(self) -> dict[str, Any]:
        log = [(entry.kind, entry.message, entry.label, entry.files) for entry in self.evidence.entries]
        view = [replace(each, message={}) if each.entry >= 0 and each.form == "whole" else each for each in self.view]
        stored = _Stored(VERSION, self.style, self.progress, log, sorted(self.evidence.stale), view)
        state: dict[str, Any] = plain(msgspec.to_builtins(stored))
        return state

    def restored(self, state: Mapping[str, Any]) -> "Conversation":
        if not isinstance(state, Mapping) or state.get("version") != VERSION:
            raise UsageError(f"this is not a window's state of version {VERSION}. Give what Window.state() returned.")
        fresh = Conversation(self.style, self.meter, self.files, self.output_cap)
        try:
            stored = msgspec.convert(plain(state), _Stored)
            for logged in stored.log:
                fresh._log(*logged)
            for shown in stored.view:  # Counted again, since the tokenizer may be another.
                message = shown.message or fresh.evidence.entries[shown.entry].message
                text_of(message), answered(message)
                fresh.view.append(replace(shown, message=message, tokens=self.meter.message(message)))
            _check_agreement(stored)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise UsageError(f"the window's state is damaged ({error}). Restore an earlier one.") from None
        if stored.style != self.style:
            raise UsageError(f'the state holds {stored.style} messages. Make the window with style="{stored.style}".')
        fresh.progress, fresh.evidence.stale = stored.progress, set(stored.stale)
        return fresh


def _check_agreement(stored: _Stored) -> None:
    """Types cannot say that one part points into another."""
    progress, entries = stored.progress, range(len(stored.log))
    for shown in stored.view:
        kind = stored.log[shown.entry][0] if shown.entry in entries else "aside" if shown.entry == -1 else None
        if shown.slice not in DEFAULTS or shown.kind != kind or (shown.slice == "output" and kind != "result"):
            raise ValueError("its view does not match its log")
    if progress.current != -1 and not any(shown.entry == progress.current for shown in stored.view):
        raise ValueError("its view lacks the user's message")
    if not 0 <= progress.sent_entries <= len(entries) or not math.isfinite(progress.growth):
        raise ValueError("its counts do not match its log")
