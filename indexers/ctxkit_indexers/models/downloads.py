"""A model's files, from a folder, a portable folder or the Hugging Face cache, or on first use from the hub.

A download may be waited for only briefly, and its failure is remembered so that the next command does not wait.

A portable folder carries models and vocabularies to a machine with no network. Its `v1/hub` is laid out as the
Hugging Face cache is, but with no links. Its `v1/tiktoken` holds vocabularies by name.
"""

import hashlib
import os
import re
import shutil
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Literal, TypeVar

from msgspec import Struct

from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.folders import cache_folder
from ctxkit_indexers.system import replacing, write_whole

T = TypeVar("T")

ANSWER_SECONDS = 5.0
"""How long a host may take to answer at all. A firewall that drops packets costs this much, once."""
REMEMBER_SECONDS = 60.0
REMEDY = "Run `ctxkit download`, or with no network, set CTXKIT_MODELS_DIR to a folder made by its `--to`"

_PINNED = {
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
"""The commits of the default transformers, so that every machine gets the same vectors."""

VARIABLE = "CTXKIT_MODELS_DIR"
Part = Literal["hub", "tiktoken"]

_LAYOUT = "v1"

Choose = Callable[[Collection[str]], Sequence[str]]
"""Picks the files to use from a listing, the essential ones last. Raises FileNotFoundError if one is missing."""

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_QUICKLY_HASHED_BYTES = 1 << 20
_SETTLED_SECONDS = 2
"""A file younger than this can change again without a change to its coarse time stamps."""
_forbidden = ContextVar("forbidden", default=False)


class DownloadFailed(CtxkitError):
    """The message is the cause alone: the caller knows the remedy."""

    @property
    def outcome(self) -> str:
        """What became of the file, to follow its name in a sentence."""
        return f"could not be downloaded ({self})"


class _NotTried(DownloadFailed):
    @property
    def outcome(self) -> str:
        return "has not been downloaded yet"


@contextmanager
def forbidden() -> Iterator[None]:
    """Within it, this thread uses only what is already on disk."""
    token = _forbidden.set(True)
    try:
        yield
    finally:
        _forbidden.reset(token)


def attempt(what: str, download: Callable[[], T], *, retry: bool = False) -> T:
    """Run `download`, unless it failed lately and `retry` is not set."""
    if _forbidden.get():
        raise _NotTried("it is not on disk, and this command fetches nothing")
    record = cache_folder() / "failed-downloads-v1" / hashlib.sha256(what.encode()).hexdigest()[:32]
    if not retry:
        with suppress(OSError):
            if abs(time.time() - record.stat().st_mtime) < REMEMBER_SECONDS:
                raise DownloadFailed(record.read_text(encoding="utf-8", errors="replace"))
    try:
        result = download()
    except Exception as error:  # Each HTTP library has its own family of errors.
        cause = first_line(error)
        with suppress(OSError):
            write_whole(record, cause.encode(errors="replace"))
        raise DownloadFailed(cause) from error
    with suppress(OSError):
        record.unlink()
    return result


def with_timeout(request: Callable[[], T]) -> T:
    """Give up on `request` after ANSWER_SECONDS. Socket time-outs alone do not cover name look-up or retries."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(request())
        except Exception as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(ANSWER_SECONDS)
    if not outcome.done():
        raise TimeoutError(f"no answer in {ANSWER_SECONDS:g} s")
    return outcome.result()


def first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(". ")


def part_of(folder: Path, part: Part) -> Path:
    return folder / _LAYOUT / part


def is_portable(folder: Path) -> bool:
    return (folder / _LAYOUT).is_dir()


def supplied_folder() -> Path | None:
    """The folder that the user has named. It is only ever read."""
    named = os.environ.get(VARIABLE)
    return Path(os.path.expanduser(named)).absolute() if named else None


class ModelFiles(Struct, frozen=True):
    folder: Path
    names: tuple[str, ...]
    hub_name: str = ""

    def digest(self) -> str:
        """Of the files' names and contents, wherever they lie."""
        listing = "".join(f"{name} {_file_digest(self.folder / name)}\n" for name in sorted(self.names))
        return hashlib.sha256(os.fsencode(listing)).hexdigest()

    def copy_to(self, portable: Path) -> None:
        """For a model from the hub. The essential files go last, so a copy that is cut short is not used."""
        repository, revision = _repository(part_of(portable, "hub"), self.hub_name), self.folder.name
        for name in self.names:
            with replacing(repository / "snapshots" / revision / name) as copy, (self.folder / name).open("rb") as file:
                shutil.copyfileobj(file, copy)
        write_whole(repository / "refs" / "main", revision.encode())


def locate(model: str, choose: Choose, *, required: Collection[str] = (), retry: bool = False) -> ModelFiles:
    """Raises OSError or DownloadFailed.

    Another program may have cached only part of a model, so its copy is trusted only if it has the `required` files.
    """
    folder = Path(os.path.expanduser(model)).absolute()
    if os.path.isdir(folder):
        return ModelFiles(folder, tuple(choose(_listing(folder))))
    if not _HUB_NAME.fullmatch(model):
        raise FileNotFoundError("no such folder")
    if (portable := supplied_folder()) and (supplied := _cached(part_of(portable, "hub"), model, choose)):
        return supplied
    cached = _cached(_hub_cache(), model, choose)
    is_current = cached and _PINNED.get(model) in (None, cached.folder.name)
    if cached and is_current and (set(required) <= set(cached.names) or _receipt(cached).exists()):
        return cached
    try:
        return attempt(f"{model} {choose.__name__}", lambda: _download(model, choose), retry=retry)
    except DownloadFailed:
        if cached:
            return cached
        raise


def disable_hub_telemetry() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True  # The host program may have imported it before the variable was set.


def _hub_cache() -> Path:
    """Where huggingface_hub keeps its files, worked out here because importing it is slow."""
    home = os.environ.get("HF_HOME") or os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE") or os.path.join(home, "hub")
    return Path(os.path.expandvars(os.path.expanduser(cache))).absolute()


def _repository(cache: Path, model: str) -> Path:
    return cache / f"models--{model.replace('/', '--')}"


def _cached(cache: Path, model: str, choose: Choose) -> ModelFiles | None:
    """The pinned snapshot, or else the main branch's, or else the newest that has our files."""
    repository = _repository(cache, model)
    main = ""
    with suppress(OSError, ValueError):
        main = (repository / "refs" / "main").read_text(encoding="ascii").strip()
    snapshots = repository.glob("snapshots/*")
    pinned = _PINNED.get(model)
    for folder in sorted(snapshots, key=lambda p: (p.name == pinned, p.name == main, p.stat().st_mtime), reverse=True):
        with suppress(FileNotFoundError):
            return ModelFiles(folder, tuple(choose(_listing(folder))), model)
    return None


def _download(model: str, choose: Choose) -> ModelFiles:
    disable_hub_telemetry()
    from huggingface_hub import HfApi

    hub = HfApi(endpoint=os.environ.get("HF_ENDPOINT"))
    info = with_timeout(lambda: hub.model_info(model, revision=_PINNED.get(model), timeout=ANSWER_SECONDS))
    names = tuple(choose([file.rfilename for file in info.siblings or ()]))
    for name in names:  # In order, unlike snapshot_download, so that a download that is cut short is not used.
        hub.hf_hub_download(model, name, revision=info.sha, cache_dir=_hub_cache())
    files = ModelFiles(_repository(_hub_cache(), model) / "snapshots" / str(info.sha), names, model)
    with suppress(OSError):
        write_whole(_receipt(files), b"")
    return files


def _listing(folder: Path) -> list[str]:
    files = (*folder.glob("*"), *folder.glob("[!.]*/*"))
    return sorted(file.relative_to(folder).as_posix() for file in files if file.is_file())


def _receipt(files: ModelFiles) -> Path:
    """Exists if these were all the files that the hub had for us."""
    return _note(f"downloaded {files.folder} {sorted(files.names)}")


def _file_digest(path: Path) -> str:
    status = path.stat()
    note = _note(f"digest {path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}")
    with suppress(OSError, ValueError):
        if len(digest := note.read_text(encoding="ascii")) == 64:
            return digest
    settled = time.time() - max(status.st_mtime, status.st_ctime) > _SETTLED_SECONDS
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if settled and status.st_size > _QUICKLY_HASHED_BYTES:
        with suppress(OSError):
            write_whole(note, digest.encode())
    return digest


def _note(subject: str) -> Path:
    return cache_folder() / "model-notes-v1" / hashlib.sha256(os.fsencode(subject)).hexdigest()[:32]
