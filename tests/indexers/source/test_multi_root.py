import json
import subprocess
import sys

import pytest

import ctxkit
from samples import NO_VECTORS, PROJECT, SHOP, paths_of, write_files

SEND = "def send(parcel):\n    return parcel.weight\n"


def opened(*roots):
    return ctxkit.open(roots, config=NO_VECTORS, background=False)


@pytest.fixture
def pair(tmp_path):
    api = write_files(tmp_path / "api", {"main.py": "from post import send\n", "post.py": SEND})
    return api, write_files(tmp_path / "web", {"main.py": "def draw(page):\n    return page.title\n"})


def test_each_query_gives_the_budget_to_the_repository_that_it_is_about(o200k):
    with opened(SHOP, PROJECT / "ctxkit" / "config") as both:
        for query, wanted in [("how is the tax on a cart rounded", "shop/"), ("how are toml layers merged", "config/")]:
            pack = both.pack(query, 1000)
            assert len(o200k.encode_ordinary(pack.text)) == pack.tokens <= 1000
            share = sum(s.tokens for s in pack.spans if s.path.startswith(wanted)) / sum(s.tokens for s in pack.spans)
            assert share > 0.8


def test_the_order_and_the_spelling_of_the_roots_do_not_matter(pair):
    api, web = pair
    with opened(api, web) as one, opened(web, api, web / ".." / "api") as other:
        assert one.pack("send") == other.pack("send")
        assert sorted(paths_of(one.pack("send"))) == ["api/main.py", "api/post.py", "web/main.py"]


def test_navigation_and_sessions_take_prefixed_paths_and_see_edits(pair):
    with opened(*pair) as both:
        session = both.session()
        assert SEND in session.read("api/post.py").text
        assert "api/main.py" in both.imports("api/post.py").text
        assert "def draw" in both.outline("web").text
        assert paths_of(both.pack("send", include="web/")) == ["web/main.py"]
        write_files(pair[0], {"post.py": SEND.replace("weight", "volume")})
        text = session.pack("send").text
        assert "out of date: api/post.py" in text and "parcel.volume" in text
        with pytest.raises(ctxkit.UsageError, match="share no history"):
            both.diff()


def test_namesakes_get_different_prefixes(tmp_path):
    roots = [write_files(tmp_path / name, {"a.py": SEND}) for name in ("x/app", "y/app", "z/y/app", "tests")]
    with opened(*roots) as several:
        assert {hit.path for hit in several.search("send")} == {
            f"{name}/a.py" for name in ("x-app", "y-app", "y-app-2", "tests-repo")
        }


def test_each_repository_keeps_its_own_rules_and_its_secrets(pair, tmp_path):
    api, web = pair
    write_files(api, {"ctxkit.toml": '[index]\nexclude = ["main.py"]\n', ".env": "SEND=1\n"})
    (web / "link.py").symlink_to(write_files(tmp_path, {"outside.py": SEND}) / "outside.py")
    with opened(api, web) as both:
        assert set(paths_of(both.pack("send"))) - {"api/ctxkit.toml"} == {"api/post.py", "web/main.py"}


def test_no_root_or_one_inside_another_is_refused(pair):
    with pytest.raises(ctxkit.UsageError, match="empty"):
        opened()
    with pytest.raises(ctxkit.UsageError, match="is inside"):
        opened(pair[0], pair[0].parent)


def test_the_command_takes_repo_twice(pair, tmp_path):
    config = write_files(tmp_path, {"c.toml": '[embeddings]\nbackend = "none"\n'}) / "c.toml"
    command = ["pack", "send", "--repo", pair[0], "--repo", pair[1], "--config", config, "--json"]
    done = subprocess.run([sys.executable, "-m", "ctxkit", *command], capture_output=True, check=True)
    assert {span["path"].split("/")[0] for span in json.loads(done.stdout)["spans"]} == {"api", "web"}
