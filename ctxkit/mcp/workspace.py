"""The repositories behind a server, and each client's session with them.

A repository is opened and indexed in the background, while the server already talks to its clients.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import ctxkit
from ctxkit.api.replies import LEAST_BUDGET, error_reply
from ctxkit.api.tools import Tools
from ctxkit.api.verbs import BUDGET, VERBS
from ctxkit_indexers.cancellation import Cancellation, holding
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.notices import messages

_SECONDS_TO_CLOSE = 1.5
"""Clients kill a server that takes two."""
_MOST_CALLS_AT_ONCE = 16
_MOST_OPEN = 4
"""Each open worktree has a watcher and an index in memory."""
_BYTES_FOR_NOTES = 800
"""Of a reply's limit, what is left for the warnings and the last line."""


class Workspace:
    """The repositories that a server answers from."""

    def __init__(
        self, places: Sequence[str], config: str | None, max_budget: int, *, follows: bool = False, watches: bool = True
    ) -> None:
        """With `follows`, a single folder is only where the server starts: it moves to wherever its agent works."""
        self.max_budget = max_budget
        self.activity = "opening the repository"
        """The long work in hand, in words."""
        self._places, self._config, self._watches = list(places) or ["."], config, watches
        self.follows = follows and len(self._places) == 1 and os.path.isdir(self._places[0])
        self._repositories: dict[Path | None, ctxkit.Repository] = {}
        """By folder, with None for the places that were given. The one that was used longest ago comes first."""
        self._opening = threading.Lock()

    def start(self, folder: Path | None = None) -> None:
        threading.Thread(target=self._warm_up, args=(folder,), name="ctxkit-start", daemon=True).start()

    def repository(self, folder: Path | None = None) -> "ctxkit.Repository":
        """Waits for the quick views. A failure is not kept, so a mended config needs no restart."""
        with holding(self._opening):
            # It is opened even if this call is cancelled, since other calls need it.
            found = self._repositories.pop(folder, None) or Cancellation().run(lambda: self._open(folder))
            self._repositories[folder] = found
            if len(self._repositories) > _MOST_OPEN:
                unused = self._repositories.pop(next(iter(self._repositories)))
                threading.Thread(target=unused.close, daemon=True).start()
            return found

    def folder_for(self, folders: Sequence[str]) -> Path | None:
        """What to serve an agent that works in these folders, or None for the places that were given.

        In another worktree of the same repository, that is the counterpart of the given folder.
        """
        if not self.follows or not (existing := [Path(os.path.realpath(f)) for f in folders if os.path.isdir(f)]):
            return None
        home = Path(os.path.realpath(self._places[0]))
        found = next(filter(None, (_counterpart(home, folder) for folder in existing)), existing[0])
        return None if found == home else found

    def is_related(self, folder: str) -> bool:
        """Whether that is in or around the given folder, or in another worktree of its repository."""
        return bool(_counterpart(Path(os.path.realpath(self._places[0])), Path(os.path.realpath(folder))))

    def is_traced(self) -> bool:
        """Does not wait for the repository to open. A broken config is reported by the first call."""
        from ctxkit.config.load import ConfigSources

        if opened := list(self._repositories.values()):
            from ctxkit.api.methods import Project

            return Project.of(opened[-1]).tracer is not None
        try:
            return len(self._places) == 1 and ConfigSources(self._config).enable_traces()
        except CtxkitError:
            return False

    def close(self) -> None:
        """Does not wait for long work: an index survives being cut off at any instant."""
        opened = list(self._repositories.values())
        closing = threading.Thread(target=lambda: list(map(ctxkit.Repository.close, opened)), daemon=True)
        closing.start()
        closing.join(_SECONDS_TO_CLOSE)

    def _open(self, folder: Path | None) -> "ctxkit.Repository":
        from ctxkit.engine import engine_of

        places = folder or (self._places if len(self._places) > 1 else self._places[0])
        with contextlib.ExitStack() as on_failure:
            repository = ctxkit.open(places, config=self._config, background=self._watches, progress=self._note)
            on_failure.enter_context(repository)
            # Any query builds the quick views, loads the model and sets the missing vectors going.
            engine = engine_of(repository)
            with engine.call() as notices:
                engine.read_consistently(lambda reading: engine.rank_topic("main", reading, budget=200))
            for warning in messages(notice for notice in notices if notice.kind != "query"):
                print(f"warning: {warning}", file=sys.stderr)
            on_failure.pop_all()
        return repository

    def _warm_up(self, folder: Path | None) -> None:
        from ctxkit.engine import engine_of
        from ctxkit_indexers.models import load_tokenizer

        try:
            load_tokenizer(engine_of(self.repository(folder)).config.pack.tokenizer)
        except (CtxkitError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)

    def _note(self, stage: str, done: int, total: int) -> None:
        self.activity = f"{stage}, {done:,} of {total:,}" if done < total else "updating the index"


