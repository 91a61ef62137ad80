import asyncio
import codecs
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import ClientSession, StdioServerParameters, stdio_client

from ctxkit.cli.checks import _agent as check_agent
from ctxkit.cli.program import main
from ctxkit.mcp import config_edits
from ctxkit.mcp.config_edits import with_entry, without_setting
from ctxkit.mcp.setup import plan
from ctxkit.mcp.targets import entries_for, target_for
from ctxkit_indexers.errors import CtxkitError
from samples import write_files

VSCODE_PROFILE = "Library/Application Support" if sys.platform == "darwin" else ".config"
PLACES = {
    "claude-code": ("home/.claude.json", "mcpServers"),
    "claude-code --shared": ("my répo/.mcp.json", "mcpServers"),
    "claude-code --user": ("home/.claude.json", "mcpServers"),
    "codex": ("my répo/.codex/config.toml", "mcp_servers"),
    "codex --user": ("home/.codex/config.toml", "mcp_servers"),
    "cursor": ("my répo/.cursor/mcp.json", "mcpServers"),
    "cursor --user": ("home/.cursor/mcp.json", "mcpServers"),
    "vscode": ("my répo/.vscode/mcp.json", "servers"),
    "vscode --user": (f"home/{VSCODE_PROFILE}/Code/User/mcp.json", "servers"),
    "gemini-cli": ("my répo/.gemini/settings.json", "mcpServers"),
    "gemini-cli --user": ("home/.gemini/settings.json", "mcpServers"),
    "opencode": ("my répo/opencode.json", "mcp"),
    "opencode --user": ("home/.config/opencode/opencode.json", "mcp"),
    "copilot-cli": ("home/.copilot/mcp-config.json", "mcpServers"),
    "windsurf": ("home/.codeium/windsurf/mcp_config.json", "mcpServers"),
    "zed": ("my répo/.zed/settings.json", "context_servers"),
    "zed --user": ("home/.config/zed/settings.json", "context_servers"),
    "cline": ("home/.cline/data/settings/cline_mcp_settings.json", "mcpServers"),
}
HOOK_FILES = {
    "claude-code": "my répo/.claude/settings.local.json",
    "claude-code --shared": "my répo/.claude/settings.json",
    "claude-code --user": "home/.claude/settings.json",
    "codex": "my répo/.codex/hooks.json",
    "cursor": "my répo/.cursor/hooks.json",
    "gemini-cli": "my répo/.gemini/settings.json",
    "opencode": "my répo/.opencode/plugins/ctxkit.js",
}
OWN_HOOKS = """{
  // mine
  "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "ctxkit hook codex | tee log"}]}],
    "sessionStart": [{"command": "./mine.sh"}]}
}
"""
JSON_CONFIGS = [
    '{"servers":{"other":{"url":"http://x//y/*z*/,}"}}}',
    '// mine\n{\n\t"inputs": [1,],\n\t"servers": {\n\t\t"other": {} // why, "this" \n\t\t/* } */\n\t}\n}',
    '{\n    "servers": {\n        "other": {"a": "é\\"\u2028"}, // trailing\n    },\n}\n',
    '{\n  "servers": { "other": {} }\n}\n',
]
TOML_CONFIGS = [
    "# mine\nmodel = \"x\"   # why\n\n[mcp_servers.other]\ncommand = 'a'\n\n# about the next\n[tui]\nx = 1\n",
    "[[a]]\nx = 1\n[b]\ny = 2\n[[a]]\nx = 3\n",
    'mcp_servers = {other = {command = "a"}}\n# end\n',
    'mcp_servers.other.command = "a"\n',
]
CONFIGS = [("vscode", text) for text in JSON_CONFIGS] + [("codex", text) for text in TOML_CONFIGS]
BARE = [("vscode", text) for text in ("", "{}", "{\n}\n", "// only this", '{"servers": {}}')]
BARE += [("codex", text) for text in ("", "x = 1", "[mcp_servers]\n")]


