"""Fetch a published release, check it and unpack it. None of it is built or run."""

import hashlib
import os
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from filelock import FileLock

from ctxkit_evals.tasks.commits import is_plain_path
from ctxkit_evals.tasks.corpus_names import CorpusName, folder_name, home_for
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.system import find_program, move

_MOST_BYTES = 2_000_000_000
_MOST_FILES = 200_000
_TIMEOUT_S = 120


def release_root(corpus: CorpusName) -> Path:
    home = home_for("releases-1", folder_name(corpus.name))
    with FileLock(home / "lock"):
        # A tree is named by its archive's checksum, so one that was fetched unchecked never passes for a checked one.
        if cached := sorted(home.glob(corpus.sha256 or "?" * 64)):
            return cached[0]
        with tempfile.TemporaryDirectory(dir=home) as scratch:
            archive = (_from_pypi if corpus.kind == "pypi" else _from_npm)(corpus, Path(scratch))
            with archive.open("rb") as file:
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            if corpus.sha256 not in ("", sha256):
                raise CtxkitError(
                    f"{corpus.name}: the archive's SHA-256 is {sha256}, not {corpus.sha256}. "
                    "Check corpora.toml, and the registry that you use."
                )
            move(unpack(archive, Path(scratch, "tree"), corpus.name), home / sha256)
            return home / sha256


def unpack(archive: Path, target: Path, label: str) -> Path:
    """Write the archive's plain files under `target`. Returns their top folder."""
    target.mkdir()
    total = 0
    try:
        for count, (name, size, content) in enumerate(_plain_files(archive), 1):
            total += size
            if total > _MOST_BYTES or count > _MOST_FILES:
                raise CtxkitError(
                    f"{label}: over {_MOST_BYTES:,} bytes or {_MOST_FILES:,} files. Unpack it and name it with dir:."
                )
            if not is_plain_path(name):
                raise CtxkitError(f"{label}: its archive holds the unsafe path {name!r}. Use another release.")
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            with content, (target / name).open("wb") as file:
                shutil.copyfileobj(content, file)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError):
        raise CtxkitError(f"{label}: its archive is damaged. Try again, or use another release.") from None
    tops = list(target.iterdir())
    return tops[0] if len(tops) == 1 and tops[0].is_dir() else target


def _plain_files(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, zipped.open(entry)
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() and (content := tar.extractfile(member)):
                yield member.name, member.size, content


def _from_pypi(corpus: CorpusName, folder: Path) -> Path:
    try:
        import pypi_simple
    except ImportError:
        raise CtxkitError(
            """pypi: corpora need pypi-simple. In ctxkit's folder, run `pip install ".[evals]"`."""
        ) from None

    try:
        with pypi_simple.PyPISimple(os.environ.get("PIP_INDEX_URL") or pypi_simple.PYPI_SIMPLE_ENDPOINT) as client:
            packages = client.get_project_page(corpus.source, timeout=_TIMEOUT_S).packages
            sources = [p for p in packages if p.version == corpus.version and p.package_type == "sdist"]
            if not sources:
                raise CtxkitError(f"{corpus.name} has no source archive. Check the version, or use a git: corpus.")
            package = min(sources, key=lambda p: (not p.filename.endswith(".tar.gz"), p.filename))
            archive = folder / ("archive.zip" if package.filename.endswith(".zip") else "archive.tar")
            client.download_package(package, archive, verify=bool(package.digests), timeout=_TIMEOUT_S)
            return archive
    except pypi_simple.NoSuchProjectError:
        raise CtxkitError(f"{corpus.name}: the registry has no such project. Check its name.") from None
    except (OSError, ValueError) as error:
        raise _unreachable(corpus, type(error).__name__) from error


def _from_npm(corpus: CorpusName, folder: Path) -> Path:
    if not (npm := find_program("npm", script=True)):
        raise CtxkitError(f"{corpus.name}: npm is not installed. Install it to fetch npm: corpora.")
    command = [npm, "pack", "--loglevel=error", "--ignore-scripts", f"{corpus.source}@{corpus.version}"]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode or not (archive := next(folder.glob("*.tgz"), None)):
        raise _unreachable(corpus, done.stderr.decode(errors="replace").strip().partition("\n")[0])
    return archive


def _unreachable(corpus: CorpusName, cause: str) -> CtxkitError:
    return CtxkitError(
        f"{corpus.name} could not be fetched ({cause}). Check its name and the network, "
        f"or unpack it as {folder_name(corpus.name)} in a folder that CTXKIT_CORPORA names."
    )
