import pytest

import ctxkit
from history import History
from samples import NO_VECTORS, write_files

SITE = ".venv/lib/python3.12/site-packages"
OUTSIDE = {**NO_VECTORS, "index": {"outside_packages": True}}


@pytest.fixture
def root(tmp_path, monkeypatch):
    for name in "VIRTUAL_ENV", "CONDA_PREFIX":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "go"))
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    history = History(tmp_path / "project")
    own = {
        ".gitignore": "node_modules\n.venv\n",
        "web/package.json": "{}\n",
        "go.mod": "module mill\n\nrequire (\n\texample.org/Big/glaze/v2 v2.1.0 // indirect\n)\n",
        "Cargo.toml": '[package]\nname = "mill"\n',
        "Cargo.lock": '[[package]]\nname = "wet-clay"\nversion = "0.2.0"\n',
        "web/node_modules/@kiln/core/package.json": "{}\n",
        "web/node_modules/@kiln/core/dist/index.js": "export function fire() {\n  return 'npm'\n}\n",
        ".venv/pyvenv.cfg": "home = /usr\n",
        f"{SITE}/oven/__init__.py": "def fire():\n    return 'pypi'\n",
        f"{SITE}/other.py": "def fire():\n    return 'other'\n",
        f"{SITE}/py_oven-1.0.dist-info/METADATA": "Name: Py-Oven\n",
        f"{SITE}/py_oven-1.0.dist-info/RECORD": "oven/__init__.py,,\n",
    }
    history.commit("Start", own)
    caches = {
        "go/example.org/!big/glaze/v2@v2.1.0/a.go": 'package glaze\n\nfunc fire() string { return "go" }\n',
        "go/example.org/!big/glaze/v2@v2.2.0/a.go": 'package glaze\n\nfunc fire() string { return "other" }\n',
        "cargo/registry/src/index/wet-clay-0.2.0/src/lib.rs": 'pub fn fire() -> String { "cargo".into() }\n',
        "cargo/registry/src/index/wet-clay-0.3.0/src/lib.rs": 'pub fn fire() -> String { "other".into() }\n',
    }
    write_files(tmp_path, caches)
    return history.folder


@pytest.mark.parametrize(
    ("package", "found"),
    [
        ("@kiln/core", "'npm'"),
        ("oven", "'pypi'"),
        ("Py-Oven", "'pypi'"),
        ("glaze", '"go"'),
        ("example.org/Big/glaze/v2/inner", '"go"'),
        ("wet_clay", '"cargo"'),
    ],
)
def test_the_verbs_reach_the_installed_version_and_only_that_package(root, package, found):
    with ctxkit.open(root, config=OUTSIDE, background=False) as repo:
        before, reply = repo.status().files, repo.symbol("fire", package=package)
        assert found in reply.text and "other" not in reply.text.replace("other lines", "")
        path = reply.spans[0].path
        assert found in ctxkit.Tools(repo.session()).call("read", {"path": path, "package": package})
        assert repo.grep("fire", package=package, files=True).text.splitlines()[1:] == [path]
        assert "fire(" in repo.outline(path, package=package).text
        assert repo.status().files == before


def test_only_the_users_own_config_lets_a_package_lie_outside_the_root(root):
    write_files(root, {"ctxkit.toml": "[index]\noutside_packages = true\n"})
    with ctxkit.open(root, config=NO_VECTORS, background=False) as repo:
        assert repo.symbol("fire", package="oven").spans
        for package in "glaze", "wet-clay":
            with pytest.raises(ctxkit.UsageError, match="outside_packages"):
                repo.symbol("fire", package=package)


def test_neither_a_name_a_path_nor_a_link_leads_elsewhere(root, tmp_path):
    write_files(tmp_path, {"private/package.json": "{}\n"})
    (root / "web/node_modules/linked").symlink_to(tmp_path / "private", target_is_directory=True)
    with ctxkit.open(root, config=OUTSIDE, background=False) as repo:
        for package, path, said in [
            ("linked", "package.json", "no package named"),
            ("../../../private", "package.json", "package's name"),
            ("oven", "../../../pyvenv.cfg", "outside"),
            ("oven", "other.py", "not indexed"),
        ]:
            with pytest.raises(ctxkit.UsageError, match=said):
                repo.read(path, package=package)


@pytest.mark.parametrize("in_git", [True, False])
def test_source_that_git_ignores_can_be_opted_in(tmp_path, in_git):
    files = {".gitignore": "out/\n", "out/api/a.py": "a = 1\n", "out/api/.env": "A=1\n", "out/junk/b.py": "b = 1\n"}
    files["out/c.py"] = "c = 1\n"
    History(tmp_path / "root").commit("Start", files) if in_git else write_files(tmp_path / "root", files)
    config = {**NO_VECTORS, "index": {"unignore": ["./out/api/"]}}
    with ctxkit.open(tmp_path / "root", config=config, background=False) as repo:
        assert repo.grep("= ?1", files=True).text.splitlines()[1:] == ["out/api/a.py"]
        assert not in_git or "Nothing has changed" in repo.diff().text
