"""Awkward trees, through the public API."""

import json
from pathlib import Path

import pytest

import ctxkit
from ctxkit_indexers.chunking import split as outline
from history import git
from samples import NO_VECTORS, write_files

ROOMY = 20_000
TOTAL = "def order_total(items):\n    return sum(items)\n"

pytestmark = pytest.mark.usefixtures("cache")


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path / "repo", {"cart.py": TOTAL})


def commit_all(root):
    git(root, "init")
    git(root, "add", "-A")
    git(root, "commit", "-m", "Start")


def look(root, **index_settings):
    """The pack of a repository that fits its budget, the files in it, and those that were skipped."""
    with ctxkit.open(root, config=NO_VECTORS | {"index": index_settings}) as repo:
        pack = repo.pack("order_total", budget=ROOMY)
        return pack, {span.path for span in pack.spans}, repo.status().skipped


IGNORING = {
    ".gitignore": "*.gen.py\nbuild/\n",
    "build/out.py": TOTAL,
    "a.gen.py": TOTAL,
    "sub/.gitignore": "!keep.gen.py\n/local.py\n",
    "sub/keep.gen.py": TOTAL,
    "sub/local.py": TOTAL,
    "sub/deeper/local.py": TOTAL,
}
NOT_IGNORED = {"cart.py", ".gitignore", "sub/.gitignore", "sub/keep.gen.py", "sub/deeper/local.py"}
INSTALLED = {"node_modules/a/index.js": "run();\n", "py311/pyvenv.cfg": "home = /\n", "py311/lib/a.py": TOTAL}


def test_the_files_are_those_that_git_would_list(root):
    commit_all(root)
    write_files(root, IGNORING | {".git/info/exclude": "mine.py\n", "mine.py": TOTAL, "build/tracked.py": TOTAL})
    git(root, "add", "-f", "build/tracked.py")
    by_git = set(git(root, "ls-files", "-co", "--exclude-standard").split())
    assert look(root)[1] == by_git == NOT_IGNORED | {"build/tracked.py"}


def test_with_no_repository_ignore_files_count_and_installed_packages_are_left_out(root):
    assert look(write_files(root, IGNORING | INSTALLED))[1] == NOT_IGNORED


def test_with_no_git_program_the_same_holds_and_the_pack_says_so(root, tmp_path, monkeypatch):
    commit_all(root)
    write_files(root, IGNORING | INSTALLED | {".git/info/exclude": "mine.py\n", "mine.py": TOTAL})
    monkeypatch.setenv("PATH", str(tmp_path / "no-programs"))
    pack, files, _ = look(root)
    assert files == NOT_IGNORED
    assert any("git is not installed" in warning for warning in pack.warnings)


@pytest.mark.parametrize("rule", ["downloads/", "*", "repo"])
def test_a_root_that_an_outer_repository_ignores_is_indexed(tmp_path, rule):
    outer = write_files(tmp_path / "outer", {".gitignore": rule, "downloads/repo/cart.py": TOTAL})
    git(outer, "init")
    assert look(outer / "downloads/repo")[1] == {"cart.py"}


def complaints(root, **index_settings):
    with ctxkit.open(root, config=NO_VECTORS | {"index": index_settings}) as repo:
        replies = repo.index(), repo.status(), repo.pack("order_total"), repo.search("order_total")
    return {reply.warnings[0] for reply in replies}


@pytest.mark.parametrize("rules", ["/*\n!/debian/\n", "*\n!.gitignore\n"])
@pytest.mark.parametrize("in_git", [False, True])
def test_a_tree_that_ignores_everything_says_so_and_each_remedy_works(tmp_path, rules, in_git):
    root = write_files(tmp_path / "kernel", {".gitignore": rules, "src/cart.py": TOTAL})
    if in_git:
        git(root, "init")
    [warning] = complaints(root)
    assert "ignore rules leave out src/" in warning and "git add -f ." in warning
    assert look(root / "src")[1] == {"cart.py"}
    with ctxkit.open(root, config=NO_VECTORS) as running:
        assert running.status().warnings == running.status().warnings == (warning,)
        git(root, "init")
        git(root, "add", "-f", ".")
        assert (running.status().files, running.status().warnings) == (2, ())


