"""Vue, Svelte and Astro components, which are parsed as TypeScript.

The scripts stay as they are. Of the markup, only the names in its expressions and the tags of components are left,
each on its own row and as a statement: `<price-tag :cents="f(a.b)">` becomes `PriceTag; f;a.b;`. So no markup can
derail the parser, and whatever reads the scripts' tree finds the markup's names in the scripts' scope.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial

from ctxkit_indexers.languages.javascript import TYPESCRIPT
from ctxkit_indexers.languages.language import Embedded, Language

_Span = tuple[int, int]

_SCRIPT_OR_NOISE = re.compile(
    r"\A\s*---[ \t]*\r?$(?P<front>.*?)^---"
    r"|^[ \t]*<script\b(?P<attributes>(?:[^>\"]|\"[^\"]{0,500}\"){0,500})(?<!/)>(?P<script>.*?)(?:</script>|\Z)"
    r"|<style\b.*?(?:</style>|\Z)|<!--.*?(?:-->|\Z)",
    re.MULTILINE | re.DOTALL,
)
_COMPONENT_TAG = re.compile(r"<([A-Z][\w.]*\w|[A-Z]|[a-z]\w*(?:-\w+)+)(?=[\s/>])")
_VUE_EXPRESSION = re.compile(
    r"""\{\{((?:[^{}]|\{[^{}]*+\})*+)\}\}|\s(?:v-|[:@])[\w:.\[\]-]++=(?:"([^"]*)"|'([^']*)')"""
)
_BRACE_OR_DIRECTIVE = re.compile(r"[{}]|\s(?:use|transition|in|out|animate):([\w$.]+)")
_NAME_OR_NOISE = re.compile(
    r""""[^"\n]*"|'[^'\n]*'|(?:`|\}(?=[^`{}\n]*(?:`|\$\{)))[^`{}\n]*?(?:`|\$\{)"""  # Strings, but not what they hold.
    r"|/\*[^*]*\*/|</?[A-Za-z][\w.-]*|(?<=[\w\"'}/])>[^<>{}()]*(?=[<{])"  # Comments, and tags and text within braces.
    r"|\{[#:/@]\w+|[{,]\s*[\w$]+\s*:|\d[\w.]*|[\w:-]++=(?=[\"'{])"  # Blocks, keys, numbers and attributes.
    r"|(?P<member>[)\]]\??\.)?(?P<name>[A-Za-z_$][\w$]*+(?:\??\.[A-Za-z_$][\w$]*+)*+)"
)
_KEYWORDS = re.compile(
    "as|async|await|break|case|catch|class|const|continue|debugger|default|delete|do|else|enum|export|extends|false"
    "|finally|for|function|if|import|in|instanceof|let|new|null|of|return|satisfies|switch|then|throw|true|try|typeof"
    "|undefined|var|void|while|with|yield"
)


def component_name(spelling: str) -> str:
    """`price-tag` gives `PriceTag`."""
    return "".join(word[:1].upper() + word[1:] for word in spelling.split("-"))


def _name_of_file(file_name: str) -> str:
    """Files such as `index.vue`, `+page.svelte` and `[slug].astro` are named by their folders, which are unknown."""
    name = component_name(file_name.partition(".")[0])
    return name if name.isidentifier() and name != "Index" else ""


def _code_of(expressions: Callable[[str], Iterator[_Span]], text: str) -> str:
    code = list(_blanked(text) + " ")

    def put(start: int, statement: str) -> None:
        end = start + len(statement)
        code[start:end] = statement
        if code[end] == " ":
            code[end] = ";"

    for found in _SCRIPT_OR_NOISE.finditer(text):
        if (group := found.lastgroup) and "json" not in (found["attributes"] or ""):
            code[found.start(group) - 1] = ";"
            put(found.start(group), found[group])
    markup = _SCRIPT_OR_NOISE.sub(lambda found: _blanked(found[0]), text)
    for start, end in expressions(markup):
        for found in _NAME_OR_NOISE.finditer(markup, start, end):
            if found["member"]:  # Of a result, which `_` stands for.
                put(found.start("name") - 2, "_." + found["name"])
            elif found["name"] and not _KEYWORDS.fullmatch(found["name"].partition(".")[0]):
                put(found.start(), found["name"])
    for tag in _COMPONENT_TAG.finditer(markup):
        put(tag.start(1), component_name(tag[1]))
    return "".join(code[:-1])


def _blanked(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def _in_directives(markup: str) -> Iterator[_Span]:
    return (found.span(found.lastindex or 0) for found in _VUE_EXPRESSION.finditer(markup))


def _in_braces(markup: str) -> Iterator[_Span]:
    start = depth = 0
    for found in _BRACE_OR_DIRECTIVE.finditer(markup):
        if found[0] == "{":
            start, depth = start if depth else found.start(), depth + 1
        elif found[0] == "}" and depth:
            depth -= 1
            if not depth:
                yield start, found.start()
        elif found[1] and not depth:
            yield found.span(1)


LANGUAGES = tuple(
    Language(
        name,
        extensions=name,
        syntax=Embedded(TYPESCRIPT, partial(_code_of, expressions), _name_of_file),
        imports=TYPESCRIPT.imports,
    )
    for name, expressions in (("vue", _in_directives), ("svelte", _in_braces), ("astro", _in_braces))
)
