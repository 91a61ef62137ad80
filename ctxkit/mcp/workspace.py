"""The repositories behind a server, and which of them serves an agent's folder.

A repository is opened and indexed in the background, while the server already talks to its clients.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

import ctxkit
from ctxkit_indexers.cancellation import Cancellation, holding
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.notices import messages

_SECONDS_TO_CLOSE = 1.5
"""Clients kill a server that takes two."""
_MOST_OPEN = 4
"""Each open worktree has a watcher and an index in memory."""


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