@pytest.mark.parametrize(
    ("files", "index_settings", "cause"),
    [
        ({"src/cart.py": TOTAL}, {"include": ["*.go"]}, "include and exclude leave out src/cart.py"),
        ({"src/cart.py": TOTAL}, {"exclude": ["src/"]}, "include and exclude leave out src/"),
        ({"logo.png": "", "data.py": "\0"}, {}, "status --skipped"),
        ({"cart.py": ""}, {}, "holds no text"),
    ],
)
def test_every_other_cause_of_an_empty_index_is_named(tmp_path, files, index_settings, cause):
    [warning] = complaints(write_files(tmp_path / "bare", files), **index_settings)
    assert cause in warning


@pytest.fixture
def linked(root, tmp_path):
    write_files(tmp_path, {"elsewhere/far.py": "far_away = 1\n", "single.py": "on_its_own = 1\n"})
    links = {"out": "../elsewhere", "one.py": "../single.py", "two.py": "../single.py", "alias.py": "cart.py"}
    for name, target in (links | {"loop": ".", "knot": "knot"}).items():
        (root / name).symlink_to(target)
    return root


def test_links_are_listed_and_nothing_outside_is_read(linked):
    _, files, skipped = look(linked)
    assert files == {"cart.py"}
    assert skipped == dict.fromkeys(["out", "one.py", "two.py", "alias.py", "loop", "knot"], "link, not followed")


def test_followed_links_give_each_file_once(linked):
    _, files, skipped = look(linked, follow_links=True)
    assert files == {"cart.py", "one.py", "out/far.py"}
    twice = dict.fromkeys(["two.py", "alias.py"], "second path to one file or folder")
    assert skipped == twice | {"loop": "link loop", "knot": "broken link"}


def test_a_repository_cannot_turn_on_links_for_itself(linked):
    assert look(write_files(linked, {"ctxkit.toml": "[index]\nfollow_links = true\n"}))[1] == {"cart.py", "ctxkit.toml"}


def test_a_submodule_is_indexed_by_its_own_rules(root, tmp_path):
    commit_all(write_files(tmp_path / "library", {"tax.py": TOTAL, ".gitignore": "*.tmp\n"}))
    commit_all(write_files(root, {".gitignore": "tax.py\n"}))
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", str(tmp_path / "library"), "lib")
    write_files(root, {"lib/scratch.tmp": TOTAL})
    assert look(root)[1] == {"cart.py", ".gitignore", ".gitmodules", "lib/tax.py", "lib/.gitignore"}


def test_a_nested_worktree_is_not_doubled(root):
    commit_all(root)
    git(root, "worktree", "add", "trees/feature")
    assert look(root)[1:] == ({"cart.py"}, {"trees/feature": "nested worktree"})
    assert look(root / "trees/feature")[1:] == ({"cart.py"}, {})


def test_every_spelling_of_a_root_has_one_index(root, tmp_path, cache, monkeypatch):
    (tmp_path / "shortcut").symlink_to(root)
    monkeypatch.chdir(tmp_path)
    spellings = [root, f"{root}/", "repo", "./repo/../repo", "shortcut", "shortcut/"]
    assert len({look(spelling)[0].text for spelling in spellings}) == 1
    assert len(list((cache / "indexes").iterdir())) == 1


@pytest.mark.parametrize("copy", [("worktree", "add"), ("clone", ".")], ids=["worktree", "clone"])
def test_a_second_checkout_parses_and_embeds_only_what_differs(root, tmp_path, monkeypatch, copy):
    parsed, embedded, split = [], [], outline.outline

    class Recorder:
        name = "recorder"

        def embed(self, texts):
            embedded.extend(texts)
            return [[1.0, len(text)] for text in texts]

    def work_to_index(folder):
        parsed.clear()
        embedded.clear()
        with ctxkit.open(folder, embedder=Recorder()) as repo:
            repo.index()
            assert repo.status().vector_coverage == 1
        return parsed, len(embedded)

    monkeypatch.setattr(outline, "outline", lambda name, text: parsed.append(name) or split(name, text))
    commit_all(root)
    git(root, *copy, str(tmp_path / "second"))
    assert work_to_index(root) == (["cart.py"], 1)
    assert work_to_index(write_files(tmp_path / "second", {"tax.py": "def tax(): ...\n"})) == (["tax.py"], 1)


