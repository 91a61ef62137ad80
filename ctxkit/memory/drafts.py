"""Check what a caller wants remembered, and take out what must never be stored: secrets and private spans."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

import msgspec

from ctxkit.arguments import one_of
from ctxkit.memory.anchors import Anchor
from ctxkit.memory.records import Kind
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.notices import gather, warn
from ctxkit_indexers.source import secret_lines

MOST_CHARACTERS = 32_000
SECRET_MARK = "[secret removed]"
PRIVATE_MARK = "[private]"

_PRIVATE_TAG = re.compile(r"<\s{0,9}(/?)\s{0,9}private(?:\s[^<>]{0,200})?>", re.IGNORECASE)
# What a person cannot see and a model can: controls, zero-width spaces, overrides of direction, tag characters.
_UNSEEN = re.compile(
    r"[\0-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\ud800-\udfff\U000e0000-\U000e007f]"
)
_LINE_END = re.compile(r"\r\n?|[\v\f\x85\u2028\u2029]")
_WORD = re.compile(r"\S{16,}")


def cleaned(text: object, what: str, most: int | None = MOST_CHARACTERS) -> str:
    if not isinstance(text, str):
        raise UsageError(f"the {what} must be text, not {type(text).__name__}.")
    if most and len(text) > most:
        raise UsageError(f"the {what} has {len(text):,} characters, and the most is {most:,}. Shorten or split it.")
    visible = _UNSEEN.sub("", _LINE_END.sub("\n", text))
    public = _without_private(visible)
    if public != visible:
        warn("memory", f"a private span was removed from the {what}.")
    safe = _without_secrets(public)
    if safe != public:
        warn("memory", f"a secret was removed from the {what}.")
    return safe.strip()


def cleaned_line(text: object, what: str, most: int | None = 500) -> str:
    return cleaned(" ".join(cleaned(text, what, most).split()), what, None)


def says_nothing(text: str) -> bool:
    return not text.replace(SECRET_MARK, "").replace(PRIVATE_MARK, "").strip()


def _without_private(text: str) -> str:
    """Spans nest, and one that is never closed runs to the end."""
    kept, depth, position = [], 0, 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            kept += [] if depth else [text[position : tag.start()], PRIVATE_MARK]
            depth += 1
        elif depth:
            depth, position = depth - 1, tag.end()
    return "".join(kept) + ("" if depth else text[position:])


def _without_secrets(text: str) -> str:
    """A token goes alone, since a memory is often one line. A secret known only by its context takes its line."""
    text = _WORD.sub(lambda word: SECRET_MARK if _is_token(word[0]) else word[0], text)
    lines = text.split("\n")
    for number in secret_lines(text):
        lines[number - 1] = SECRET_MARK
    return "\n".join(lines)


def _is_token(word: str) -> bool:
    return "-----" not in word and bool(secret_lines(word))  # A private key is found by its header, so that stays.


def composed(text: str, why: str, learned: str) -> str:
    parts = [cleaned(text, "text")]
    if says_nothing(parts[0]):
        raise UsageError("there is nothing to remember: the text is empty, private or a secret. Say it without that.")
    for heading, part in ("Why", cleaned(why, "reason")), ("Learned", cleaned(learned, "lesson")):
        parts += [f"{heading}: {part}"] if part else []
    return cleaned("\n".join(parts), "text", MOST_CHARACTERS)


def topic_key(topic: str | None) -> str | None:
    """Refused, not cleaned, if it holds a secret: two keys that were cleaned alike would overwrite each other."""
    if topic is None:
        return None
    with gather() as removed:
        key = cleaned_line(topic, "topic")
    if removed:
        raise UsageError("a topic cannot hold a secret or a private span. Choose another key.")
    return key.casefold() or None


def stored(anchors: Sequence[Anchor]) -> tuple[dict[str, Any], ...]:
    """As they will be read back, so that the two compare equal."""
    return tuple(msgspec.json.decode(msgspec.json.encode(anchors)))


def checked_kinds(kinds: str | Sequence[str]) -> list[str]:
    listed = [kinds] if isinstance(kinds, str) else list(kinds)
    for kind in listed:
        one_of(kind, "kind of memory", get_args(Kind))
    return listed


def in_utc(time: object, what: str, now: datetime) -> datetime:
    """A span counts from now, and a time without a zone is local."""
    try:
        time = now + time if isinstance(time, timedelta) else time
        if isinstance(time, datetime) and 1970 <= (time := time.astimezone(UTC)).year < 2200:
            return time
    except (OverflowError, ValueError):
        pass
    raise UsageError(f"`{what}` must be a datetime or a timedelta that falls between 1970 and 2200, not {time!r:.60}.")
