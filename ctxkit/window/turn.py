"""One build: add to the view if that fits, and compact it if not."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ctxkit.window.compaction import Compaction
from ctxkit.window.conversation import Conversation, Notes
from ctxkit.window.evidence import Line, words_of
from ctxkit.window.messages import text_of
from ctxkit.window.records import Cut
from ctxkit.window.settings import Slice, share
from ctxkit.window.supplies import Supplies
from ctxkit.window.view import Shown, aside, data, sizes, total

_UNCACHED = 0.135
"""The share of input tokens that a run may spend outside the cache. It sets how deep a compaction goes."""
_LEAST_KEPT, _MOST_KEPT = 0.35, 0.75
_LONGEST_QUERY = 4000
_BY_WORDS_ALONE = 10
"""Shared words are weaker evidence than a repeated request, and bring back one part in so many."""
_WRITTEN_SUMMARY = 4
"""A model's summary is denser than extracts, and gets one part in so many of their room."""
_GAP = "[Earlier messages were left out. The handle `index` lists them.]"
_OPENING = "[The conversation starts here.]"


@dataclass(frozen=True, slots=True)
class Policy:
    """What stays the same from turn to turn."""

    slices: Mapping[str, Slice]
    strategies: frozenset[str]
    tokenizer: Any
    repo: Any
    memory: Any
    guidance: Any
    summariser: Callable[[str, int], str] | None


