"""Build the next prompt: add code, memories and rules to the last one, or compact it if that is too long.

A compaction first keeps the user's messages, the working state and the newest exchange, then gives each slice its
guaranteed minimum (its floor), and shares the rest by priority.
"""

import contextlib
import functools
import json
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from ctxkit.records import Pack
from ctxkit.window.compaction import Compaction
from ctxkit.window.conversation import Conversation, Notes
from ctxkit.window.file_reads import FileDigests
from ctxkit.window.history import Excerpts, QuotedLine, bare, words_of
from ctxkit.window.messages import Count, Meter
from ctxkit.window.prompt import PromptItem, aside, data, opening, sizes, total
from ctxkit.window.records import Cut
from ctxkit.window.settings import Slice, share

_UNCACHED = 0.135
"""The share of input tokens that a run may spend outside the cache. It sets how deep a compaction goes."""
_LEAST_KEPT, _MOST_KEPT = 0.35, 0.75
_LONGEST_QUERY, _LONGEST_STEP = 4000, 400
_BY_WORDS_ALONE = 10
"""Shared words are weaker evidence than a repeated request, and bring back one part in so many."""
_WRITTEN_SUMMARY = 6
"""A model's summary is denser than extracts, and gets one part in so many of their room."""
_LEAST_SUMMARY = 120
"""In tokens. Even the newest results give way to so much, or what leaves would leave no trace."""
_GAP = "[Messages from h{} to h{} were left out. The handle `index` lists them.]"
_OPENING = "[The conversation starts here.]"


_LEAST_PACK = 100
_SEAM = 4
"""A frame and its content are counted apart, and a tokenizer may spend a little more where they meet."""


class CodeSource(Protocol):
    """A repository or a session. One that has `clear()` is told when the model no longer has its code."""

    def pack(self, query: str, budget: int, /, *, tokenizer: Any) -> Pack: ...


class MemorySource(Protocol):
    """It may also have `warnings`."""

    def brief(self, query: str, budget: int, /, *, near: Sequence[str], count: Count) -> str: ...


@functools.singledispatch
def stale_notice(memory: object, shown: str) -> str:
    """Which memories in a text have gone stale, unless it says so already. A kind of source that can tell registers."""
    return ""


class GuidanceSource(Protocol):
    def rules(self, paths: Sequence[str] = (), /) -> list[tuple[str, str]]: ...

    def catalogue(self) -> str: ...

    def matching(self, query: str, paths: Sequence[str], /) -> list[tuple[str, str]]: ...


@dataclass(frozen=True, slots=True)
class WindowPolicy:
    """What stays the same from turn to turn."""

    slices: Mapping[str, Slice]
    strategies: frozenset[str]
    tokenizer: Any
    repo: CodeSource | None
    memory: MemorySource | None
    guidance: GuidanceSource | None
    summariser: Callable[[str, int], str] | None
    loads_skills: bool
    later_code: int
    """The most tokens of a pack once the model has used a tool."""


