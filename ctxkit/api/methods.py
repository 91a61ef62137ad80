"""The typed methods of the verbs, written once for a repository, its sessions and the async API.

To add a verb, give `Navigation` a method and give `ctxkit.api.verbs` a row.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from ctxkit.arguments import PathName, Paths, texts_of
from ctxkit.config.settings import Format
from ctxkit.engine import Engine, PackResult, attach
from ctxkit.navigate.code import Code, Plan
from ctxkit.navigate.files import plan_imports, plan_outline, plan_reading
from ctxkit.navigate.reply import navigate
from ctxkit.pack.request import PackRequest, TokenizerChoice
from ctxkit.records import Hits, Pack
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.models import load_tokenizer
from ctxkit_indexers.source import path_filter

if TYPE_CHECKING:
    from ctxkit.api.repository import Repository
    from ctxkit.memory.api import Memory
    from ctxkit.navigate.packages import Packages
    from ctxkit.traces.tracer import Tracer

Reply = TypeVar("Reply")
"""A `Pack`, or in the async API a coroutine that gives one."""


class Navigation(Generic[Reply]):
    """Each method names the function that plans its reply. Larger ones are imported late, so `pack` starts sooner."""

    def symbol(
        self,
        name: str,
        budget: int | None = None,
        *,
        include: Paths = (),
        exclude: Paths = (),
        package: str | None = None,
    ) -> Reply:
        """Where a name such as `total` or `Cart.total` is defined, and the lines that use it.

        With `package`, this and the other methods that take it look in that installed dependency instead.
        """
        from ctxkit.navigate.symbols import plan_symbol

        wanted = path_filter(texts_of(include, "include"), texts_of(exclude, "exclude"))
        return self._navigate(lambda code: plan_symbol(code, name, wanted), budget, package)

    def grep(
        self,
        pattern: str,
        paths: Paths = (),
        budget: int | None = None,
        *,
        literal: bool = False,
        ignore_case: bool = False,
        smart_case: bool = False,
        word: bool = False,
        context: int | None = None,
        before: int | None = None,
        after: int | None = None,
        include: Paths = (),
        exclude: Paths = (),
        files: bool = False,
        count: bool = False,
        package: str | None = None,
    ) -> Reply:
        """The lines that match a regular expression, or a `literal`, in the files and folders `paths` or in all.

        `context` adds lines around each match; `before` and `after` set one side. `files` lists only the files that
        match, and `count` lists them with their counts. No match is not an error.
        """
        from ctxkit.navigate.grep import Pattern, files_filter, plan_grep, plan_grep_files

        sought = Pattern(pattern, literal, ignore_case, smart_case, word)
        scope = texts_of(paths, "paths"), texts_of(include, "include"), texts_of(exclude, "exclude")
        around = [(context or 0) if lines is None else lines for lines in (before, after)]

        def plan(code: Code) -> Plan:
            wanted = files_filter(code, *scope)
            if files or count:
                return plan_grep_files(code, sought, wanted, count)
            return plan_grep(code, sought, wanted, *around)

        return self._navigate(plan, budget, package)

    def outline(self, path: PathName = ".", budget: int | None = None, *, package: str | None = None) -> Reply:
        """A file's signatures, or a folder's entries and the top-level signatures of its files."""
        return self._navigate(lambda code: plan_outline(code, code.path_of(path)), budget, package)

    def read(
        self,
        path: PathName,
        start: int = 1,
        end: int | None = None,
        budget: int | None = None,
        *,
        package: str | None = None,
    ) -> Reply:
        """A file's lines from `start` to `end`, both included."""
        return self._navigate(lambda code: plan_reading(code, code.path_of(path), start, end), budget, package)

    def imports(self, path: PathName, budget: int | None = None) -> Reply:
        """The files that a file imports, and those that import it."""
        return self._navigate(lambda code: plan_imports(code, code.path_of(path)), budget)

    def map(self, topic: str | None = None, budget: int | None = None) -> Reply:
        """The main folders, and the most used definitions of the most central files, perhaps around a topic."""
        from ctxkit.navigate.maps import plan_map

        return self._navigate(lambda code: plan_map(code, topic), budget)

    def diff(self, range: str | None = None, budget: int | None = None) -> Reply:
        """What changed, with its callers, its tests and what it calls.

        `range` is `A..B`, `A...B`, a revision to compare the working tree with, or the text of a unified diff. Without
        it, the working tree is compared with HEAD.
        """
        from ctxkit.navigate.diffs import plan_diff

        return self._navigate(lambda code: plan_diff(code, range), budget)

    def calls(
        self, name: str, to: str | None = None, budget: int | None = None, *, callees: bool = False, depth: int = 2
    ) -> Reply:
        """The tree of a symbol's callers, or of its `callees`. With `to`, the shortest chain of calls to that."""
        from ctxkit.navigate.calls import plan_calls

        return self._navigate(lambda code: plan_calls(code, name, to, not callees, depth), budget)

    def history(self, target: str, budget: int | None = None) -> Reply:
        """The commits that last changed a symbol, a file, or lines such as `shop/cart.py:10-25`, newest first."""
        from ctxkit.navigate.history import plan_history

        return self._navigate(lambda code: plan_history(code, target), budget)

    def _navigate(self, plan: Callable[[Code], Plan], budget: int | None, package: str | None = None) -> Reply:
        raise NotImplementedError