def _counterpart(home: Path, folder: Path) -> Path | None:
    """`home` as seen from `folder`: itself, the same place in another worktree, or None if they are unrelated."""
    from ctxkit_indexers.source import checkout_around

    ours, theirs = checkout_around(home), checkout_around(folder)
    if ours and theirs and os.path.samefile(ours.common_folder, theirs.common_folder):
        twin = Path(theirs.top, home.relative_to(ours.top))
        return twin if twin.is_dir() else Path(theirs.top)
    is_no_project = home in (Path(home.anchor), Path.home().resolve())  # Some editors start their servers there.
    return home if not is_no_project and (folder.is_relative_to(home) or home.is_relative_to(folder)) else None


class Caller:
    """One client's session. Its calls run side by side, off the event loop."""

    def __init__(self, workspace: Workspace) -> None:
        self.folder: Path | None = None
        """Where its agent works, as `Workspace.folder_for` gives it."""
        self.most_bytes: int | None = None
        """In a reply."""
        self.subagents: set[str] = set()
        """Those that are running. They share the connection, so nothing can be taken as given meanwhile."""
        self._workspace = workspace
        self._session: tuple[object, Tools] | None = None
        self._threads = ThreadPoolExecutor(_MOST_CALLS_AT_ONCE, thread_name_prefix="ctxkit-call")
        self._lock, self._must_clear, self._window = threading.Lock(), False, ""

    def submit(self, name: str, arguments: Mapping[str, object] | None, cancellation: Cancellation) -> Future[str]:
        if name == "window_cleared":  # A call that is sent just after it may be the first to get a thread.
            self.forget()
        return self._threads.submit(cancellation.run, lambda: self._call(name, arguments))

    def abandon(self, cancellation: Cancellation) -> None:
        """Stop a call whose reply the client will not see. The session may already count its code as given."""
        cancellation.cancel()
        self.forget()

    def forget(self) -> None:
        self._must_clear = True

    def enter_window(self, window: str) -> None:
        """For a client that says which of its model's windows a call comes from."""
        if window != self._window:
            self._window, self._must_clear = window, True

    def _call(self, name: str, arguments: Mapping[str, object] | None) -> str:
        try:
            tools = self._tools()
        except (CtxkitError, OSError) as error:
            return error_reply(
                f"{error} Tell the user, who can name the project with `ctxkit serve --repo DIR` in this "
                "server's settings. Until then use your other tools."
            )
        reply, budget = tools.call(name, arguments), self._workspace.max_budget
        # The session fits code. This fits the rest, such as lists of hits, and replies with very long notes.
        while self.most_bytes and (size := len(reply.encode(errors="replace"))) > self.most_bytes:
            if budget == LEAST_BUDGET or BUDGET.name not in (each.name for each in VERBS[name].parameters):
                self.forget()
                return (
                    reply.encode(errors="replace")[: self.most_bytes - 30].decode(errors="ignore")
                    + "\n[The rest is cut.]\n"
                )
            if name not in ("search", "recall"):
                tools.call("window_cleared")  # It has noted code that will not be sent.
            budget = max(min(budget, size // 3) * self.most_bytes // size * 9 // 10, LEAST_BUDGET)
            reply = tools.call(name, {**(arguments or {}), BUDGET.name: budget})
        return reply

    def _tools(self) -> Tools:
        from ctxkit.mcp.fitting import FittedSession

        with holding(self._lock):
            repository, most_bytes = self._workspace.repository(self.folder), self.most_bytes
            if self.subagents or not self._session or self._session[0] != (repository, most_bytes):
                session = FittedSession(repository, most_bytes and most_bytes - _BYTES_FOR_NOTES)
                self._session = (repository, most_bytes), Tools(session, max_budget=self._workspace.max_budget)
            if self._must_clear:
                self._must_clear = False
                self._session[1].call("window_cleared")
            return self._session[1]
