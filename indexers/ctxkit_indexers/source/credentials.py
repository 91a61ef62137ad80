"""Find the literals that a text gives to a credential's name, in settings, code, markup and commands.

A quick search finds each name, one pattern reads what is given to it, and only then is the name judged.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto

from ctxkit_indexers.source.literals import is_literal, is_unlike_code, looks_random


class Syntax(Enum):
    """What an unquoted word after `password =` is."""

    SETTINGS = auto()
    """A literal."""
    CODE = auto()
    """A variable or a type, unless it stands in a string or a comment."""
    TRANSLATIONS = auto()
    """A label for a form, as a quoted word is too."""
    UNKNOWN = auto()
    """Either, as in prose."""


_SYNTAXES = {
    Syntax.TRANSLATIONS: r"(?:^|[._-])(?!db|ci|qa|my|pg|mq|ui)[a-z]{2}(?:[_-][a-z]{2})?\.(?:json|ya?ml|properties)$"
    r"|\.(?:po|resx|xlf|strings|arb)$|^strings\.xml$",
    Syntax.SETTINGS: r"\.(?:ya?ml|properties|ini|cfg|cnf|conf|config|sh|bash|zsh|bat|cmd|service|mk|xml|http)"
    r"(?:\.(?:j2|tmpl|tpl|dist|example|sample|template))?$|^\.(?:env|\w+rc$)|\.env\.|(?:docker|container|make"
    r"|proc)file(?!\.[a-z]{2}$)",
    Syntax.CODE: r"\.(?:pyi?|[cm]?[jt]sx?|go|rs|java|kts?|scala|swift|cs|c|h|[ch]pp|cc|rb|php|exs?|dart|lua|tf|vue)$",
}
STEMS = ("pass", "pwd", "_pw", "otpw", "ndpw", "secret", "token", "key", "auth", "cred")
_REST_OF_NAME = re.compile(
    # To save time, it passes over a bare `key` or `token` that has nothing long enough to be random after it.
    r"""(?!(?<![\w-])(?:key|token)s?\b(?![^\n]{0,60}?[\w+/-]{16}|\W{0,9}\n))"""
    r"""[\w-]{3,36}+(?=["'`\]>(\[]|[ \t]*+[:=?|<,]|[ \t]++\S|\s++value:)"""
)
_ORDINARY = re.compile(r"[A-Za-z_.]{0,7}\W*$|[a-z_.]*(?:[A-Z][a-z_.]+)*\W*$|[\w.]+[(\[<]")
_QUOTED = r"""(?:[bru@nl]|u8|r\#)?(?P<quote>\"\"\"|'''|["'`])(?P<quoted>(?:(?!(?P=quote))[^\\\n]|\\.){0,300}+)"""
_GIVEN = re.compile(
    rf"""(?:
        # The name is a value itself, and a sibling holds the credential: XML, Kubernetes, Terraform, property lists.
        ["']?(?:,?\s{{1,80}}["']?|</\w{{1,20}}>\s{{0,80}}<|,["']?)(?:\w{{0,9}}-?value
            |string(?=>))["']?[ ]?[:=>][ ]{{0,9}}
      | "[ ]?\{{[^{{}}]{{0,300}}?\bdefault[ ]{{0,20}}=[ ]?(?=")
      | (?:["']|[ ][\w:]{{1,20}}="[^"\n]{{0,60}}")?>\s{{0,80}}(?:<value>)?(?:<!\[CDATA\[)?
          (?P<element>[^<>\s][^<>\n]{{0,300}}?)(?:\]\]>)?\s{{0,80}}</
      | ["'`]?[\])]{{0,2}}[ \t]{{0,40}}
        (?:(?::[ ]?[&\w][\w.<>\[\]|?&' ]{{1,30}}?|[ ]string|[ ]as[ ]string|\[\d{{0,4}}\]
            |\{{[ ]?get;[ \w;]{{0,20}}\}})[ ]{{0,9}}(?==[^=>]))?
        (?P<operator>[!=]==?|=>|:-(?!\s)|(?:[:?]|\|\||\?\?)?=|<-|\|\||\?\?|\?:|or(?=[ ])|:(?!:)|(?<=["']),
            |(?<=\w)\(|is:?(?=[ ])|(?<=[ \t]))
        (?:[ \t]{{0,40}}(?P<block>(?:[|>][-+\d]{{0,2}}|\"\"\"|'''|<<[-~]?['"]?[A-Z]+['"]?
            |[(\\])?\r?\n)\s{{0,80}}|[ \t]{{0,40}})
        (?:[&!]{{1,2}}(?:str|binary)[ ]|&\w{{1,40}}[ ]
          |(?:new[ ])?(?:secret\w{{0,9}}|some|string(?:::from)?|\[\]byte|buffer\.from|field|aws\.string)\((?:default=)?
          |convertto-securestring[ ](?:-string[ ])?|default=|(?<=\()(?=["']))?
    )(?(element)|(?:{_QUOTED}|(?P<bare>(?:(?:bearer|basic|token)[ ])?[^\s"'`]{{3,300}}+)))""",
    re.VERBOSE | re.IGNORECASE,
)
_NAME_BEFORE = re.compile(r"[\w.-]*")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_VARIANT = (
    r"(?: (?:prod|production|live|dev|test|staging|local|value|data|base|b|hex|str|string|plain|raw"
    r"|default|old|new|admin|root|db|confirmation|v))*$"
)
_CREDENTIAL = re.compile(
    r"(?:pass ?(?:word|wd|phrase|code)|pwd|secret|\bpw|rootpw|bindpw|authorization|masterauth"
    r"|(?:^|db|user|admin|root|smtp|mail|ftp|ssh|sql|pg|redis|mongo|mq|ldap|auth|proxy|store|key|require|become"
    r"|default|api|app) ?pass"
    r"|(?:api|access|secret|private|signing|encryption|master|account|auth|license|client|app|jwt|hmac|aes"
    r"|subscription|shared) ?key"
    r"|(?:api|access|auth|refresh|bearer|bot|secret|private|deploy|admin|git ?hub|git ?lab|gh|slack|npm|vault"
    r"|discord|telegram) ?token)" + _VARIANT
)
_PERHAPS = re.compile(r"(?:pass|password|passwd|pwd|secrets?|tokens?|keys?|auth|credentials?|creds)\b")
_ABOUT_ONE = re.compile(
    r"\b(?:public|pub|publishable|site|cache|idempotency|partition|primary|foreign|sort|page|gpg)\b ?(?:key|token)"
    r"|\b(?:ids?|hash|hashed|digest|sha|checksum|fingerprint|url|uri|name|file|path|dir|type|pattern|regex"
    r"|chars|alphabet|ref|arn|guid)$"
)
_LABEL = re.compile(
    r"\b(?:is|has|use|show|hide|forgot|reset|change|invalid|wrong|missing|enter|label|error|err|msg|existing"
    r"|tls|no|ask)\b"
)
_SCHEME = re.compile(r"^(?:bearer|basic|token|digest)(?: +|$)", re.IGNORECASE)
_SENTENCE = re.compile(
    r"^[A-Z(].* | .*[.:?!] ?$|:\s*$|^\s|\s$| (?:the|to|of|is|for|or|not|a) |[=|,(].* |(?i:password.* "
    r"| .*password)|^[a-z]+\|[a-z]"
)
_SETS = re.compile(r"(?:define|env|get|fetch|put|set|add|config|default|property|header|var)\w*[ ]?\(\s*[\"']$", re.I)
_COMMAND = re.compile(
    r"(?:^\s*(?:ENV|ARG|set(?:env|x)?(?: -\w+)?)?|\b(?:login \S+|(?:config|configure) set|enable|username \S+))\s*$"
)
_STRING_OR_COMMENT = re.compile(r"""["'`](?:[^"'`]*[;?& ])?$|(?:#|//|^\s*\*)""")
_END_OF_BARE = re.compile(r"[;&][\w ]+=.*|[;,)}\\]+$|\\n.*|</.*")
_PARAMETER = re.compile(r"(?:[;?&]\w+|; P\w+|\b(?P<variable>[A-Z_]{6,}))\Z")
_OPENS_A_BLOCK = "|>\"'<"
_BLOCK_LINE = re.compile(r"[^\n]*\n([ \t]*)(?=[^\s\"'])")


@functools.lru_cache(maxsize=1024)
def syntax_of(name: str) -> Syntax:
    name = name.rpartition("/")[2].lower()
    return next((syntax for syntax, pattern in _SYNTAXES.items() if re.search(pattern, name)), Syntax.UNKNOWN)


def named_literals(text: str, lowered: str, stems: Mapping[str, Sequence[int]], syntax: Syntax) -> Iterator[int]:
    """An offset in each line that holds one. `lowered` is the text in lower case, and `stems` says where names are."""
    for stem in stems.keys() & STEMS:
        for at in stems[stem]:
            found = lowered.startswith(stem, at) and _REST_OF_NAME.match(lowered, at)
            if not found or not (given := _GIVEN.match(text, found.end())):
                continue
            if (group := _value_group(given, syntax)) and _is_credential(text, found, given, group, syntax):
                yield given.start(group)
                if given["block"] and given["block"][0] in _OPENS_A_BLOCK:
                    yield from _rest_of_block(text, given.start(group))


def _value_group(given: re.Match[str], syntax: Syntax) -> str:
    """Most matches are ordinary words and variables, which are turned away here at little cost."""
    if given["bare"] is None:
        return "quoted" if given["quoted"] else "element" if given["element"] else ""
    if syntax is Syntax.SETTINGS or given["operator"] is None or _is_parameter(given, syntax):
        return "bare"
    return "bare" if not _ORDINARY.match(given["bare"]) and is_unlike_code(_bare(given)) else ""


def _is_parameter(given: re.Match[str], syntax: Syntax) -> bool:
    """Whether it is `name=value` in a connection string, a URL's query or a shell's environment."""
    if given["operator"] != "=" or given.start("bare") != given.start() + 1:
        return False
    name = _PARAMETER.search(given.string, max(given.start() - 40, 0), given.start())
    return name is not None and not (name["variable"] and syntax is Syntax.CODE)


def _bare(given: re.Match[str]) -> str:
    return _SCHEME.sub("", _END_OF_BARE.sub("", given["bare"]))


def _is_credential(text: str, found: re.Match[str], given: re.Match[str], group: str, syntax: Syntax) -> bool:
    line = text[max(0, found.start() - 120) : found.start()].rpartition("\n")[2]
    before = line[: len(line) - len(_NAME_BEFORE.findall(line[::-1])[0])]
    name = line[len(before) :] + text[found.start() : found.end()]
    words = " ".join(_WORD.findall(name)).lower()
    if not (_CREDENTIAL.search(words) or _PERHAPS.search(words)) or _ABOUT_ONE.search(words):
        return False
    value = _bare(given) if group == "bare" else _SCHEME.sub("", given[group])
    is_random = looks_random(value)
    if not is_random and (not _CREDENTIAL.search(words) or _LABEL.search(words) or _is_a_name(value, words)):
        return False
    if not is_literal(value):
        return False
    operator = given["operator"]
    if operator in ("==", "===", "!=", "!==") and before.endswith(("'", '"')) and not is_random:
        return False  # A field that is compared with a word often holds a mode.
    if group == "bare":
        if given["block"] and (
            (given["block"][0] not in _OPENS_A_BLOCK and not is_unlike_code(value)) or value.endswith(":")
        ):
            return False
        if syntax is Syntax.CODE and not is_random and not _STRING_OR_COMMENT.search(before):
            return False
        if operator in ("(", ",", "||", "??", "?:", "or", "==", "!=") and syntax is not Syntax.SETTINGS:
            return False
    if is_random:
        return True
    if _SENTENCE.search(value) or (given["block"] and group == "quoted" and operator in ("", ":", "(")):
        return False
    in_a_string = group == "quoted" and before.count(given["quote"]) % 2 and text[found.end()] not in "\"'`"
    if in_a_string and not value[0].isalnum():
        return False  # The quote ends the string that holds the name, as in "password=" + password + "&".
    if is_unlike_code(value) and (
        operator != "" or group == "quoted" or name.startswith("-") or _COMMAND.search(before)
    ):
        return True
    return syntax is not Syntax.TRANSLATIONS and _takes_any_word(given, group, before, name, value)


def _takes_any_word(given: re.Match[str], group: str, before: str, name: str, value: str) -> bool:
    """Whether the form leaves no doubt that the value is given to the name, so that even a plain word is a secret."""
    operator, rest = given["operator"], given.string[given.end() : given.end() + 80].partition("\n")[0]
    if name.lower() in ("pass", "pw", "authorization") and group != "bare" and operator not in (":", "=", "=>"):
        return False
    if not value.isascii() and not re.search(r"\d", value):
        return False
    if operator is None and group != "element":
        return True
    if group == "element":
        return not before.endswith(('for="', 'id="', 'class="', "</"))
    if group == "bare":
        if before.lstrip().startswith(("#", ";", "//")) or re.match(r"[-*&!\[{(<|>=$]", value):
            return False
        ends = not rest.strip() or rest.lstrip().startswith(("#", "\\"))
        if operator == "":
            return name.startswith("--") or (ends and bool(_COMMAND.search(before)))
        if operator == ":" and not before.endswith("${"):
            return (given.string[given.end("operator")].isspace() and not before.strip(" \t-\"'")) or before.endswith(
                ("{", "{ ", ", ")
            )
        return operator in ("=", ":=", "?=", ":-", ":")
    if operator == ",":
        return (name.startswith("--") and value[0] != "-" and before.endswith((', "', ',"')) and "[" in before) or (
            bool(_SETS.search(before)) and rest[1:].lstrip().startswith((")", ","))
        )
    if operator == "(":
        return bool(re.search(r"(?:^|\.)(?:[sS]et|[wW]ith)|\.password$", name)) and rest[1:].startswith((")", "."))
    if operator == "":
        return name.isupper() or name.startswith("-") or bool(_COMMAND.search(before)) or "with" in before.lower()[-16:]
    is_choice = operator == ":" and re.search(r"(?:\?|\bcase) *[\"'`]?$", before)
    return operator != "is" and not is_choice


def _is_a_name(value: str, words: str) -> bool:
    """As in `API_KEY = "x-api-key"` or `"password": "Password"`."""
    if not re.fullmatch(r"[A-Za-z_.:/ -]+", value) or re.match(r"(?i)my|super|top|very", value):
        return False
    said, letters = _WORD.findall(value), re.sub(r"[^a-z]", "", value.lower())
    return (
        not said
        or said[-1].lower() == words.rpartition(" ")[2]
        or (len(letters) > 6 and letters in words.replace(" ", ""))
    )


def _rest_of_block(text: str, start: int) -> Iterator[int]:
    """The further lines of a value that is written as a block."""
    indent = start - text.rfind("\n", 0, start) - 1
    for _ in range(100):
        if not indent or not (line := _BLOCK_LINE.match(text, start)) or len(line[1]) < indent:
            return
        yield (start := line.end())
