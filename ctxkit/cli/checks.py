"""The checks of `ctxkit doctor`. Each part that ctxkit relies on is used once, and nothing is downloaded."""

import contextlib
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ctxkit.config.load import ConfigSources
from ctxkit.config.settings import Config
from ctxkit.mcp.targets import Target, differences, entries_for
from ctxkit.memory.database import Database
from ctxkit.memory.store import damage_in
from ctxkit.rank.weights import load_weights
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.folders import cache_folder, data_folder
from ctxkit_indexers.models import ModelUnavailable, downloads, load_embedder, load_tokenizer
from ctxkit_indexers.notices import gather, messages
from ctxkit_indexers.source import GitFailure, run_git
from ctxkit_indexers.store import VectorCache
from ctxkit_indexers.system import find_program, write_whole

State = Literal["ok", "warning", "broken"]
Finding = tuple[State, str]

_TEXT = "Where is the tax rounded?"
_LITTLE_SPACE = 500_000_000
_GIT_SECONDS = 20
_OLDEST_GIT = (2, 30)
_REINSTALL = "Install ctxkit again, in a new virtual environment."


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    state: State
    """With a warning, ctxkit works but can do less."""
    detail: str
    """What was found, and the remedy if it is wrong."""


def run_checks(root: Path, config_file: str | None) -> Iterator[Check]:
    """One at a time, so that if a native library kills the process, the last line printed says where."""
    try:
        with gather() as notices:
            config = ConfigSources(config_file).load(root)
        for strategy in config.strategies.values():
            load_weights(strategy.weights)
    except CtxkitError as error:
        config = Config()
        yield Check("config", "broken", f"{error} The other checks use the defaults.")
    else:
        refused = " ".join(messages(notices))
        yield Check("config", "warning", refused) if refused else Check("config", "ok", f"for {root}")
    if supplied := downloads.supplied_folder():
        yield _checked("models", partial(_models_folder, supplied))
    yield _checked("embedder", partial(_embedder, config))
    yield _checked("tokenizer", partial(_tokenizer, config))
    yield _checked("grammars", _grammars)
    yield _checked("cache", _cache)
    yield _checked("lancedb", _lancedb)
    yield _checked("sqlite", _sqlite)
    yield _checked("data", _data)
    yield _checked("git", _git)
    for target, entry in entries_for(root):
        yield _checked("agent", partial(_agent, target, entry))


def _checked(name: str, check: Callable[[], Finding]) -> Check:
    try:
        with downloads.forbidden():
            return Check(name, *check())
    except CtxkitError as error:
        return Check(name, "broken", str(error))
    except Exception as error:  # A broken installation can raise anything, and the other checks must still run.
        return Check(name, "broken", f"{type(error).__name__}: {downloads.first_line(error)}. {_REINSTALL}")


def _models_folder(folder: Path) -> Finding:
    if downloads.is_portable(folder):
        return "ok", str(folder)
    return "broken", f"{folder} was not made by `ctxkit download --to`. Correct or unset {downloads.VARIABLE}."


def _embedder(config: Config) -> Finding:
    if config.embeddings.backend == "none":
        return "ok", "turned off"
    embedder = load_embedder(config.embeddings.backend, config.embeddings.model)
    found = f"{embedder.name} gives vectors of {embedder.embed([_TEXT]).shape[1]} numbers"
    if config.embeddings.backend == "static":
        try:
            load_embedder("onnx", config.embeddings.model).embed([_TEXT])
        except ModelUnavailable as error:
            return "warning", f"{found}, but memories and skills have none. {error}"
    return "ok", found


def _tokenizer(config: Config) -> Finding:
    tokenizer, warnings = load_tokenizer(config.pack.tokenizer, retry=True)
    if warnings:
        return "broken", " ".join(warnings)
    return "ok", f'{tokenizer.name} counts {tokenizer.count(_TEXT)} tokens in "{_TEXT}"'


def _grammars() -> Finding:
    from ctxkit_indexers.chunking import outline
    from ctxkit_indexers.languages import GRAMMARS, LANGUAGES

    problems = []
    for language, grammar in GRAMMARS.items():
        found = outline(f"a{LANGUAGES[language].suffix}", f"{grammar.probe}\n")
        if found.problem:
            problems.append(found.problem)
        elif not any("probe" in unit.defines for unit in found.units):
            problems.append(f"no definition is found in {language}: upgrade {grammar.package} and ctxkit")
    if problems:
        return "broken", f"{'; '.join(dict.fromkeys(problems))}."
    return "ok", f"all {len(GRAMMARS)} find a definition"


