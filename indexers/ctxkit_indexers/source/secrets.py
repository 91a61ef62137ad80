"""Find the lines of a text that hold a secret. Files, memories, diffs and traces are all screened here.

One pass finds the cues, such as "pass" or "ghp_", and patterns are tried only there. Every repeat is bounded or
possessive, which keeps the time linear.
"""

import base64
import contextlib
import functools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from ctxkit_indexers.source.credentials import STEMS, named_literals, syntax_of
from ctxkit_indexers.source.cues import Cues
from ctxkit_indexers.source.literals import is_literal, looks_random, wordiness

_Found = Mapping[str, Sequence[int]]
"""The offsets of each cue."""

_PREFIXES = """
    ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt- glptt- glsa_ npm_ hf_ gsk_ r8_ dop_v1_ shpat_ shpss_ shpca_
    lin_api_ whsec_ sk_live_ rk_live_ sk_test_ sk- xai- xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp- AIza GOCSPX- ya29.
    pypi-Ag dckr_pat_ hvs. sq0atp- sq0csp- AGE-SECRET-KEY-1 PMAK- ATATT3 pplx- sbp_ tskey- sntrys_ nvapi-
""".split()  # noqa: SIM905
_TOKEN_CUES = [*map(str.lower, _PREFIXES), "akia", "asia", "sg.", "eyj", "slack.com", "/webhooks/", ":aa", "dapi"]
_TOKEN = re.compile(
    rf"""(?<![A-Za-z0-9])(?:AKIA|ASIA)(?P<aws>[A-Z0-9]{{16}})(?![A-Za-z0-9])
    |(?:(?<![A-Za-z0-9])(?:{"|".join(map(re.escape, _PREFIXES))}|SG\.[\w-]{{22}}\.|dapi(?=[\da-f]{{32}})
            |eyJ[\w-]{{10,200}}+\.eyJ[\w-]{{10,4000}}+\.|slack\.com/services/T\w{{6,14}}/B\w{{6,14}}/)
        |/webhooks/\d{{15,22}}/|(?<=\d{{8}}):AA
    )(?P<body>[\w-]{{20,400}})""",
    re.VERBOSE | re.ASCII,
)
_JOINED_WORDS = re.compile(r"[a-z]*+\d*+(?:[-_][a-z]*+\d*+)++")  # Such as a CSS class that starts with "sk-".
_VALUE = r"""["']?(?P<value>[^\s"'`]{3,200}+)"""
_OPTIONS = r"\w{0,9} (?:[^\n|;]|(?<=\\)\n){0,300}?(?<=\s)"
_STRING = r"""\s{0,40}[b@]?["'](?P<value>[^\s"']{3,200}+)["']"""
_LAST_STRING = rf"{_STRING}(?=\s{{0,9}}(?:\)|\.to|, ?(?:algorithm|\{{)))"
_LOGIN = r"""(?: ?[=:] ?)?\((?:[^()\n,]{1,100}, ?)?\s{0,40}["'][^\s"']{1,80}["'],"""
_PASSWORD_AFTER = {
    "://": r"""[^\s:/@"']{0,100}+:(?!\d{1,5}[/?])(?P<value>[^\s/"'`]{3,200})@[\w\[${]""",
    "jdbc:oracle:": r"\w{3,4}:\w{1,40}/(?P<value>[^\s@]{3,100})@",
    "fied ": r"""(?:with \w{1,40} )?by (?:password )?["'](?P<value>[^\n"']{3,200})""",
    " pass:": rf"(?<![a-z]{{9}} pass:)(?=\w){_VALUE}",
    "curl": rf"""{_OPTIONS}(?:-[a-z]{{0,4}}u|--(?:proxy-)?user)[ =]?["']?[^\s:]{{0,80}}:{_VALUE}""",
    "redis-cli": rf"{_OPTIONS}-a {_VALUE}",
    "echo ": r"""["']?\w{1,40}:(?P<value>[^\s"']{3,200})["']? ?\| ?(?:sudo )?chpasswd""",
    "mysql": rf"{_OPTIONS}(?-i:-p){_VALUE}",
    "mariadb": rf"{_OPTIONS}(?-i:-p){_VALUE}",
    **dict.fromkeys(("sshpass", " login", "mongosh", "mongodump", "sqlcmd"), rf"{_OPTIONS}-p {_VALUE}"),
    **dict.fromkeys(("auth", "credential", "login", "getconnection"), rf"\w{{0,14}}{_LOGIN}{_LAST_STRING}"),
    **dict.fromkeys(("mysqli", " pdo"), rf"(?:_connect)?{_LOGIN}{_STRING}"),
    **dict.fromkeys(
        ("jwt.", "hmac"), rf"(?:sign|verify|encode|decode)?\((?:[^()\n,]{{1,99}}|\{{.{{1,99}}?\}}),{_LAST_STRING}"
    ),
}
"""Passwords that only their place gives away, in a URL, a command or a call: the cue, and what follows it."""
_RANDOM_AFTER = {"://": r"(?P<value>\w{20,200}+):?@", "bearer ": _VALUE, "&sig=": r"(?P<value>[\w%+/=-]{16,300})"}
_BEFORE_GO_ADDRESS = re.compile(r"""\w:([^\s:"'`]{3,100})@tcp\(""")
_ENCODED_HEADER = "ls0tls1crudjti"  # "-----BEGIN " in base64, in lower case.
_CUES = Cues([*STEMS, *_TOKEN_CUES, *_PASSWORD_AFTER, *_RANDOM_AFTER, "@tcp(", _ENCODED_HEADER, "-beg"])
_KIND_SECRET = re.compile(r"""kind"?: ["']?Secret\b""")
_SECRET_DATA = re.compile(
    r"""^(?P<indent>[ ]*+)"?(?:data|stringData)"?:[ {]*+\r?\n(?P<body>(?:(?P=indent)[ ].*+\n?|\r?\n)++)""", re.M
)
_ENTRY = re.compile(r"""^ ++(?!#)(?:"?[\w.-]++"?:(?: ++|\r?$))?+["']?(.*)""", re.MULTILINE)
_CELL_TEXT = re.compile(r"""\s*+(?:"source": ?\[?)?("(?:[^"\\]|\\.)*+")\]?,?\s*""")
_KEY_HEADER = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{32}")
_KEY_PREAMBLE_LINES = 5  # Encrypted and PGP keys have fields and a blank line before their data.


