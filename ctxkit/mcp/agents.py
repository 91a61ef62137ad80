"""The table of coding agents: where each keeps its settings, how much it passes on, and which hooks it has.

To add an agent, add a row, and a line to the table in docs/coding-agents.md. Every hook reads this module, so it
imports nothing heavy. In a path, `{NAME}` stands for the folder that `targets._expanded` gives that name.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Moment = Literal["start", "compact", "subagent", "forget", "prompt", "edit"]
"""What an event means to ctxkit. At `forget`, the model may lack code that was sent, and no text can be added."""

PARTS: Mapping[Moment, str] = {
    "start": "start",
    "compact": "compact",
    "subagent": "compact",
    "forget": "compact",
    "prompt": "prompt",
    "edit": "edit",
}
"""The name by which the user turns each off."""

HOOK_SECONDS = 10
"""A hook gives up after this long, as when the first index of a large repository is still being built."""
HOOK_BYTES = 9500
"""Claude Code takes 10,000 characters from a hook, and Codex 2,500 tokens, which it counts as 4 bytes each."""


class Event(NamedTuple):
    moments: tuple[Moment, ...]
    """The first, unless the event's details say that it is the second."""
    matcher: str = ""
    takes_text: bool = True


class Hooks(NamedTuple):
    project_file: str
    user_file: str
    events: Mapping[str, Event]
    style: Literal["grouped", "cursor", "plugin"] = "grouped"
    """`grouped` is Claude Code's layout of settings and replies, which others have taken up."""
    private_file: str = ""
    """A project's file that is not meant to be committed."""
    timeout: int = HOOK_SECONDS + 5
    """In the agent's own unit."""
    escapes_angles: bool = False
    """The agent rewrites < and > in a hook's text."""
    next_step: str = ""


class Agent(NamedTuple):
    title: str
    program: str
    """With this on the PATH, or with `folder` there, the agent counts as installed."""
    folder: str
    project_file: str
    """Empty if the agent has only the user's file."""
    user_file: str
    next_step: str
    table: str = "mcpServers"
    entry: Mapping[str, Any] = {}
    """What its entry has besides the command and the environment."""
    open_folder: str = "."
    """How an entry names the folder that the agent has open."""
    environment_key: str = "env"
    arguments_key: str = "args"
    """Empty if the arguments follow the program in one list."""
    forwarding_key: str = ""
    """For an agent that hides the environment from a server, the list of the variables to let through."""
    client: str = ""
    """How its name in the MCP handshake starts. If that is not known, the entry gives the server `reply_bytes`."""
    reply_bytes: int | None = None
    """Past this it cuts a tool's reply, or puts it in a file. Where it counts characters, so many bytes are safe."""
    tool_meta: Mapping[str, Any] | None = None
    hooks: Hooks | None = None
    skills: tuple[str, str] | None = None
    """The folders of a project's skills, and of the user's."""


def _claude_events(edit_tools: str) -> dict[str, Event]:
    return {
        "SessionStart": Event(("start", "compact")),
        "SubagentStart": Event(("subagent",)),
        "SubagentStop": Event(("forget",), takes_text=False),
        "UserPromptSubmit": Event(("prompt",)),
        "PostToolUse": Event(("edit",), edit_tools),
    }


_STDIO = {"type": "stdio"}

