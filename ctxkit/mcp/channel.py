"""How a hook reaches the server of its own agent: a socket in a folder that is closed to other users.

A hook and a server belong together when the same process started both, so a socket's name starts with that process's
id. On Windows the socket is a named pipe, and an empty file in the folder gives its name.
"""

import contextlib
import json
import os
import stat
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Client, Listener
from pathlib import Path
from typing import Any

import psutil

_VERSION = 1
"""Of the messages. It is in a socket's name, so a server that was started before an upgrade is not found."""
_LONGEST_PATH = 100
"""A socket's path may have 103 bytes on macOS, and 107 on Linux."""
_LONGEST_NAME = 24
_SHELLS = frozenset({"sh", "ash", "bash", "dash", "fish", "ksh", "zsh", "nu", "cmd", "powershell", "pwsh"})


def agent_process() -> int:
    """The nearest ancestor that is no shell, and no launcher such as `uvx`, whose arguments end with ours."""
    process, ours = psutil.Process(os.getppid()), sys.argv[1:]
    with contextlib.suppress(psutil.Error):
        while parent := process.parent():
            is_launcher = ours and process.cmdline()[-len(ours) :] == ours
            if not is_launcher and process.name().lower().removesuffix(".exe") not in _SHELLS:
                break
            process = parent
    return int(process.pid)


def sockets_of_agent() -> list[Path]:
    """An agent with several windows or threads may have a server for each."""
    pattern = f"{_VERSION}-{agent_process()}-*"
    return [file for folder in _folders() if _is_private(folder) for file in sorted(folder.glob(pattern))]


def ask(socket: Path, message: object) -> Any:
    """The server's answer, or None if it has gone."""
    with contextlib.suppress(ConnectionError, FileNotFoundError, EOFError), Client(_address(socket)) as connection:
        connection.send_bytes(json.dumps(message).encode())
        return json.loads(connection.recv_bytes())
    return None


def listen(answer: Callable[[Any], object]) -> Callable[[], None]:
    """Answer this agent's hooks in the background. Returns the function that stops it."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700)
        if _is_private(folder):
            break
    else:
        raise OSError(f"{_folders()[-1]} is not a folder of your own that is closed to others")
    _remove_dead(folder, agent := agent_process())
    file = folder / f"{_VERSION}-{agent}-{os.urandom(6).hex()}"
    listener = Listener(_address(file), backlog=16)
    if sys.platform == "win32":
        file.touch()
    else:
        file.chmod(0o600)

    def serve(connection: Any) -> None:
        with connection, contextlib.suppress(OSError, EOFError, ValueError):
            connection.send_bytes(json.dumps(answer(json.loads(connection.recv_bytes()))).encode())

    def accept() -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=serve, args=(listener.accept(),), name="ctxkit-hook", daemon=True).start()

    def stop() -> None:
        with contextlib.suppress(OSError):
            listener.close()
            file.unlink(missing_ok=True)

    threading.Thread(target=accept, name="ctxkit-hooks", daemon=True).start()
    return stop


def _folders() -> list[Path]:
    """A server takes the first that it can. A hook looks in all, since an agent may hide variables from its server."""
    if sys.platform == "win32":
        return [Path.home() / "AppData" / "Local" / "Temp" / "ctxkit"]
    runtime, user = os.environ.get("XDG_RUNTIME_DIR", ""), os.getuid()
    folders = [Path(runtime, "ctxkit")] if os.path.isabs(runtime) else []
    folders += [Path(f"/run/user/{user}/ctxkit"), Path(f"/tmp/ctxkit-{user}")]
    return [folder for folder in dict.fromkeys(folders) if len(bytes(folder)) + _LONGEST_NAME <= _LONGEST_PATH]


def _is_private(folder: Path) -> bool:
    """Another user may have made it first, or have put a link in its place."""
    try:
        found = folder.lstat()
    except OSError:
        return False
    is_closed = sys.platform == "win32" or (found.st_uid == os.getuid() and not found.st_mode & 0o077)
    return stat.S_ISDIR(found.st_mode) and is_closed


def _address(file: Path) -> str:
    return rf"\\.\pipe\ctxkit-{file.name}" if sys.platform == "win32" else str(file)


def _remove_dead(folder: Path, agent: int) -> None:
    """A server that is killed leaves its socket behind.

    Those of other living agents are not tried: one that is starting would refuse, and one that is suspended may block.
    """
    living = {str(process) for process in psutil.pids() if process != agent}
    for file in folder.glob(f"{_VERSION}-*"):
        if file.name.split("-")[1] not in living:
            with contextlib.suppress(OSError):
                try:
                    Client(_address(file)).close()
                except (ConnectionRefusedError, FileNotFoundError):
                    file.unlink()