def _cache() -> Finding:
    folder = cache_folder()
    _write_in(folder, "CTXKIT_CACHE_DIR")
    free = shutil.disk_usage(folder).free
    found = f"{folder} holds {_size(_bytes_under(folder))}, with {_size(free)} free"
    return ("warning", f"{found}. Free some space or set CTXKIT_CACHE_DIR.") if free < _LITTLE_SPACE else ("ok", found)


def _lancedb() -> Finding:
    """On the cache's own disk: some file systems lack what its commits need."""
    keys, vectors = np.array([1], np.uint64), np.array([[1, 2]], np.int8)
    with _scratch_in(cache_folder(), "CTXKIT_CACHE_DIR") as scratch:
        cache = VectorCache(scratch, "doctor")
        cache.put(keys, vectors)
        if np.array_equal(cache.get(keys)[1], vectors):
            return "ok", "stores and finds a vector"
    return "broken", "a stored vector is not found again. Set CTXKIT_CACHE_DIR to a folder on a local disk."


def _sqlite() -> Finding:
    version = sqlite3.sqlite_version
    with contextlib.closing(sqlite3.connect(":memory:")) as sql:
        try:
            sql.execute("CREATE VIRTUAL TABLE words USING fts5 (text)")
            sql.execute("INSERT INTO words VALUES (?)", (_TEXT,))
            ((_,),) = sql.execute("SELECT text FROM words WHERE words MATCH 'tax'")
        except sqlite3.Error as error:
            return "broken", f"{version} has no FTS5 ({error}), which memories need. Use another build of Python."
    return "ok", f"{version} searches with FTS5"


def _data() -> Finding:
    folder = data_folder()
    _write_in(folder, "CTXKIT_DATA_DIR")
    if (store := folder / "memory.sqlite").exists():
        with contextlib.closing(Database(store)) as database, database.reading() as sql:
            (verdict,) = sql.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                return "broken", f"{store} is damaged. Restore it, or move it and import an export."
            if damage := list(damage_in(sql)):
                return "broken", " ".join(damage)
    return "ok", f"{folder} holds {_size(_bytes_under(folder))}"


def _git() -> Finding:
    without = "Folders are indexed without it, but URLs and diffs need it. Install git."
    if not (program := find_program("git")):
        return "warning", f"git is not on the PATH. {without}"
    try:
        said = run_git(os.path.dirname(program), "--version", seconds=_GIT_SECONDS)
    except GitFailure:
        said = b""
    if not said:
        return "warning", f"{program} does not run. {without}"
    version = said.decode(errors="replace").strip()
    if (found := re.search(r"(\d+)\.(\d+)", version)) and (int(found[1]), int(found[2])) < _OLDEST_GIT:
        return "warning", f"{version} is too old for git URLs. Install git {_OLDEST_GIT[0]}.{_OLDEST_GIT[1]} or later."
    return "ok", version


def _agent(target: Target, entry: Mapping[str, Any]) -> Finding:
    title, file, program = target.agent.title, target.server_place.file, target.command_in(entry)[0]
    again = f"run `ctxkit setup {target.name}{' --user' if target.scope == 'user' else ''}`"
    if not shutil.which(str(program)):
        return "warning", f"{title} cannot start {program}, which {file} names. Install it, or {again}."
    if names := differences(target, entry):
        return "warning", (
            f"{title}'s server and this shell may use different memories, caches or settings, since {file} does not "
            f"give it the same {', '.join(names)}. Make them the same, or {again}."
        )
    return "ok", f"{title} starts a server with this shell's folders, from {file}"


def _write_in(folder: Path, variable: str) -> None:
    with _scratch_in(folder, variable) as scratch:
        write_whole(scratch / "probe", bytes(4096))


@contextlib.contextmanager
def _scratch_in(folder: Path, variable: str) -> Iterator[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise CtxkitError(
            f"{folder} cannot be written ({error.strerror or downloads.first_line(error)}). "
            f"Check its space and permissions, or set {variable}."
        ) from error


def _bytes_under(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):  # A running build may have removed it.
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
