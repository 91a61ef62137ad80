"""Turn a corpus's name into a folder."""

import os
from pathlib import Path
from typing import Self

from ctxkit_evals.tasks.commits import Checkout, open_repository
from ctxkit_evals.tasks.corpus_names import Corpus, folder_name, parse_corpus, remove_unused
from ctxkit_evals.tasks.releases import release_root
from ctxkit_indexers.errors import UsageError


class Workspace:
    """Give each worker its own: all commits of one repository take turns in one folder."""

    def __init__(self) -> None:
        self._checkouts: dict[str, Checkout] = {}
        self._used_the_cache = False

    def root_of(self, corpus: str) -> Path:
        """The corpus's files, fetched on first use. A commit's stay until another of its repository is asked for."""
        parsed = parse_corpus(corpus).anchored(Path.cwd())
        if parsed.kind == "dir":
            if not Path(parsed.source).is_dir():
                raise UsageError(f"{corpus}: no such folder. A relative one is taken from the task file's folder.")
            return Path(parsed.source)
        if unpacked := _already_unpacked(parsed):
            return unpacked
        self._used_the_cache = True
        return self._commit_root(parsed) if parsed.kind == "git" else release_root(parsed)

    def close(self) -> None:
        while self._checkouts:
            self._checkouts.popitem()[1].close()
        if self._used_the_cache:  # Not before: a run after a long break is about to need the old ones.
            remove_unused()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _commit_root(self, corpus: Corpus) -> Path:
        objects, commit = open_repository(corpus.source, corpus.version)
        if objects.source not in self._checkouts:
            self._checkouts[objects.source] = Checkout(objects.source)
        checkout = self._checkouts[objects.source]
        checkout.move_to(objects, commit)
        return checkout.root


def _already_unpacked(corpus: Corpus) -> Path | None:
    if not (named := os.environ.get("CTXKIT_CORPORA")):
        return None
    home = Path(os.path.expanduser(named)).absolute()
    if not home.is_dir():
        raise UsageError(f"CTXKIT_CORPORA names {home}, which is not a folder. Correct it or unset it.")
    folder = home / folder_name(corpus.name)
    return folder if os.path.isdir(folder) else None


# The source trees that tasks are about: releases, commits and plain folders.
