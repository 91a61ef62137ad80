"""Loads grammars, and runs their parsers and queries within a limit of work."""

import re
import threading
import time
from functools import cache
from importlib import import_module, resources

from tree_sitter import Language, Node, Parser, Query, QueryCursor, QueryError

from ctxkit_indexers.languages.language import Match
from ctxkit_indexers.languages.registry import GRAMMARS

TOO_DEEP = "nested too deeply to parse"
TOO_SLOW = "too slow to parse"

MAX_DEPTH = 2000
# Python's scanner overruns a buffer, and kills the process, at a few hundred levels of indentation.
_MAX_INDENTS = 250
_DEEP_INDENT = re.compile(rb"\n[ \t\f]{12,}")
_CHUNK_BYTES = 1 << 14
# tree-sitter reports progress every hundred steps, and ordinary code takes about one step for two bytes.
_FREE_REPORTS = 2000
_BYTES_PER_REPORT = 8
# A parse can take 30 kB for each report, so a large file gets less to spare. A table of numbers needs one for 75 bytes.
_MOST_SPARE_REPORTS = 35_000
_BYTES_PER_REPORT_WHEN_LARGE = 56
# Some steps are slow in themselves, as when a scanner rereads the file. Only a clock can stop those.
_BACKSTOP_CPU_SECONDS = 10.0


class Unparsable(Exception):
    """The file must be split as text. The message says why."""


class MissingGrammar(Unparsable):
    """The fault lies with the installation and not with the file, so the file is worth parsing again later."""


class _WorkLimit:
    """A progress callback that halts tree-sitter once it has worked far longer than the file's size warrants."""

    def __init__(self, size: int) -> None:
        self._reports = _FREE_REPORTS + min(
            size // _BYTES_PER_REPORT, max(_MOST_SPARE_REPORTS, size // _BYTES_PER_REPORT_WHEN_LARGE)
        )
        self._deadline = time.thread_time() + _BACKSTOP_CPU_SECONDS

    def report(self, *_: object) -> bool:
        self._reports -= 1
        if self._reports % 16 == 0 and time.thread_time() > self._deadline:
            self._reports = -1
        return self._reports < 0

    @property
    def is_spent(self) -> bool:
        return self._reports < 0


class LoadedGrammar:
    def __init__(self, language: Language, query: Query) -> None:
        self.language = language
        self._query = query
        self._of_thread = threading.local()

    def parse(self, source: bytes) -> Node:
        if len(set(_DEEP_INDENT.findall(source))) > _MAX_INDENTS:
            raise Unparsable(TOO_DEEP)
        if not hasattr(self._of_thread, "parser"):
            self._of_thread.parser = Parser(self.language)
        parser: Parser = self._of_thread.parser
        parser.reset()  # A halted parse would otherwise be resumed.
        try:
            # Progress is reported only for a source that is read through a callback.
            tree = parser.parse(
                lambda offset, _: source[offset : offset + _CHUNK_BYTES],
                progress_callback=_WorkLimit(len(source)).report,
            )
        except ValueError:
            raise Unparsable(TOO_SLOW) from None
        if _is_too_deep(tree.root_node):
            raise Unparsable(TOO_DEEP)
        return tree.root_node

    def matches(self, root: Node) -> list[Match]:
        limit = _WorkLimit(root.end_byte)
        matches = QueryCursor(self._query).matches(root, progress_callback=limit.report)
        if limit.is_spent:
            raise Unparsable(TOO_SLOW)
        return [match for _, match in matches]


@cache
def grammar_of(language: str) -> LoadedGrammar:
    record = GRAMMARS[language]
    folder = resources.files("ctxkit_indexers.languages") / "queries"
    patterns = "\n".join((folder / f"{name}.scm").read_text(encoding="utf-8") for name in record.queries)
    try:
        grammar = Language(getattr(import_module(record.module), record.function)())
        return LoadedGrammar(grammar, Query(grammar, patterns))
    except ImportError:
        raise MissingGrammar(f"no grammar for {language}: install {record.package}") from None
    except (AttributeError, QueryError, ValueError):
        raise MissingGrammar(f"the installed {record.package} does not fit this ctxkit: upgrade both") from None


def _is_too_deep(root: Node) -> bool:
    """Visits only the few nodes with enough descendants to reach the limit."""
    level = [root]
    for room in range(MAX_DEPTH, 0, -1):
        level = [node for node in level if node.descendant_count > room]
        if not level:
            return False
        if any(node.is_error and _unclosed_brackets(node) > MAX_DEPTH for node in level):
            return True
        level = [child for node in level for child in node.named_children]
    return True


def _unclosed_brackets(error: Node) -> int:
    return sum(child.type in ("(", "[", "{") for child in error.children)
