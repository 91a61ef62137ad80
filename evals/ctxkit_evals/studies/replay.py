"""Compare a window's overflow strategies, by playing the same scripted runs into each.

A user asks for reviews of the repository's commits, and sometimes returns to an earlier one. The user pins six rules,
and gives four standing instructions that nobody pins. With fewer than 15 usable commits the user names files instead,
which favours the strategies that judge relevance. A *task* fact is a line that the commit wrote. A *blind* fact is
drawn from earlier output, more often from recent output, and nothing hints at it.

The baseline keeps the pins, the current user message and as many recent turns as fit. A strategy that ends in `+repo`
also lets the window add code from the repository. The columns of the report are:

    pins lost, instructions lost   Requests that lack a pinned rule or a standing instruction
    unsound                        Requests that are over the limit, or that separate a call from its result
    facts                          The share that were in the request when needed, also by kind and by age in turns
    won/lost, p                    Facts gained and lost against the baseline, with an exact sign test that treats
                                   them as independent
    head start                     The share of user messages that came with a line of their commit already in sight
    tokens, cached                 The mean input, and the share of it in an unchanged prefix of 1,024 tokens or more
"""

import functools
import json
import os
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ctxkit
from ctxkit.cli.commands import table
from ctxkit_evals.reports.significance import mcnemar
from ctxkit_evals.studies.replay_runs import (
    RULES,
    TOOLS,
    NeededLine,
    Scratch,
    ScriptedTurn,
    commit_jobs,
    file_jobs,
    scratch_copy,
    script_run,
    unique_lines,
)
from ctxkit_indexers.arrays import Progress
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.models.tokenizers import load_tokenizer

# Measure OpenAI-style requests from their content alone. Nothing that a window reports is read.

_OVERHEAD = 4
"""A message's role and the marks around it."""
_PRIMING = 3
_LEAST_CACHED, _CACHE_STEP = 1024, 128
"""A provider caches no shorter prefix, and only in such steps."""

Part = tuple[str, str]
"""What a piece of the request is, and its text."""


class RequestMeter:
    """Give it a run's requests in order."""

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = functools.lru_cache(maxsize=4096)(count)
        self._before: Sequence[Part] = ()

    def size(self, parts: Sequence[Part]) -> int:
        return sum(_OVERHEAD + self._count(text) for _, text in parts)

    def tokens(self, parts: Sequence[Part]) -> int:
        return self.size(parts) + _PRIMING

    def cached(self, parts: Sequence[Part]) -> int:
        """The tokens up to the first difference from the request before."""
        shared = 0
        for old, new in zip(self._before, parts, strict=False):
            if old != new:
                if old[0] == new[0]:
                    shared += self._count(os.path.commonprefix([old[1], new[1]]))  # noqa: RUF071 (texts, not paths)
                break
            shared += self.size([new])
        self._before = parts
        return shared - shared % _CACHE_STEP if shared >= _LEAST_CACHED else 0


def parts_of(request: Mapping[str, Any]) -> list[Part]:
    """In the order in which a provider reads them."""
    parts = [("tools", json.dumps(request["tools"], separators=(",", ":")))] if request.get("tools") else []
    for message in request["messages"]:
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "".join(block.get("text", "") for block in content)
        parts.append((f"{message['role']} {message.get('tool_call_id', '')}", text))
        for call in message.get("tool_calls") or ():
            parts.append((f"call {call['id']}", f"{call['function']['name']} {call['function']['arguments']}"))
    return parts


def is_visible(text: str, parts: Sequence[Part]) -> bool:
    return any(text in shown for _, shown in parts)


def is_valid(request: Mapping[str, Any]) -> bool:
    """Whether each call is answered at once, and each result answers a call."""
    waiting: list[str] = []
    for message in request["messages"]:
        if message["role"] == "tool" and message["tool_call_id"] in waiting:
            waiting.remove(message["tool_call_id"])
        elif waiting or message["role"] == "tool":
            return False
        else:
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
    return not waiting


# Plain truncation, which shares no code with the window that it is compared with.


class NewestTurns:
    """The pins, the current user message, and as many of the newest whole turns as fit."""

    def __init__(
        self, room: int, rules: Sequence[str], tools: Sequence[Mapping[str, Any]], meter: RequestMeter
    ) -> None:
        self._room, self._rules, self._tools, self._meter = room, list(rules), list(tools), meter
        self._turns: list[tuple[int, Sequence[Any]]] = []
        self._current = 0

    def pin(self, rule: str) -> None:
        self._rules.append(rule)

    def note(self, *, goal: str) -> None:
        """The goal is the current user message, which is kept anyway."""

    def add(self, *messages: Any) -> None:
        if messages[0]["role"] == "user":
            self._current = len(self._turns)
        self._turns.append((self._meter.size(parts_of({"messages": messages})), messages))

    def build(self) -> dict[str, Any]:
        request: dict[str, Any] = {
            "tools": self._tools,
            "messages": [{"role": "system", "content": "\n".join(self._rules)}],
        }
        room = self._room - self._meter.tokens(parts_of(request)) - self._turns[self._current][0]
        kept = {self._current}
        for at in reversed(range(len(self._turns))):
            room -= 0 if at in kept else self._turns[at][0]
            if room < 0:
                break
            kept.add(at)
        request["messages"] += [message for at in sorted(kept) for message in self._turns[at][1]]
        return request


