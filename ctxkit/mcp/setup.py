"""Work out what a config should become, then show it or do it."""

import contextlib
import difflib
import hashlib
import os
import stat
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import platformdirs

from ctxkit.mcp.config_edits import JSON, TOML, ConfigSyntax, entry_in, with_entry, without_setting
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.folders import data_folder
from ctxkit_indexers.source import GitFailure, checkout_around, real_folder
from ctxkit_indexers.system import patiently, replacing

# What git knows of a folder. Outside a checkout it knows nothing.


def main_checkout(folder: Path) -> Path:
    """The top of the first work tree, from any subfolder or other work tree."""
    if not (checkout := checkout_around(folder)):
        return folder
    common = Path(checkout.common_folder)
    return common.parent if common.name == ".git" else Path(checkout.top)


def would_be_committed(file: Path) -> bool:
    """The file's folder need not exist."""
    if not (checkout := checkout_around(file.parent.parent)):
        return False
    path = f"./{file.parent.name}/{file.name}"
    try:
        return not checkout.run("check-ignore", "--", path, folder=real_folder(file.parent.parent))
    except GitFailure:
        return False


# Read and replace a file that belongs to another program.


def read(file: Path) -> bytes | None:
    if not file.exists():
        return None
    if not file.is_file():
        raise CtxkitError(f"{file} is not a regular file. Move it away, and run this again.")
    return file.read_bytes()


def replace(file: Path, before: bytes | None, after: bytes | None, new_mode: int) -> None:
    """In one step, through any link, and only if it still holds `before`. None stands for no file."""
    real = Path(os.path.realpath(file))
    old = real.stat() if real.exists() else None
    if old and not (old.st_mode & stat.S_IWUSR and os.access(real, os.W_OK)):
        raise CtxkitError(f"{file} is read-only. Make it writable, or make the change that --dry-run shows.")
    if after is None:
        _check_unchanged(file, before)
        patiently(real.unlink)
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


# Where each agent keeps its servers, and the entry that starts ctxkit.

Reach = Literal["project", "shared", "user"]

_NAME = "ctxkit"
_CARRIED = (
    "CTXKIT_CACHE_DIR",
    "CTXKIT_CONFIG",
    "CTXKIT_CONFIG_DIR",
    "CTXKIT_DATA_DIR",
    "CTXKIT_MODELS_DIR",
    "HF_HOME",
    "TIKTOKEN_CACHE_DIR",
)
"""Paths that an agent would not pass on from the shell. Without them its server would use other caches."""

NEXT_STEPS = {
    "claude-code": "Start Claude Code again; /mcp lists ctxkit.",
    "codex": "Start Codex again; /mcp lists ctxkit. Codex reads a project's config only once the project is trusted.",
    "cursor": "Switch ctxkit on in Cursor's MCP settings.",
    "vscode": 'Run "MCP: List Servers" in VS Code, and start ctxkit.',
}


@dataclass(frozen=True, slots=True)
class Place:
    file: Path
    keys: tuple[str, ...]
    syntax: ConfigSyntax


def place_for(agent: str, reach: Reach, root: Path) -> Place:
    home, is_user = Path.home(), reach == "user"
    if agent == "codex":
        folder = Path(os.environ.get("CODEX_HOME") or home / ".codex") if is_user else root / ".codex"
        return Place(folder / "config.toml", ("mcp_servers", _NAME), TOML)
    if agent == "cursor":
        return Place((home if is_user else root) / ".cursor" / "mcp.json", ("mcpServers", _NAME), JSON)
    if agent == "vscode":
        folder = platformdirs.user_config_path("Code", False, roaming=True) / "User" if is_user else root / ".vscode"
        return Place(folder / "mcp.json", ("servers", _NAME), JSON)
    if reach == "shared":
        return Place(root / ".mcp.json", ("mcpServers", _NAME), JSON)
    # Claude Code alone has a place for one user's servers in one project, which is where a machine's paths belong.
    project = () if is_user else ("projects", main_checkout(root).as_posix())
    file = Path(os.environ.get("CLAUDE_CONFIG_DIR") or home) / ".claude.json"
    return Place(file, (*project, "mcpServers", _NAME), JSON)


