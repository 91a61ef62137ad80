"""Read a listed file, which may have turned into anything since it was listed."""

import codecs
import os
import re
import stat
from functools import lru_cache
from pathlib import Path

from ctxkit_indexers.source import skips
from ctxkit_indexers.source.records import Skip, SourceRules

_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
_FILE = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOCTTY", 0) | getattr(os, "O_BINARY", 0)
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | getattr(os, "O_DIRECTORY", 0)
_CAN_DESCEND = bool(_NO_FOLLOW) and os.open in os.supports_dir_fd
_OUTSIDE = Skip("outside the root")


def read_bytes(root: Path, path: str, rules: SourceRules) -> bytes | Skip:
    parts = path.split("/")
    if ".." in parts or "" in parts or os.path.splitdrive(path)[0] or (os.sep != "/" and os.sep in path):
        return _OUTSIDE
    if skips.is_secret(path):
        return Skip(skips.SECRET)
    try:
        opened = _open(root, parts, rules.follow_links)
        if isinstance(opened, Skip):
            return opened
        try:
            return _read(opened, skips.size_limit(path, rules))
        finally:
            os.close(opened)
    except (FileNotFoundError, NotADirectoryError):
        return Skip("vanished")
    except (OSError, ValueError):
        return Skip(skips.UNREADABLE)


def read_whole(path: str) -> bytes | None:
    """A file of git's, or an ignore file. None unless it is a readable regular file of a plausible size."""
    try:
        descriptor = os.open(path, _FILE)
        try:
            data = _read(descriptor, 1 << 28)
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        return None
    return None if isinstance(data, Skip) else data


def _open(root: Path, parts: list[str], follow_links: bool) -> int | Skip:
    if _CAN_DESCEND:
        try:
            return _open_through_no_link(root, parts)
        except FileNotFoundError:
            raise
        except OSError:
            pass  # Probably a link, though systems differ in how they say so.
    target = Path(os.path.realpath(root.joinpath(*parts)))
    if not follow_links and not target.is_relative_to(os.path.realpath(root)):
        return _OUTSIDE
    if skips.is_secret(target.as_posix()):
        return Skip(skips.SECRET)
    return os.open(target, _FILE | _NO_FOLLOW)


def _open_through_no_link(root: Path, parts: list[str]) -> int:
    """One step at a time, so that no link can be swapped in between a check and the opening."""
    folder = os.open(root, _FOLDER)
    try:
        for part in parts[:-1]:
            parent, folder = folder, os.open(part, _FOLDER | _NO_FOLLOW, dir_fd=folder)
            os.close(parent)
        return os.open(parts[-1], _FILE | _NO_FOLLOW, dir_fd=folder)
    finally:
        os.close(folder)


def _read(descriptor: int, limit: int) -> bytes | Skip:
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        return Skip(skips.NOT_REGULAR)
    if status.st_size > limit:
        return Skip(skips.too_large(limit))
    data = os.read(descriptor, status.st_size + 1)
    if len(data) != status.st_size:  # It is being written, or the read was cut short.
        while len(data) <= limit and (more := os.read(descriptor, 1 << 20)):
            data += more
    return data if len(data) <= limit else Skip(skips.too_large(limit))


# Turn a file's bytes into the text that its author saw.

_BINARY = Skip("binary")
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # Before UTF-16's, which it starts with.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_HEAD = 8192
_CONTROLS = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])
_CODING_LINE = re.compile(rb"(?:[ \t\f]*(?:#[^\n]*)?\r?\n)??[ \t\f]*#[^\n]*?coding[:=][ \t]*([-\w.]+)")
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]*?encoding=["']([-\w.]+)""")
_NOT_CHARSETS = frozenset({"unicode-escape", "raw-unicode-escape", "utf-7", "idna", "punycode"})


