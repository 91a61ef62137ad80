"""Start a real coding agent for one prompt, with a made-up key, a home of its own, and a model on this machine.

Telemetry and updates are off, and the model's server is also the agent's proxy, which refuses every other host.
"""

import json
import os
import subprocess
from pathlib import Path

KEY = "made-up-key"
_PASSED_ON = ("PATH", "PYTHONPATH", "TIKTOKEN_CACHE_DIR", "CTXKIT_", "GIT_", "HF_", "ORT_")


def run_agent(name, model, prompt, *flags):
    """In the current folder, with the HOME of the environment."""
    environment = {key: value for key, value in os.environ.items() if key.startswith((*_PASSED_ON, "HOME"))}
    environment |= dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], model.url)
    environment |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "DO_NOT_TRACK": "1", "PWD": os.getcwd()}
    command = _COMMANDS[name](model.url, environment)
    done = subprocess.run(
        [*command, prompt, *flags], env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=180
    )
    assert done.returncode == 0 and not model.script, (done.stdout + done.stderr).decode()[-3000:]


def _write(environment, path, text):
    """Before what the file has, where a TOML key is in no table."""
    file = Path(environment["HOME"], path)
    file.parent.mkdir(exist_ok=True)
    file.write_text(text + (file.read_text("utf-8") if file.exists() else ""), "utf-8")


def _claude_code(url, environment):
    environment |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "ENABLE_TOOL_SEARCH": "true"}
    environment |= dict.fromkeys(["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER"], "1")
    allowed = "mcp__ctxkit,Read,Edit,Agent,EnterWorktree"
    return ["claude", "--permission-mode", "acceptEdits", "--allowedTools", allowed, "--print"]


def _codex(url, environment):
    environment["MODEL_KEY"] = KEY
    settings = f"""
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features.plugins = false
        model_providers.scripted = {{name = "scripted", base_url = "{url}/v1", env_key = "MODEL_KEY"}}
        projects.{json.dumps(os.getcwd())}.trust_level = "trusted"
    """
    _write(environment, ".codex/config.toml", settings)
    for hook in _codex_hooks(environment):  # What Codex saves when its user approves a hook.
        approval = f'hooks.state.{json.dumps(hook["key"])}.trusted_hash = "{hook["currentHash"]}"\n'
        _write(environment, ".codex/config.toml", approval)
    return ["codex", "exec", "--sandbox", "workspace-write"]


def _codex_hooks(environment):
    messages = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [os.getcwd()]}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["codex", "app-server"], env=environment, text=True, **pipes) as server:
        print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
        reply = next(message for message in map(json.loads, server.stdout) if message.get("id") == 2)
    return reply["result"]["data"][0]["hooks"]


def _gemini_cli(url, environment):
    environment |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
    }
    _write(environment, ".gemini/settings.json", json.dumps(settings))
    _write(environment, ".gemini/trustedFolders.json", json.dumps({os.getcwd(): "TRUST_FOLDER"}))
    return ["gemini", "--model", "gemini-2.5-pro", "--approval-mode", "yolo", "--prompt"]


def _opencode(url, environment):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"model": {"limit": {"context": 200_000, "output": 4000}}},
    }
    settings = {"model": "scripted/model", "provider": {"scripted": provider}, "autoupdate": False, "share": "disabled"}
    environment["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
    environment |= {f"OPENCODE_DISABLE_{part}": "1" for part in ("MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")}
    environment["npm_config_offline"] = "true"
    return ["opencode", "run"]


_COMMANDS = {"claude-code": _claude_code, "codex": _codex, "gemini-cli": _gemini_cli, "opencode": _opencode}
