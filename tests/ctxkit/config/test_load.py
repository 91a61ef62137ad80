import os
import re
import tomllib
from pathlib import Path
from types import MappingProxyType
from typing import Annotated

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxkit.config.load import TIKTOKEN_ENCODINGS, strategy_named
from ctxkit.config.settings import Config, Strategy
from ctxkit.config.toml_file import MAX_BYTES, convert, read_toml
from ctxkit_indexers.errors import UsageError
from loading import load_config

PROJECT = Path(__file__).parents[3]
DEFAULT_FILE = PROJECT / "configs" / "default.toml"
DEFAULTS = msgspec.json.decode(msgspec.json.encode(Config()))
TABLES = {name: DEFAULTS[name] for name in ("index", "embeddings", "pack")}
SETTING_NAMES = [*Strategy.__struct_fields__, *(key for table in TABLES.values() for key in table)]


@pytest.fixture(autouse=True)
def user_file(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXKIT_CONFIG_DIR", str(tmp_path / "user"))
    monkeypatch.delenv("CTXKIT_CONFIG", raising=False)
    return tmp_path / "user" / "ctxkit.toml"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "repo").mkdir()
    return tmp_path / "repo"


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def link(path, target):
    try:
        path.symlink_to(target)
    except OSError:
        pytest.skip("links cannot be made here")


def error_of(call, *arguments):
    with pytest.raises(UsageError) as caught:
        call(*arguments)
    assert len(str(caught.value).splitlines()) == 1
    return str(caught.value)


def test_no_config_is_needed(root):
    assert load_config(root) == (Config(), ())


def test_the_annotated_file_holds_every_setting_at_its_default():
    data = read_toml(DEFAULT_FILE)
    assert convert(data, Config, "default") == Config()
    data["strategies"]["rrf"] = data["strategies"]["default"] | data["strategies"]["rrf"]
    assert data == DEFAULTS


def test_a_repository_may_copy_the_annotated_file(root):
    write(root / "ctxkit.toml", DEFAULT_FILE.read_text("utf-8"))
    assert load_config(root) == (Config(), ())


def test_the_manuals_examples_load(root):
    manual = (PROJECT / "docs" / "configuration.md").read_text("utf-8")
    examples = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    assert examples
    for example in examples:
        assert load_config(root, tomllib.loads(example))[0] != Config()


def test_later_sources_win_setting_by_setting(root, user_file, tmp_path, monkeypatch):
    write(user_file, '[pack]\nbudget = 1\nformat = "markdown"')
    assert load_config(root)[0].pack.budget == 1
    write(root / "pyproject.toml", "[tool.ctxkit.pack]\nbudget = 2\nstrategy = 'rrf'")
    assert load_config(root)[0].pack.budget == 2
    write(root / "ctxkit.toml", "pack.budget = 3")
    assert load_config(root)[0].pack.budget == 3
    monkeypatch.setenv("CTXKIT_CONFIG", str(write(tmp_path / "named.toml", "pack.budget = 4")))
    assert load_config(root)[0].pack.budget == 4
    assert load_config(root, write(tmp_path / "given.toml", "pack.budget = 5"))[0].pack.budget == 5
    pack = load_config(root, MappingProxyType({"pack": MappingProxyType({"budget": 6})}))[0].pack
    assert (pack.budget, pack.format, pack.strategy) == (6, "markdown", "default")


def test_strategies_merge_by_name_over_the_built_in_ones(root, user_file):
    write(user_file, "[strategies.rrf]\nplacement = 'path'\n[strategies.mine]\nviews = ['bm25']")
    write(root / "ctxkit.toml", "[strategies.mine]\nforms = ['body']\n[strategies.plain]")
    assert load_config(root)[0].strategies == {
        "default": Strategy(),
        "rrf": Strategy(ranker="rrf", placement="path"),
        "mine": Strategy(views=("bm25",), forms=("body",)),
        "plain": Strategy(),
    }


def test_a_strategy_is_found_by_name_or_the_nearest_is_offered():
    assert strategy_named(Config(), "rrf").ranker == "rrf"
    assert error_of(strategy_named, Config(), "defualt") == 'there is no strategy "defualt". Did you mean "default"?'
    assert 'Choose from "default", "rrf"' in error_of(strategy_named, Config(), "zzz")