class PromptBuilder:
    """Makes one request's prompt. The last one is left as it was, so a build that fails can be tried again."""

    def __init__(
        self, conversation: Conversation, policy: WindowPolicy, room: int, standing_rules: Sequence[str]
    ) -> None:
        """`room` is what the rules and the tools leave."""
        self._conversation, self._policy, self._room, self._standing = conversation, policy, room, standing_rules
        self._history, self._progress, self._meter = conversation.history, conversation.progress, conversation.meter
        self._question = self._history.entries[self._progress.current].text
        self._requests = conversation.instructions.requests(self._progress.current)
        self._each = {name: min(int(slice.each), room) for name, slice in policy.slices.items()}
        if any(entry.kind == "result" for entry in self._history.entries):
            self._each["code"] = min(self._each["code"], policy.later_code)
        self._is_new = self._progress.current >= self._progress.sent_entries
        self.additions = Additions(self._meter)
        self.compacted, self.grown = False, 0

    def build(self) -> list[PromptItem]:
        prompt = self._extended()
        self.grown = total(prompt) - total(self._conversation.prompt[: self._progress.sent])
        held, slices = sizes(prompt), self._policy.slices
        exempt = (item for item in prompt if item.slice == "history" and item.kind in ("user", "aside"))
        held["history"] -= total(exempt)
        if total(prompt) <= self._room and all(tokens <= slices[name].cap for name, tokens in held.items()):
            return prompt
        self.compacted, self.additions = True, Additions(self._meter)
        return self._compacted()

    def _extended(self) -> list[PromptItem]:
        progress, (prompt, notices) = self._progress, self._changed_files()
        request = self._requests[-1]
        is_new = request.number >= progress.sent_entries
        added = [*self._fetched(self._each, prompt, progress.told, [request.text], is_new), *notices]
        added += self.additions.stale_memories(self._policy.memory, [*prompt, *added])
        added += self._retrieved([*prompt, *added], self._each["recalled"], anew=self._is_new)
        opening = [aside("history", _OPENING, self._meter)] if prompt[0].kind == "assistant" else []
        return _placed(added, [*opening, *prompt])

    def _compacted(self) -> list[PromptItem]:
        policy, progress, room, each = self._policy, self._progress, self._room, self._each
        forget_code(policy.repo)
        free = max(room - least_room(self._conversation), 0)

        # The working state, the user's words and the exchange that the model is about to answer precede any sharing.
        state = self._state(Notes(), min(each["state"], free))
        earlier = self._conversation.instructions.kept(progress.current, free - total(state))
        kept = [*earlier, next(item for item in self._conversation.prompt if item.entry == progress.current)]
        pinned, free = total(kept), free - total(state) - total(earlier)
        topics = self._topics()
        about = words_of("\n".join(topics)) | self._newest_words()
        compaction = Compaction(self._history, self._meter, policy.strategies, about, progress.current, kept)
        compaction.start(self._conversation.prompt, self._conversation.output_cap)
        held = sizes(compaction.prompt)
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
        least_summary = min(wanted["summary"], _LEAST_SUMMARY, free // 2)
        spare = max(free - total(compaction.newest) - least_summary, 0)
        for name in granted:  # By priority.
            if name in wanted:
                least = least_summary if name == "summary" else 0
                granted[name] = max(min(granted[name], spare + least), least)
                spare -= granted[name] - least
        added = [*state, *self._fetched(granted, [], progress.notes, topics, True)]

        # Room that the additions did not use goes to history and output.
        taken = total(added) - total(state) + granted["summary"] + granted["recalled"]
        talk = share(policy.slices, talk, aim - taken, free - taken)
        talk["history"] += pinned
        caps = {"history": int(policy.slices["history"].cap) + pinned, "output": int(policy.slices["output"].cap)}
        compaction.shrink(talk, caps, free - taken + pinned)
        prompt = compaction.prompt
        gap = self._gap(prompt)
        self.additions.cuts += [*compaction.cuts, *self._dropped_asides([*gap, *added])]

        recalled = self._retrieved([*prompt, *added], granted["recalled"], anew=True)
        added += recalled

        # The summary is written last, and also takes the room that the others were granted and did not use.
        unused = aim + pinned + total(state) - total([*prompt, *added])
        budget = max(granted["summary"] + granted["recalled"] - total(recalled), unused)
        summary = self._summary([*prompt, *added], min(budget, wanted["summary"]))
        return _placed(added, [*gap, *summary, *prompt])

    def _kept_share(self) -> float:
        """A cycle from k·room to room, by g a turn, sends room²(1 - k²)/2g tokens, of which about `room` are new."""
        squared = 1 - 2 * self._progress.growth / (_UNCACHED * self._room)
        return min(max(math.sqrt(max(squared, 0)), _LEAST_KEPT), _MOST_KEPT)

    def _gap(self, prompt: Sequence[PromptItem]) -> list[PromptItem]:
        if gone := set(range(len(self._history.entries))) - {item.entry for item in prompt}:
            return [aside("history", _GAP.format(min(gone), max(gone)), self._meter)]
        return [aside("history", _OPENING, self._meter)] if prompt[0].kind == "assistant" else []

    def _topics(self) -> list[str]:
        """What the work is about: the task, the latest request, the plan and the model's latest step."""
        notes, first, latest = self._progress.notes, self._requests[0], self._requests[-1]
        since = reversed(self._history.entries[latest.number :])
        step = next((entry.text for entry in since if entry.kind == "assistant"), "")
        topics = [text[:_LONGEST_QUERY] for text in (notes.goal or first.text, latest.text)]
        topics += [text[:_LONGEST_STEP] for text in ("\n".join(notes.plan), step)]
        return list(dict.fromkeys(topic for topic in topics if topic.strip()))

    def _state(self, told: Notes, budget: int) -> list[PromptItem]:
        about = "working state" if told == Notes() else "changes to the working state"
        return self.additions.fitted("state", about, self._progress.notes.since(told), budget, "state")

    def _fetched(
        self, budgets: Mapping[str, int], prompt: Sequence[PromptItem], told: Notes, topics: Sequence[str], is_new: bool
    ) -> list[PromptItem]:
        """Memory and code follow the topics. Rules and skills also follow the paths that calls name."""
        policy, additions, paths = self._policy, self.additions, tuple(self._progress.paths)
        query = "\n\n".join(topics) if "".join(topics).strip() else ""
        added = self._state(told, self._each["state"])
        if policy.guidance is not None:
            rules = [(f"Rules from {name}", text) for name, text in policy.guidance.rules(paths)]
            matches = listed_skills(policy.guidance, self._skills_asked_for(prompt))
            matches += [match for topic in topics or [""] for match in policy.guidance.matching(topic, paths)]
            skills = [(f"Skill {name}", text) for name, text in dict(matches).items()]
            loaded = {*self._standing, *(item.name for item in prompt)}
            added += additions.guidance([*rules, *skills], loaded, budgets["skills"])
        if is_new and query and policy.memory is not None:
            added += additions.memory(policy.memory, query, paths, budgets["memory"])
        if is_new and query and policy.repo is not None:
            added += additions.code(policy.repo, query, budgets["code"], policy.tokenizer, self._conversation.files)
        there = [item.message for item in prompt if item.slice in ("memory", "code")]
        return [item for item in added if item.message not in there]

    def _skills_asked_for(self, prompt: Sequence[PromptItem]) -> list[str]:
        """Newest first. A compaction, which starts from an empty prompt, loads them all again."""
        if not self._policy.loads_skills:
            return []
        entries = self._history.entries[self._progress.sent_entries if prompt else 0 :]
        calls = (call for entry in reversed(entries) for call in entry.message.calls)
        return list(dict.fromkeys(skill_name(call.arguments) for call in calls if call.name == "load_skill"))

    def _changed_files(self) -> tuple[list[PromptItem], list[PromptItem]]:
        """The prompt, and a notice for its end: flagging a read where it stands would break the cache."""
        prompt, history, digests = list(self._conversation.prompt), self._history, dict[str, str]()

        def changed(files: Mapping[str, str]) -> list[str]:
            for path in files.keys() - digests.keys():
                digests[path] = self._conversation.files.digest(path)
            return [path for path, digest in files.items() if digests[path] != digest]

        lines: list[str] = []
        for entry in history.entries:
            if entry.files and entry.number not in history.stale and changed(entry.files):
                history.stale.add(entry.number)
        for position, item in enumerate(prompt):
            if item.entry in history.stale and item.form != "masked" and not item.flagged:
                lines += history.entries[item.entry].files
                prompt[position] = replace(item, flagged=True)
            elif item.files and (paths := changed(item.files)):
                lines += paths
                prompt[position] = replace(item, files={p: d for p, d in item.files.items() if p not in paths})
        if not lines:
            return prompt, []
        said = "\n".join(
            f"{path} has changed on disk, so what was read of it before is out of date."
            for path in dict.fromkeys(lines)
        )
        self.additions.warnings += said.split("\n")
        return prompt, [data("history", "changed files", said, self._meter)]

    def _newest_words(self) -> set[str]:
        """Of what the user and the model have said since the last build."""
        entries = self._history.entries[self._progress.sent_entries :]
        return words_of("\n".join([entry.said[:_LONGEST_QUERY] for entry in entries if entry.kind != "result"][-2:]))

    def _retrieved(self, prompt: Sequence[PromptItem], budget: int, *, anew: bool) -> list[PromptItem]:
        """Lines with the newest words, and with `anew` those of the earlier work that the user has come back to."""
        visible = {item.entry for item in prompt if item.form in ("whole", "repeat")} - {-1}
        if "retrieve" not in self._policy.strategies or len(visible) == len(self._history.entries):
            return []
        excerpts = self._conversation.excerpts
        lines = list(excerpts.matching(self._newest_words(), visible))
        if anew and (earlier := self._earlier_work()):
            lines += excerpts.by_relevance(earlier, words_of(self._question[:_LONGEST_QUERY]))
        else:
            budget = min(budget, self._each["recalled"] // _BY_WORDS_ALONE)
        return self._quoted("recalled", lines, prompt, budget) if lines else []

    def _earlier_work(self) -> list[int]:
        return self._conversation.excerpts.earlier_work(self._progress.current)

    def _summary(self, prompt: Sequence[PromptItem], budget: int) -> list[PromptItem]:
        policy, history = self._policy, self._history
        if "summarise" not in policy.strategies:
            return []
        visible = {item.entry for item in prompt if item.slice == "output" or item.kind != "result"}
        if policy.summariser:
            before = self._conversation.prompt
            texts = [item.message.text for item in before if item.slice == "summary"]
            for item in before:
                if item.entry >= 0 and item.entry not in visible | history.stale and item.form in ("whole", "clipped"):
                    entry = history.entries[item.entry]
                    texts.append(f"[{entry.handle} {entry.label}]\n{item.message.text}")
            if texts and (written := self.additions.summary(policy.summariser, "\n".join(texts), budget)):
                return written
        visible -= {item.entry for item in prompt if item.form == "clipped"}
        hidden = (number for number in range(len(history.entries)) if number not in visible)
        return self._quoted("summary", self._conversation.excerpts.memorable(hidden), prompt, budget)

    def _quoted(
        self, slice: str, lines: Iterable[QuotedLine], prompt: Sequence[PromptItem], budget: int
    ) -> list[PromptItem]:
        """Quoted lines are watched like the reads that they came from."""
        conversation = self._conversation
        quoted = self.additions.quoted(slice, lines, conversation.excerpts, prompt, budget)
        for position, item in enumerate(quoted):
            handles = set(re.findall(r"\n\[(h\d+) ", item.message.text))
            paths = {path for entry in self._history.entries if entry.handle in handles for path in entry.files}
            quoted[position] = replace(item, files={path: conversation.files.digest(path) for path in sorted(paths)})
        return quoted

    def _dropped_asides(self, added: Sequence[PromptItem]) -> list[Cut]:
        again = [item.message for item in added]
        gone = sizes(each for each in self._conversation.prompt if each.kind == "aside" and each.message not in again)
        return [Cut(name, "earlier additions", "written anew at compaction", size) for name, size in gone.items()]


def least_room(conversation: Conversation) -> int:
    """For the user's current message, and for saying that any others were left out."""
    message = next(item.tokens for item in conversation.prompt if item.entry == conversation.progress.current)
    last = len(conversation.history.entries) - 1
    return message + (aside("history", _GAP.format(last, last), conversation.meter).tokens + _SEAM if last else 0)


def skill_name(arguments: Any) -> str:
    """From the arguments of a call of `load_skill`, as JSON text or a dict, or from the name itself."""
    with contextlib.suppress(ValueError, RecursionError):
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    return str(arguments.get("name", "") if isinstance(arguments, Mapping) else arguments).strip()


def listed_skills(guidance: GuidanceSource | None, names: Sequence[str]) -> list[tuple[str, str]]:
    """Each one's name and body. A skill that the catalogue leaves out is for the user alone to call."""
    if guidance is None or not names:
        return []
    listed = [name for name in names if f"\n- {name}: " in f"\n{guidance.catalogue()}"]
    return [skill for name in listed for skill in guidance.matching(f"/{name}", ()) if skill[0] == name]


def guidance_item(name: str, text: str, meter: Meter) -> PromptItem:
    return replace(aside("skills", f"{name}:\n{text}", meter), name=name)


def forget_code(repo: object) -> None:
    """A session must not hold back code that the model no longer has."""
    if hasattr(repo, "clear"):
        repo.clear()


def _placed(added: Sequence[PromptItem], prompt: Sequence[PromptItem]) -> list[PromptItem]:
    """After the newest results, or else just before the last message, which keeps the last word."""
    at = len(prompt) - (prompt[-1].kind in ("user", "assistant"))
    return [*prompt[:at], *added, *prompt[at:]]


@dataclass(slots=True)
class Additions:
    """Writes what one build adds, and keeps its cuts and warnings. Each method fits its budget, frame included."""

    meter: Meter
    cuts: list[Cut] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def fitted(self, slice: str, about: str, text: str, budget: int, handle: str | None = None) -> list[PromptItem]:
        if not text.strip():
            return []
        item = full = data(slice, about, text, self.meter)
        more = f"\n[Cut here. Handle: {handle}]" if handle else ""
        while text and item.tokens > budget:
            text = opening(text, self.meter.count(text) - (item.tokens - budget), self.meter.count)
            item = data(slice, about, text.rstrip("\n") + more, self.meter)
        if item is not full:
            self.cuts.append(Cut(slice, about, "over its room", full.tokens - (item.tokens if text else 0), handle))
        return [item] if text else []

    def room_in(self, about: str, budget: int) -> int:
        return budget - data("", about, "<data", self.meter).tokens - _SEAM

    def guidance(self, texts: Iterable[tuple[str, str]], loaded: Collection[str], budget: int) -> list[PromptItem]:
        """Instructions go in whole or not at all."""
        added = []
        for name, text in texts:
            if name not in loaded:
                item = guidance_item(name, text, self.meter)
                if item.tokens <= budget:
                    added.append(item)
                    budget -= item.tokens
                else:
                    self.cuts.append(Cut("skills", name, "over its room", item.tokens))
        return added

    def memory(self, memory: MemorySource, query: str, paths: Sequence[str], budget: int) -> list[PromptItem]:
        if (room := self.room_in("memories", budget)) <= 0:
            self.cuts.append(Cut("memory", "memories", "no room", 0))
            return []
        text = memory.brief(query, room, near=paths, count=self.meter.count)
        self.warnings += getattr(memory, "warnings", ())
        return self.fitted("memory", "memories", text, budget)

    def stale_memories(self, memory: object, prompt: Sequence[PromptItem]) -> list[PromptItem]:
        """A notice for the end of the prompt: labelling a memory where it stands would break the cache."""
        notice = stale_notice(memory, "\n".join(item.message.text for item in prompt))
        return [data("history", "stale memories", notice, self.meter)] if notice else []

    def code(self, repo: CodeSource, query: str, budget: int, tokenizer: Any, files: FileDigests) -> list[PromptItem]:
        if (room := self.room_in("code", budget)) < _LEAST_PACK:
            self.cuts.append(Cut("code", "code", "no room", 0))
            return []
        pack = repo.pack(query, room, tokenizer=tokenizer)
        self.warnings += pack.warnings
        digests = {span.path: files.digest(span.path) for span in pack.spans}
        return [replace(item, files=digests) for item in self.fitted("code", "code", pack.text, budget)]

    def quoted(
        self, slice: str, lines: Iterable[QuotedLine], excerpts: Excerpts, prompt: Sequence[PromptItem], budget: int
    ) -> list[PromptItem]:
        about = "lines from earlier messages"
        visible = set(bare("\n".join(item.message.text for item in prompt)))
        text = excerpts.quote(lines, visible, self.room_in(about, budget), self.meter.count)
        return self.fitted(slice, about, text, budget)

    def summary(self, summariser: Callable[[str, int], str], text: str, budget: int) -> list[PromptItem]:
        """Empty if the user's model fails: the run can go on with extracts."""
        about = "summary of earlier messages"
        if (room := self.room_in(about, budget)) <= 0:
            self.warnings.append("there was no room for a summary, so the messages that left are only named.")
            return []
        try:
            written = summariser(text, room)
            if not written.strip():
                raise ValueError("it gave no text")
        except Exception as error:
            self.warnings.append(f"the summariser failed ({error!r}), so the summary is made of extracts.")
            return []
        return self.fitted("summary", about, written, budget, "index")
