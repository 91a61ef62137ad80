"""What resolving references needs of a snapshot's files: their scopes, read on demand, and what their imports name."""

from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cached_property

import msgspec

from ctxkit_indexers.build.index import Index
from ctxkit_indexers.chunking.analysis import digest_of
from ctxkit_indexers.chunking.grammars import Unparsable
from ctxkit_indexers.chunking.scope_reader import has_scopes, read_scopes
from ctxkit_indexers.chunking.scopes import FileScopes
from ctxkit_indexers.languages.language import Embedded
from ctxkit_indexers.languages.project import Import, Module, Project, Resolver, folder_of, name_of
from ctxkit_indexers.languages.registry import LANGUAGES, languages_with
from ctxkit_indexers.source.text import to_text
from ctxkit_indexers.store.analysis_cache import analysis_key
from ctxkit_indexers.store.snapshot import Snapshot, links_of

_DECODER = msgspec.msgpack.Decoder(FileScopes)
_EMPTY = FileScopes()


class ScopedFiles:
    """A file's scopes are cached by content, in memory and on disk, so an edit costs one file's parse."""

    def __init__(self, index: Index, snapshot: Snapshot, last: "ScopedFiles | None" = None) -> None:
        self.snapshot, self._index = snapshot, index
        self.changed: set[int] = set()
        """The files that no longer matched the snapshot when they were read."""
        self._by_file: dict[int, FileScopes] = {}
        self._by_content: dict[tuple[str, bytes], FileScopes] = {}
        if last:
            current = {entry.digest for entry in snapshot.entries}
            self._by_content = {key: scopes for key, scopes in last._by_content.items() if key[1] in current}
        is_same_graph = last and last.snapshot.manifest.graph == snapshot.manifest.graph
        self.modules: Modules = last.modules if last and is_same_graph else Modules(snapshot)

    def __getitem__(self, file: int) -> FileScopes:
        if file not in self._by_file:
            self.load([file])
        return self._by_file[file]

    def can_resolve(self, file: int) -> bool:
        """False if the file's language has no scope query, or the file could not be parsed."""
        entry = self.snapshot.entries[file]
        return not entry.note and has_scopes(entry.language)

    def load(self, files: Iterable[int]) -> None:
        """Read several at once, which is quicker than one by one."""
        wanted: dict[int, bytes] = {}
        for file in files:
            if known := self._by_file.get(file) or self._by_content.get(self._identity(file)):
                self._by_file[file] = known
            elif self.can_resolve(file):
                wanted[file] = analysis_key(*self._identity(file))
            else:
                self._by_file[file] = _EMPTY
        if not wanted:
            return
        with closing(self._index.open_analyses()) as cache:
            stored, new = cache.get(list(wanted.values())), {}
            for file, key in wanted.items():
                scopes = _DECODER.decode(stored[key]) if key in stored else self._read(file)
                self._by_file[file] = scopes or _EMPTY
                if scopes:
                    self._by_content[self._identity(file)] = scopes
                    if key not in stored:
                        new[key] = msgspec.msgpack.encode(scopes)
            if new:
                cache.put(new)

    def _identity(self, file: int) -> tuple[str, bytes]:
        """All that a file's scopes depend on."""
        entry = self.snapshot.entries[file]
        return f"scopes/{entry.language}/{self._component(file)}", entry.digest

    def _component(self, file: int) -> str:
        syntax = LANGUAGES[self.snapshot.entries[file].language].syntax
        return syntax.defines(name_of(self.snapshot.files.paths[file])) if isinstance(syntax, Embedded) else ""

    def _read(self, file: int) -> FileScopes | None:
        entry, data = self.snapshot.entries[file], self._index.disk.read(self.snapshot.files.paths[file])
        if not isinstance(data, bytes) or digest_of(data) != entry.digest:
            self.changed.add(file)
            return None
        try:
            return read_scopes(entry.language, to_text(data, entry.encoding), self._component(file))
        except Unparsable:
            return None


class Modules:
    """Which files a module's path or a namespace stands for. It holds for as long as the import graph does."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._files, self._entries, self._stored = snapshot.files, snapshot.entries, snapshot.stored
        self._entries_by_path = snapshot.manifest.entries
        self._resolvers: dict[Callable[[Project], Resolver], Resolver] = {}
        self._found: dict[tuple[int, str], int] = {}

    def file_of(self, path: str, asker: int) -> int:
        """The file that an import of this path leads to, or -1."""
        if (asker, path) not in self._found:
            language, found = self._entries[asker].language, None
            if rules := LANGUAGES[language].imports:
                if rules.resolver not in self._resolvers:
                    self._resolvers[rules.resolver] = rules.resolver(Project(*self._links, languages_with(rules)))
                resolve = self._resolvers[rules.resolver]
                found = next(iter(resolve(self._files.paths[asker], Module(language, (Import(path),)))), None)
            self._found[asker, path] = self._files.ids.get(found or "", -1)
        return self._found[asker, path]

    def namespace_of(self, file: int) -> str:
        modules, _ = self._links
        return modules[self._files.paths[file]].namespace.replace("\\", ".").replace("::", ".").strip(".")

    def package_of(self, file: int) -> str:
        """For a language whose packages are folders."""
        return f"{folder_of(self._files.paths[file])}:{self.namespace_of(file)}"

    def can_refer_to(self, file: int, other: int) -> bool:
        """Whether their languages can use each other's names."""
        first, second = (LANGUAGES[self._entries[one].language] for one in (file, other))
        return first is second or (first.imports is not None and first.imports == second.imports)

    @cached_property
    def namespaces(self) -> frozenset[str]:
        """Those that files declare, and those around them."""
        declared = {tuple(self.namespace_of(file).split(".")) for file in range(len(self._files))}
        return frozenset(".".join(parts[:length]) for parts in declared for length in range(1, len(parts) + 1))

    @cached_property
    def _links(self) -> tuple[dict[str, Module], dict[str, str]]:
        return links_of(self._entries_by_path, self._stored)
