"""Where an agent keeps its files for one repository or user, and what ctxkit's entry in them should hold."""

import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import platformdirs

from ctxkit.mcp.agents import AGENTS, Agent
from ctxkit.mcp.config_edits import JSON, TOML, entry_in
from ctxkit.mcp.config_files import Place, read
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.source import GitFailure, checkout_around, real_folder
from ctxkit_indexers.system import find_program

Scope = Literal["project", "shared", "user"]

CARRIED = (
    "CTXKIT_CACHE_DIR",
    "CTXKIT_CONFIG",
    "CTXKIT_CONFIG_DIR",
    "CTXKIT_DATA_DIR",
    "CTXKIT_MODELS_DIR",
    "HF_HOME",
    "HF_HUB_CACHE",
    "TIKTOKEN_CACHE_DIR",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
)
"""Paths that an agent may not pass on from the shell. Without them its server would use other memories and caches."""

SERVER_NAME = "ctxkit"
_SKILL_FILE = "ctxkit-team/SKILL.md"
_HOMES = {
    "CLAUDE_CONFIG_DIR": "~",
    "CLINE_DIR": "~/.cline",
    "CODEX_HOME": "~/.codex",
    "COPILOT_HOME": "~/.copilot",
    "GEMINI_CLI_HOME": "~",
    "XDG_CONFIG_HOME": "~/.config",
}


@dataclass(frozen=True, slots=True)
class Target:
    """One agent, set up for one repository or for all of a user's."""

    name: str
    scope: Scope
    root: Path
    is_named: bool
    """The user named the folder, so the server stays there."""

    @property
    def agent(self) -> Agent:
        return AGENTS[self.name]

    @property
    def server_place(self) -> Place:
        agent, keys = self.agent, (self.agent.table, SERVER_NAME)
        syntax = TOML if agent.user_file.endswith(".toml") else JSON
        if self.name == "claude-code" and self.scope == "project":
            # Claude Code alone has a place for one user's servers in one project, where a machine's paths belong.
            return Place(_expanded(agent.user_file), ("projects", main_checkout(self.root).as_posix(), *keys), syntax)
        if self.scope == "user" or not agent.project_file:
            return Place(_expanded(agent.user_file), keys, syntax)
        return Place(self.root / agent.project_file, keys, syntax, self.root)

    @property
    def hooks_place(self) -> Place | None:
        if not (hooks := self.agent.hooks):
            return None
        if self.scope == "user":
            return Place(_expanded(hooks.user_file), ("hooks",), JSON)
        if self.scope == "project" and hooks.private_file:
            return Place((top := main_checkout(self.root)) / hooks.private_file, ("hooks",), JSON, top)
        return Place(self.root / hooks.project_file, ("hooks",), JSON, self.root)

    @property
    def skill_place(self) -> Place | None:
        if not (folders := self.agent.skills):
            return None
        if self.scope == "user":
            return Place(_expanded(folders[1]) / _SKILL_FILE, (), JSON)
        return Place(self.root / folders[0] / _SKILL_FILE, (), JSON, self.root)

    @property
    def served(self) -> Path | None:
        """An entry outside the repository also serves other projects, so it names a folder only if it has to."""
        if self.scope == "shared":
            return None
        has_to = self.scope == "project" and bool(self.server_place.repository or not self.agent.open_folder)
        return self.root if self.is_named or has_to else None

    def entry(self, found: Mapping[str, Any]) -> dict[str, Any]:
        """Flags that the user added to the entry that was `found` are kept."""
        if "url" in found:
            raise ValueError(f'its "{SERVER_NAME}" is already a server at a URL')
        agent, served = self.agent, self.served
        serve: list[object] = ["serve", *["--follow"] * bool(served and not self.is_named)]
        serve += ["--repo", str(served or agent.open_folder or "."), *self._added_flags(found)]
        if agent.reply_bytes and not agent.client and not any(str(word).startswith("--max-bytes") for word in serve):
            serve.append(f"--max-bytes={agent.reply_bytes}")
        program, *arguments = command = [*self._program(), *serve]
        entry = {key: value for key, value in agent.entry.items() if key == "type" or key not in found}
        entry |= {"command": program, agent.arguments_key: arguments} if agent.arguments_key else {"command": command}
        if key := agent.forwarding_key:
            own = found[key] if isinstance(found.get(key), list) else []
            entry[key] = own + [name for name in (*CARRIED, "XDG_RUNTIME_DIR") if name not in own]
        return entry | ({agent.environment_key: carried} if (carried := self._carried()) else {})

    def hook_command(self, entry: Mapping[str, Any], without: Collection[str]) -> list[str]:
        """With no server running, a hook opens the repository itself, so it is told what the server is told."""
        command = [*self._program(), "hook", self.name]
        command += ["--repo", str(self.root)] if self.is_named and self.served else []
        flags = [word for flag in self._added_flags(entry) for word in str(flag).split("=", 1)]
        command += flags[flags.index("--config") :][:2] if "--config" in flags else []
        command += [f"--without={part}" for part in sorted(without)]
        return command + [f"--env={name}={path}" for name, path in self.environment(entry).items()]

    def environment(self, entry: Mapping[str, Any]) -> dict[str, str]:
        """Those of the carried variables that the entry sets."""
        given = entry.get(self.agent.environment_key)
        return {name: str(given[name]) for name in CARRIED if isinstance(given, dict) and name in given}

    def command_in(self, entry: Mapping[str, Any]) -> list[Any]:
        words = [entry.get("command"), entry.get(self.agent.arguments_key, [])]
        return [word for part in words for word in (part if isinstance(part, list) else [part])]

    def _program(self) -> list[str]:
        # -P: agents start ctxkit inside the repository, whose modules must not be imported in place of ours.
        return ["ctxkit"] if self.scope == "shared" else [sys.executable, "-P", "-m", "ctxkit"]

    def _carried(self) -> dict[str, str]:
        paths = {} if self.scope == "shared" else {name: os.environ.get(name) for name in CARRIED}
        return {name: os.path.abspath(os.path.expanduser(path)) for name, path in paths.items() if path}

    def _added_flags(self, entry: Mapping[str, Any]) -> Sequence[object]:
        if "serve" not in (command := self.command_in(entry)):
            return ()
        flags = [flag for flag in command[command.index("serve") + 1 :] if flag != "--follow"]
        for at, flag in enumerate(flags):
            if str(flag).partition("=")[0] == "--repo":
                return flags[:at] + flags[at + (2 if flag == "--repo" else 1) :]
        return flags