class Turn:
    """It leaves the view as it was, so a build that fails can be tried again."""

    def __init__(self, conversation: Conversation, policy: Policy, room: int, standing_rules: Sequence[str]) -> None:
        """`room` is what the rules and the tools leave."""
        self._conversation, self._policy, self._room, self._standing = conversation, policy, room, standing_rules
        self._evidence, self._progress, self._meter = conversation.evidence, conversation.progress, conversation.meter
        self._question = self._evidence.entries[self._progress.current].text
        self._each = {name: min(int(slice.each), room) for name, slice in policy.slices.items()}
        self._is_new = self._progress.current >= self._progress.sent_entries
        self.supplies = Supplies(self._meter)
        self.compacted, self.grown = False, 0

    def view(self) -> list[Shown]:
        view = self._extended()
        self.grown = total(view) - total(self._conversation.view[: self._progress.sent])
        held, slices = sizes(view), self._policy.slices
        notices = (shown for shown in view if (shown.slice, shown.kind) == ("history", "aside"))
        held["history"] -= self._pinned(view) + total(notices)  # No cap can cut these.
        if total(view) <= self._room and all(tokens <= slices[name].cap for name, tokens in held.items()):
            return view
        self.compacted, self.supplies = True, Supplies(self._meter)
        return self._compacted()

    def _extended(self) -> list[Shown]:
        progress, (view, notices) = self._progress, self._changed_files()
        added = [*self._supplied(self._each, view, progress.told, self._is_new), *notices]
        added += self.supplies.stale_memories(self._policy.memory, [*view, *added])
        added += self._retrieved([*view, *added], self._each["recalled"], anew=self._is_new)
        opening = [aside("history", _OPENING, self._meter)] if view[0].kind == "assistant" else []
        return _placed(added, [*opening, *view])

    def _compacted(self) -> list[Shown]:
        policy, progress, room, each = self._policy, self._progress, self._room, self._each
        forget_code(policy.repo)
        about = words_of(f"{self._question[:_LONGEST_QUERY]}\n{progress.notes.goal}") | self._newest_words()
        compaction = Compaction(self._evidence, self._meter, policy.strategies, about, progress.current)
        compaction.start(self._conversation.view, self._conversation.output_cap)
        pinned, gap = self._pinned(compaction.view), aside("history", _GAP, self._meter)
        free = max(room - pinned - gap.tokens, 0)

        # The working state, and then the exchange that the model is about to answer, come before any sharing.
        state = self._state(Notes(), min(each["state"], free))
        free -= total(state)
        newest = min(total(compaction.newest), free)
        held = sizes(compaction.view)
        held["history"] -= pinned
        sources = {"skills": policy.guidance, "memory": policy.memory, "code": policy.repo}
        wanted = {name: each[name] for name, source in sources.items() if source is not None}
        wanted["summary"] = each["summary"] if "summarise" in policy.strategies else 0
        if policy.summariser:
            wanted["summary"] //= _WRITTEN_SUMMARY
        wanted["recalled"] = 0
        if "retrieve" in policy.strategies:
            wanted["recalled"] = each["recalled"] // (1 if self._earlier_work() else _BY_WORDS_ALONE)
        aim = int(free * self._kept_share())
        talk = {name: held[name] for name in ("history", "output")}
        granted = share(policy.slices, wanted | talk, aim, free)
        spare = free - newest
        for name in granted:  # By priority.
            if name in wanted:
                granted[name] = min(granted[name], spare)
                spare -= granted[name]
        added = [*state, *self._supplied(granted, [], progress.notes, True)]

        # What the suppliers did not use flows on.
        taken = total(added) - total(state) + granted["summary"] + granted["recalled"]
        talk = share(policy.slices, talk, aim - taken, free - taken)
        talk["history"] += pinned
        caps = {"history": int(policy.slices["history"].cap) + pinned, "output": int(policy.slices["output"].cap)}
        compaction.shrink(talk, caps, free - taken + pinned)
        self.supplies.cuts += [*compaction.cuts, *self._dropped_asides([gap, *added])]

        view = compaction.view
        added += self._retrieved([*view, *added], granted["recalled"], anew=True)
        has_gap = len(view) < len(self._evidence.entries) or view[0].kind == "assistant"
        summary = self._summary([*view, *added], granted["summary"])
        return _placed(added, [*([gap] if has_gap else []), *summary, *view])

    def _kept_share(self) -> float:
        """A cycle from k·room to room, by g a turn, sends room²(1 - k²)/2g tokens, of which about `room` are new."""
        squared = 1 - 2 * self._progress.growth / (_UNCACHED * self._room)
        return min(max(math.sqrt(max(squared, 0)), _LEAST_KEPT), _MOST_KEPT)

    def _pinned(self, view: Iterable[Shown]) -> int:
        return next(shown.tokens for shown in view if shown.entry == self._progress.current)

    def _state(self, told: Notes, budget: int) -> list[Shown]:
        about = "working state" if told == Notes() else "changes to the working state"
        return self.supplies.fitted("state", about, self._progress.notes.since(told), budget, "state")

    def _supplied(self, budgets: Mapping[str, int], view: Sequence[Shown], told: Notes, is_new: bool) -> list[Shown]:
        """Memory and code follow the user's message. Rules and skills also follow the paths that calls name."""
        policy, supplies, paths = self._policy, self.supplies, tuple(self._progress.paths)
        query = self._question if self._question.strip() else ""
        added = self._state(told, self._each["state"])
        if policy.guidance is not None:
            rules = [(f"Rules from {name}", text) for name, text in policy.guidance.rules(paths)]
            skills = [(f"Skill {name}", text) for name, text in policy.guidance.matching(query, paths)]
            loaded = {*self._standing, *(shown.name for shown in view)}
            added += supplies.guidance([*rules, *skills], loaded, budgets["skills"])
        if is_new and query and policy.memory is not None:
            added += supplies.memory(policy.memory, query, paths, budgets["memory"])
        if is_new and query and policy.repo is not None:
            added += supplies.code(policy.repo, query, budgets["code"], policy.tokenizer, self._conversation.files)
        there = [shown.message for shown in view if shown.slice in ("memory", "code")]
        return [shown for shown in added if shown.message not in there]

    def _changed_files(self) -> tuple[list[Shown], list[Shown]]:
        """The view, and a notice for its end: flagging a read where it stands would break the cache."""
        view, evidence, digests = list(self._conversation.view), self._evidence, dict[str, str]()

        def changed(files: Mapping[str, str]) -> list[str]:
            for path in files.keys() - digests.keys():
                digests[path] = self._conversation.files.digest(path)
            return [path for path, digest in files.items() if digests[path] != digest]

        lines: list[str] = []
        for entry in evidence.entries:
            if entry.files and entry.number not in evidence.stale and changed(entry.files):
                evidence.stale.add(entry.number)
        for position, shown in enumerate(view):
            if shown.entry in evidence.stale and shown.form != "masked" and not shown.flagged:
                lines += evidence.entries[shown.entry].files
                view[position] = replace(shown, flagged=True)
            elif shown.files and (paths := changed(shown.files)):
                lines += paths
                view[position] = replace(shown, files={p: d for p, d in shown.files.items() if p not in paths})
        if not lines:
            return view, []
        said = "\n".join(
            f"{path} has changed on disk, so what was read of it before is out of date."
            for path in dict.fromkeys(lines)
        )
        self.supplies.warnings += said.split("\n")
        return view, [data("history", "changed files", said, self._meter)]

    def _newest_words(self) -> set[str]:
        """Of what the user and the model have said since the last build."""
        entries = self._evidence.entries[self._progress.sent_entries :]
        return words_of("\n".join([entry.said[:_LONGEST_QUERY] for entry in entries if entry.kind != "result"][-2:]))

    def _retrieved(self, view: Sequence[Shown], budget: int, *, anew: bool) -> list[Shown]:
        """Lines with the newest words, and with `anew` those of the earlier work that the user has come back to."""
        in_sight = {shown.entry for shown in view if shown.form in ("whole", "repeat")} - {-1}
        if "retrieve" not in self._policy.strategies or len(in_sight) == len(self._evidence.entries):
            return []
        excerpts = self._conversation.excerpts
        lines = list(excerpts.matching(self._newest_words(), in_sight))
        if anew and (earlier := self._earlier_work()):
            lines += excerpts.dwelt_on(earlier, words_of(self._question[:_LONGEST_QUERY]))
        else:
            budget = min(budget, self._each["recalled"] // _BY_WORDS_ALONE)
        return self._quoted("recalled", lines, view, budget) if lines else []

    def _earlier_work(self) -> list[int]:
        return self._conversation.excerpts.earlier_work(self._progress.current)

    def _summary(self, view: Sequence[Shown], budget: int) -> list[Shown]:
        policy, evidence = self._policy, self._evidence
        if "summarise" not in policy.strategies:
            return []
        in_sight = {shown.entry for shown in view if shown.slice == "output" or shown.kind != "result"}
        if policy.summariser:
            before = self._conversation.view
            texts = [text_of(shown.message) for shown in before if shown.slice == "summary"]
            for shown in before:
                if (
                    shown.entry >= 0
                    and shown.entry not in in_sight | evidence.stale
                    and shown.form in ("whole", "clipped")
                ):
                    entry = evidence.entries[shown.entry]
                    texts.append(f"[{entry.handle} {entry.label}]\n{text_of(shown.message)}")
            if texts and (written := self.supplies.summary(policy.summariser, "\n".join(texts), budget)):
                return written
        hidden = (number for number in range(len(evidence.entries)) if number not in in_sight)
        return self._quoted("summary", self._conversation.excerpts.telling(hidden), view, budget)

    def _quoted(self, slice: str, lines: Iterable[Line], view: Sequence[Shown], budget: int) -> list[Shown]:
        """Quoted lines are watched like the reads that they came from."""
        conversation = self._conversation
        quoted = self.supplies.quoted(slice, lines, conversation.excerpts, view, budget)
        for position, shown in enumerate(quoted):
            handles = set(re.findall(r"\n\[(h\d+) ", shown.message["content"]))
            paths = {path for entry in self._evidence.entries if entry.handle in handles for path in entry.files}
            quoted[position] = replace(shown, files={path: conversation.files.digest(path) for path in sorted(paths)})
        return quoted

    def _dropped_asides(self, added: Sequence[Shown]) -> list[Cut]:
        again = [shown.message for shown in added]
        gone = sizes(each for each in self._conversation.view if each.kind == "aside" and each.message not in again)
        return [Cut(name, "earlier additions", "written anew at compaction", size) for name, size in gone.items()]


def least_room(conversation: Conversation) -> int:
    """For the user's current message, and for saying that any others were left out."""
    message = next(shown.tokens for shown in conversation.view if shown.entry == conversation.progress.current)
    return message + (
        aside("history", _GAP, conversation.meter).tokens if len(conversation.evidence.entries) > 1 else 0
    )


def forget_code(repo: Any) -> None:
    """A session must not hold back code that the model no longer has."""
    if hasattr(repo, "clear"):
        repo.clear()


def _placed(added: Sequence[Shown], view: Sequence[Shown]) -> list[Shown]:
    """After the newest results, or else just before the last message, which keeps the last word."""
    at = len(view) - (view[-1].kind in ("user", "assistant"))
    return [*view[:at], *added, *view[at:]]
