"""Finding and ending programs, and the command's own streams and arguments."""

import json
import os
import subprocess
import sys

import click
import psutil
import pytest

from ctxkit.cli.program import main
from ctxkit_indexers import system
from indexing import SHOP
from samples import write_files

WAIT = "import os, sys, time; print(os.getpid(), flush=True); time.sleep(120)"
OUTLIVE = """
import os
from ctxkit_indexers.system import outlive
parent = os.getppid()
print(os.getpid(), flush=True)
outlive(parent)
print("orphaned", flush=True)
"""


def with_child(code):
    start = f"import subprocess, sys; subprocess.call([sys.executable, '-c', {code!r}])"
    return subprocess.Popen([sys.executable, "-c", start], stdout=subprocess.PIPE, start_new_session=True)


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / "plain.toml").write_text('[embeddings]\nbackend = "none"\n')
    monkeypatch.setenv("CTXKIT_CONFIG", str(tmp_path / "plain.toml"))
    monkeypatch.chdir(write_files(tmp_path / "root", SHOP))
    return tmp_path / "root"


def test_a_program_is_never_taken_from_the_working_folder_nor_a_batch_file_unasked(root, tmp_path, monkeypatch):
    monkeypatch.setattr(system, "_SUFFIXES", (".exe", ".cmd"))
    for path in ("root/git.exe", "scripts/git.cmd", "installed/git.exe"):
        (write_files(tmp_path, {path: ""}) / path).chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join(["", ".", str(tmp_path / "scripts"), str(tmp_path / "installed")]))
    assert system.find_program("git") == str(tmp_path / "installed/git.exe")
    assert system.find_program("git", script=True) == str(tmp_path / "scripts/git.cmd")
    assert system.find_program("absent") is None


def test_a_program_is_ended_with_its_children():
    with with_child(WAIT) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        system.end_with_children(parent)
        try:
            assert parent.communicate(timeout=20)[0] == b""
        except subprocess.TimeoutExpired:
            child.kill()
            raise


def test_a_child_notices_that_its_parent_has_died():
    with with_child(OUTLIVE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        assert child.is_running()
        child.parent().kill()
        assert parent.communicate(timeout=20)[0].strip() == b"orphaned"


def test_a_glob_reaches_the_command_as_it_was_typed(root, monkeypatch, capfdbinary):
    write_files(root, {"top.py": "def add_tax_twice():\n    pass\n"})
    monkeypatch.setattr(sys, "argv", ["ctxkit", "pack", "add_tax", "--include", "*.py", "--json"])
    monkeypatch.setattr(click.core, "os", type("os", (), {**vars(os), "name": "nt"}))
    assert main() == 0
    assert {"top.py", "shop/tax.py"} <= {span["path"] for span in json.loads(capfdbinary.readouterr().out)["spans"]}


def test_output_is_utf_8_with_plain_line_ends_under_any_code_page(root):
    write_files(root, {"shop/税.py": "def 税率():\r\n    return '二割'\r\n"})
    legacy = {**os.environ, "PYTHONIOENCODING": "cp1252", "PYTHONUTF8": "0"}
    command = [sys.executable, "-m", "ctxkit", "pack", "税率", "--first", "无.py"]
    done = subprocess.run(command, env=legacy, capture_output=True, check=True)
    assert "def 税率():\n    return '二割'\n".encode() in done.stdout
    assert b"cannot be put first" in done.stderr
    assert b"Traceback" not in done.stderr