def target_for(name: str, scope: Scope, folder: str | None, *, undo: bool = False) -> Target:
    root = Path(os.path.realpath(os.path.expanduser("." if folder is None else folder)))
    if folder == "" or not (undo or root.is_dir()):
        raise UsageError(f'"{folder}" is not a folder. Name a repository\'s folder.')
    if scope == "shared" and not AGENTS[name].project_file:
        raise UsageError(f"{AGENTS[name].title} has no config in a repository to share. Leave out --shared.")
    return Target(name, scope, root, folder is not None)


def installed_agents() -> list[str]:
    return [
        name
        for name, agent in AGENTS.items()
        if (agent.program and find_program(agent.program, script=True)) or _expanded(agent.folder).is_dir()
    ]


def entries_for(root: Path) -> Iterator[tuple[Target, dict[str, Any]]]:
    """For each agent that is set up to serve this folder, the entry that it obeys."""
    scopes: tuple[Scope, ...] = ("project", "shared", "user")
    for name in AGENTS:
        for target in (Target(name, scope, root, False) for scope in scopes):
            place = target.server_place
            try:
                entry = entry_in(read(place.file) or b"", place.syntax, place.keys)
            except (ValueError, RecursionError, OSError, CtxkitError):  # The agent itself reports a broken config.
                continue
            if entry is not None:
                if "url" not in entry:
                    yield target, entry
                break


def differences(target: Target, entry: Mapping[str, Any]) -> list[str]:
    """The variables by which the agent's server would use other memories, caches or settings than this process."""
    given, key = target.environment(entry), target.agent.forwarding_key
    forwarded = entry[key] if isinstance(entry.get(key), list) else ()

    def differs(name: str) -> bool:
        here = os.environ.get(name)
        if name not in given:
            return bool(here) and name not in forwarded
        return not here or os.path.realpath(os.path.expanduser(here)) != os.path.realpath(
            os.path.expanduser(given[name])
        )

    return list(filter(differs, CARRIED))


def _expanded(path: str) -> Path:
    homes = {name: os.environ.get(name) or default for name, default in _HOMES.items()}
    homes["CLAUDE_SETTINGS"] = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    homes["VSCODE"] = platformdirs.user_config_dir("Code", False, roaming=True)
    is_mac = sys.platform == "darwin"
    homes["ZED"] = "~/.config/zed" if is_mac else platformdirs.user_config_dir("zed", False, roaming=True)
    return Path(os.path.expanduser(path.format_map(homes)))


# What git knows of a folder. Outside a checkout it knows nothing.


def main_checkout(folder: Path) -> Path:
    """The top of the first work tree, from any subfolder or other work tree."""
    if not (checkout := checkout_around(folder)):
        return folder
    common = Path(checkout.common_folder)
    return common.parent if common.name == ".git" else Path(checkout.top)


def would_be_committed(file: Path) -> bool:
    """The file's folder need not exist."""
    folder = next(parent for parent in file.parents if parent.is_dir())
    if not (checkout := checkout_around(folder)):
        return False
    try:
        path = f"./{file.relative_to(folder).as_posix()}"
        return not checkout.run("check-ignore", "--", path, folder=real_folder(folder))
    except GitFailure:
        return False