# Play one run into one strategy.

BASELINE = "baseline"
STRATEGIES = (BASELINE, "truncate", "mask", "evict", "summarise", "retrieve", "default", "default+repo")
_ANSWER_SHARE = 8
"""One part in so many of the window is kept for the answer, by every strategy."""


@dataclass(frozen=True, slots=True)
class RequestScore:
    """Of one request."""

    tokens: int
    cached: int
    pins_kept: bool
    """The rules pinned so far, and the current user message."""
    sound: bool
    """Within the limit, and with every call beside its result."""
    fact: NeededLine | None
    fact_kept: bool
    seconds: float
    instructions: tuple[bool, ...] = ()
    """Whether it has the first request, and each standing instruction so far, as a message of the user's."""
    head_start: bool | None = None
    """Whether it has a line that the user has just asked about, before any call. None if the user said nothing."""


def window_for(strategy: str, limit: int, scratch: Scratch, meter: RequestMeter) -> "NewestTurns | ctxkit.Window":
    """A strategy is overflow strategies joined by `+`. Among them, `repo` gives the window the repository."""
    reserve, names = limit // _ANSWER_SHARE, strategy.split("+")
    if strategy == BASELINE:
        return NewestTurns(limit - reserve, RULES, TOOLS, meter)
    overflow = [name for name in names if name not in ("default", "repo")] or None
    root, repo = scratch.repo.root, scratch.repo if "repo" in names else None
    return ctxkit.Window(limit, rules=RULES, tools=TOOLS, reserve=reserve, overflow=overflow, root=root, repo=repo)


def play(
    run: Sequence[ScriptedTurn], strategy: str, limit: int, scratch: Scratch, count: Callable[[str], int]
) -> Iterator[RequestScore]:
    """The edits are made again as their turns come, so that a window never sees a later state of the files."""
    meter = RequestMeter(count)
    window = window_for(strategy, limit, scratch, RequestMeter(count))
    pins, current, last = list(RULES), "", list[Any]()
    standing = [turn.user for turn in run[:1] if turn.user]
    try:
        for number, turn in enumerate(run):
            started = time.perf_counter()  # Adding counts too, or work could be moved there.
            if last:
                window.add(*last)
            if turn.pin:
                window.pin(turn.pin)
                pins.append(turn.pin)
            if turn.instruction:
                window.add({"role": "user", "content": turn.instruction})
                standing.append(turn.instruction)
            if turn.user:
                window.add({"role": "user", "content": (current := turn.user)})
                window.note(goal=current)
            request = window.build()
            seconds = time.perf_counter() - started
            parts = parts_of(request)
            tokens = meter.tokens(parts)
            said = [part for part in parts if part[0].startswith("user")]
            yield RequestScore(
                tokens,
                meter.cached(parts),
                all(is_visible(pin, parts) for pin in pins) and is_visible(current, said),
                tokens <= limit - limit // _ANSWER_SHARE and is_valid(request),
                turn.fact,
                turn.fact is not None and is_visible(turn.fact.line, parts),
                seconds,
                tuple(any(text == shown for _, shown in said) for text in standing),
                any(is_visible(line, parts) for line in turn.about) if turn.about else None,
            )
            if turn.tool == "edit":
                scratch.call(turn.tool, turn.arguments)
            last = _messages(f"call_{number}", turn)
    finally:
        scratch.undo_edits()


def _messages(call_id: str, turn: ScriptedTurn) -> list[Any]:
    function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
    return [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": call_id, "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": call_id, "content": turn.output},
    ]


_FEWEST_COMMITS = 15
_GROUPS: Mapping[str, Callable[[NeededLine], bool]] = {
    "facts": lambda fact: True,
    "task": lambda fact: fact.kind == "task",
    "blind": lambda fact: fact.kind == "blind",
    "age 1-10": lambda fact: fact.age <= 10,
    "11-30": lambda fact: 10 < fact.age <= 30,
    "31+": lambda fact: fact.age > 30,
}


@dataclass(frozen=True, slots=True)
class StrategyScore:
    strategy: str
    pins_lost: int
    """In requests, as is `unsound`."""
    unsound: int
    kept: Mapping[str, int] = field(hash=False)
    won: int
    """Facts that it showed and the baseline did not; `lost` is the reverse."""
    lost: int
    mean_tokens: float
    cached_share: float
    median_ms: float
    p95_ms: float
    p_value: float
    """Of the exact sign test on `won` and `lost`."""
    instructions_lost: int
    """Requests that lack the first request or a standing instruction."""
    head_starts: float
    """The share of the user's requests that came with a line that they ask about."""