def decode(name: str, data: bytes) -> str | Skip:
    for bom, encoding in _BOMS:
        if data.startswith(bom):
            text = data.decode(encoding, errors="replace")
            return _BINARY if "\0" in text else text
    if b"\0" in data:
        return _bare_utf16(data)
    head = data[:_HEAD]
    if len(head) - len(head.translate(None, _CONTROLS)) > 2 + len(head) // 25:
        return _BINARY
    try:
        return data.decode()  # Even against a coding line: text in other encodings is hardly ever valid UTF-8.
    except UnicodeDecodeError:
        return _as_declared(name, data) or guess_text(data)


def lines_of(text: str) -> list[str]:
    """Lines as git counts them, without their endings."""
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return [line.removesuffix("\r") for line in lines] if "\r" in text else lines


def _bare_utf16(data: bytes) -> str | Skip:
    """Mostly-ASCII UTF-16 with no BOM is the one kind of text that holds NUL bytes."""
    for encoding, high_bytes in (("utf-16-le", data[1:_HEAD:2]), ("utf-16-be", data[0:_HEAD:2])):
        if len(high_bytes) >= 8 and high_bytes.count(0) > 0.7 * len(high_bytes):
            try:
                text = data.decode(encoding)
            except UnicodeDecodeError:
                continue
            if not re.search(r"[\x00-\x08\x0e-\x1a]", text):
                return text
    return _BINARY


def _as_declared(name: str, data: bytes) -> str | None:
    head = data[:512]
    has_coding_line = name.lower().endswith((".py", ".pyi", ".pyw", ".pyx", ".rb")) or head.startswith(b"#!")
    if not (declared := (_CODING_LINE if has_coding_line else _XML_DECLARATION).match(head)):
        return None
    try:
        encoding = codecs.lookup(declared[1].decode()).name
        text = None if encoding in _NOT_CHARSETS else data.decode(encoding)
    except (LookupError, ValueError):
        return None
    return text if text and text.count("\n") == data.count(b"\n") else None


# Guess the encoding of text that is not UTF-8.
#
# Source code is ASCII but for a few comments, too little for a statistical detector. So the common encodings are told
# apart by whether the result is made of each language's everyday characters, and the detector gets what is left.

_SAMPLE_BYTES = 16_384
_EVERYDAY_SHARE = 0.85
# For each encoding, the two-byte codes of punctuation, kana, hangul and the first level of ideographs.
_EVERYDAY = {
    "cp932": ((0x8140, 0x8396), (0x889F, 0x9872)),
    "cp949": ((0xA1A1, 0xA3FE), (0xB0A1, 0xC8FE)),
    "gb18030": ((0xA1A1, 0xA3FE), (0xB0A1, 0xD7F9)),
    "euc_jp": ((0xA1A1, 0xA5F6), (0xB0A1, 0xCFD3)),
    "cp950": ((0xA140, 0xA3BF), (0xA440, 0xC67E)),
}
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_KANA = re.compile(r"[\u3041-\u30ff]")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_INSIDE_LATIN_WORD = re.compile(r"(?<=[A-Za-z])[^\x00-\x7f]|[^\x00-\x7f](?=[a-z])")
# Windows-1252 leaves five bytes undefined, which keep their Latin-1 meaning.
_WINDOWS_1252 = {code: bytes([code]).decode("cp1252", errors="ignore") or chr(code) for code in range(0x80, 0xA0)}


def guess_text(data: bytes) -> str:
    """Every encoding tried agrees with ASCII on line ends, so a wrong guess still keeps the line numbers."""
    sample = _sample(data)
    encoding = _damaged_utf8(sample) or _east_asian(sample) or _other_alphabet(sample)
    if encoding and (text := data.decode(encoding, errors="replace")).count("\n") == data.count(b"\n"):
        return text
    return data.decode("latin-1").translate(_WINDOWS_1252)


def _sample(data: bytes) -> bytes:
    sample = b"\n".join(line for line in data.split(b"\n") if not line.isascii())
    return sample if len(sample) <= _SAMPLE_BYTES else sample[: sample.find(b"\n", _SAMPLE_BYTES) + 1 or None]


def _damaged_utf8(sample: bytes) -> str | None:
    text = sample.decode(errors="replace")
    return "utf-8" if len(_NON_ASCII.findall(text)) >= 5 * text.count("\ufffd") else None


