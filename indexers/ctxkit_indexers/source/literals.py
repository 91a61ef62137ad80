"""Judge a value that stands where a credential would: is it a literal, and does it look drawn at random?"""

import re

_PLACEHOLDER = re.compile(
    r"""example|sample|dummy|fake|placeholder|change.?(?:me|this)|replace.?(?:me|this|with)|redacted|xxx|\*\*\*|\.\.\.|…
    |(?<![a-z])(?:your|insert|enter|todo|tbd|fixme)(?![a-z\d])|^your|[-_ ]here$
    |^(?:true|false|yes|no|on|off|null|none|nil|undefined|empty|unset|required|optional|string|str|text|bool|boolean
        |hidden|masked|filtered|include|omit|same-origin|read|write|inherit|prompt|n/a|foo|bar|baz|value|test
            |guest|tiger|1234
        |(?:my|the|a|new|old|some|user|db)?[-_ ]?(?:password|passwd|pass|pwd|pw|secret|token|(?:api[-_]?)?key))$
    |^(?:\W|_)*$""",
    re.VERBOSE | re.IGNORECASE,
)
_REFERENCE = re.compile(
    r"""\$\{|\{\{|\{%|\#\{|<%|<\?|^\$\(|\$\([A-Z_]+\)|%\(\w+\)|\\\(\w|\{[\w.\[\]'"()!:]*\}
    |^\$(?:[A-Z_][A-Z\d_]*|[a-z_]+(?:[A-Z][a-z]+)*\d?|\d)(?:$|[-.:/\[])
    |^\$env:|^%\w+%$|^%\w+\(.*\)%$|^%[-\d.]*[a-z]$|(?<![^\s:=/_-])%[sv]\b|^<.*>$|^\[.*\]$|^\(\(.*\)\)$
    |^__\w+__$|^@[\w.]+@$|^[:@][a-z_/]+$|^\?\d*$
    |^(?:~|\.{1,2})?/[a-z_.-]+(?:/|$)|^[a-z+]+://|^[A-Z]:\\|\.(?:pem|key|crt|json|txt|ya?ml|p12|jks|html|php|js|py|pub)$
    |^(?:env|file|vault|arn|ssm|classpath|ref\+\w+):|^ENC[(\[]|^\{cipher\}|^\$ANSIBLE_VAULT
    |^\$?(?:pbkdf2|bcrypt|argon2|scrypt|sha\d*|md5|2[aby]|\d)\w*\$""",
    re.VERBOSE,
)
_VARIABLE = re.compile(r"[A-Z]+\d*(?:_[A-Z]+\d*)+|[A-Za-z_]+(?:(?:\.|::|\\+)[A-Za-z_][A-Za-z_-]+)+")
_WORDS = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}(?![a-z])")
_NAME_IN_CODE = re.compile(
    r"[A-Z]++\d*+(?:_[A-Z]*+\d*+){2,}+|(?:[a-z_]++\d*+\.)*+(?:[A-Z][a-z]\d++|[a-z]*+\d?)(?:[A-Z][a-z]{2,}+\d*+){2,}+"
    r"|(?:[a-z_]++\d*+\.)++[A-Z][a-z]++\d*+"
)
_LABELLED = re.compile(r"[a-z]{3,}[-_:/.](?:[a-z\d]*[-_:/.])*[\da-f]+")  # Such as a cache's key with a checksum.
_DIGITS_APART = re.compile(r"\d[A-Za-z]|[a-z][A-Z]{2}[a-z]")
_TOKEN_TEXT = re.compile(r"[!-~]{16,}")
_CODE = re.compile(r"[\w.]+[(\[<]|[*&!@$:-]*[A-Za-z_][\w.]*(?:->|::|\?\.|\.[A-Za-z_])|[(\[{<|\\/]|[*&]+[a-z_]+\d*$")
_NOT_A_WORD = re.compile(r"^(?=.*\d).*[A-Za-z]|\w[!#$%&*+@^~]+\w|^\d{6,}$|(?:[a-z][A-Z]+[a-z]?){2}[A-Z]")
_VOWELS = str.maketrans("", "", "aeiouyAEIOUY")


def is_literal(value: str) -> bool:
    """Whether it is neither a placeholder, nor a reference to a variable, a file or a vault, nor a password's hash."""
    if len(value) < 3 or _REFERENCE.search(value) or (_VARIABLE.fullmatch(value) and wordiness(value) > 0.5):
        return False
    placeholder = _PLACEHOLDER.search(value)
    return not placeholder or (len(placeholder[0]) < 5 and looks_random(value) and len(set(value)) > 12)


def is_unlike_code(value: str) -> bool:
    """Whether an unquoted value could not well be a word, a variable, a type or an expression."""
    if (
        len(value) < 6
        or _CODE.match(value)
        or _NAME_IN_CODE.fullmatch(value)
        or re.search(r"^[a-z_]+_[a-z]*\d*$", value)
    ):
        return False
    return bool(_NOT_A_WORD.search(value)) or looks_random(value)


def looks_random(value: str) -> bool:
    if not _TOKEN_TEXT.fullmatch(value) or _NAME_IN_CODE.fullmatch(value) or _LABELLED.fullmatch(value):
        return False
    return bool(_DIGITS_APART.search(value)) and len(set(value)) > 8 and wordiness(value) < 0.6


def wordiness(value: str) -> float:
    """The share of a value's characters that are in runs which could be words."""
    words = (word for word in _WORDS.findall(value) if 5 * len(word.translate(_VOWELS)) <= 4 * len(word))
    return sum(len(word) + 1 for word in words if len(word) >= 4) / (len(value) + 1)
