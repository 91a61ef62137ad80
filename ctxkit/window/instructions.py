"""The user's words: which of them a compaction keeps, and which of them say what the work is about.

Nothing can tell every instruction from other talk, so all of the user's messages are kept while they fit. Wording
only decides what goes first when they do not.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ctxkit.window.history import History, HistoryEntry, words_of
from ctxkit.window.messages import Meter
from ctxkit.window.prompt import PromptItem, whole

_FIRST_SHARE, _SHARE = 0.85, 0.6
"""Of the free room, the most for the first request, and for all earlier messages. The work needs the rest."""
_LEAST_LATER_SHARE = 0.1
_DIRECTIVE = re.compile(
    r"\b(?:never|always|not|no|don[’']?t|can[’']?t|cannot|must\w*|should\w*|only|avoid|stop|keep|leave|stick|prefer|"
    r"use|instead|without|unless|until|whenever|every|each|before|remember|ensure|make sure|rules?|forbidden|"
    r"off.limits|from (?:now|here)|going forward)\b",
    re.IGNORECASE,
)
_DIRECTIVE_WORTH = 8
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)
_ENDS, _MOST_DIRECTIVES, _LONGEST_SENTENCE = 2, 12, 500
_SMALL_TALK = words_of(
    "again ahead all alright and any are awesome carry continue cool done fine for far going good got great how "
    "keep looks next nice now okay perfect please proceed progress right sounds start still sure thank thanks that "
    "the then there this well with work yeah yep yes you"
)
_LONGEST_SMALL_TALK = 100
_MOST_NAMED = 8


class Instructions:
    """The user's messages in a history. Of equal ones, the first request and the latest copy count."""

    def __init__(self, history: History, meter: Meter) -> None:
        self._history, self._meter = history, meter
        self._forms: dict[int, tuple[PromptItem, PromptItem]] = {}

    def kept(self, current: int, room: int) -> list[PromptItem]:
        """The earlier messages that stay. They come from the history, so one that had to leave can return."""
        earlier = self._distinct(current)
        kept: dict[int, PromptItem] = {}
        used = 0

        def keep(item: PromptItem, share: float) -> bool:
            nonlocal used
            more = item.tokens - (kept[item.entry].tokens if item.entry in kept else 0)
            if fits := used + more <= share * room:
                kept[item.entry], used = item, used + more
            return fits

        if not earlier:
            return []
        first, *later = earlier
        full, short = self._whole_and_short(first)
        if not keep(full, _FIRST_SHARE):
            keep(short, _FIRST_SHARE)
        share = max(_SHARE, used / max(room, 1) + _LEAST_LATER_SHARE)
        uses = Counter(word for entry in earlier for word in self._history.words(entry.number))
        later.sort(key=lambda entry: (-self._worth(entry, uses), -entry.number))
        for entry in [entry for entry in later if keep(self._whole_and_short(entry)[1], share)]:
            keep(self._whole_and_short(entry)[0], share)
        return list(kept.values())

    def warning(self, current: int, prompt: Iterable[PromptItem]) -> str:
        """Names what the user said and the prompt lacks, for as long as it does."""
        shown = {item.entry for item in prompt if item.kind == "user" and item.form == "whole"}
        earlier = self._distinct(current)
        lost = [e for e in earlier if e.number not in shown and (e is earlier[0] or not is_small_talk(e.text))]
        if not lost:
            return ""
        named = ", ".join(entry.handle for entry in lost[:_MOST_NAMED]) + (", …" if len(lost) > _MOST_NAMED else "")
        first = ", the first request among them" if lost[0] is earlier[0] else ""
        return (
            f"there is no room to keep {len(lost)} of the user's messages word for word{first} ({named}), so an "
            "instruction may be missing. Raise the limit, or `pin` what must stay."
        )

    def requests(self, current: int) -> list[HistoryEntry]:
        """The messages that say what to do, oldest first. The current one stands in if there are none."""
        entries = self._history.entries
        found = [entry for entry in entries if entry.kind == "user" and not is_small_talk(entry.said)]
        return found or [entries[current]]

    def _distinct(self, current: int) -> list[HistoryEntry]:
        users = [entry for entry in self._history.entries if entry.kind == "user"]
        latest = {entry.text: entry for entry in users}
        distinct = (e for e in users if e is users[0] or e is latest[e.text] or e.message.attachments)
        return [entry for entry in distinct if entry.number != current]

    def _worth(self, entry: HistoryEntry, uses: Counter[str]) -> float:
        """For each token. In any language, talk repeats itself, whereas an instruction is said once."""
        if is_small_talk(entry.text):
            return 0
        words = self._history.words(entry.number)
        novelty = len(words) / sum(uses[word] for word in words) if words else 1
        directs = any(map(_directs, _SENTENCE.findall(entry.said)))
        return novelty * (_DIRECTIVE_WORTH if directs else 1) / self._whole_and_short(entry)[1].tokens

    def _whole_and_short(self, entry: HistoryEntry) -> tuple[PromptItem, PromptItem]:
        if entry.number not in self._forms:
            format, full = self._meter.format, whole(entry, self._meter)
            text = "\n".join([*_key_sentences(entry.said), f"[Parts were left out. Handle: {entry.handle}]"])
            message = format.read(format.text_message("user", text))
            short = PromptItem("history", "user", message, self._meter.message(message), entry.number, "clipped")
            self._forms[entry.number] = full, short if short.tokens * 2 < full.tokens else full
        return self._forms[entry.number]


def is_small_talk(text: str) -> bool:
    """Such as "Go on." or "Thanks, looks good". Anything in doubt is not."""
    is_plain = len(text) <= _LONGEST_SMALL_TALK and text.isascii() and not re.search(r"(?i)\d|\bno\b|n't", text)
    return is_plain and words_of(text) <= _SMALL_TALK


def _directs(sentence: str) -> bool:
    return not sentence.endswith("?") and bool(_DIRECTIVE.search(sentence))


def _key_sentences(text: str) -> Sequence[str]:
    """People put their own words before and after what they paste."""
    sentences = [each for each in dict.fromkeys(_SENTENCE.findall(text)) if len(each) <= _LONGEST_SENTENCE]
    directives = list(filter(_directs, sentences))
    half = _MOST_DIRECTIVES // 2
    chosen = {*sentences[:_ENDS], *sentences[-_ENDS:], *directives[:half], *directives[-half:]}
    return [sentence for sentence in sentences if sentence in chosen]