def entry_for(agent: str, reach: Reach, served: Path | None, found: Mapping[str, Any]) -> dict[str, Any]:
    """With no `served`, the server takes the folder that the agent has open. Flags added to `found` are kept."""
    if "url" in found:
        raise ValueError(f'its "{_NAME}" is already a server at a URL')
    folder = str(served) if served else "${workspaceFolder}" if agent in ("cursor", "vscode") else "."
    serve = ["serve", "--repo", folder, *_added_flags(found.get("args"))]
    entry: dict[str, Any] = {} if agent == "codex" else {"type": "stdio"}
    if reach == "shared":
        return entry | {"command": "ctxkit", "args": serve}
    # -P: agents start servers inside the repository, whose modules must not be imported in place of ours.
    entry |= {"command": sys.executable, "args": ["-P", "-m", "ctxkit", *serve]}
    carried = {name: os.path.abspath(os.path.expanduser(path)) for name in _CARRIED if (path := os.environ.get(name))}
    return entry | ({"env": carried} if carried else {})


def carried_in(entry: Mapping[str, Any]) -> list[str]:
    return [name for name in _CARRIED if isinstance(entry.get("env"), dict) and name in entry["env"]]


def _added_flags(arguments: object) -> Sequence[object]:
    if not isinstance(arguments, list) or "serve" not in arguments:
        return ()
    flags = arguments[arguments.index("serve") + 1 :]
    for at, flag in enumerate(flags):
        if str(flag).partition("=")[0] == "--repo":
            return flags[:at] + flags[at + (2 if flag == "--repo" else 1) :]
    return flags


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


def find(place: Place, data: bytes) -> Receipt | None:
    """None unless the file is still as the edit left it."""
    try:
        receipt = msgspec.json.decode(_file_of(place).read_bytes(), type=Receipt)
    except (OSError, msgspec.DecodeError):
        return None
    return receipt if (receipt.version, receipt.digest) == (_VERSION, _digest(data)) else None


def keep(place: Place, before: bytes | None, after: bytes) -> None:
    receipt = Receipt(_VERSION, _digest(after), None if before is None else _insertions(before, after))
    if receipt.reverse(after) == before:
        _file_of(place).parent.mkdir(parents=True, exist_ok=True)
        _file_of(place).write_bytes(msgspec.json.encode(receipt))


def drop(place: Place) -> None:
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


@dataclass(frozen=True, slots=True)
class SetupChange:
    place: Place
    is_in_repository: bool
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
        replace(self.place.file, self.before, self.after, 0o666 if self.is_in_repository else 0o600)
        with contextlib.suppress(OSError):  # With no receipt, an undo still removes the entry.
            if self.after is None or self.after == self.without_ctxkit:
                drop(self.place)
            else:
                keep(self.place, self.without_ctxkit, self.after)
            if self.after is None and self.is_in_repository and self.place.file.name != ".mcp.json":
                self.place.file.parent.rmdir()  # Only if empty.

    def would_be_committed(self) -> bool:
        return self.is_in_repository and would_be_committed(self.place.file)


def plan(agent: str, reach: Reach, folder: str | None, *, undo: bool) -> SetupChange:
    root = Path(os.path.realpath(os.path.expanduser("." if folder is None else folder)))
    if folder == "" or not (undo or root.is_dir()):
        raise UsageError(f'"{folder}" is not a folder. Name a repository\'s folder.')
    place = place_for(agent, reach, root)
    is_in_repository = reach == "shared" or (reach == "project" and agent != "claude-code")
    # An entry outside the repository also serves other projects or work trees, so it names a folder only if asked.
    is_pinned = reach == "project" if is_in_repository else folder is not None
    served = root if is_pinned else None
    before = read(place.file)
    data = before or b""
    try:
        found = entry_in(data, place.syntax, place.keys)
        if found is None:
            without = before
        elif receipt := find(place, data):
            without = receipt.reverse(data)
        else:
            without = without_setting(data, place.syntax, place.keys)
        if undo:
            return SetupChange(place, is_in_repository, before, without, without)
        if reach == "shared":
            for name in carried_in(found or {}):
                data = without_setting(data, place.syntax, (*place.keys, "env", name))
        after = with_entry(data, place.syntax, place.keys, entry_for(agent, reach, served, found or {}))
    except (ValueError, RecursionError) as error:
        raise CtxkitError(f"{place.file} was left alone: {error}. Correct it, and run this again.") from error
    return SetupChange(place, is_in_repository, before, after, without)