def _east_asian(sample: bytes) -> str | None:
    scores: dict[str, float] = {}
    for encoding in _EVERYDAY:
        try:
            text = sample.decode(encoding)
        except UnicodeDecodeError:
            continue
        wide = _NON_ASCII.findall(text)
        share = sum(_is_everyday(character, encoding) for character in wide) / max(1, len(wide))
        # A Western accent or quote swallows the next letter, and so leaves lone ideographs inside Latin words.
        lone = not re.search(r"[^\x00-\x7f]{2}", text)
        if share < _EVERYDAY_SHARE or (lone and (_INSIDE_LATIN_WORD.search(text) or _lone_bytes(sample))):
            continue
        if encoding == "cp949" and (len(wide) < 6 or not re.search(r"[\uac00-\ud7a3] [\uac00-\ud7a3]", text)):
            continue  # Hangul shares its codes with half of everyday Chinese, but is written with spaces.
        scores[encoding] = share + (0.1 if encoding in ("cp932", "euc_jp") and _KANA.search(text) else 0)
    return max(scores, key=scores.__getitem__, default=None)


def _lone_bytes(sample: bytes) -> bool:
    return all(len(run) == 1 for run in _HIGH_RUN.findall(sample))


@lru_cache(maxsize=1 << 14)
def _is_everyday(character: str, encoding: str) -> bool:
    code = int.from_bytes(character.encode(encoding, errors="ignore"))
    if encoding in ("gb18030", "cp949") and code & 0xFF < 0xA1:
        return False
    return any(first <= code <= last for first, last in _EVERYDAY[encoding])


def _other_alphabet(sample: bytes) -> str | None:
    """Western text has accents among plain letters. Whole words of high bytes are another script."""
    runs = [len(run) for run in _HIGH_RUN.findall(sample)]
    if 2 * sum(run for run in runs if run >= 3) <= sum(runs):
        return None
    from charset_normalizer import from_bytes

    words = b" ".join(re.findall(rb"(?:[\x80-\xff][\x40-\x7e]?)+", sample))
    choices = [*_EVERYDAY, "cp1251", "koi8_r", "cp866", "cp1253", "cp1255", "cp1256", "cp874", "cp1252"]
    best = from_bytes(words, cp_isolation=choices, preemptive_behaviour=False).best()
    return best.encoding if best else None


# Reasons to skip a file that show in its text.

MINIFIED, GENERATED = GUESSES = Skip("minified"), Skip("generated")
"""The verdicts that a user may overrule."""

_HEAD_CHARS = 2500  # Room for a licence above the marker.
_LONG_LINE = 1000
_PROSE = (".md", ".markdown", ".mdx", ".rst", ".txt", ".adoc", ".tex", ".org", ".po")
_NEVER_MINIFIED = (".py", ".pyi", ".rb", ".go", ".rs", ".java", ".kt", ".scala", ".swift", ".cs", ".c", ".cpp", ".sh")
_DOCSTRING_LINES = 10  # A marker opens a docstring. Further down it is a quotation.
_WRAPPED_SENTENCE = re.compile(r" (this|that|these|the|an|a|is|are|was|been|of|for|in|to|and|or|any|all) *\r?\n\W*")
_COMMENT = re.compile(r"""\s*(?:#|//|/\*|\*|--|;|%|<!--|<\?|\(\*|\{-|\.\. |["']|$)""")
_BLOCK_ENDS = {"/*": "*/", "<!--": "-->", '"""': '"""', "'''": "'''"}
_BY_MACHINE = r"(?:auto(?:matically)?[- ]?|machine[- ])"
_GENERATED = re.compile(
    rf"""^\W*(?:@generated\b|<auto-?generated
    |(?:(?:warning|note|notice|caution|attention|important)\W+)?(?:
        (?:this\ (?:source\ |header\ )?(?:file|code|module|header)|this)\ (?:is|was|has\ been)\ (?:an?\ )?
            (?:{_BY_MACHINE}generated
            |generated\ (?:automatically|by|from|with|using|file|code))
        |{_BY_MACHINE}generated\ (?:by|from|file|code)\b
        |generated\ by\ (?:the\ protocol\ buffer|cython|gnu\ autoconf)
        |a\ bison\ parser,\ made\ by
    ))""",
    re.MULTILINE | re.VERBOSE,
)
_SAYS_GENERATED = re.compile(
    rf"^\W*(?:(?:do not|don't) (?:edit|modify)\W+)?(?:code |file )?{_BY_MACHINE}?generated\b", re.M
)
_FLEX = re.compile(r"^/\* a lexical scanner generated by flex \*/\s+#define flex_scanner", re.MULTILINE)
_HANDS_OFF = re.compile(r"(?:do not|don't|never) (?:\w+ )?(?:edit|modify|change)|will be (?:lost|overwritten)")
_KEY_START = re.compile(r"\s*(?:-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY|PuTTY-User-Key-File-\d|AGE-SECRET-KEY-1)")
_CREDENTIALS = re.compile(r'"private_key"\s*:\s*"-----BEGIN|"type"\s*:\s*"authorized_user"')
_AWS_PROFILE = re.compile(r"^aws_secret_access_key *= *[A-Za-z0-9/+]{40}\s*$", re.MULTILINE)