@pytest.mark.parametrize("text", ["[project\ndependencies = ['ctxkit']", "tool = 3", "[tool.ctxkit-x]\n=", "\0\1", ""])
def test_a_pyproject_that_does_not_speak_to_ctxkit_never_stops_it(root, text):
    write(root / "pyproject.toml", text)
    assert load_config(root) == (Config(), ())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[tool.ctxkit.pack]\nbudget =", "not valid TOML"),
        ("[tool]\nctxkit.pack.budget =", "not valid TOML"),
        ("[tool.ctxkit.pack]\nbudjet = 1", '[tool.ctxkit.pack] has no setting "budjet"'),
        ("[tool]\nctxkit = 1", "[tool] ctxkit must be a table"),
    ],
)
def test_faults_in_tool_ctxkit_are_reported(root, text, expected):
    write(root / "pyproject.toml", text)
    assert f"pyproject.toml: {expected}" in error_of(load_config, root)


@pytest.mark.parametrize(
    "line",
    [
        "index.follow_links = true",
        "index.max_files = 200_001",
        "index.max_file_bytes = 2_000_001",
        "embeddings.model = 'someone/model'",
        "embeddings.model = './model'",
        "embeddings.backend = 'sentence-transformers'",
        "pack.tokenizer = 'someone/tokenizer'",
        "pack.tokenizer = 'tokenizer.json'",
        "strategies.default.weights = '../weights.json'",
        "strategies.default.weights = '/weights.json'",
        "strategies.default.weights = '~/weights.json'",
    ],
)
def test_only_the_user_can_set_what_is_risky(root, user_file, line):
    own = write(root / "ctxkit.toml", line)
    config, (warning,) = load_config(root)
    assert config == Config()
    assert line.split()[0].rpartition(".")[2] in warning
    assert str(user_file) in warning
    config, warnings = load_config(root, own)
    assert config != Config()
    assert warnings == ()


def test_a_repository_may_have_questions_fill_their_budget(root):
    write(root / "ctxkit.toml", "strategies.default.stop_early = false")
    config, warnings = load_config(root)
    assert not config.strategies["default"].stop_early and warnings == ()


def test_a_repository_may_ask_for_less(root):
    text = "index.max_files = 9\nembeddings.backend = 'none'\npack.tokenizer = 'cl100k_base'\n"
    own = write(root / "ctxkit.toml", text + "strategies.default.weights = 'tuned/w.json'")
    assert load_config(root) == load_config(root, own)


def test_a_repository_cannot_undo_the_users_restrictions(root, user_file):
    write(user_file, "index.max_files = 10\nembeddings.backend = 'none'")
    write(root / "ctxkit.toml", "index.max_files = 11\nembeddings.backend = 'onnx'")
    config, warnings = load_config(root)
    assert (config.index.max_files, config.embeddings.backend, len(warnings)) == (10, "none", 2)


@pytest.mark.parametrize("name", ["ctxkit.toml", "pyproject.toml"])
def test_a_config_file_that_links_outside_is_not_read(root, tmp_path, name):
    link(root / name, write(tmp_path / "outside.toml", "tool.ctxkit.pack.budget = 1"))
    config, (warning,) = load_config(root)
    assert config == Config()
    assert "links outside" in warning


def test_weights_cannot_leave_through_a_link(root, tmp_path):
    link(root / "out", tmp_path)
    write(root / "ctxkit.toml", "strategies.default.weights = 'out/w.json'")
    config, (warning,) = load_config(root)
    assert config == Config()
    assert "outside" in warning


def test_the_encodings_that_a_repository_may_name_are_tiktokens():
    import tiktoken

    assert set(tiktoken.list_encoding_names()) <= TIKTOKEN_ENCODINGS


def test_paths_start_at_the_file_that_names_them(root, user_file):
    folder = user_file.parent
    write(user_file, "embeddings.model = 'models/mini'\npack.tokenizer = 't.json'\nstrategies.x.weights = 'w.json'")
    assert load_config(root)[0].embeddings.model == "models/mini"
    (folder / "models" / "mini").mkdir(parents=True)
    config, _ = load_config(root)
    assert Path(config.embeddings.model) == folder / "models" / "mini"
    assert Path(config.pack.tokenizer) == folder / "t.json"
    assert Path(config.strategies["x"].weights) == folder / "w.json"