# In each layout, the first file imports the second.
LAYOUTS = {
    "src": {"tests/test_cart.py": "from shop.tax import rate\n", "src/shop/tax.py": "rate = 1\n"},
    "workspace": {
        "apps/web/main.ts": 'import { rate } from "@shop/tax";\n',
        "packages/tax/src/rates.ts": "export const rate = 1;\n",
        "packages/tax/package.json": json.dumps({"name": "@shop/tax", "main": "src/rates.ts"}),
        "package.json": json.dumps({"workspaces": ["apps/*", "packages/*"]}),
    },
    "tsconfig extends": {
        "web/main.ts": 'import { rate } from "~lib/tax";\n',
        "common/tax.ts": "export const rate = 1;\n",
        "web/tsconfig.json": json.dumps({"extends": "../tsconfig.base.json"}),
        "tsconfig.base.json": json.dumps({"compilerOptions": {"baseUrl": ".", "paths": {"~lib/*": ["common/*"]}}}),
    },
    "go.mod": {
        "cmd/main.go": 'package main\n\nimport "example.invalid/shop/v2/tax"\n\nfunc main() { tax.Rate() }\n',
        "tax/rates.go": "package tax\n\nfunc Rate() {}\n",
        "go.mod": "module example.invalid/shop/v2\n",
    },
    "re-export": {
        "main.py": "from shop import rate\n",
        "shop/tax.py": "def rate(): ...\n",
        "shop/__init__.py": "from .tax import rate\n",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_imports_resolve(root, layout):
    importer, imported, *_ = LAYOUTS[layout]
    with ctxkit.open(write_files(root, LAYOUTS[layout]), config=NO_VECTORS) as repo:
        assert repo.import_graph().has_edge(importer, imported)


def test_a_read_only_repository_works(root):
    def state():
        return {path: (path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in [root, *root.rglob("*")]}

    commit_all(root)
    for path in state():
        path.chmod(0o555)
    before = state()
    try:
        pack, files, skipped = look(root)
        assert (files, skipped, pack.warnings) == ({"cart.py"}, {}, ())
        assert state() == before  # Permissions do not bind root, so this shows that no write was needed.
    finally:
        for path in before:
            path.chmod(0o755)


def test_the_home_folder_is_refused_until_the_limit_is_raised(root, monkeypatch):
    monkeypatch.setenv("HOME", str(root))
    with pytest.raises(ctxkit.CtxkitError, match=r"home folder.*max_files above 200,000"):
        look(root)
    assert look(root, max_files=200_001)[1] == {"cart.py"}


def test_the_top_of_the_file_system_is_refused_before_it_is_read(root, monkeypatch):
    monkeypatch.setattr("ctxkit_indexers.source.tree.FolderListing.at", lambda at: pytest.fail(f"{at} was read"))
    with pytest.raises(ctxkit.CtxkitError, match=r"top of the file system.*max_files above 200,000"):
        look(Path(root.anchor))


def test_a_broken_manifest_is_indexed_and_listed_until_it_is_mended(root):
    sound = {"package.json": '{"name": "shop"}', "tsconfig.json": "// Nothing yet\n", "Cargo.toml": "[package]\n"}
    write_files(root, dict.fromkeys([*sound, "other.json"], "[{ oops"))
    with ctxkit.open(root, config=NO_VECTORS) as repo:
        status = repo.status()
        assert status.files == 5
        assert {path for path, reason in status.skipped.items() if "syntax error" in reason} == set(sound)
        write_files(root, sound)
        assert repo.status().skipped == {}
