import pytest

import ctxkit
from history import History
from samples import NO_VECTORS, write_files

FILES = {
    "store.py": "class Store:\n    def get(self, key):\n        return key\n\n\n"
    "class Disk(Store):\n    def get(self, key):\n        return load(key)\n\n\n"
    "def load(key):\n    return load(key[1:]) if key else ''\n",
    "web.py": "from store import Store\n\n\ndef handle(store: Store):\n    return store.get('a')\n\n\n"
    "def serve(store):\n    return handle(store)\n\n\ndef main():\n    return serve(None)\n",
    "loose.py": "def guess(thing):\n    return thing.get('b')\n\n\ndef plain():\n    return {}.get('c')\n",
}


def opened(root):
    return ctxkit.open(root, config=NO_VECTORS, background=False)


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    write_files(root := tmp_path_factory.mktemp("calls"), FILES)
    with opened(root) as repository:
        yield repository


def rows(reply):
    return [line for line in reply.text.splitlines() if line.lstrip().startswith("- ")]


def test_callers_form_a_tree_to_the_depth_and_doubtful_ones_are_marked(repo):
    assert rows(repo.calls("load", depth=3)) == [
        "- Disk.get store.py:8",
        "  - handle web.py:5 (override)",
        "    - serve web.py:9",
        "  - guess loose.py:2 (possible)",
        "- load store.py:12 (again)",
    ]
    assert "No callers of main" in repo.calls("main").text


def test_callees_include_what_overrides_them(repo):
    assert rows(repo.calls("serve", callees=True)) == [
        "- handle web.py:4",
        "  - Store.get store.py:2",
        "  - Disk.get store.py:7 (override)",
    ]


def test_the_shortest_chain_shows_each_call_and_is_possible_only_if_it_must_be(repo):
    reply = repo.calls("main", "load")
    assert [row.split()[1] for row in rows(reply)] == ["main", "serve", "handle", "Disk.get", "load"]
    assert "return store.get('a')" in reply.text and "possible" not in reply.text
    assert rows(repo.calls("guess", "load"))[0] == "- guess loose.py:2 calls (possible)"
    assert repo.calls("load", "main").text.startswith("No chain")


@pytest.mark.parametrize("budget", range(0, 130, 10))
def test_a_cut_tree_keeps_its_budget_and_says_so(repo, budget):
    reply, whole = repo.calls("load", budget=budget, depth=9), repo.calls("load", depth=9)
    assert reply.tokens <= budget
    assert reply.text == whole.text or not budget or "Raise the budget" in reply.text


def test_an_ambiguous_name_is_refused_with_the_choices(repo):
    with pytest.raises(ctxkit.UsageError, match=r"store\.py:Store\.get, store\.py:Disk\.get"):
        repo.calls("get")


def test_a_change_to_a_method_named_get_does_not_flood_a_diff(tmp_path):
    history = History(tmp_path / "store")
    noise = "from store import Store\n" + "".join(f"def f{n}(d):\n    return d.get({n})\n" for n in range(30))
    history.commit("Start", {**FILES, "noise.py": noise, "other.py": "def dumps(value):\n    return value\n"})
    edited = "import json\n" + FILES["store.py"].replace("return key\n", "return json.dumps(load(key))\n")
    write_files(history.folder, {"store.py": edited})
    with opened(history.folder) as repo:
        reply = repo.diff()
    assert {span.path for span in reply.spans} == {"store.py", "web.py"}
    assert "def load(key):" in reply.text and "31 possible uses of Store.get" in reply.warnings[0]


def test_to_construct_a_class_is_not_to_call_its_methods(tmp_path):
    source = "class Kiln:\n    def fire(self):\n        heat()\n\n\ndef heat():\n    pass\n\n\n"
    write_files(tmp_path, {"a.py": source + "def build():\n    Kiln()\n\n\ndef name(kiln: Kiln):\n    pass\n"})
    with opened(tmp_path) as repo:
        assert repo.calls("build", "heat").text.startswith("No chain")
        assert rows(repo.calls("Kiln")) == ["- build a.py:11"]
        assert "- Kiln a.py:1\nMore" in ctxkit.Tools(repo).call("symbol", {"name": "build", "tree": "callees"})