@dataclass(frozen=True, slots=True)
class ReplaySummary:
    limit: int
    seeds: tuple[int, ...]
    requests: int
    output_tokens: int
    needed: Mapping[str, int] = field(hash=False)
    rows: tuple[StrategyScore, ...]
    warnings: tuple[str, ...]
    version: int = 1

    def as_text(self) -> str:
        head = (
            "strategy",
            "pins lost",
            "instructions lost",
            "unsound",
            *self.needed,
            "won/lost",
            "p",
            "head start",
            "tokens",
            "cached",
            "ms (p95)",
        )
        rows = [
            (
                row.strategy,
                str(row.pins_lost),
                str(row.instructions_lost),
                str(row.unsound),
                *(f"{row.kept[group] / needed:.1%}" if needed else "-" for group, needed in self.needed.items()),
                f"+{row.won} -{row.lost}",
                f"{row.p_value:.2g}",
                f"{row.head_starts:.1%}",
                f"{row.mean_tokens:,.0f}",
                f"{row.cached_share:.1%}",
                f"{row.median_ms:.1f} ({row.p95_ms:.1f})",
            )
            for row in self.rows
        ]
        return (
            f"{self.requests:,} requests, with {self.output_tokens:,} tokens of tool output, "
            f"into a window of {self.limit:,}. Seeds: {', '.join(map(str, self.seeds))}.\n\n"
        ) + table([head, ("needed", *[""] * 3, *map(str, self.needed.values()), *[""] * 6), *rows])


def compare(
    root: Path,
    strategies: Sequence[str],
    seeds: Sequence[int],
    turns: int,
    limit: int,
    progress: Progress = lambda *_: None,
) -> ReplaySummary:
    tokenizer, degraded = load_tokenizer("o200k_base")
    warnings = list(degraded)
    seen: dict[str, list[RequestScore]] = {strategy: [] for strategy in (BASELINE, *strategies)}
    with scratch_copy(root) as scratch:
        for strategy in seen:  # A wrong name fails before the long work.
            window_for(strategy, limit, scratch, RequestMeter(tokenizer.count))
        runs, of_scripts = scripted_runs(scratch, seeds, turns)
        warnings += of_scripts
        for done, (strategy, observations) in enumerate(seen.items()):
            for run in runs:
                observations += play(run, strategy, limit, scratch, tokenizer.count)
            progress("replaying", done + 1, len(seen))
    facts = [turn.fact for run in runs for turn in run if turn.fact]
    return ReplaySummary(
        limit,
        tuple(seeds),
        len(seen[BASELINE]),
        sum(tokenizer.count(turn.output) for run in runs for turn in run),
        {group: sum(map(holds, facts)) for group, holds in _GROUPS.items()},
        tuple(_row(strategy, observations, seen[BASELINE]) for strategy, observations in seen.items()),
        tuple(warnings),
    )


def scripted_runs(scratch: Scratch, seeds: Sequence[int], turns: int) -> tuple[list[list[ScriptedTurn]], list[str]]:
    """A run for each seed, and any warning about them."""
    warnings = []
    if not (file_of_line := unique_lines(scratch.sources)):
        raise UsageError(f"{scratch.original} has no source code to replay a run on. Name a repository's folder.")
    if len(jobs := commit_jobs(scratch.original, file_of_line)) < _FEWEST_COMMITS:
        jobs = file_jobs(file_of_line)
        warnings.append("there is too little history, so each request names its file. That favours relevance.")
    return [script_run(scratch, jobs, file_of_line, seed, turns) for seed in seeds], warnings


def _row(strategy: str, seen: Sequence[RequestScore], baseline: Sequence[RequestScore]) -> StrategyScore:
    kept = [each.fact for each in seen if each.fact and each.fact_kept]
    gains = [ours.fact_kept - theirs.fact_kept for ours, theirs in zip(seen, baseline, strict=True)]
    milliseconds = sorted(1000 * each.seconds for each in seen)
    return StrategyScore(
        strategy,
        sum(not each.pins_kept for each in seen),
        sum(not each.sound for each in seen),
        {group: sum(map(holds, kept)) for group, holds in _GROUPS.items()},
        gains.count(1),
        gains.count(-1),
        statistics.fmean(each.tokens for each in seen),
        sum(each.cached for each in seen) / sum(each.tokens for each in seen),
        statistics.median(milliseconds),
        milliseconds[len(milliseconds) * 95 // 100],
        mcnemar(gains.count(1), gains.count(-1)),
        sum(not all(each.instructions) for each in seen),
        statistics.fmean(each.head_start for each in seen if each.head_start is not None),
    )