@pytest.fixture(autouse=True)
def repo(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CLINE_DIR", "CODEX_HOME", "COPILOT_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE", "APPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    (tmp_path / "my répo").mkdir()
    monkeypatch.chdir(tmp_path / "my répo")
    return Path.cwd()


def setup(arguments):
    return main(["setup", *arguments.split()])


def config(arguments, data=None):
    file = Path.cwd().parent / PLACES[arguments][0]
    if data is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data if isinstance(data, bytes) else data.encode())
    return file


def entry(arguments):
    file = config(arguments)
    document = (tomllib.loads if file.suffix == ".toml" else config_edits.JSON.load)(file.read_text("utf-8-sig"))
    if arguments == "claude-code":
        document = document["projects"][Path.cwd().as_posix()]
    return document[PLACES[arguments][1]].get("ctxkit")


def files_under(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("arguments", PLACES)
def test_the_entry_goes_where_the_agent_looks_and_undo_leaves_nothing(arguments, repo, capsys):
    assert setup(arguments) == 0
    assert files_under(repo.parent) == [config(arguments)]
    words = entry(arguments).get("args") or entry(arguments)["command"]
    names_no_folder = " " in arguments or arguments in ("claude-code", "copilot-cli")
    assert (str(repo) in words) == ("--follow" in words) == (not names_no_folder)
    written = config(arguments).stat()
    assert setup(arguments) == 0
    assert "already" in capsys.readouterr().out and config(arguments).stat().st_ino == written.st_ino
    assert setup(f"{arguments} --undo") == setup(f"{arguments} --undo") == 0
    assert not files_under(repo.parent) and not list(repo.iterdir())


@pytest.mark.parametrize(("mark", "newline"), [(b"", b"\n"), (codecs.BOM_UTF8, b"\r\n")])
@pytest.mark.parametrize(("agent", "text"), CONFIGS + BARE)
def test_setup_only_inserts_and_undo_restores_every_byte(agent, text, mark, newline):
    before = mark + text.encode().replace(b"\n", newline)
    file = config(agent, before)
    assert setup(agent) == 0
    after = file.read_bytes()
    remaining = iter(after)
    assert all(byte in remaining for byte in before) and after.startswith(mark)
    assert "\n" not in text or after.count(b"\n") == after.count(newline)
    assert entry(agent)["command"] == sys.executable
    assert setup(f"{agent} --shared") == setup(f"{agent} --undo") == 0
    assert file.read_bytes() == before


@pytest.mark.parametrize(("agent", "text"), CONFIGS)
def test_undo_keeps_edits_made_since(agent, text):
    file = config(agent, text)
    setup(agent)
    comment = "# later\n" if agent == "codex" else "// later\n"
    config(agent, comment.encode() + file.read_bytes())
    assert setup(f"{agent} --undo") == 0
    assert file.read_text("utf-8").replace(" ", "") == (comment + text).replace(" ", "")


def test_an_entry_of_ones_own_keeps_its_settings_flags_and_neighbours():
    tail = "\n# about the next\n[tui]\nx = 1\n"
    own = (
        '[mcp_servers.ctxkit]\ncommand = "old"\nargs = ["serve", "--repo=/old", "--config", "c"]\nenabled = true # on\n'
    )
    file = config("codex", own + '[mcp_servers.ctxkit.env]\nA = "b"\n' + tail)
    assert setup("codex") == 0
    assert entry("codex")["args"][-4:] == ["--repo", str(Path.cwd()), "--config", "c"]
    assert entry("codex")["env"]["A"] == "b" and "enabled = true # on\n" in file.read_text("utf-8")
    assert setup("codex --undo") == 0
    assert file.read_text("utf-8") == tail


_gaps = st.sampled_from(["", " ", "\n", "\r\n\t", ' // a, "b} \n', "/* ,} */"])


@given(st.data(), st.permutations(["a", "b", "ctxkit"]), st.integers(0, 3), st.booleans())
def test_comments_anywhere_survive_adding_and_removing(data, names, count, has_trailing_comma):
    members = [token for name in names[:count] for token in (f'"{name}"', ":", "{}", ",")]
    tokens = ["{", '"servers"', ":", "{", *(members if has_trailing_comma else members[:-1]), "}", "}"]
    text = "".join(token + data.draw(_gaps) for token in tokens)
    others = {name: {} for name in names[:count] if name != "ctxkit"}
    added = with_entry(text.encode(), config_edits.JSON, ("servers", "ctxkit"), {"command": "x"})
    assert config_edits.JSON.load(added.decode()) == {"servers": others | {"ctxkit": {"command": "x"}}}
    removed = without_setting(added, config_edits.JSON, ("servers", "ctxkit")).decode()
    assert config_edits.JSON.load(removed) == {"servers": others}
    for comment in (' // a, "b} ', "/* ,} */"):
        assert added.decode().count(comment) == text.count(comment)
        assert "ctxkit" in text or removed.count(comment) == text.count(comment)


@pytest.mark.parametrize(
    ("agent", "data", "cause"),
    [
        ("vscode", '// a\n{"servers": {\n', "line 3"),
        ("vscode", "{,}", "line 1"),
        ("vscode", "[]", "top level"),
        ("vscode", '{"servers": []}', '"servers" is not an object'),
        ("vscode", '{"servers": {}, "servers": {}}', "twice"),
        ("vscode", '{"servers": {"ctxkit": {"url": "u"}}}', "at a URL"),
        ("vscode", "{}".encode("utf-16"), "UTF-8"),
        ("codex", "a = 1\n[oops\n", "line 2"),
    ],
)
def test_a_broken_file_is_refused_untouched(agent, data, cause, capsys):
    file = config(agent, data)
    before = file.read_bytes()
    assert setup(agent) == 1
    error = capsys.readouterr().err
    assert cause in error and str(file) in error and file.read_bytes() == before


def test_a_preview_writes_nothing_and_shows_no_neighbours_token(capsys):
    text = json.dumps({"mcpServers": {"other": {"token": "hush"}}}, indent=2)
    file = config("cursor", text)
    assert setup("cursor --dry-run") == 0
    diff = capsys.readouterr().out
    assert '+    "ctxkit": {\n' in diff and "hush" not in diff and file.read_text() == text


def test_links_and_permissions_are_kept(tmp_path, capsys):
    real = write_files(tmp_path, {"dotfiles/claude": "{}"}) / "dotfiles" / "claude"
    config("claude-code").symlink_to(real)
    real.chmod(0o640)
    assert setup("claude-code") == 0
    assert config("claude-code").is_symlink() and "ctxkit" in real.read_text() and real.stat().st_mode & 0o777 == 0o640
    real.chmod(0o440)
    assert setup("claude-code --undo") == 1
    assert "read-only" in capsys.readouterr().err and entry("claude-code")


def test_a_file_that_the_agent_has_just_saved_is_not_overwritten():
    (change,) = plan(target_for("cursor", "project", None))
    file = config("cursor", '{"saved": 1}')
    with pytest.raises(CtxkitError, match="another program"):
        change.apply()
    assert files_under(file.parent) == [file] and file.read_text() == '{"saved": 1}'


@pytest.mark.parametrize("agent", ["codex", "cursor"])
def test_a_machines_paths_are_not_committed_unawares(agent, repo, capsys):
    subprocess.run(["git", "init", "-q"], check=True)
    setup(agent)
    assert "--shared" in capsys.readouterr().err
    (repo / ".gitignore").write_text(f".{agent}/\n")
    setup(agent)
    assert not capsys.readouterr().err
    setup(f"{agent} --shared")
    assert entry(agent)["command"] == "ctxkit" and "/" not in config(agent).read_text()


@pytest.mark.parametrize("folder", ["sub", "../tree"])
def test_claude_code_has_one_entry_for_all_of_a_checkouts_folders_and_work_trees(folder, repo, monkeypatch):
    (repo / "sub").mkdir()
    for command in ("init -q", "commit -q --allow-empty -m first", "worktree add -q ../tree"):
        subprocess.run(["git", *command.split()], check=True)
    monkeypatch.chdir(folder)
    setup("claude-code")
    monkeypatch.chdir(repo)
    assert str(repo.parent) not in " ".join(entry("claude-code")["args"])
    setup(f"claude-code --repo {folder}")
    assert entry("claude-code")["args"][-1] == os.path.realpath(folder)


def test_the_written_command_serves_from_outside_the_environment(repo):
    write_files(
        repo,
        {
            "tax.py": "def round_tax(cents):\n    return cents // 5\n",
            "click.py": "raise SystemExit('the repository was imported')\n",
            "ctxkit.toml": '[embeddings]\nbackend = "none"\n',
        },
    )
    setup("claude-code")
    written = entry("claude-code")
    environment = written["env"] | {"PATH": os.defpath}
    server = StdioServerParameters(command=written["command"], args=written["args"], env=environment, cwd=repo)

    async def ask():
        async with stdio_client(server, sys.__stderr__) as streams, ClientSession(*streams) as client:
            await client.initialize()
            return await client.call_tool("pack", {"query": "round_tax"})

    assert "return cents // 5" in asyncio.run(ask()).content[0].text


@pytest.mark.parametrize("arguments", HOOK_FILES)
def test_hooks_are_shown_written_once_and_taken_out_without_a_trace(arguments, repo, capsys):
    file, command = repo.parent / HOOK_FILES[arguments], re.compile(f"hook\\W+{arguments.split()[0]}")
    assert setup(f"{arguments} --hooks --dry-run") == 0
    assert command.search(capsys.readouterr().out) and not files_under(repo.parent)
    assert setup(f"{arguments} --hooks") == 0
    assert command.search(capsys.readouterr().out) and command.search(written := file.read_text())
    assert setup(f"{arguments} --hooks") == setup(arguments) == 0
    assert file.read_text() == written
    assert setup(f"{arguments} --no-hooks") == 0
    assert files_under(repo.parent) == [config(arguments)] and not command.search(config(arguments).read_text())
    assert setup(f"{arguments} --hooks") == setup(f"{arguments} --undo") == 0
    assert not files_under(repo.parent) and not list(repo.iterdir())


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("agent", ["claude-code", "codex", "cursor", "gemini-cli"])
def test_the_users_own_hooks_stay(agent, is_edited, repo):
    file = write_files(repo.parent, {HOOK_FILES[agent]: OWN_HOOKS}) / HOOK_FILES[agent]
    assert setup(f"{agent} --hooks") == 0
    remaining = iter(file.read_text())
    assert all(character in remaining for character in OWN_HOOKS)
    if is_edited:
        file.write_text(file.read_text().replace("// mine", "// edited"))
    assert setup(f"{agent} --hooks --without edit") == setup(f"{agent} --undo") == 0
    if is_edited:
        assert "// edited" in file.read_text()
        assert config_edits.JSON.load(file.read_text())["hooks"] == config_edits.JSON.load(OWN_HOOKS)["hooks"]
    else:
        assert file.read_text() == OWN_HOOKS


def test_a_hook_that_was_left_out_stays_out_until_hooks_are_asked_for_again(repo):
    file = repo.parent / HOOK_FILES["codex"]
    assert setup("codex --hooks --without prompt") == setup("codex") == 0
    assert "UserPromptSubmit" not in file.read_text() and "PostToolUse" in file.read_text()
    assert setup("codex --hooks") == 0
    assert "UserPromptSubmit" in file.read_text() and "--without" not in file.read_text()


@pytest.mark.parametrize(("agent", "text"), [("opencode", "// mine\n"), ("codex", "{"), ("codex", '{"hooks": []}')])
def test_a_file_of_hooks_that_is_refused_leaves_everything_as_it_was(agent, text, repo, capsys):
    file = write_files(repo.parent, {HOOK_FILES[agent]: text}) / HOOK_FILES[agent]
    assert setup(f"{agent} --hooks") == 1
    assert str(file) in capsys.readouterr().err and files_under(repo.parent) == [file] and file.read_text() == text


def test_with_no_name_the_agents_that_are_installed_are_set_up(repo, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(repo.parent / "bin"))
    assert setup("") == 1 and "no coding agent was found" in capsys.readouterr().err
    (repo.parent / "home" / ".gemini").mkdir()
    (write_files(repo.parent, {"bin/codex": ""}) / "bin" / "codex").chmod(0o755)
    assert setup("") == 0 and "Found Codex, Gemini CLI." in capsys.readouterr().out
    assert set(files_under(repo)) == {config("codex"), config("gemini-cli")}


def test_doctor_notices_a_server_that_would_use_other_memories_or_cannot_start(repo, monkeypatch, capsys):
    def finding():
        (found,) = entries_for(repo)
        return " ".join(check_agent(*found))

    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    setup("cursor")
    assert finding().startswith("ok Cursor")
    monkeypatch.setenv("XDG_DATA_HOME", str(repo.parent / "data"))
    assert finding().startswith("warning") and "XDG_DATA_HOME" in finding()
    setup("cursor")
    assert finding().startswith("ok")
    config("cursor", json.dumps({"mcpServers": {"ctxkit": entry("cursor") | {"command": "/moved/python"}}}))
    main(["doctor"])
    assert "warning  agent      Cursor cannot start /moved/python" in capsys.readouterr().out


def test_hooks_that_are_taken_out_of_a_list_on_one_line_leave_no_space_behind(repo):
    own = '{\n  "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo mine"}]}]}\n}\n'
    file = write_files(repo, {".codex/hooks.json": own}) / ".codex" / "hooks.json"
    assert setup("codex --hooks") == 0
    file.write_text("// Edited since.\n" + file.read_text())
    assert setup("codex --undo") == 0 and file.read_text() == "// Edited since.\n" + own


def test_the_skill_is_shown_kept_current_and_taken_out(repo, capsys, monkeypatch):
    file = repo / ".claude" / "skills" / "ctxkit-team" / "SKILL.md"
    assert setup("claude-code --skill") == 0
    assert "+name: ctxkit-team" in capsys.readouterr().out and "ctxkit team gate" in file.read_text()
    monkeypatch.setattr("ctxkit.mcp.setup.SKILL", write_files(repo.parent, {"new.md": "Newer.\n"}) / "new.md")
    assert setup("claude-code") == 0 and file.read_text() == "Newer.\n"
    assert setup("claude-code --no-skill") == 0 and entry("claude-code") and not list(repo.iterdir())
    assert setup("claude-code --skill") == setup("claude-code --undo") == 0 and not list(repo.iterdir())


def test_a_skill_that_the_user_has_edited_is_neither_replaced_nor_removed(repo, capsys):
    file = repo / ".agents" / "skills" / "ctxkit-team" / "SKILL.md"
    setup("codex --skill")
    file.write_text(edited := file.read_text() + "Mine.\n")
    assert [setup("codex"), setup("codex --skill"), setup("codex --undo")] == [0, 1, 0]
    assert capsys.readouterr().err.count("changes of your own") == 2 and file.read_text() == edited


def test_an_agent_that_the_handshake_does_not_tell_is_given_its_limit_unless_the_user_has_set_one():
    assert setup("copilot-cli") == 0 and entry("copilot-cli")["args"][-1] == "--max-bytes=20000"
    config("copilot-cli", config("copilot-cli").read_text().replace("=20000", "=8192"))
    assert setup("copilot-cli") == 0 and entry("copilot-cli")["args"][-2:] == [".", "--max-bytes=8192"]
