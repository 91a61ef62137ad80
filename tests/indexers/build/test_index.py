import json
import tomllib

import msgspec
import pytest

from ctxkit_indexers.build import index as update
from ctxkit_indexers.build import parsing
from ctxkit_indexers.chunking.analysis import Links, analyse, decode_analysis
from ctxkit_indexers.source import read
from ctxkit_indexers.store import analysis_cache
from ctxkit_indexers.store.analysis_cache import AnalysisCache
from indexing import SHOP, modules, open_index, quietly, record_parsing, snapshot_of
from samples import write_files

TOKEN = "ghp_" + "k9Xw2Lq7Zr4Tb8Nv1Mc6Hd3Jf5Gs0Py9Ua2E"

pytestmark = pytest.mark.usefixtures("cache")


@pytest.fixture
def shop(tmp_path):
    return write_files(tmp_path / "shop", SHOP | modules(20))


def test_one_saved_file_is_all_that_is_parsed_and_written(shop, monkeypatch):
    before, parsed = snapshot_of(shop).manifest, record_parsing(monkeypatch)
    after = snapshot_of(write_files(shop, {"shop/tax.py": SHOP["shop/tax.py"].replace("0.2", "0.25")})).manifest
    assert parsed == ["tax.py"] and after.graph == before.graph and after.segments[:-1] == before.segments
    assert [path for path, entry in after.entries.items() if entry.segment == after.segments[-1]] == ["shop/tax.py"]


def test_an_unreadable_file_does_not_slow_queries_and_is_indexed_once_it_can_be_read(shop, monkeypatch):
    monkeypatch.setattr(update, "_if_settled", lambda stamp: stamp)
    forbidden, opened = {"mail.py"}, read._open

    def open_unless_forbidden(root, parts, follow_links):  # Permissions would not stop the superuser.
        if parts[-1] in forbidden:
            raise PermissionError
        return opened(root, parts, follow_links)

    monkeypatch.setattr(read, "_open", open_unless_forbidden)
    with open_index(shop) as index:
        assert index.refresh(quietly).snapshot.manifest.entries["shop/mail.py"].note == "unreadable"
        with monkeypatch.context() as patch:
            patch.setattr(update.Update, "after", lambda *_: pytest.fail("nothing has changed"))
            index.refresh(quietly)
        forbidden.clear()
        assert "shop/mail.py" in index.refresh(quietly).snapshot.files.paths


@pytest.mark.parametrize("indent", [None, 2])
def test_a_secret_in_a_manifest_is_not_cached_and_its_imports_still_resolve(tmp_path, cache, indent):
    scripts = {"publish": f'curl -H "token {TOKEN}" registry'}
    package = {"name": "money-formats", "main": "source/amounts.js", "scripts": scripts}
    files = {
        "package.json": '{"workspaces": ["money"]}',
        "money/package.json": json.dumps(package, indent=indent),
        "money/source/amounts.js": f'export const token = "{TOKEN}";\n',
        "remote.js": f'import remote from "https://user:{TOKEN}@example.invalid/remote.js";\n',
        "users.yaml": f"{TOKEN}: admin\n",
        "app.js": 'import { token } from "money-formats";\n',
    }
    graph = snapshot_of(write_files(tmp_path / "root", files)).imports.to_networkx()
    assert list(graph.edges) == [("app.js", "money/source/amounts.js")]
    stored = b"".join(file.read_bytes() for file in cache.rglob("*") if file.is_file())
    assert b"money-formats" in stored and TOKEN[4:].encode() not in stored


def test_toml_without_its_secrets_is_still_toml():
    text = f'[package]\nname = "shop"\nFIRST_API_TOKEN = "{TOKEN}"\nSECOND_API_TOKEN = "{TOKEN}" # {TOKEN}\n'
    links = msgspec.msgpack.decode(decode_analysis(analyse("Cargo.toml", text.encode())).links, type=Links)
    assert TOKEN[4:] not in links.manifest and tomllib.loads(links.manifest)["package"]["name"] == "shop"


def test_the_parse_cache_drops_its_oldest_entries_at_its_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(analysis_cache, "MOST_BYTES", 200_000)
    analyses, keys = AnalysisCache(tmp_path / "analyses"), [b"%d" % number for number in range(100)]
    for key in keys:
        analyses.put({key: bytes(10_000)})
    kept = analyses.get(keys)
    analyses.close()
    assert keys[-1] in kept and keys[0] not in kept and (tmp_path / "analyses").stat().st_size < 250_000


def test_a_changed_byte_in_the_parse_cache_is_not_believed(shop, cache, tmp_path):
    snapshot_of(shop)
    file = cache / "analyses.sqlite"
    assert b"Cart.total" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"Cart.total", b"Cart.tXtal"))
    clone = snapshot_of(write_files(tmp_path / "clone", SHOP))
    assert clone.units.name(clone.symbols.definitions("total")[0]) == "Cart.total"


def test_the_graph_is_ranked_again_only_when_its_edges_change(shop, monkeypatch):
    edges, built, build = snapshot_of(shop).imports.edge_count, [], update.build_imports
    monkeypatch.setattr(update, "build_imports", lambda *inputs: built.append(inputs) or build(*inputs))
    renamed = SHOP["shop/tax.py"] + "\nimport decimal\n\n\ndef exempt():\n    pass\n"
    assert snapshot_of(write_files(shop, {"shop/tax.py": renamed})).imports.edge_count == edges and not built
    linked = snapshot_of(write_files(shop, {"shop/tax.py": renamed + "import depot.part3\n"}))
    assert linked.imports.edge_count == edges + 1 and len(built) == 1


def test_segments_that_are_built_while_workers_parse_hold_every_file(shop, tmp_path, monkeypatch):
    def names_in(snapshot):
        return [(snapshot.path_of(unit), snapshot.units.name(unit)) for unit in range(len(snapshot.units))]

    expected = names_in(snapshot_of(shop))
    monkeypatch.setenv("CTXKIT_CACHE_DIR", str(tmp_path / "empty"))
    monkeypatch.setattr(update, "SEGMENT_BYTES", 300)
    monkeypatch.setattr(parsing, "_WORTH_A_POOL", 0)
    snapshot = snapshot_of(shop)
    assert len(snapshot.manifest.segments) > 2 and names_in(snapshot) == expected
