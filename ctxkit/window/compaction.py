"""Shrink a prompt that no longer fits. A call and its results stay or go together."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ctxkit.window.history import History, HistoryEntry
from ctxkit.window.messages import Meter
from ctxkit.window.prompt import PromptItem, capped, masked, same_output, sizes, total
from ctxkit.window.records import Cut

Exchange = list[PromptItem]
"""A user's message, or an assistant's with the results of its calls."""

_HALF_LIFE = 20
"""In messages: how quickly age outweighs relevance."""


@dataclass(slots=True)
class Compaction:
    history: History
    meter: Meter
    strategies: Collection[str]
    query: set[str]
    current: int
    """The entry of the user's current message."""
    kept: Sequence[PromptItem]
    """The user's messages that stay, the current one among them."""
    exchanges: list[Exchange] = field(default_factory=list)
    cuts: list[Cut] = field(default_factory=list)

    def start(self, prompt: Sequence[PromptItem], output_cap: int) -> None:
        """Drop the window's own messages. Mask reads of changed files, and all but the last of equal outputs."""
        shown = {item.entry: item for item in prompt if item.kind != "aside"}
        for item in self.kept:
            if (saved := shown.get(item.entry, item).tokens - item.tokens) > 0:
                self.cuts.append(Cut("history", "user", "cut to its key sentences", saved, self._entry(item).handle))
        items = sorted((shown | {item.entry: item for item in self.kept}).values(), key=lambda item: item.entry)
        later: list[HistoryEntry] = []
        for position, item in reversed(list(enumerate(items))):
            if item.kind != "result" or item.form == "masked":
                continue
            entry = self._entry(item)
            if entry.number in self.history.stale:
                items[position] = self._masked(item, "its file has changed", "Left out: the file has since changed")
            elif any(same_output(entry, other) for other in later):
                items[position] = self._masked(item, "shown again later")
            elif item.form == "repeat":
                items[position] = capped(entry, output_cap, self.meter)
                later.append(entry)
        for item in items:
            if item.kind == "result":
                self.exchanges[-1].append(item)
            else:
                self.exchanges.append([item])

    @property
    def prompt(self) -> list[PromptItem]:
        return [item for exchange in self.exchanges for item in exchange]

    @property
    def newest(self) -> list[PromptItem]:
        """The last exchange, unless it is the user's message."""
        return [] if self.exchanges[-1][0].entry == self.current else self.exchanges[-1]

    def shrink(self, granted: Mapping[str, int], caps: Mapping[str, int], most: int) -> None:
        """Cut history and output to what they were `granted`, and the newest exchange only for `caps` and `most`."""
        opener, newest, answered = self._opener(), self.newest, self._answered()
        kept = {item.entry for item in self.kept}
        free = [each for each in self.exchanges if each[0].entry not in kept and each is not newest]
        order = sorted(free, key=self._worth) if "evict" in self.strategies else free
        leaving = [each for each in order if each is not opener and each is not answered]
        aim = granted["history"] + granted["output"]
        held = sizes(self.prompt)

        def drop(exchange: Exchange, why: str) -> None:
            held.subtract(sizes(exchange))
            self._drop(exchange, why)

        why = "evicted as least relevant" if "evict" in self.strategies else "truncated as oldest"
        if "mask" in self.strategies:
            while leaving and held["history"] > granted["history"]:
                drop(leaving.pop(0), why)
            for exchange in [*leaving, *([opener] if opener else [])]:
                for position, item in enumerate(exchange):
                    if item.slice == "output" and (held.total() > aim or held["output"] > caps["output"]):
                        exchange[position] = self._masked(item, "masked as old output")
                        held[item.slice] -= item.tokens
                        held[exchange[position].slice] += exchange[position].tokens
        while leaving and (held.total() > aim or any(held[name] > cap for name, cap in caps.items())):
            drop(leaving.pop(0), why)
        if answered and held.total() > most:
            drop(answered, why)
            answered = None
        for exchange in filter(None, (opener, newest)):
            self._squeeze(exchange, max(held.total() - most, held["output"] - caps["output"]))
            held = sizes(self.prompt)
        for exchange in filter(None, (answered, opener, newest)):
            if held.total() > most or any(held[name] > cap for name, cap in caps.items()):
                drop(exchange, "too large for the window")
        self._part_assistants()

    def _answered(self) -> Exchange | None:
        """The reply that the user's message follows, and may well refer to."""
        return next((e for e in self.exchanges if e[0].entry == self.current - 1 and e[0].kind == "assistant"), None)

    def _opener(self) -> Exchange | None:
        """Providers want back the reasoning that opened the turn in progress."""
        after = [each for each in self.exchanges[:-1] if each[0].entry > self.current][:1]
        return next((each for each in after if each[0].message.has_reasoning), None)

    def _worth(self, exchange: Exchange) -> float:
        words = set().union(*(self.query & self.history.words(item.entry) for item in exchange))
        match = sum(self.history.rarity(word) ** 2 for word in sorted(words))
        recency: float = 0.5 ** ((len(self.history.entries) - exchange[0].entry) / _HALF_LIFE)
        return recency + match / (1 + match)

    def _squeeze(self, exchange: Exchange, excess: int) -> None:
        """Small results stay whole, and the large ones share the rest evenly."""
        if excess <= 0:
            return
        outputs = sorted((item.tokens, at) for at, item in enumerate(exchange) if item.slice == "output")
        room = sum(tokens for tokens, _ in outputs) - excess
        for done, (tokens, position) in enumerate(outputs):
            if tokens > (fair := room // (len(outputs) - done)):
                entry = self._entry(exchange[position])
                stub = masked(entry, self.meter)
                shorter = capped(entry, max(fair - stub.tokens, 0), self.meter)
                exchange[position] = shorter if shorter.tokens <= fair else stub
                saved = tokens - exchange[position].tokens
                self.cuts.append(Cut("output", entry.label, "clipped to fit the window", saved, entry.handle))
            room -= exchange[position].tokens

    def _part_assistants(self) -> None:
        """Two replies with nothing left between them would be read as one, which alters a signed one."""
        for position in reversed(range(len(self.exchanges) - 1)):
            exchange, following = self.exchanges[position : position + 2]
            if exchange[-1].kind == following[0].kind == "assistant" and exchange[-1].entry + 1 != following[0].entry:
                self._drop(exchange, "the message after it was cut")

    def _masked(self, item: PromptItem, why: str, said: str = "Left out") -> PromptItem:
        entry = self._entry(item)
        stub = masked(entry, self.meter, said)
        if stub.tokens >= item.tokens and item.form != "repeat" and entry.number not in self.history.stale:
            return item
        self.cuts.append(Cut("output", entry.label, why, max(item.tokens - stub.tokens, 0), entry.handle))
        return stub

    def _drop(self, exchange: Exchange, why: str) -> None:
        self.exchanges = [each for each in self.exchanges if each is not exchange]
        for item in exchange:
            entry = self._entry(item)
            self.cuts.append(Cut(item.slice, entry.label, why, total([item]), entry.handle))

    def _entry(self, item: PromptItem) -> HistoryEntry:
        return self.history.entries[item.entry]