AGENTS: Mapping[str, Agent] = {
    "claude-code": Agent(
        "Claude Code",
        "claude",
        "~/.claude",
        ".mcp.json",
        "{CLAUDE_CONFIG_DIR}/.claude.json",
        "Start Claude Code again; /mcp lists ctxkit.",
        entry=_STDIO | {"alwaysLoad": True},  # Or the first request is sent before the server has started.
        client="claude-code",
        reply_bytes=100_000,
        tool_meta={"anthropic/alwaysLoad": True, "anthropic/maxResultSizeChars": 100_000},
        hooks=Hooks(
            ".claude/settings.json",
            "{CLAUDE_SETTINGS}/settings.json",
            _claude_events("Edit|Write|MultiEdit"),
            private_file=".claude/settings.local.json",
        ),
        skills=(".claude/skills", "{CLAUDE_SETTINGS}/skills"),
    ),
    "codex": Agent(
        "Codex",
        "codex",
        "{CODEX_HOME}",
        ".codex/config.toml",
        "{CODEX_HOME}/config.toml",
        "Start Codex again; /mcp lists ctxkit. Codex reads a project's config only once the project is trusted.",
        table="mcp_servers",
        # Not `required`, which has Codex wait for the server, but also refuse to start if ctxkit has been moved.
        entry={"omit_tools_from": ["deferred", "code_mode"]},  # Or the model must search for the tools.
        forwarding_key="env_vars",
        client="codex-mcp-client",
        reply_bytes=40_000,
        hooks=Hooks(
            ".codex/hooks.json",
            "{CODEX_HOME}/hooks.json",
            _claude_events("apply_patch"),
            next_step="Codex runs new hooks only once you have approved them, under /hooks.",
        ),
        skills=(".agents/skills", "~/.agents/skills"),
    ),
    "gemini-cli": Agent(
        "Gemini CLI",
        "gemini",
        "{GEMINI_CLI_HOME}/.gemini",
        ".gemini/settings.json",
        "{GEMINI_CLI_HOME}/.gemini/settings.json",
        "Start Gemini CLI again; /mcp lists ctxkit. It starts servers only in a folder that you trust.",
        client="gemini-cli-mcp-client",
        reply_bytes=39_900,  # Its 40,000 include a tag that it puts around the reply.
        hooks=Hooks(
            ".gemini/settings.json",
            "{GEMINI_CLI_HOME}/.gemini/settings.json",
            {
                "SessionStart": Event(("start",)),
                # It comes before every request, a subagent's too, and does not say whether anything will be dropped.
                "PreCompress": Event(("forget", "compact"), takes_text=False),
                "BeforeAgent": Event(("prompt",)),
                "AfterTool": Event(("edit",), "^(replace|write_file)$"),
            },
            timeout=(HOOK_SECONDS + 5) * 1000,
            escapes_angles=True,
        ),
        skills=(".gemini/skills", "{GEMINI_CLI_HOME}/.gemini/skills"),
    ),
    "opencode": Agent(
        "OpenCode",
        "opencode",
        "{XDG_CONFIG_HOME}/opencode",
        "opencode.json",
        "{XDG_CONFIG_HOME}/opencode/opencode.json",
        "Start OpenCode again; `opencode mcp list` lists ctxkit.",
        table="mcp",
        entry={"type": "local"},
        environment_key="environment",
        arguments_key="",
        client="opencode",
        reply_bytes=51_200,
        hooks=Hooks(
            ".opencode/plugins/ctxkit.js",
            "{XDG_CONFIG_HOME}/opencode/plugins/ctxkit.js",
            _claude_events("") | {"PostCompact": Event(("compact",), takes_text=False)},
            style="plugin",
        ),
        skills=(".opencode/skills", "{XDG_CONFIG_HOME}/opencode/skills"),
    ),
    "cursor": Agent(
        "Cursor",
        "cursor",
        "~/.cursor",
        ".cursor/mcp.json",
        "~/.cursor/mcp.json",
        "Switch ctxkit on in Cursor's MCP settings.",
        entry=_STDIO,
        open_folder="${workspaceFolder}",
        hooks=Hooks(
            ".cursor/hooks.json",
            "~/.cursor/hooks.json",
            {
                "sessionStart": Event(("start",)),
                "preCompact": Event(("compact",), takes_text=False),
                # Not subagentStart, whose hooks are asked for a permission that is not ctxkit's to give.
                "subagentStop": Event(("forget",), takes_text=False),
                "postToolUse": Event(("edit",), "Write"),
            },
            style="cursor",
        ),
        skills=(".cursor/skills", "~/.cursor/skills"),
    ),
    "vscode": Agent(
        "VS Code",
        "code",
        "{VSCODE}",
        ".vscode/mcp.json",
        "{VSCODE}/User/mcp.json",
        'Run "MCP: List Servers" in VS Code, and start ctxkit.',
        table="servers",
        entry=_STDIO,
        open_folder="${workspaceFolder}",
        client="Visual Studio Code",
        reply_bytes=8192,
    ),
    "copilot-cli": Agent(
        "Copilot CLI",
        "copilot",
        "{COPILOT_HOME}",
        "",
        "{COPILOT_HOME}/mcp-config.json",
        "Start Copilot CLI again; /mcp lists ctxkit.",
        entry={"type": "local", "tools": ["*"]},
        reply_bytes=20_000,
    ),
    "windsurf": Agent(
        "Windsurf",
        "windsurf",
        "~/.codeium/windsurf",
        "",
        "~/.codeium/windsurf/mcp_config.json",
        "Refresh the MCP servers in Windsurf's settings.",
        open_folder="",
    ),
    "zed": Agent(
        "Zed",
        "",  # ZFS has a program called zed too.
        "{ZED}",
        ".zed/settings.json",
        "{ZED}/settings.json",
        "Zed lists ctxkit under MCP servers in the agent's settings.",
        table="context_servers",
    ),
    "cline": Agent(
        "Cline",
        "cline",
        "{CLINE_DIR}",
        "",
        "{CLINE_DIR}/data/settings/cline_mcp_settings.json",
        "Cline lists ctxkit under MCP Servers.",
        open_folder="",
    ),
}


def agent_named(client: str) -> Agent | None:
    """By the name that a client gives in the handshake."""
    return next((agent for agent in AGENTS.values() if agent.client and client.startswith(agent.client)), None)
