"""`Window`: keeps a conversation, and builds each request within the model's limit."""

import contextlib
import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ctxkit.arguments import PathName, amount, price_list, whole_number
from ctxkit.window import settings
from ctxkit.window.builder import (
    CodeSource,
    GuidanceSource,
    MemorySource,
    PromptBuilder,
    WindowPolicy,
    forget_code,
    guidance_item,
    least_room,
    listed_skills,
    skill_name,
)
from ctxkit.window.conversation import Conversation, Notes
from ctxkit.window.file_reads import FileDigests
from ctxkit.window.formats import format_named
from ctxkit.window.messages import Meter, plain
from ctxkit.window.prompt import DATA_RULE, PromptItem, opening, sizes, total
from ctxkit.window.records import Report, Request
from ctxkit.window.settings import DEFAULTS, settled
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.models import Tokenizer, load_tokenizer
from ctxkit_indexers.notices import gather, messages

_GROWTH_MEMORY = 20
"""In turns."""


class Window:
    """`add` messages as they come, and send what `build` returns. For one thread at a time."""

    def __init__(
        self,
        limit: int,
        *,
        style: str = "openai",
        rules: str | Sequence[str] = (),
        tools: Sequence[Mapping[str, Any]] = (),
        reserve: int | None = None,
        overflow: Sequence[str] | None = None,
        slices: Mapping[str, Mapping[str, float]] | None = None,
        output_cap: int = 4000,
        recall_cut: bool = True,
        repo: CodeSource | None = None,
        memory: MemorySource | None = None,
        guidance: GuidanceSource | None = None,
        root: PathName | None = None,
        summariser: Callable[[str, int], str] | None = None,
        tokenizer: str | Tokenizer | Callable[[str], int] | None = None,
        margin: float | None = None,
        image_tokens: int | None = None,
        prices: Mapping[str, float] | None = None,
        load_skill: bool = False,
    ) -> None:
        """`limit` is the model's window, of which `reserve` is left for the answer.

        `overflow` is any of "mask", "evict", "truncate", "summarise" and "retrieve"; by default all. Unless
        `recall_cut=False`, a tool of that name joins `tools`: pass its calls to the method. `load_skill=True`
        adds another such tool, with which the model loads a skill of `guidance`.

        `summariser` is called once a compaction; if it fails, extracts are used. `margin` is a share that is added to
        every count, and `image_tokens` is what one image counts as. `prices` has `input`, and optionally `cached` and
        `cache_write`, per million tokens, for the cost in each report.
        """
        for name, source, opened in (
            ("repo", repo, "ctxkit.open(folder)"),
            ("memory", memory, "ctxkit.Memory(repo)"),
            ("guidance", guidance, "ctxkit.Guidance(folder)"),
        ):
            if isinstance(source, str | Path):
                raise UsageError(f"`{name}` cannot be a path. Give {name}={opened}.")
        self._format = format = format_named(style)
        self._limit = limit = whole_number(limit, "limit", 1)
        self._reserve = min(4096, limit // 8) if reserve is None else whole_number(reserve, "reserve", 0)
        if self._reserve >= limit:
            raise UsageError(f"a reserve of {reserve} leaves nothing of a limit of {limit}. Lower it.")
        if margin is None:
            margin = (tokenizer is None and format.tokenizer_margin) or 0
        self._margin = amount(margin, "margin")
        self._room = int((limit - self._reserve) / (1 + margin))
        self._rules = settings.texts(rules, "rules")
        self._prices = None if prices is None else price_list(prices, ["input"])
        if load_skill and guidance is None:
            raise UsageError("load_skill=True has no skills to load. Give guidance=ctxkit.Guidance(root) too.")
        self._tools = settings.tool_list(tools, format, recall_cut, load_skill)
        self._cache_ttl = format.cache_ttl(tools, "")
        counter, self._warnings = load_tokenizer(tokenizer or "o200k_base")
        self._is_guess = bool(margin or self._warnings or (format.tokenizer_margin and tokenizer is None))
        image_tokens = format.image_tokens if image_tokens is None else image_tokens
        meter = Meter(format, counter.count, whole_number(image_tokens, "image_tokens", 0))
        self._tool_tokens, self._system = meter.tools(self._tools), ("", 0)
        self._tool_text = json.dumps(self._tools)
        sized = settled(slices or {}, self._room, margin)
        self._policy = WindowPolicy(
            sized,
            settings.strategies(overflow),
            tokenizer or "o200k_base",
            repo,
            memory,
            guidance,
            summariser,
            load_skill,
            settings.later_code(sized, slices or {}),
        )
        files = FileDigests(Path(root or getattr(repo, "root", None) or getattr(guidance, "root", ".")))
        cap = int(whole_number(output_cap, "output_cap", 100) / (1 + margin))
        self._conversation = Conversation(meter, files, cap)

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The schemas that each request holds, the window's own among them. Give these to a `Guard`."""
        tools: list[dict[str, Any]] = plain(self._tools)
        return tools

    def add(self, *messages: Any) -> None:
        """Messages in the provider's format, or its SDK's objects. Text is a user's message. System text is pinned."""
        given = [each for message in messages for each in (message if isinstance(message, list) else [message])]
        items = [self._format.text_message("user", each) if isinstance(each, str) else each for each in given]
        self._conversation.extend(self._format.accept(items))
        progress = self._conversation.progress
        progress.cache_ttl = self._format.cache_ttl(items, progress.cache_ttl or self._cache_ttl)

    def add_result(self, call_id: str, output: str | Sequence[Mapping[str, Any]], *, error: bool = False) -> None:
        """A tool's output, as text or content blocks."""
        self.add(self._format.result(call_id, output, error))

    def pin(self, rule: str) -> None:
        """Add a rule that every later request holds."""
        self._conversation.progress.pins += settings.texts(rule, "a rule")

    def note(
        self,
        *,
        goal: str | None = None,
        plan: Sequence[str] | None = None,
        facts: Sequence[str] = (),
        errors: Sequence[str] | None = None,
        forget: Sequence[str] = (),
    ) -> None:
        """Set the working state. `facts` add up until you `forget` them; the others replace what was there."""
        old, gone = self._conversation.progress.notes, settings.texts(forget, "forget")
        kept = [fact for fact in (*old.facts, *settings.texts(facts or (), "facts")) if fact not in gone]
        self._conversation.progress.notes = Notes(
            old.goal if goal is None else "\n".join(settings.texts(goal, "goal")),
            old.plan if plan is None else settings.texts(plan, "plan"),
            tuple(dict.fromkeys(kept)),
            old.errors if errors is None else settings.texts(errors, "errors"),
        )

    def build(self) -> Request:
        """The next request, as keyword arguments for the provider's SDK, with its `report`."""
        conversation, progress = self._conversation, self._conversation.progress
        if progress.current < 0:
            raise UsageError("the window has no message from the user. Add one first.")
        if progress.waiting:
            raise UsageError(f"the call {progress.waiting[0].id!r} has no result yet. Add that first, with add_result.")
        system, standing, fixed = self._head()
        self._check_pins(fixed)
        builder = PromptBuilder(conversation, self._policy, self._room - sum(fixed.values()), standing)
        with gather() as notices:
            prompt = builder.build()
        builder.additions.warnings += messages(notices)

        head = hashlib.sha256(f"{self._tool_text}{system}".encode(errors="surrogatepass")).hexdigest()[:16]
        shared = _shared(conversation.prompt[: progress.sent], prompt) if head == progress.sent_head else 0
        cached = sum(fixed.values()) + total(prompt[:shared]) if head == progress.sent_head else 0
        request = self._format.render(system, self._tools, [item.message for item in prompt], shared)
        if ttl := progress.cache_ttl or self._cache_ttl:
            self._format.set_cache_ttl(request, ttl)
        request.report = self._report(builder, prompt, fixed, cached)

        entries = len(conversation.history.entries)
        if progress.sent_entries and entries > progress.sent_entries:
            progress.growth += (builder.grown - progress.growth) / min(entries / 2, _GROWTH_MEMORY)
        if any(item.form == "clipped" for item in conversation.prompt[progress.sent :]):
            forget_code(self._policy.repo)
        conversation.prompt, progress.told, progress.cuts = prompt, progress.notes, []
        progress.sent, progress.sent_head, progress.sent_entries = len(prompt), head, entries
        return request

    def recall_cut(self, handle: str | Mapping[str, Any], start: int = 0) -> str:
        """The uncut text behind a handle, from character `start`, a page at a time.

        `handle` may be the arguments of the model's call, as JSON text or a dict. A failure starts with `error: `.
        """
        with contextlib.suppress(ValueError, RecursionError):
            handle = json.loads(handle) if isinstance(handle, str) else handle
        if isinstance(handle, Mapping):
            handle, start = handle.get("handle", ""), handle.get("start") or 0
        conversation = self._conversation
        entries, count = conversation.history.entries, conversation.meter.count
        entry = next((entry for entry in entries if entry.handle == handle), None)
        if entry:
            text = entry.text
        elif handle in ("index", "state"):
            text = conversation.history.listing() if handle == "index" else conversation.progress.notes.since(Notes())
        else:
            return f"error: there is no handle {str(handle)[:40]!r}. The handle `index` lists them."
        if not isinstance(start, int) or not 0 <= start <= len(text):
            return f"error: start must be a whole number from 0 to {len(text)}."
        stale = (
            "[The file has changed since this read.]\n" if entry and entry.number in conversation.history.stale else ""
        )
        more = f'\n[More: recall_cut(handle="{handle}", start={{}})]'
        room = min(conversation.output_cap, self._room // 3) - count(stale + more.format(len(text))) - 4
        page = opening(text[start:], room, count) or text[start : start + 1]
        end = start + len(page)
        return stale + page + (more.format(end) if end < len(text) else "")

    def load_skill(self, name: str | Mapping[str, Any]) -> str:
        """The result for the model's call of that tool, from its arguments. A failure starts with `error: `.

        A tool's result is never an instruction, so the skill itself follows it in the next request.
        """
        policy, name = self._policy, skill_name(name)
        if not policy.loads_skills:
            return "error: this window loads no skills. Make it with load_skill=True."
        if not (found := listed_skills(policy.guidance, [name])):
            return f"error: there is no skill {name[:80]!r}. The system prompt lists those that there are."
        if guidance_item(f"Skill {name}", found[0][1], self._conversation.meter).tokens > policy.slices["skills"].each:
            return f"error: the skill {name!r} is too long for this window. Go on without it."
        return f"The skill {name} is loaded. Its instructions are in the message that starts with `Skill {name}:`."

    def state(self) -> dict[str, Any]:
        """All that was added, pinned and noted, in JSON's types. It holds none of the constructor's arguments."""
        return self._conversation.stored()

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take up a `state`. With the same arguments, the window goes on to build the same requests."""
        self._conversation = self._conversation.restored(state)
        forget_code(self._policy.repo)

    def _head(self) -> tuple[str, list[str], dict[str, int]]:
        """The system text, the names of the guidance in it, and the tokens of what precedes the messages."""
        guidance = self._policy.guidance
        standing = [] if guidance is None else [(f"Rules from {name}", text) for name, text in guidance.rules()]
        parts = [*self._rules, *(f"{name}:\n{text}" for name, text in standing), *self._conversation.progress.pins]
        skills = "" if guidance is None else guidance.catalogue()
        parts += [DATA_RULE, skills and f"Skills, whose instructions are given when they apply:\n{skills}"]
        system = "\n\n".join(dict.fromkeys(filter(None, parts)))
        if system != self._system[0]:
            self._system = system, self._conversation.meter.system(system)
        return system, [name for name, _ in standing], {"rules": self._system[1], "tools": self._tool_tokens}

    def _check_pins(self, fixed: Mapping[str, int]) -> None:
        for name, tokens in fixed.items():
            if tokens > (cap := self._policy.slices[name].cap) and cap < self._room:
                raise CtxkitError(f"the {name} need {self._padded(tokens)} tokens. Shorten them, or raise their cap.")
        message = least_room(self._conversation)
        if sum(fixed.values()) + message > self._room:
            rules, tools, message = map(self._padded, (fixed["rules"], fixed["tools"], message))
            raise CtxkitError(
                f"the rules ({rules} tokens), the tools ({tools}) and the user's message ({message}) do not fit in "
                f"{self._limit - self._reserve}, and none may be cut. Shorten them, or raise the limit."
            )

    def _padded(self, tokens: int) -> int:
        return math.ceil(round(tokens * (1 + self._margin), 6))

    def _report(
        self, builder: PromptBuilder, prompt: Sequence[PromptItem], fixed: Mapping[str, int], cached: int
    ) -> Report:
        head_changed, least_cached = not cached, self._format.shortest_cached_prefix
        slices = dict.fromkeys(DEFAULTS, 0) | dict(fixed) | sizes(prompt)
        tokens, cached = self._padded(sum(slices.values())), self._padded(cached) if cached >= least_cached else 0
        if self._margin:
            slices["margin"] = tokens - sum(slices.values())
        cost = None
        if prices := self._prices:
            fresh = prices["cache_write" if tokens >= least_cached else "input"]
            cost = (cached * prices["cached"] + (tokens - cached) * fresh) / 1e6
        media = {part.kind for item in prompt for part in item.message.attachments}
        warnings = [*self._warnings, *getattr(self._policy.guidance, "warnings", ()), *builder.additions.warnings]
        if media - {"image"}:
            warnings.append("the tokens of documents and audio are guessed from their size. Allow a margin for them.")
        warnings.append(self._conversation.instructions.warning(self._conversation.progress.current, prompt))
        if prompt[-1].kind == "assistant":
            warnings.append("the request ends on the assistant's turn, which some models refuse. Add a user's message.")
        rewritten = builder.compacted or (head_changed and self._conversation.progress.sent)
        if rewritten and any(item.message.has_reasoning for item in prompt):
            warnings.append(self._format.moved_reasoning_warning)
        cuts = (*self._conversation.progress.cuts, *builder.additions.cuts)
        return Report(
            tokens,
            self._limit,
            self._reserve,
            slices,
            cuts,
            builder.compacted,
            cached,
            cost,
            self._is_guess or bool(media),
            self._margin,
            tuple(dict.fromkeys(filter(None, warnings))),
        )


def _shared(before: Sequence[PromptItem], now: Sequence[PromptItem]) -> int:
    same = (old.message == new.message for old, new in zip(before, now, strict=False))
    return next((position for position, equal in enumerate(same) if not equal), min(len(before), len(now)))
