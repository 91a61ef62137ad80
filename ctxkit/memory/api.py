"""`Memory`: save, recall, show, resolve, forget and exchange what agents learn."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, get_args

from ctxkit.arguments import PathName, Paths, one_of, texts_of, whole_number
from ctxkit.config.load import ConfigSources
from ctxkit.engine import engine_of
from ctxkit.memory import anchors, disclosure, drafts, exchange, export_files, policy, projects, records
from ctxkit.memory.access import ACCESS, Access
from ctxkit.memory.database import Database
from ctxkit.memory.judging import Comparer, Judge
from ctxkit.memory.recall import MemoryRanker
from ctxkit.memory.records import Kind, MemoryRecord, Saved, Transfer, Verdict, Version
from ctxkit.memory.scopes import Level, MemoryScope, ProjectFolder, project_of
from ctxkit.memory.store import LIVE
from ctxkit.pack.request import TokenizerChoice
from ctxkit.retrieve.scope import relative_path
from ctxkit.window.builder import stale_notice
from ctxkit.window.messages import Count
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.folders import data_folder
from ctxkit_indexers.models import load_tokenizer
from ctxkit_indexers.notices import gather, messages

if TYPE_CHECKING:
    from ctxkit.memory.episodes import Model
    from ctxkit.plugins import Embedder
    from ctxkit.window import Window

_MOST_IN_A_WINDOW = 12


class OpenRepository(Protocol):
    """What `ctxkit.open` returns."""

    @property
    def root(self) -> Path: ...


class Memory:
    """One scope's memories. With `repo`, they are tied to its code and checked against it whenever they are shown.

    `project` defaults to that of `repo`, or of the current folder. `path` defaults to a file in the user's data folder.
    `embedder` and `tokenizer` default to those of the config. Threads and processes may share a store.

    `judge` has the last word on contradictions. It is the name or folder of a model for natural language inference, or
    a function of an old text and a new one that returns True, False, or None to leave it to ctxkit.
    """

    def __init__(
        self,
        repo: OpenRepository | None = None,
        *,
        tenant: str = "default",
        user: str = "default",
        project: str | None = None,
        session: str | None = None,
        path: PathName | None = None,
        embedder: "Embedder | None" = None,
        tokenizer: TokenizerChoice | None = None,
        judge: Judge | str | None = None,
    ) -> None:
        if not (judge is None or isinstance(judge, str) or callable(judge)):
            raise UsageError(f"`judge` must be a function of two texts, or a model's name, not {judge!r:.40}.")
        try:
            engine = None if repo is None else engine_of(repo)
        except UsageError:
            raise UsageError("`repo` must be an open repository, as in ctxkit.Memory(ctxkit.open(folder)).") from None
        folder = project_of(engine.root if engine else ".") if project is None else ProjectFolder((project,))
        name, *former = folder.names
        self._engine, self._scope = engine, MemoryScope(tenant, user, name, session)
        config = engine.config if engine else ConfigSources(None).load(Path())
        self._tokenizer = tokenizer or config.pack.tokenizer
        self._database = Database(
            Path(os.path.expanduser(path)).absolute() if path else data_folder() / "memory.sqlite"
        )
        self._access = ACCESS[self] = Access(self._database, self._scope, former, engine)
        self._ranker = MemoryRanker(self._database, embedder or config.embeddings)
        self._comparer = Comparer(self._access, judge)
        self._left_behind = projects.follow(self._database, self._scope, folder) if folder.checkout else ()
        self.warnings: tuple[str, ...] = self._left_behind
        """Whatever was degraded in the latest recall, or in the latest text made from memories."""

    @property
    def project(self) -> str:
        return self._scope.project

    def remember(
        self,
        text: str,
        *,
        kind: Kind = "fact",
        title: str = "",
        why: str = "",
        learned: str = "",
        about: Paths = (),
        topic: str | None = None,
        source: str = "",
        trusted: bool = True,
        level: Level = "project",
        expires: datetime | timedelta | None = None,
        time: datetime | None = None,
        review: datetime | timedelta | None = None,
        if_version: int | None = None,
    ) -> Saved:
        """Save a memory, which is on disk on return. A known `topic` is updated in place, and a duplicate is merged.

        `about` names code as `path`, `path:Name` or `Name`. Give `trusted=False` for whatever came from a web page, an
        issue or the like. `time` is when it happened, if not now. From `review` on, it is labelled needs-review.
        With `if_version`, the write fails unless the topic is still at that version, or for 0 has no memory.
        """
        now, named = records.now(), texts_of(about, "about")
        one_of(kind, "kind of memory", get_args(Kind))
        self._scope.key(level)
        if not isinstance(trusted, bool):
            raise UsageError(f"`trusted` must be True or False, not {trusted!r:.40}.")
        if if_version is not None:
            if_version = whole_number(if_version, "`if_version`", 0)
            if not drafts.topic_key(topic):
                raise UsageError("`if_version` is the version of a topic's memory. Give the topic too.")
        # A wider memory is also seen from other projects, whose code says nothing about it.
        engine = self._engine if level in ("project", "session") else None
        if named and not engine:
            raise UsageError("`about` needs a repository, and the project or session level. Use ctxkit.Memory(repo).")
        with gather() as removed:
            text = drafts.composed(text, why, learned)
            title, source = drafts.cleaned_line(title, "title"), drafts.cleaned_line(source, "source")
        draft = Version(
            id=policy.new_id(),
            number=1,
            time=now if time is None else drafts.in_utc(time, "time", now),
            kind=kind,
            title=title,
            text=text,
            topic=drafts.topic_key(topic),
            source=source,
            trusted=trusted,
            expires=None if expires is None else drafts.in_utc(expires, "expires", now),
            review=None if review is None else drafts.in_utc(review, "review", now),
            anchors=drafts.stored(anchors.find(engine, f"{title}\n{text}", named) if engine else []),
        )
        renewed = self._access.renewed(engine, level, draft, time is not None) if engine else None
        with gather() as degraded:
            rulings = self._comparer.compare(level, draft)
        with self._access.writing() as store:
            if if_version is not None:
                policy.check_version(store, draft.topic, level, if_version)
            row, outcome = policy.save(store, level, draft, dated=time is not None, renewed=renewed, rulings=rulings)
            rivals = policy.contradicting(store, row)
        record, *contradictions = self._access.records_of([row, *rivals])
        return Saved(record, outcome, tuple(contradictions), messages([*removed, *degraded]))

    def distil(
        self,
        conversation: "Window | Sequence[Any]",
        model: "Model | None" = None,
        *,
        source: str = "",
        trusted: bool = True,
        level: Level = "project",
    ) -> Saved:
        """Save a finished task, as a window or as messages, in an episode. `brief` starts the next from it.

        `model` takes a prompt and returns text. Without one, the outcome is the assistant's last message.
        """
        from ctxkit.memory.episodes import distilled

        with gather() as notices:
            text = distilled(conversation, model)
        saved = self.remember(text, kind="episode", source=source or "distilled", trusted=trusted, level=level)
        return replace(saved, warnings=tuple(dict.fromkeys([*messages(notices), *saved.warnings])))

    def resolve(self, id: str, other: str, verdict: Verdict) -> MemoryRecord:
        """Say that `id` supersedes `other`, conflicts with it or is compatible. A later verdict replaces this one."""
        one_of(verdict, "verdict", get_args(Verdict))
        with self._access.writing() as store:
            policy.resolve(store, store.get(id), store.get(other), verdict)
        return self.get(id)

    def forget(self, *ids: str) -> None:
        """Erase memories with their versions, search terms and vectors. It rewrites the file, so pass many at once."""
        with self._access.writing() as store:
            damaged = store.damaged()
            for row in [store.get(id) for id in ids if str(id) not in damaged]:
                policy.forget(store, row)
            for id in damaged.keys() & ids:
                store.forget(damaged[id])
        self._database.scrub()

    def forget_expired(self) -> int:
        """Erase what has expired, which until then is only left out of recall. Returns how many."""
        with self._access.writing() as store:
            expired = store.select("expires <= :now")
            for row in expired:
                policy.forget(store, row)
        self._database.scrub()
        return len(expired)

    def get(self, id: str | None = None, *, topic: str | None = None) -> MemoryRecord:
        """By its id or by its topic. Of several levels that have the topic, the narrowest is meant."""
        if (id is None) == (topic is None):
            raise UsageError("give either a memory's id or its topic.")
        with self._access.reading() as store:
            row = policy.with_topic(store, drafts.topic_key(topic), None) if id is None else store.get(id)
        if not row:
            raise UsageError(f"there is no memory with the topic {topic!r:.60} in this scope. Recall may find it.")
        return self._access.records_of([row])[0]

    def history(self, id: str) -> list[Version]:
        """Every version, oldest first."""
        with self._access.reading() as store:
            return store.versions(store.get(id))

    def recall(
        self, query: str = "", limit: int = 10, *, near: Paths = (), kinds: Kind | Sequence[Kind] = ()
    ) -> list[MemoryRecord]:
        """The best memories first; with no query, the newest. `near` names the files in hand."""
        if not isinstance(query, str):
            raise UsageError(f"the query must be text, not {type(query).__name__}.")
        with self._access.reading() as store:
            scopes, now = list(store.levels), store.now.timestamp()
        found: dict[int, MemoryRecord] = {}

        def stale_among(numbers: Sequence[int]) -> list[int]:
            with self._access.reading() as store:
                rows = store.numbered(numbers)
            found.update(zip((row.row for row in rows), self._access.records_of(rows), strict=True))
            return [row.row for row in rows if found[row.row].stale]

        limit, wanted = whole_number(limit, "the limit", 1), drafts.checked_kinds(kinds)
        near = [
            relative_path(self._engine.root if self._engine else Path.cwd(), path) for path in texts_of(near, "near")
        ]
        with gather() as notices:
            asked = limit
            while True:  # Once, unless damaged memories took places.
                hits = self._ranker.rank(
                    scopes, query, limit=asked, now=now, kinds=wanted, near=near, stale_among=stale_among
                )
                best = [found[hit.row] for hit in hits if hit.row in found]
                if len(best) >= limit or len(hits) < asked:
                    break
                asked *= 2
        self.warnings = (*self._left_behind, *messages(notices))
        return best[:limit]

    def index(self) -> int:
        """Make every missing vector now, as after a large import, and return how many. Raises if there is no model."""
        with self._access.writing() as store:
            store.mend_search_texts()
            scopes, now = list(store.levels), store.now.timestamp()
        self._comparer.ranker.complete(scopes, now)
        return self._ranker.complete(scopes, now)

    def listing(
        self,
        query: str = "",
        budget: int = 600,
        *,
        limit: int = 20,
        near: Paths = (),
        kinds: Kind | Sequence[Kind] = (),
    ) -> str:
        """The first step of disclosure: a line for each memory that `recall` finds."""
        return listing_of(self, self.recall(query, limit, near=near, kinds=kinds), budget)

    def timeline(self, id: str, budget: int = 600, *, around: int = 5) -> str:
        """The second step: a memory, marked `*`, among those that were saved just before and after it."""
        self.warnings = ()
        with self._access.reading() as store:
            before, row, after = store.around(id, whole_number(around, "the number of neighbours", 0))
        found = self._access.records_of([*before, row, *after])
        return self._fitted(disclosure.timeline(found, len(before), *self._limits(budget)), found)

    def show(self, id: str, budget: int = 2000) -> str:
        """The third step: the whole record, with its source, its code's present place and its earlier versions."""
        self.warnings = ()
        record = self.get(id)
        earlier = [version for version in self.history(id) if version.text != record.text]
        return self._fitted(disclosure.full_record(record, earlier, *self._limits(budget)), [record])

    def brief(self, query: str = "", budget: int = 1000, *, near: Paths = (), count: Count | None = None) -> str:
        """What a task starts from: the best memories for it, and the latest episode. A `Window` calls this itself."""
        found = self.recall(query, _MOST_IN_A_WINDOW, near=near)
        with self._access.reading() as store:
            latest = store.select(f"kind = 'episode' AND trusted AND {LIVE}", order="seen DESC, row DESC", limit=1)
        found[1:1] = self._access.records_of([row for row in latest if all(row.id != record.id for record in found)])
        return self._fitted(disclosure.notes(found, *self._limits(budget, count)), found)

    def export_to(self, folder: PathName, *, level: Level = "project") -> Transfer:
        """Add one level's memories, verdicts and deletions to a folder of files that merge through git."""
        self._scope.key(level)
        with gather() as notices:
            with self._access.reading() as store:
                entries = exchange.entries_of(store, level)
            with _in_folder(folder) as path:
                return exchange.summary(export_files.write(path, entries), notices)

    def import_from(self, folder: PathName, *, level: Level = "project", trusted: bool = True) -> Transfer:
        """Merge an export into one level: all of it, or on any fault none.

        With `trusted=False` its memories are labelled untrusted, and it can change or delete none of yours.
        """
        self._scope.key(level)
        with gather() as notices:
            with _in_folder(folder) as path:
                entries = [exchange.admitted(entry) for entry in export_files.read(path)]
            with self._access.writing() as store:
                taken = (exchange.merge if trusted is True else exchange.merge_untrusted)(store, level, entries)
        self._database.scrub()
        return exchange.summary(taken, notices)

    def export_skill(self, id: str, folder: PathName) -> Path:
        """Write a procedure to `folder/NAME/SKILL.md`, and return that path."""
        with _in_folder(folder) as path:
            return export_files.write_skill(self.get(id), path)

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _limits(self, budget: int, count: Count | None = None) -> tuple[int, Count]:
        if count is None:
            tokenizer, warnings = load_tokenizer(self._tokenizer)
            count, self.warnings = tokenizer.count, (*self.warnings, *warnings)
        return whole_number(budget, "the budget", 0), count

    def _fitted(self, text: str, found: Sequence[MemoryRecord]) -> str:
        if found and not text:
            self.warnings += ("the budget is too small for any memory. Raise it.",)
        return text


def listing_of(memory: Memory, found: Sequence[MemoryRecord], budget: int) -> str:
    """`Memory.listing`, for memories that have been recalled already."""
    return memory._fitted(disclosure.listing(found, *memory._limits(budget)), found)


@stale_notice.register
def _stale_notice(memory: Memory, shown: str) -> str:
    access = ACCESS[memory]
    if not access.engine or not (ids := disclosure.shown_as_fresh(shown)):
        return ""
    with access.reading() as store:
        rows = [row for row in map(store.find, ids) if row and row.newest.anchors]
    return disclosure.stale_notice([record for record in access.records_of(rows) if record.stale][:_MOST_IN_A_WINDOW])


@contextlib.contextmanager
def _in_folder(folder: PathName) -> Iterator[Path]:
    try:
        yield Path(os.path.expanduser(folder))
    except OSError as error:
        raise CtxkitError(f"cannot use {folder}: {error}. Check the path and its permissions.") from error