def test_paths_in_a_mapping_start_at_the_working_folder(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config, _ = load_config(root, {"embeddings": {"model": Path("mini")}, "pack": {"tokenizer": "./t"}})
    assert (Path(config.embeddings.model), Path(config.pack.tokenizer)) == (tmp_path / "mini", tmp_path / "t")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[pack]\nbudjet = 1", '[pack] has no setting "budjet". Did you mean "budget"?'),
        ("[index]\nmax-files = 1", 'Did you mean "max_files"?'),
        ("[Pack]", 'Did you mean "pack"?'),
        ("budget = 1", "It belongs under [pack]."),
        ("pack.budget = -1", "[pack] budget must be a whole number (at least 0), not -1."),
        ("pack.budget = '8000'", "without quotes"),
        ("pack.budget = 2024-01-01", "[pack] budget must be a whole number"),
        ("pack.format = 'markdwon'", 'Did you mean "markdown"?'),
        ("pack.format = markdown", 'line 1, column 15). Put text in "quotes"'),
        ("pack.format = “markdown”", "curly quotes"),
        ("pack.strategy = 'rff'", '[pack] strategy: there is no strategy "rff"'),
        ("index.exclude = 'docs'", 'Write ["docs"].'),
        ("strategies.a.views = []", "[strategies.a] views must be a list of 1 or more items"),
        ("strategies.a.views = ['bm25', 'symbol']", "item 2 of [strategies.a] views"),
        ("strategies.a = 1", "[strategies] a must be a table"),
        ('embeddings.model = "C:\\Users\\me"', "single quotes"),
        ('embeddings.model = "models\\new"', "single quotes"),
        ('"a\\nb" = 1', 'no setting "a\\nb"'),
        ("version = 2\n[future]", "version 2, but this ctxkit reads 1. Upgrade ctxkit."),
        ("version = 0", "Write version = 1."),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep arrays"),
        pytest.param("pack.budget" + ".a" * 1500 + " = 1", "over 100 parts", id="deep tables"),
        pytest.param("#" * (MAX_BYTES + 1), "too large", id="huge"),
    ],
)
def test_an_error_names_the_file_the_setting_and_the_remedy(root, text, expected):
    write(root / "ctxkit.toml", text)
    message = error_of(load_config, root)
    assert message.startswith(f"{root / 'ctxkit.toml'}: ")
    assert expected in message


def test_a_named_config_must_be_a_file_with_settings(root):
    assert "no such file" in error_of(load_config, root, root / "missing.toml")
    assert "not a file" in error_of(load_config, root, root)
    assert "no [tool.ctxkit]" in error_of(load_config, root, write(root / "pyproject.toml", "[project]"))
    assert "path of a TOML file or a mapping" in error_of(load_config, root, 3)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_rather_than_waited_for(root):
    os.mkfifo(root / "ctxkit.toml")
    assert "not a file" in error_of(load_config, root)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_files_read_as_windows_editors_save_them(root, encoding, newline):
    write(root / "ctxkit.toml", f"# für uns{newline}[index]{newline}exclude = ['文档/']{newline}", encoding)
    assert load_config(root)[0].index.exclude == ("文档/",)


def test_a_legacy_encoding_is_read_in_comments_and_in_values(root):
    write(root / "ctxkit.toml", "# für uns\npack.budget = 1", "cp1252")
    assert load_config(root)[0].pack.budget == 1
    write(root / "ctxkit.toml", "index.exclude = ['für']", "cp1252")
    assert load_config(root)[0].index.exclude == ("für",)


class Run(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    share: Annotated[float, msgspec.Meta(le=1)] | None = None
    strategy: Strategy | None = None

    def __post_init__(self):
        if self.name == "all":
            raise ValueError("the name is reserved")


class Experiment(msgspec.Struct):
    runs: list[Run]


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ({}, '[[runs]] number 2 lacks "name". Add it, as text in quotes.'),
        ({"name": "b", "share": 2}, "[[runs]] number 2 share must be a number (at most 1), not 2."),
        ({"name": "b", "strategy": {"view": []}}, '[runs.strategy] has no setting "view". Did you mean "views"?'),
        ({"name": "all"}, "[[runs]] number 2: the name is reserved."),
    ],
)
def test_any_struct_gets_the_same_errors(run, expected):
    assert error_of(convert, {"runs": [{"name": "a"}, run]}, Experiment, "e.toml") == f"e.toml: {expected}"


KEYS = st.sampled_from([*DEFAULTS, *SETTING_NAMES]) | st.text(max_size=3)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(list(DEFAULTS)), VALUES, max_size=2))
def test_any_mapping_gives_a_config_or_one_line(data):
    try:
        config, _ = load_config(PROJECT / "configs", data)
    except UsageError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert msgspec.convert(msgspec.to_builtins(config), Config) == config