def secret_lines(text: str, name: str = "") -> tuple[int, ...]:
    """Sorted, and counted from 1. The file's name or path, if there is one, tells how its values are written."""
    if name[-6:].lower() == ".ipynb":
        return _in_notebook(text)
    if "\\" in text:  # Code or JSON inside a string.
        text = text.replace('\\"', '"')
    lowered = text.encode("ascii", "replace").lower().decode()  # One character for each, so offsets agree.
    found = _CUES.find(lowered)
    offsets = {
        *named_literals(text, lowered, found, syntax_of(name)),
        *_tokens(text, found),
        *_unnamed_passwords(text, lowered, found),
        *(_in_kubernetes_secrets(text) if "secret" in found else ()),
        *(_in_private_keys(text) if "-beg" in found else ()),
    }
    lines, line = set(), 1
    for previous, offset in pairwise([0, *sorted(offsets)]):
        line += text.count("\n", previous, offset)
        lines.add(line)
    return tuple(sorted(lines))


def _in_notebook(text: str) -> tuple[int, ...]:
    """Screen the cells as their author sees them, and name the lines of the JSON."""
    decoded, numbers = [], list[int]()
    for number, line in enumerate(text.split("\n"), 1):
        if cell := _CELL_TEXT.fullmatch(line):
            with contextlib.suppress(ValueError):
                line = json.loads(cell[1]).removesuffix("\n")
        decoded.append(line)
        numbers += [number] * (line.count("\n") + 1)
    return tuple(sorted({numbers[line - 1] for line in secret_lines("\n".join(decoded))}))


def _tokens(text: str, found: _Found) -> Iterator[int]:
    """Tokens of a known shape, and private keys in base64."""
    for cue in found.keys() & _TOKEN_CUES:
        yield from (at for at in found[cue] if (token := _TOKEN.match(text, at)) and _is_real(token))
    for at in found.get(_ENCODED_HEADER, ()):
        with contextlib.suppress(ValueError):
            if b"PRIVATE KEY" in base64.b64decode(text[at : at + 56]):
                yield at


def _is_real(token: re.Match[str]) -> bool:
    if token["aws"]:
        return not token["aws"].endswith("EXAMPLE") and len(set(token["aws"])) > 5
    body = token["body"]
    if _JOINED_WORDS.fullmatch(body) or re.search(r"(?i)example|your|x{8}", body):
        return False
    return len(set(body)) > 8 and wordiness(body) < 0.8


def _unnamed_passwords(text: str, lowered: str, found: _Found) -> Iterator[int]:
    for rules in (_PASSWORD_AFTER, _RANDOM_AFTER):
        for cue in found.keys() & rules.keys():
            for at in found[cue]:
                match = lowered.startswith(cue, at) and _compiled(rules[cue]).match(text, at + len(cue))
                if match and is_literal(match["value"]) and (rules is _PASSWORD_AFTER or looks_random(match["value"])):
                    yield match.start("value")
    for at in found.get("@tcp(", ()):
        if (match := _BEFORE_GO_ADDRESS.search(text, max(at - 102, 0), at + 5)) and is_literal(match[1]):
            yield at


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Most are never needed, and compiling them all would delay every command."""
    return re.compile(pattern, re.IGNORECASE)


def _in_kubernetes_secrets(text: str) -> Iterator[int]:
    """Every value of a Secret, whatever its name."""
    if not _KIND_SECRET.search(text):
        return
    start = 0
    for document in text.split("\n---"):
        if _KIND_SECRET.search(document) and not re.search(r"""kind"?: ["']?ConfigMap""", document):
            for data in _SECRET_DATA.finditer(document):
                entries = _ENTRY.finditer(document, *data.span("body"))
                yield from (start + entry.start() for entry in entries if is_literal(entry[1][:300].rstrip("\"', \r")))
        start += len(document) + len("\n---")


def _in_private_keys(text: str) -> Iterator[int]:
    """Every line from a header to its footer. A header with no data after it is code that handles keys."""
    position = 0
    while header := _KEY_HEADER.search(text, position):
        starts, has_material, position = [], False, header.end()
        start, idle = header.start(), 0
        while start < len(text) and idle <= (1 if has_material else _KEY_PREAMBLE_LINES):
            end = text.find("\n", start) + 1 or len(text)
            starts.append(start)
            material = _KEY_MATERIAL.search(text, start, end) is not None
            has_material, idle = has_material or material, 0 if material else idle + 1
            if start == header.start():
                position = end
            if text.find("-----END", start, end) >= 0:
                break
            if has_material and text.find("-----END", end, end + 200) >= 0:
                idle = 0  # The last lines of data are short.
            start = end
        if has_material:
            yield from starts
            position = max(position, starts[-1])
