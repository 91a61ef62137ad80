"""Turn a corpus's name into a folder: that of a release, of a commit, or the user's own."""

import json
import os
from pathlib import Path
from typing import Self

from ctxkit_evals.tasks.commits import Objects, cache_name, is_plain_path, open_repository, write_ancestors
from ctxkit_evals.tasks.corpus_names import CorpusName, folder_name, home_for, parse_corpus, remove_unused_corpora
from ctxkit_evals.tasks.releases import release_root
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.folders import keep_only, take_slot
from ctxkit_indexers.system import remove_tree


class CorpusFolders:
    """Give each worker its own: all commits of one repository take turns in one folder."""

    def __init__(self) -> None:
        self._checkouts: dict[str, CommitFolder] = {}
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
            remove_unused_corpora()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _commit_root(self, corpus: CorpusName) -> Path:
        objects, commit = open_repository(corpus.source, corpus.version)
        if objects.source not in self._checkouts:
            self._checkouts[objects.source] = CommitFolder(objects.source)
        checkout = self._checkouts[objects.source]
        checkout.move_to(objects, commit)
        return checkout.root


def _already_unpacked(corpus: CorpusName) -> Path | None:
    if not (named := os.environ.get("CTXKIT_CORPORA")):
        return None
    home = Path(os.path.expanduser(named)).absolute()
    if not home.is_dir():
        raise UsageError(f"CTXKIT_CORPORA names {home}, which is not a folder. Correct it or unset it.")
    folder = home / folder_name(corpus.name)
    return folder if os.path.isdir(folder) else None


class CommitFolder:
    """A scratch folder that holds exactly one commit's files, and a history that ends at that commit.

    It takes the repository's first free folder. That path is stable, so a provider's index outlives the run.
    """

    def __init__(self, source: str) -> None:
        self.root, self._lock = take_slot(home_for("checkouts-1", cache_name(source)))
        self._record = self.root.with_suffix(".json")

    def move_to(self, objects: Objects, commit: str) -> None:
        """Rewrite only what differs. Anything else goes, such as what a provider left while at a later commit."""
        wanted = {path: blob for path, blob in objects.files(commit).items() if is_plain_path(path)}
        self.root.mkdir(exist_ok=True)
        remove_tree(self.root / ".git")
        stamps = self._keep_only(wanted)
        missing = [path for path in wanted if path not in stamps]
        for path, content in zip(missing, objects.contents([wanted[path] for path in missing]), strict=True):
            file = self.root / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            stamps[path] = _stamp(file, wanted[path])
        write_ancestors(objects, commit, self.root / ".git")
        self._record.write_text(json.dumps(stamps), "ascii")

    def close(self) -> None:
        self._lock.release()

    def _keep_only(self, wanted: dict[str, str]) -> dict[str, str]:
        try:
            written = json.loads(self._record.read_bytes())
        except (OSError, ValueError):
            written = {}
        self._record.unlink(missing_ok=True)  # After a crash from here on, every file is written again.

        def is_current(path: str, entry: os.DirEntry[str]) -> bool:
            return path in wanted and written.get(path) == _stamp(entry.path, wanted[path])

        return {path: written[path] for path in keep_only(self.root, is_current)}


def _stamp(file: str | Path, blob: str) -> str:
    status = os.lstat(file)
    return f"{blob} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
