"""Change a file that belongs to another program, so that the change can be shown first and reversed to the byte."""

import contextlib
import difflib
import hashlib
import os
import stat
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ctxkit.mcp.config_edits import ConfigSyntax
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.folders import data_folder
from ctxkit_indexers.system import replacing, with_retries


@dataclass(frozen=True, slots=True)
class Place:
    file: Path
    keys: tuple[str, ...]
    syntax: ConfigSyntax
    repository: Path | None = None
    """The one that holds the file, if any."""


@dataclass(frozen=True, slots=True)
class SetupChange:
    place: Place
    before: bytes | None
    """None stands for no file."""
    after: bytes | None
    without_ctxkit: bytes | None

    def diff(self) -> str:
        """With no lines of context, since other servers' entries hold tokens."""
        old, new = ((data or b"").decode().splitlines() for data in (self.before, self.after))
        names = [os.devnull if data is None else str(self.place.file) for data in (self.before, self.after)]
        return "".join(f"{line}\n" for line in difflib.unified_diff(old, new, names[0], names[1], n=0, lineterm=""))

    def apply(self) -> None:
        file, repository = self.place.file, self.place.repository
        _replace(file, self.before, self.after, 0o666 if repository else 0o600)
        with contextlib.suppress(OSError):  # With no receipt, an undo still removes the entry.
            if self.after is None or self.after == self.without_ctxkit:
                _delete_receipt(self.place)
            else:
                _save_receipt(self.place, self.without_ctxkit, self.after)
            if self.after is None and repository:
                for folder in file.relative_to(repository).parents[:-1]:
                    (repository / folder).rmdir()  # Only if empty.


def read(file: Path) -> bytes | None:
    if not file.exists():
        return None
    if not file.is_file():
        raise CtxkitError(f"{file} is not a regular file. Move it away, and run this again.")
    return file.read_bytes()


def _replace(file: Path, before: bytes | None, after: bytes | None, new_mode: int) -> None:
    """In one step, through any link, and only if it still holds `before`. None stands for no file."""
    real = Path(os.path.realpath(file))
    old = real.stat() if real.exists() else None
    if old and not (old.st_mode & stat.S_IWUSR and os.access(real, os.W_OK)):
        raise CtxkitError(f"{file} is read-only. Make it writable, or make the change that --dry-run shows.")
    if after is None:
        _check_unchanged(file, before)
        with_retries(real.unlink)
        return
    with replacing(real, mode=0o600 if old else new_mode, synced=False) as draft:
        draft.write(after)
        draft.flush()
        os.fsync(draft.fileno())  # Here, so that nothing slow comes between the check and the replacement.
        if old:
            if hasattr(os, "chown"):
                with contextlib.suppress(PermissionError):  # Only root can give a file away.
                    os.chown(draft.name, old.st_uid, old.st_gid)
            os.chmod(draft.name, stat.S_IMODE(old.st_mode))
        _check_unchanged(file, before)


def _check_unchanged(file: Path, before: bytes | None) -> None:
    if read(file) != before:
        raise CtxkitError(f"another program has just changed {file}, so it was left alone. Run this again.")


# Remember how to reverse an edit to the byte. A receipt holds no copy of the config, which may have secrets.

_VERSION = 1


class Receipt(msgspec.Struct, frozen=True):
    version: int
    digest: str
    """Of the file after the edit."""
    cuts: list[tuple[int, int]] | None
    """The ranges of bytes that were inserted, or None if the file was made."""

    def reverse(self, data: bytes) -> bytes | None:
        if self.cuts is None:
            return None
        for start, end in reversed(self.cuts):
            data = data[:start] + data[end:]
        return data


def find_receipt(place: Place, data: bytes) -> Receipt | None:
    """None unless the file is still as the edit left it."""
    try:
        receipt = msgspec.json.decode(_file_of(place).read_bytes(), type=Receipt)
    except (OSError, msgspec.DecodeError):
        return None
    return receipt if (receipt.version, receipt.digest) == (_VERSION, _digest(data)) else None


def _save_receipt(place: Place, before: bytes | None, after: bytes) -> None:
    receipt = Receipt(_VERSION, _digest(after), None if before is None else _insertions(before, after))
    if receipt.reverse(after) == before:
        _file_of(place).parent.mkdir(parents=True, exist_ok=True)
        _file_of(place).write_bytes(msgspec.json.encode(receipt))


def _delete_receipt(place: Place) -> None:
    _file_of(place).unlink(missing_ok=True)


def _insertions(before: bytes, after: bytes) -> list[tuple[int, int]]:
    cuts: list[tuple[int, int]] = []
    at = 0
    for byte in before:
        if (found := after.find(byte, at)) > at:
            cuts.append((at, found))
        at = found + 1
    return [*cuts, (at, len(after))]


def _file_of(place: Place) -> Path:
    identity = ascii((os.path.realpath(place.file), place.keys))
    return data_folder() / "setup" / f"{_digest(identity.encode())}.json"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
