"""Find the config files and merge them, later over earlier, setting by setting."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import platformdirs

from ctxkit.config.settings import Config, Strategy, view_names
from ctxkit.config.toml_file import convert, name_setting, parse_toml, read_text, read_toml
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.notices import warn
from ctxkit_indexers.phrases import show, suggest

TIKTOKEN_ENCODINGS = frozenset(
    {"gpt2", "r50k_base", "p50k_base", "p50k_edit", "cl100k_base", "o200k_base", "o200k_harmony"}
)

Settings = dict[tuple[str, ...], Any]
"""Values by their path of keys, such as `("pack", "budget")`."""

_FILE_NAME = "ctxkit.toml"
_PYPROJECT = "pyproject.toml"
_TOOL_TABLE = ("tool", "ctxkit")
_TRACES = (("traces", "enabled"), (*_TOOL_TABLE, "traces", "enabled"))
_TOOL_TABLE_IN_TEXT = re.compile(
    r"""^[ \t\[]*["']?tool["']?[ \t]*\.[ \t]*["']?ctxkit(?![\w-])"""
    r"""|^\[tool\].*(?:\n(?!\[).*)*?\n[ \t]*ctxkit[ \t]*[.=]""",
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class _Layer:
    label: str
    table: tuple[str, ...]
    settings: Settings

    def name(self, keys: tuple[str, ...]) -> str:
        return f"{self.label}: {name_setting((*self.table, *keys))}"


Given = str | os.PathLike[str] | Mapping[str, object]


class ConfigSources:
    """The user's files and mapping. They are found once, so a later change of folder or environment moves none."""

    def __init__(self, given: Given | None) -> None:
        self._user_file = _user_file()
        named = (os.environ.get("CTXKIT_CONFIG") or None, given)
        self._overrides = [_given(source) for source in named if source is not None]

    def files(self, root: Path) -> list[Path]:
        """All that `load` may read, whether or not they exist."""
        named = [source for source in self._overrides if isinstance(source, Path)]
        return [self._user_file, root / _FILE_NAME, root / _PYPROJECT, *named]

    def load(self, root: Path) -> Config:
        """The settings for the repository at `root`. Warns of each of its own that is not obeyed."""
        root = Path(os.path.realpath(root))
        layers = [_check(msgspec.to_builtins(Config()), "the defaults", root)]
        if os.path.exists(self._user_file):
            layers.append(_read(self._user_file))
        overrides = [_read(source) if isinstance(source, Path) else source for source in self._overrides]
        chosen = _merge([*layers[1:], *overrides])
        if chosen.get(("embeddings", "model")):  # A model that is named without a back end is a transformer on ONNX.
            layers[0].settings["embeddings", "backend"] = "onnx"
        if own := _repository_layer(root):
            layers.append(_restrict(own, _merge(layers), _merge(overrides), root, self._user_file))
        layers += overrides

        config = msgspec.convert(_nest(_merge(layers)), Config)
        if (name := config.pack.strategy) not in config.strategies:
            keys = ("pack", "strategy")
            source = next(layer for layer in reversed(layers) if keys in layer.settings)
            raise UsageError(f"{source.name(keys)}: {_no_strategy(config, name)}")
        return config

    def enable_traces(self) -> bool:
        """Checks no other setting: that loads the views, and so numpy, which a server's tool list must not wait for."""
        settings: Settings = {}
        for source in (self._user_file, *self._overrides):
            if isinstance(source, _Layer):
                settings |= source.settings
            elif os.path.exists(source):
                settings |= {keys[-2:]: value for keys, value in _flatten(read_toml(source)) if keys in _TRACES}
        return settings.get(_TRACES[0]) is True


def strategy_named(config: Config, name: str) -> Strategy:
    if name not in config.strategies:
        raise UsageError(_no_strategy(config, name))
    return config.strategies[name]


def _no_strategy(config: Config, name: str) -> str:
    return f"there is no strategy {show(name)}. {suggest(name, sorted(config.strategies))}"


def _user_file() -> Path:
    folder = os.environ.get("CTXKIT_CONFIG_DIR") or platformdirs.user_config_dir("ctxkit", appauthor=False)
    return Path(os.path.expanduser(folder), _FILE_NAME).absolute()


def _given(source: Given) -> _Layer | Path:
    """A plain file is left to be read at each load. A mapping or a pipe is read now, once."""
    if isinstance(source, Mapping):
        return _check(_plain(source), "config", Path())
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"config must be the path of a TOML file or a mapping of settings, not {show(source)}.")
    path = Path(os.path.expanduser(source))
    return path.absolute() if os.path.isfile(path) else _read(path)


def _read(path: Path) -> _Layer:
    data = read_toml(path)
    # A table copied from a pyproject.toml means the same in any other file.
    if path.name == _PYPROJECT or list(data) == ["tool"]:
        if layer := _tool_layer(data, path):
            return layer
        raise UsageError(f"{path}: has no [tool.ctxkit] table. Add one, or name another file.")
    return _check(data, str(path), path.parent)


def _repository_layer(root: Path) -> _Layer | None:
    path = next((root / name for name in (_FILE_NAME, _PYPROJECT) if os.path.lexists(root / name)), None)
    if path is None:
        return None
    if not is_inside(path, root):
        warn("config", f"{path} is not read: it links outside the repository. To obey it, name it in CTXKIT_CONFIG.")
        return None
    if path.name == _FILE_NAME:
        return _read(path)
    # A pyproject.toml is mostly other tools' business: its faults matter only if it speaks to ctxkit.
    text = ""
    try:
        text = read_text(path)
        data = parse_toml(text, str(path))
    except UsageError as error:
        if _TOOL_TABLE_IN_TEXT.search(text):
            raise
        if not text:
            warn("config", f"{error} Any [tool.ctxkit] in it is not used.")
        return None
    return _tool_layer(data, path)


def _tool_layer(data: Mapping[str, Any], path: Path) -> _Layer | None:
    tools = data.get("tool")
    if not isinstance(tools, dict) or "ctxkit" not in tools:
        return None
    return _check(tools["ctxkit"], str(path), path.parent, _TOOL_TABLE)


def _check(data: Any, label: str, folder: Path, table: tuple[str, ...] = ()) -> _Layer:
    """Validate one source alone, so that an error can name it, and anchor its paths at `folder`."""
    known = Config().version
    version = data.get("version") if isinstance(data, dict) else None
    # Before the rest: a newer file's unknown settings are not typing mistakes.
    if isinstance(version, int) and version != known:
        remedy = "Upgrade ctxkit." if version > known else f"Write version = {known}."
        raise UsageError(f"{label}: written for config version {version}, but this ctxkit reads {known}. {remedy}")
    convert(data, Config, label, table=table)
    layer = _Layer(label, table, dict(_flatten(data)))
    anchored: Settings = {}
    for keys, value in layer.settings.items():
        if isinstance(value, str) and re.search(r"[\x00-\x1f]", value):
            raise UsageError(f"{layer.name(keys)} holds a control character. Write paths with / or in 'single quotes'.")
        if keys[0] == "strategies" and keys[2:] == ("views",):
            names: Any = tuple[Literal[view_names()], ...]  # type: ignore[misc]
            convert(value, names, label, table=(*table, *keys))
        if keys[:2] == ("index", "languages") and keys[2:] and value not in (names := _language_names()):
            raise UsageError(f"{layer.name(keys)}: there is no language {show(value)}. {suggest(value, names)}")
        if _is_path(keys, value, folder):
            anchored[keys] = os.path.abspath(folder / os.path.expanduser(value))
    return _Layer(label, table, layer.settings | anchored)


def _language_names() -> list[str]:
    from ctxkit_indexers.languages import LANGUAGES

    return sorted(LANGUAGES)


def _is_path(keys: tuple[str, ...], value: Any, folder: Path) -> bool:
    match keys:
        case ("strategies", _, "weights"):
            return bool(value)
        case ("pack", "tokenizer") if value in TIKTOKEN_ENCODINGS:
            return False
        case ("embeddings", "model") | ("pack", "tokenizer") if value:
            # `owner/name` is a name on the model hub, unless it is also here on disk.
            on_hub = re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", value) and not value.endswith(".json")
            return not on_hub or os.path.exists(folder / value)
    return False


def _restrict(own: _Layer, users: Settings, overrides: Settings, root: Path, user_file: Path) -> _Layer:
    allowed: Settings = {}
    for keys, value in own.settings.items():
        if not (attempt := refusal(keys, value, users.get(keys), root)):
            allowed[keys] = value
        elif keys not in overrides:
            warn(
                "config",
                f"{own.name(keys)} is not obeyed: a repository may not {attempt}. "
                f"Set it in {user_file}, or in a file named by CTXKIT_CONFIG.",
            )
    return _Layer(own.label, own.table, allowed)


def refusal(keys: tuple[str, ...], value: Any, users_value: Any, root: Path) -> str:
    """What the repository's own config tries and may not do, or "".

    Whoever wrote the repository wrote that file, so a setting that is not listed here as harmless is refused.
    """
    if value == (list(users_value) if isinstance(users_value, tuple) else users_value):
        return ""
    match keys:
        case ("version",) | ("index", "include" | "exclude" | "keep") | ("pack", "budget" | "format" | "strategy"):
            return ""
        case (
            ("index", "languages", *_)
            | ("strategies", _)
            | ("strategies", _, "views" | "ranker" | "forms" | "placement" | "stop_early")
        ):
            return ""
        case ("strategies", _, "retrievers", _):
            return ""
        case ("team", "delegate", _) | ("team", "summary_budget"):
            return ""
        case ("review", "risks", _, _):  # A new risk can only add lenses, so a change cannot ease its own review.
            return "" if users_value is None else "change a risk, only add one"
        case ("strategies", _, "weights"):
            return "name a path outside itself" if value and not is_inside(Path(value), root) else ""
        case ("index", "max_file_bytes" | "max_files"):
            return f"raise your limit of {users_value:,}" if value > users_value else ""
        case ("index", "unignore") if not value:
            return ""
        case ("index", "follow_links"):
            return "have links followed" if value else ""
        case ("embeddings", "backend"):
            return "" if value == "none" else 'choose a back end other than "none"'
        case ("embeddings", "model"):
            return "choose a model"
        case ("pack", "tokenizer"):
            return "" if value in TIKTOKEN_ENCODINGS else "choose a tokenizer other than a tiktoken encoding"
    return "set it"


def is_inside(path: Path, root: Path) -> bool:
    """`root` has no links in it. The spelling is checked first: on Windows, resolving a share's path contacts it."""
    return Path(os.path.abspath(path)).is_relative_to(root) and Path(os.path.realpath(path)).is_relative_to(root)


def _merge(layers: list[_Layer]) -> Settings:
    return {keys: value for layer in layers for keys, value in layer.settings.items()}


def _plain(value: object) -> object:
    """A caller's mapping as TOML would have given it."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return os.path.abspath(os.path.expanduser(value)) if isinstance(value, os.PathLike) else value


def _flatten(data: Mapping[str, Any], table: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in data.items():
        if not isinstance(value, dict):
            yield (*table, key), value
            continue
        if table == ("strategies",):  # A strategy exists once it is named, even if it sets nothing.
            yield (*table, key), None
        yield from _flatten(value, (*table, key))


def _nest(settings: Settings) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for (*tables, key), value in settings.items():
        table = data
        for name in tables:
            table = table.setdefault(name, {})
        table.setdefault(key, {} if value is None else value)
    return data
