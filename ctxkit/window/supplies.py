"""Write the slices that fill themselves. Each method keeps to the budget that it is given, frame and all."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ctxkit.window.counting import Meter, opening
from ctxkit.window.evidence import Excerpts, Line, bare
from ctxkit.window.files import Files
from ctxkit.window.messages import text_of
from ctxkit.window.records import Cut
from ctxkit.window.view import Shown, aside, data

_LEAST_PACK = 100
_SEAM = 4


@dataclass(slots=True)
class Supplies:
    """For one build, whose cuts and warnings it gathers."""

    meter: Meter
    cuts: list[Cut] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def fitted(self, slice: str, about: str, text: str, budget: int, handle: str | None = None) -> list[Shown]:
        if not text.strip():
            return []
        shown = full = data(slice, about, text, self.meter)
        more = f"\n[Cut here. Handle: {handle}]" if handle else ""
        while text and shown.tokens > budget:
            text = opening(text, self.meter.count(text) - (shown.tokens - budget), self.meter.count)
            shown = data(slice, about, text.rstrip("\n") + more, self.meter)
        if shown is not full:
            self.cuts.append(Cut(slice, about, "over its room", full.tokens - (shown.tokens if text else 0), handle))
        return [shown] if text else []

    def room_in(self, about: str, budget: int) -> int:
        return budget - data("", about, "<data", self.meter).tokens - _SEAM

    def guidance(self, texts: Iterable[tuple[str, str]], loaded: Collection[str], budget: int) -> list[Shown]:
        """Instructions go in whole or not at all."""
        added = []
        for name, text in texts:
            if name not in loaded:
                shown = replace(aside("skills", f"{name}:\n{text}", self.meter), name=name)
                if shown.tokens <= budget:
                    added.append(shown)
                    budget -= shown.tokens
                else:
                    self.cuts.append(Cut("skills", name, "over its room", shown.tokens))
        return added

    def memory(self, memory: Any, query: str, paths: Sequence[str], budget: int) -> list[Shown]:
        if (room := self.room_in("memories", budget)) <= 0:
            self.cuts.append(Cut("memory", "memories", "no room", 0))
            return []
        text = memory.brief(query, room, near=paths, count=self.meter.count)
        self.warnings += getattr(memory, "warnings", ())
        return self.fitted("memory", "memories", text, budget)

    def stale_memories(self, memory: Any, view: Sequence[Shown]) -> list[Shown]:
        """A notice for the end of the view: labelling a memory where it stands would break the cache."""
        if not hasattr(memory, "_stale_notice"):
            return []
        notice = memory._stale_notice("\n".join(text_of(shown.message) for shown in view))
        return [data("history", "stale memories", notice, self.meter)] if notice else []

    def code(self, repo: Any, query: str, budget: int, tokenizer: Any, files: Files) -> list[Shown]:
        if (room := self.room_in("code", budget)) < _LEAST_PACK:
            self.cuts.append(Cut("code", "code", "no room", 0))
            return []
        pack = repo.pack(query, room, tokenizer=tokenizer)
        self.warnings += pack.warnings
        digests = {span.path: files.digest(span.path) for span in pack.spans}
        return [replace(shown, files=digests) for shown in self.fitted("code", "code", pack.text, budget)]

    def quoted(
        self, slice: str, lines: Iterable[Line], excerpts: Excerpts, view: Sequence[Shown], budget: int
    ) -> list[Shown]:
        about = "lines from earlier messages"
        visible = set(bare("\n".join(text_of(shown.message) for shown in view)))
        text = excerpts.quote(lines, visible, self.room_in(about, budget), self.meter.count)
        return self.fitted(slice, about, text, budget)

    def summary(self, summariser: Callable[[str, int], str], text: str, budget: int) -> list[Shown]:
        """Empty if the user's model fails: the run can go on with extracts."""
        about = "summary of earlier messages"
        if (room := self.room_in(about, budget)) <= 0:
            return []
        try:
            written = summariser(text, room)
            if not written.strip():
                raise ValueError("it gave no text")
        except Exception as error:
            self.warnings.append(f"the summariser failed ({error!r}), so the summary is made of extracts.")
            return []
        return self.fitted("summary", about, written, budget, "index")
