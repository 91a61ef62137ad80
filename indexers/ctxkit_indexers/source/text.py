"""Turn bytes into the text that their author saw. Every reader of a user's file comes through here."""

import codecs
import logging
import re

from ctxkit_indexers.source.records import Skip

BINARY = Skip("binary")
_HEAD_CHARACTERS = 8192
_INTACT_PER_FAULT = 3
"""Characters beyond ASCII. Text in another encoding forms some by chance, but far fewer than it has faults."""
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f]")

# Beautiful Soup logs a warning for every empty or binary file, which Python would print if no one handled it.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def encoding_of(data: bytes) -> str:
    """A guess needs an import of 0.13 s, so the index keeps each file's answer and a pack does not ask again."""
    # UTF-16 with no byte order mark is often valid UTF-8 too, but text in UTF-8 holds no NUL.
    if b"\0" not in data and _is_utf8(data):
        return "utf-8"
    from bs4 import UnicodeDammit

    return UnicodeDammit(data).original_encoding or "utf-8"


def _is_utf8(data: bytes) -> bool:
    """Even with a few damaged bytes, for which a guess would garble every other character beyond ASCII."""
    try:
        data.decode()
    except UnicodeDecodeError:
        intact = data.decode(errors="ignore")
        faults = len(data.decode(errors="replace")) - len(intact)
        return len(intact) - len(intact.encode("ascii", "ignore")) >= _INTACT_PER_FAULT * faults
    return True


def is_surely_binary(data: bytes) -> bool:
    """Whether its head holds a NUL in any encoding, even UTF-32. Most binary files are so spared a guess."""
    return b"\0" in data and 0 in memoryview(data)[: min(len(data), _HEAD_CHARACTERS) // 4 * 4].cast("I")


def to_text(data: bytes, encoding: str = "") -> str:
    """The text, without a byte order mark. `encoding` is what `encoding_of` said of these bytes, if that is known."""
    return data.removeprefix(codecs.BOM_UTF8).decode(encoding or encoding_of(data), "replace").removeprefix("\ufeff")


def decode(data: bytes, encoding: str = "") -> str | Skip:
    """Like `to_text`, for a file that may be binary."""
    text = to_text(data, encoding)
    head = text[:_HEAD_CHARACTERS]
    return BINARY if "\0" in text or len(_CONTROL.findall(head)) > 2 + len(head) // 25 else text


def lines_of(text: str) -> list[str]:
    """Lines as git counts them, without their endings."""
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return [line.removesuffix("\r") for line in lines] if "\r" in text else lines


def with_unix_line_ends(text: str) -> str:
    """For settings and data, where a lone CR ends a line too. It does not in source code, whose lines are git's."""
    return re.sub(r"(?<!\r)\r+\n|\r", "\n", text)
