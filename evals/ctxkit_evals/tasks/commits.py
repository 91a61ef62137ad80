"""Read a git repository's objects. Its work tree and index are never used."""

import hashlib
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO

from filelock import FileLock

from ctxkit.retrieve.history import COMMITS
from ctxkit_evals.tasks.corpus_names import folder_name, home_for, is_url, last_name
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.source.git import git_output, object_format
from ctxkit_indexers.system import can_be_stored, leads_out

_BLOBS_AT_ONCE = 1000


@dataclass(frozen=True, slots=True)
class Objects:
    source: str
    """The URL, or the absolute folder, by which corpora name the repository."""
    git_folder: Path

    def commit_id(self, revision: str) -> str:
        """The full id, or nothing where there is no such commit."""
        return self.commit_ids([revision])[0]

    def commit_ids(self, revisions: Sequence[str]) -> list[str]:
        asked = "".join(f"{' '.join(revision.split())}^{{commit}}\n" for revision in revisions)
        answers = self.run("cat-file", "--batch-check=%(objectname)", stdin=os.fsencode(asked))
        return ["" if b" " in line else line.decode() for line in answers.splitlines()]

    def has_parent(self, commit: str) -> bool:
        """True also at the edge of a shallow clone, where git's log shows none."""
        return b"\nparent " in self.run("cat-file", "commit", commit).partition(b"\n\n")[0]

    def files(self, commit: str) -> dict[str, str]:
        """Each plain file's blob, by path. Links and submodules are left out: they lead outside the commit."""
        files = {}
        for entry in self.run("ls-tree", "-r", "-z", "--full-tree", commit).split(b"\0")[:-1]:
            about, _, path = os.fsdecode(entry).partition("\t")
            if about.startswith("100"):
                files[path] = about.split()[2]
        return files

    def contents(self, blobs: Sequence[str]) -> Iterator[bytes]:
        for start in range(0, len(blobs), _BLOBS_AT_ONCE):
            batch = blobs[start : start + _BLOBS_AT_ONCE]
            answer = io.BytesIO(self.run("cat-file", "--batch", stdin="\n".join([*batch, ""]).encode()))
            for blob in batch:
                size = answer.readline().split()[-1]
                if not size.isdigit():
                    raise CtxkitError(f"{self.source} lacks the object {blob}. Clone it again, in full.")
                yield answer.read(int(size) + 1)[:-1]

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        with self.stream(*arguments, stdin=stdin) as output:
            return output.read()

    @contextmanager
    def stream(self, *arguments: str, stdin: bytes = b"") -> Iterator[IO[bytes]]:
        with git_output(self.source, self.git_folder, "--git-dir=.", *arguments, stdin=stdin) as output:
            yield output


def open_repository(source: str, revision: str) -> tuple[Objects, str]:
    """A repository, fetched into the cache if `source` is a URL, and the full id of a commit in it."""
    if is_url(source):
        objects, commit = _fetched(source, revision)
    else:
        objects = local_repository(Path(source))
        commit = objects.commit_id(revision)
    if not commit:
        raise UsageError(f"{source} has no commit {revision}. Check the name, or fetch the whole history.")
    return objects, commit


def local_repository(folder: Path) -> Objects:
    folder = Path(os.path.expanduser(folder)).resolve()
    if not folder.is_dir():
        raise UsageError(f"{folder}: no such folder. Name a git clone.")
    with git_output(str(folder), folder, "rev-parse", "--absolute-git-dir", "--show-cdup") as output:
        git_folder, _, up = os.fsdecode(output.read()).partition("\n")
    return Objects(str((folder / up.strip()).resolve()), Path(git_folder))


def cache_name(source: str) -> str:
    return f"{folder_name(last_name(source))}-{hashlib.sha256(os.fsencode(source)).hexdigest()[:12]}"


def deepen(objects: Objects, commit: str, depth: int) -> None:
    """Fetch more of the history of a URL's repository."""
    with FileLock(f"{objects.git_folder}.lock"):
        _fetch(objects, commit, depth)


def write_ancestors(objects: Objects, commit: str, git_folder: Path) -> None:
    """Make a git folder whose HEAD is `commit`, with as many of its ancestors as ctxkit reads, and their trees.

    The objects are copied rather than shared, so no command there can reach a later commit. Contents are left out.
    """
    listed = _ancestors(objects, commit)
    if is_url(objects.source) and any(not parents and objects.has_parent(one) for one, *parents in listed):
        deepen(objects, commit, COMMITS + 2)  # Otherwise the history would depend on what was fetched before.
        listed = _ancestors(objects, commit)
    inner = {one for one, *parents in listed if parents}
    edge = sorted({one for line in listed for one in line} - inner)
    asked = "".join([*(f"--shallow {one}\n" for one in edge), commit, "\n"]).encode()
    pack = objects.run("pack-objects", "--quiet", "--revs", "--stdout", "--window=0", "--filter=blob:none", stdin=asked)
    git_folder.mkdir()
    copy = Objects(objects.source, git_folder)
    copy.run("init", "--quiet", "--bare", "--template=", "--initial-branch=main", object_format(commit))
    copy.run("config", "core.bare", "false")
    copy.run("index-pack", "--stdin", stdin=pack)
    (git_folder / "shallow").write_bytes("".join(f"{one}\n" for one in edge).encode())
    copy.run("-c", "core.logAllRefUpdates=false", "update-ref", "HEAD", commit)


def _ancestors(objects: Objects, commit: str) -> list[list[str]]:
    """The newest, each followed by its parents."""
    listed = objects.run("rev-list", "--parents", f"--max-count={COMMITS}", commit, "--")
    return [line.split() for line in listed.decode().splitlines()]


def _fetched(url: str, revision: str) -> tuple[Objects, str]:
    """Only the one commit, as a long history is slow to fetch and mostly not needed."""
    objects = Objects(url, home_for("clones-1", cache_name(url)))
    with FileLock(f"{objects.git_folder}.lock"):
        if not (objects.git_folder / "objects").exists():
            listed = objects.run("ls-remote", "--", url, "HEAD", revision).decode(errors="replace").split()
            objects.run("init", "--quiet", "--bare", "--template=", object_format(listed[0] if listed else revision))
        if objects.commit_id(revision) == revision:  # A full id never moves; a branch does.
            return objects, revision
        return objects, objects.commit_id(_fetch(objects, revision, 1))


def _fetch(objects: Objects, revision: str, depth: int) -> str:
    ref = f"refs/fetched/{cache_name(revision)}"
    # One pack arrives whole or not at all, so a commit that is present has its files.
    options = ("-c", "fetch.unpackLimit=1", "-c", "gc.auto=0", "-c", "maintenance.auto=false")
    objects.run(
        *options, "fetch", "--quiet", "--no-tags", f"--depth={depth}", "--", objects.source, f"+{revision}:{ref}"
    )
    return ref


def is_plain_path(path: str) -> bool:
    """Whether a path from a commit or an archive stays inside its folder, and out of git's."""
    pure = PurePath(path)
    is_inside = bool(pure.parts) and not leads_out(pure) and can_be_stored(pure)
    return is_inside and not any(part.lower() in (".git", "git~1") for part in pure.parts)  # Its short name on Windows.
