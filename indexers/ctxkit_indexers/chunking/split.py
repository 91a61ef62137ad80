"""Splits one file into units, in the way that its language's record asks for."""

import re

from msgspec.structs import replace

from ctxkit_indexers.chunking.blocks import block_units, config_units
from ctxkit_indexers.chunking.code import code_units
from ctxkit_indexers.chunking.facts import Facts
from ctxkit_indexers.chunking.grammars import MissingGrammar, Unparsable
from ctxkit_indexers.chunking.keywords import indented_units
from ctxkit_indexers.chunking.notebooks import notebook_outline
from ctxkit_indexers.chunking.page import Page
from ctxkit_indexers.chunking.prose import has_rst_headings, markdown_units, rst_units
from ctxkit_indexers.chunking.records import Kind, Outline, Unit
from ctxkit_indexers.languages.language import ConfigKeys, Embedded, Grammar, Keywords, Language, Layout
from ctxkit_indexers.languages.project import Module
from ctxkit_indexers.languages.registry import GRAMMARS, LANGUAGES, language_of


def outline(name: str, text: str) -> Outline:
    """Split the decoded text of the file with this base name. Nothing else bears on the result."""
    page, language = Page(text), language_in(name, text)
    if not any(page.stripped):
        return Outline(language.name, ())
    match language.syntax:
        case Grammar():
            return _code_outline(language, text, page)
        case Embedded(_, extract, defines):
            return _also_defining(defines(name), _code_outline(language, extract(text), page))
        case Keywords() as keywords:
            return Outline(language.name, indented_units(page, keywords))
        case ConfigKeys() as keys:
            return Outline(language.name, config_units(page, keys))
        case Layout.HASH_HEADINGS:
            return Outline(language.name, markdown_units(page))
        case Layout.UNDERLINED_HEADINGS:
            return Outline(language.name, rst_units(page))
        case Layout.CELLS:
            return notebook_outline(language.name, page)
        case Layout.BLOCKS:
            return Outline(language.name, block_units(page))


def plain_outline(name: str, text: str, problem: str) -> Outline:
    """Split without any parser. A notebook gets no units, as most of its text is outputs."""
    page = Page(text)
    language = language_of(name, page.lines[0] if page.lines else "")
    if language.syntax is Layout.CELLS or not any(page.stripped):
        return Outline(language.name, (), problem=problem)
    units = config_units(page, language.syntax) if isinstance(language.syntax, ConfigKeys) else block_units(page)
    return Outline(language.name, units, problem=problem)


def module_of(outline: Outline) -> Module:
    """What import resolvers may know of the file."""
    units = outline.units
    defines = {name for unit in units if unit.parent < 0 for name in _importable(unit)}
    references: set[str] = set()
    if (rules := LANGUAGES[outline.language].imports) and rules.implicit:
        references = {name for unit in units for name in (*unit.references, *unit.bases)}
    return Module(
        outline.language, outline.imports, outline.namespace, tuple(sorted(defines)), tuple(sorted(references))
    )


def language_in(name: str, text: str) -> Language:
    """The language of the file with this base name and text. The text decides where an extension fits several."""
    language = language_of(name, text.partition("\n")[0])
    for other in language.lookalikes:
        if name.lower().endswith(f".{other.extension}") and re.search(other.marker, text, re.MULTILINE):
            needs_sections = other.language.syntax is Layout.UNDERLINED_HEADINGS
            return other.language if not needs_sections or has_rst_headings(Page(text)) else language
    return language


def _code_outline(language: Language, code: str, page: Page) -> Outline:
    fallback = GRAMMARS[language.parsed_as].fallback
    try:
        facts = Facts(language.parsed_as, code)
    except Unparsable as problem:
        is_missing = isinstance(problem, MissingGrammar)
        if fallback and not is_missing:
            return Outline(language.name, indented_units(page, fallback))
        return Outline(language.name, block_units(page), problem=str(problem), lacks_grammar=is_missing)
    if fallback and facts.root.has_error:
        return Outline(language.name, indented_units(page, fallback))
    return Outline(language.name, code_units(page, facts), tuple(dict.fromkeys(facts.imports)), facts.namespace)


def _also_defining(name: str, outline: Outline) -> Outline:
    """A component's first unit stands for it."""
    first, *rest = outline.units
    return replace(outline, units=(replace(first, defines=(*first.defines, name)), *rest)) if name else outline


def _importable(unit: Unit) -> tuple[str, ...]:
    """Not a type's fields, nor a method that stands outside its type, as in Go."""
    if unit.kind == Kind.TYPE:
        own = unit.name.rpartition(".")[2]
        return (own,) if own in unit.defines else ()
    is_method = unit.kind == Kind.FUNCTION and "." in unit.name
    return () if is_method or unit.kind == Kind.SECTION else unit.defines