class Methods(Navigation[Pack]):
    """What `Repository` and `Session` share. A session changes only the three methods at the end."""

    def __init__(self, project: "Project") -> None:
        self._project, self._engine = project, project.engine
        self._last_trace: str | None = None
        attach(self, project.engine)

    @property
    def root(self) -> Path:
        return self._engine.root

    def pack(
        self,
        query: str,
        budget: int | None = None,
        *,
        first: Paths = (),
        include: Paths = (),
        exclude: Paths = (),
        format: Format | None = None,
        strategy: str | None = None,
        tokenizer: TokenizerChoice | None = None,
        memories: "Memory | bool" = False,
        leads: bool = False,
    ) -> Pack:
        """The code that the query most likely needs, in at most `budget` tokens.

        The files in `first` get their room before all else, and stand first. `include` and `exclude` are globs, written
        as in a .gitignore. What is not given comes from the config. `memories` adds those that are anchored to the
        code shown, within the same budget: True for the project's, or a `Memory` of this repository. `leads` ends
        the pack with the names and lines of the likeliest code that it does not show, also within the budget.
        """
        paths = texts_of(first, "first"), texts_of(include, "include"), texts_of(exclude, "exclude")
        asked = PackRequest(query, budget, *paths, format, strategy, tokenizer, leads)
        project, made = self._project, list[PackResult]()
        with self._engine.running(), self._adapted(asked) as request:

            def answer(room: int) -> Pack:
                return project.pack(replace(request, budget=room), memories, made.append)

            pack = self._reply(answer, budget, tokenizer)
            if made and (tracer := project.tracer):
                with self._engine.locked():
                    tracer.note(query, made[-1])
                    pack, self._last_trace = tracer.logged(pack), tracer.last
            return pack

    def search(
        self, query: str, limit: int = 10, *, include: Paths = (), exclude: Paths = (), strategy: str | None = None
    ) -> Hits:
        """The units that the query most likely needs, those of the likeliest files first."""
        return self._engine.search(query, limit, texts_of(include, "include"), texts_of(exclude, "exclude"), strategy)

    def report_needed(self, places: str | Sequence[str], trace: str | None = None) -> str:
        """Log the code that a pack should have shown, as `path:10-25` or `path:Name`, and return the trace's id.

        `trace` is that pack's query or id. By default it is the last pack: for a session, its own last.
        """
        with self._engine.locked():
            if not self._project.tracer:
                raise UsageError("tracing is off. Set `enabled = true` under [traces] in your config; open one folder.")
            return self._project.tracer.report(places, trace or self._default_trace()).id

    def _navigate(self, plan: Callable[[Code], Plan], budget: int | None, package: str | None = None) -> Pack:
        if not package:
            return self._reply(partial(navigate, self._engine, plan), budget)
        with self._engine.locked():
            return self._reply(partial(self._project.packages().navigate, package, plan), budget)

    def _reply(
        self, answer: Callable[[int], Pack], budget: int | None, tokenizer: TokenizerChoice | None = None
    ) -> Pack:
        """Every reply that shows code passes through here. `answer` makes it for a number of tokens."""
        return answer(self._engine.budget(budget))

    def _adapted(self, request: PackRequest) -> contextlib.AbstractContextManager[PackRequest]:
        return contextlib.nullcontext(request)

    def _default_trace(self) -> str | None:
        """None leaves it to the tracer, which takes the last pack that anyone made."""
        return None


class Project:
    """What a repository, its sessions and their tools have in common: the engine, the tracer and the memories."""

    def __init__(self, engine: Engine, repository: "Repository") -> None:
        self.engine, self._repository = engine, repository
        self._memory: Memory | None = None
        self._tracer: tuple[object, Tracer] | None = None
        self._packages: Packages | None = None

    @property
    def tracer(self) -> "Tracer | None":
        """For the settings as they are now."""
        if not self.engine.config.traces.enabled or self.engine.has_several_roots:
            return None
        from ctxkit.traces.tracer import Tracer

        rules = self.engine.index.rules
        if self._tracer is None or self._tracer[0] != rules:
            self._tracer = rules, Tracer(self.engine.root, rules)
        return self._tracer[1]

    @staticmethod
    def of(client: Methods) -> "Project":
        """For `Tools` and the server, so that a repository needs no public attribute for it."""
        return client._project

    def pack(self, request: PackRequest, memories: "Memory | bool", note: Callable[[PackResult], None]) -> Pack:
        """The engine's pack, with the memories anchored to its code if they are asked for. `note` hears of each try."""
        if memories is not False and memories is not None:
            from ctxkit.memory.packing import with_memories

            budget = self.engine.budget(request.budget)
            memory = self.memory() if memories is True else memories
            count = load_tokenizer(request.tokenizer or self.engine.config.pack.tokenizer)[0].count
            return with_memories(
                self.engine, memory, lambda room: self.pack(replace(request, budget=room), False, note), budget, count
            )
        result = self.engine.pack(request)
        note(result)
        return result.pack

    def memory(self) -> "Memory":
        """The project's memories in the default scope, opened at their first use."""
        from ctxkit.memory.api import Memory

        if self.engine.has_several_roots:
            raise UsageError("memories belong to one project, and several repositories are open. Open one alone.")
        with self.engine.locked():
            self._memory = self._memory or Memory(self._repository)
            return self._memory

    def packages(self) -> "Packages":
        from ctxkit.navigate.packages import Packages

        self._packages = self._packages or Packages(self.engine)
        return self._packages

    def close(self) -> None:
        self.engine.close()
        if self._packages:
            self._packages.close()
        if self._memory:
            self._memory.close()