def screen(name: str, text: str, keep: bool = False) -> Skip | None:
    name, head = name.lower(), text[:_HEAD_CHARS]
    if head.startswith("version https://git-lfs.github.com/spec/"):
        return Skip("Git LFS pointer")
    if _is_credential_file(head):
        return Skip(skips.SECRET)
    if keep or name.endswith(".ipynb"):  # A notebook's long lines are outputs.
        return None
    if _is_minified(name, text):
        return MINIFIED
    return GENERATED if _is_generated(name, head.lower()) else None


def _is_credential_file(head: str) -> bool:
    first = head.lstrip()[:1]
    return bool(
        _KEY_START.match(head)
        or (first == "{" and _CREDENTIALS.search(head))
        or (first == "[" and _AWS_PROFILE.search(head))
    )


def _is_minified(name: str, text: str) -> bool:
    if name.endswith((".min.js", ".min.mjs", ".min.css")):
        return True
    if len(text) < 2 * _LONG_LINE or len(text) < 200 * text.count("\n"):
        return False
    # Prose may be written with one line a paragraph, and code with one line a formula.
    longest = 20 * _LONG_LINE if name.endswith(_PROSE + _NEVER_MINIFIED) or "." not in name else _LONG_LINE
    return 2 * sum(len(line) for line in text.split("\n") if len(line) > longest) > len(text)


def _is_generated(name: str, head: str) -> bool:
    if "generated" not in head and "bison" not in head:
        return False
    if name == "schema.rb":
        return False  # Rails writes it, but it is the one place that shows the database as it is now.
    if _FLEX.search(head):
        return True
    if name.startswith("."):
        return False  # A tool may start a settings file, but people keep it.
    if name.endswith(_PROSE) and not head.startswith(("<!--", ".. ")):
        return False
    header = _WRAPPED_SENTENCE.sub(r" \1 ", _opening_comments(head))
    return bool(_GENERATED.search(header) or (_SAYS_GENERATED.search(header) and _HANDS_OFF.search(header)))


def _opening_comments(head: str) -> str:
    """The comments before the first code. A generator's own source has its marker further down, in a string."""
    comments, block_end, in_block = [], None, 0
    for line in head.split("\n"):
        rest = line.strip()
        if block_end is None:
            if not _COMMENT.match(line):
                break
            for start, end in _BLOCK_ENDS.items():
                if rest.startswith(start):
                    block_end, rest = end, rest[len(start) :]
                    break
        in_block = in_block + 1 if block_end in ('"""', "'''") else 0
        if block_end and block_end in rest:
            block_end = None
        if line.strip() and in_block <= _DOCSTRING_LINES:
            comments.append(line)
    return "\n".join(comments)
