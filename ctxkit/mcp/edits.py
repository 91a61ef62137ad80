"""What an agent should hear after an edit: the memories that went stale, and whose calls may now be wrong."""

import contextlib
import re
from collections.abc import Iterator, Mapping

from ctxkit.api.methods import Project
from ctxkit.api.repository import Repository
from ctxkit.engine import Reading
from ctxkit.mcp.hook import HookEvent
from ctxkit.memory import disclosure
from ctxkit.memory.access import ACCESS
from ctxkit.retrieve.scope import relative_path
from ctxkit_indexers.chunking import Kind, outline
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.source import GitFailure, checkout_around, lines_of, real_folder

Signatures = Mapping[str, frozenset[str]]
"""By a definition's name, its signature without white space. Overloads give a name several."""

_MOST_FILES = 10
_MOST_CHANGES = 4
_MOST_MEMORIES = 50
_MOST_NAMED_MEMORIES = 6
_TOKENS_OF_USES = 350
_LAYOUT = re.compile(r"\s+|,(?=\s*[)\]])")


class EditWatch:
    """Follows one conversation's edits, so that each change is told once."""

    def __init__(self, repository: Repository) -> None:
        self._repository, self._project = repository, Project.of(repository)
        self._signatures: dict[str, Signatures] = {}
        self._told: set[tuple[str, int]] = set()

    def news(self, event: HookEvent) -> Iterator[str]:
        paths = [relative_path(self._repository.root, path) for path in event.paths[:_MOST_FILES]]
        if stale := self._stale_memories(paths):
            yield stale
        changes = [change for path in paths for change in self._changes(path, event)]
        for path, name, is_gone in changes[:_MOST_CHANGES]:
            if uses := self._mentions(name) if is_gone else self._callers(f"{path}:{name}"):
                yield f"{name} is gone from {path}.\n{uses}" if is_gone else f"The signature of {name} changed.\n{uses}"
        if others := [name for _, name, _ in changes[_MOST_CHANGES:]]:
            yield f"{len(others)} more signatures changed. ctxkit's diff tool lists their callers.\n"

    def _stale_memories(self, paths: list[str]) -> str:
        access = ACCESS[self._project.memory()]
        with access.reading() as store:
            rows = store.anchored_in(paths, _MOST_MEMORIES)
        stale = [each for each in access.records_of(rows) if each.stale and (each.id, each.version) not in self._told]
        self._told.update((record.id, record.version) for record in stale[:_MOST_NAMED_MEMORIES])
        notice = disclosure.stale_notice(stale[:_MOST_NAMED_MEMORIES], since="saved")
        return notice and notice + "\n"

    def _changes(self, path: str, event: HookEvent) -> list[tuple[str, str, bool]]:
        def text_now(reading: Reading) -> str | None:
            if (file := reading.snapshot.files.ids.get(path)) is not None:
                return "\n".join(reading.sources.lines(file) or ()) + "\n"
            return None if path.startswith(("/", "../")) or (reading.root / path).exists() else ""

        with self._project.engine.call():
            if (text := self._project.engine.read_consistently(text_now)) is None:
                return []
        before = self._signatures_before(path, text, event)
        now = self._signatures[path] = _signatures_in(path, text)
        return [(path, name, name not in now) for name, old in before.items() if old - now.get(name, frozenset())]

    def _signatures_before(self, path: str, text: str, event: HookEvent) -> Signatures:
        """From the event if it tells, else as of this conversation's last edit, else as of the last commit."""
        if event.replaced is not None and event.replacement is None:
            return _signatures_in(path, event.replaced)
        if event.replaced and event.replacement and text.count(event.replacement) == 1:
            return _signatures_in(path, text.replace(event.replacement, event.replaced))
        if path in self._signatures:
            return self._signatures[path]
        if checkout := checkout_around(root := self._repository.root):
            with contextlib.suppress(GitFailure):
                committed = checkout.run("cat-file", "blob", f"HEAD:./{path}", folder=real_folder(root))
                return _signatures_in(path, committed.encode(errors="replace").decode().removeprefix("\ufeff"))
        return {}

    def _callers(self, symbol: str) -> str:
        with contextlib.suppress(UsageError):
            found = self._repository.calls(symbol, budget=_TOKENS_OF_USES, depth=1).text
            return found if "\n- " in found else ""
        return self._mentions(symbol.rpartition(":")[2])  # Its calls cannot be resolved.

    def _mentions(self, name: str) -> str:
        word = name.rpartition(".")[2]
        found = self._repository.grep(word, budget=_TOKENS_OF_USES, literal=True, word=True)
        return found.text if found.spans else ""


def _signatures_in(path: str, text: str) -> Signatures:
    lines, found = lines_of(text), dict[str, frozenset[str]]()
    for unit in outline(path.rpartition("/")[2], "\n".join(lines) + "\n").units:
        first, last = unit.signature
        if unit.kind <= Kind.TYPE and unit.name and first:
            signature = _LAYOUT.sub("", "".join(lines[first - 1 : last]))
            found[unit.name] = found.get(unit.name, frozenset()) | {signature}
    return found
