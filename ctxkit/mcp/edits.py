"""What an agent should hear after an edit: the memories that went stale, and whose calls may now be wrong."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ctxkit.api.methods import Project
from ctxkit.api.repository import Repository
from ctxkit.engine import Reading
from ctxkit.mcp.hook import HookEvent
from ctxkit.memory import disclosure
from ctxkit.memory.access import ACCESS
from ctxkit.retrieve.scope import relative_path
from ctxkit_indexers.chunking import Kind, Lines, outline
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.source import GitFailure, checkout_around, lines_of, real_folder, secret_lines

Signatures = Mapping[str, frozenset[str]]
"""By a definition's name, its signature without white space. Overloads give a name several."""

_MOST_FILES = 10
_MOST_CHANGES = 4
_MOST_MEMORIES = 50
_MOST_NAMED_MEMORIES = 6
_TOKENS_OF_USES = 350
_LAYOUT = re.compile(r"\s+|,(?=\s*[)\]])")


class _Version(NamedTuple):
    """A file at one moment."""

    file_name: str
    """The one that decides its language."""
    text: str
    signatures: Signatures


class EditWatch:
    """Follows one conversation's edits, so that each change is told once."""

    def __init__(self, repository: Repository) -> None:
        self._repository, self._project = repository, Project.of(repository)
        self._versions: dict[str, _Version] = {}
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
        engine = self._project.engine

        def version_now(reading: Reading) -> _Version | None:
            if (file := reading.snapshot.files.ids.get(path)) is not None:
                return _indexed_version(reading, file, engine.index.disk.analysed_name(path))
            is_gone = not path.startswith(("/", "../")) and not (reading.root / path).exists()
            return _Version(path.rpartition("/")[2], "", {}) if is_gone else None

        with engine.call():
            if (now := engine.read_consistently(version_now)) is None:
                return []
        before = self._signatures_before(path, now, event)
        self._versions[path] = now
        changed = (name for name, old in before.items() if old - now.signatures.get(name, frozenset()))
        # The index keeps no name that holds a secret, as a test's title may.
        return [(path, name, name not in now.signatures) for name in changed if not secret_lines(name)]

    def _signatures_before(self, path: str, now: _Version, event: HookEvent) -> Signatures:
        """From the event if it tells, else as of this conversation's last edit, else as of the last commit."""
        last, text = self._versions.get(path), _text_before(now.text, event)
        if last and text in (None, last.text):
            return last.signatures
        return _signatures_in(now.file_name, self._committed(path) if text is None else text)

    def _committed(self, path: str) -> str:
        if checkout := checkout_around(root := self._repository.root):
            with contextlib.suppress(GitFailure):
                committed = checkout.run("cat-file", "blob", f"HEAD:./{path}", folder=real_folder(root))
                return committed.encode(errors="replace").decode().removeprefix("\ufeff")
        return ""

    def _callers(self, symbol: str) -> str:
        with contextlib.suppress(UsageError):
            found = self._repository.calls(symbol, budget=_TOKENS_OF_USES, depth=1).text
            return found if "\n- " in found else ""
        return self._mentions(symbol.rpartition(":")[2])  # Its calls cannot be resolved.

    def _mentions(self, name: str) -> str:
        word = name.rpartition(".")[2]
        found = self._repository.grep(word, budget=_TOKENS_OF_USES, literal=True, word=True)
        return found.text if found.spans else ""


def _text_before(text: str, event: HookEvent) -> str | None:
    """The file as it was before the edit, if the event tells."""
    if event.replacement is None:
        return event.replaced
    if event.replaced and event.replacement and text.count(event.replacement) == 1:
        return text.replace(event.replacement, event.replaced)
    return None


def _indexed_version(reading: Reading, file: int, file_name: str) -> _Version:
    """The index has just parsed the file, so its units serve."""
    units, lines = reading.snapshot.units, reading.sources.lines(file) or []
    definitions = (
        (units.name(unit), (int(units.signature_start[unit]), int(units.signature_end[unit])))
        for unit in reading.snapshot.files.units_of(file)
        if units.kind[unit] <= Kind.TYPE
    )
    return _Version(file_name, "\n".join(lines) + "\n", _signatures_of(definitions, lines))


def _signatures_in(file_name: str, text: str) -> Signatures:
    lines = lines_of(text)
    units = outline(file_name, "\n".join(lines) + "\n").units
    return _signatures_of(((unit.name, unit.signature) for unit in units if unit.kind <= Kind.TYPE), lines)


def _signatures_of(definitions: Iterable[tuple[str, Lines]], lines: Sequence[str]) -> Signatures:
    found: dict[str, frozenset[str]] = {}
    for name, (first, last) in definitions:
        if name and first:
            found[name] = found.get(name, frozenset()) | {_LAYOUT.sub("", "".join(lines[first - 1 : last]))}
    return found
