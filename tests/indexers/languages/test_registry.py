import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import ctxkit_indexers
from ctxkit_indexers.languages.registry import LANGUAGES
from samples import write_files

TOY = """
from ctxkit_indexers.languages.language import Grammar, ImportRules, Language

def resolver(project):
    files = dict(project.own_files())
    return lambda path, module: [file for entry in module.imports if (file := f"{entry.module}.toy") in files]

TOY = Language(
    "toy",
    extensions="toy",
    syntax=Grammar("tree_sitter_bash", ("toy",), probe="probe=(a)"),
    imports=ImportRules(resolver),
    test_names=r"check-.*[.]toy",
)
"""
# Bash's grammar is given a new meaning: a list defines a function that calls its words, and `use` imports a file.
QUERY = """
(variable_assignment name: (variable_name) @name value: (array)) @function
(array (word) @reference)
((command name: (_) @_verb argument: (word) @module) @import (#eq? @_verb "use"))
"""
FILES = {
    "tea.toy": "brew=(\n  boil\n  steep\n)\n",
    "menu.toy": "use tea\n\nbreakfast=(brew toast)\n",
    "check-tea.toy": "use tea\n\ntaste=(brew)\n",
}
USE = """
import ctxkit
from ctxkit_indexers.chunking.split import module_of, outline
from ctxkit_indexers.languages.imports import resolve_imports
from ctxkit_indexers.source.roles import role_of

with ctxkit.open(".", config={"embeddings": {"backend": "none"}}) as repo:
    print(repo.symbol("brew").text)
    assert repo.status().languages == {"toy": 3}
modules = {name: module_of(outline(name, open(name).read())) for name in ("tea.toy", "menu.toy")}
assert resolve_imports(modules, {}) == {"menu.toy": ("tea.toy",), "tea.toy": ()}
assert (role_of("tea.toy").name, role_of("check-tea.toy").name) == ("SOURCE", "TEST")
"""


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_language_is_one_record_one_query_file_and_one_line_in_the_registry(tmp_path):
    package = tmp_path / "installed" / "ctxkit_indexers"
    shutil.copytree(Path(ctxkit_indexers.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    registry = (package / "languages" / "registry.py").read_text(encoding="utf-8")
    registry = registry.replace("import re\n", "import re\nfrom . import toy\n").replace("go.GO,", "go.GO, toy.TOY,")
    write_files(package / "languages", {"toy.py": TOY, "queries/toy.scm": QUERY, "registry.py": registry})

    path = os.pathsep.join([str(package.parent), *sys.path])
    reply = python(USE, cwd=write_files(tmp_path / "root", FILES), env=os.environ | {"PYTHONPATH": path})
    assert all(words in reply for words in ("tea.toy", "steep", "menu.toy", "breakfast")), reply


@pytest.mark.parametrize("fields", [("extensions", "other_extensions"), ("file_names",), ("interpreters",)])
def test_no_two_languages_claim_the_same_file(fields):
    words = Counter(word for one in LANGUAGES.values() for field in fields for word in getattr(one, field).split())
    assert words and [word for word, count in words.items() if count > 1 or word != word.lower()] == []


def test_the_registry_loads_no_parser():
    loaded = python("import sys, ctxkit_indexers.languages.registry; print(*sys.modules)").split()
    assert "ctxkit_indexers.languages.rust" in loaded
    assert [name for name in loaded if name.startswith(("tree_sitter", "numpy", "ctxkit_indexers.chunking"))] == []
