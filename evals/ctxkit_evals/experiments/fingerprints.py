"""Digests of what a row depends on. They are narrow on purpose: a new ranker must not make a slow rival run again.

Every row: the task as asked, the budget, the provider's table, the tokenizer, [index], ctxkit's version, a dir: corpus.
A strategy's: its settings, weights and own parts, the embedder's name, the format, ctxkit's code and its libraries.
A baseline's: the providers' code. A factory's: the file that defines it.
A rival's or a command's: its version and adapter, or the files that it names, and the code that fills the budget.
"""

import contextlib
import hashlib
import importlib.metadata
import inspect
import os
import pkgutil
import platform
import tempfile
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

import ctxkit
import ctxkit_indexers
from ctxkit.config.load import ConfigSources, strategy_named
from ctxkit.config.settings import Config
from ctxkit_evals.experiments.results import digest
from ctxkit_evals.providers import ProviderSpec, product, rivals
from ctxkit_evals.providers import corpus as filling
from ctxkit_evals.providers.choosing import spelled_out
from ctxkit_evals.records import Provider
from ctxkit_evals.tasks.corpora import CorpusFolders

_LIBRARIES = ("ctxkit", "numpy", "onnxruntime", "rank-bm25", "sentence-transformers", "tiktoken", "tree-sitter")
_PROVIDERS = Path(filling.__file__).parent


def settings_of(ctxkit_config: str) -> Config:
    """What every corpus is opened with, before its own ctxkit.toml."""
    with tempfile.TemporaryDirectory() as empty:
        return ConfigSources(ctxkit_config or None).load(Path(empty))


def versions_now() -> dict[str, str]:
    versions = {"python": platform.python_version(), "ctxkit code": _product_code()}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


def rival_versions(providers: Mapping[str, ProviderSpec]) -> dict[str, str]:
    named = (spelled_out(name, spec).rival for name, spec in providers.items())
    return {rivals.RELEASES[rival].package: rivals.RELEASES[rival].version for rival in named if rival}


def of_spec(name: str, spec: ProviderSpec, settings: Config, versions: Mapping[str, str], tokenizer: str) -> str:
    spec = spelled_out(name, spec)
    own: list[object]
    if spec.strategy:
        strategy = strategy_named(settings, spec.strategy)
        parts = [path for part in (spec.ranker, *spec.retrievers, spec.embedder) if part for path in _source_of(part)]
        code = _files([Path(product.__file__), Path(strategy.weights), *parts])
        own = [replace(strategy, weights=""), settings.embeddings, settings.pack.format, dict(versions), code]
    elif spec.baseline:
        own = [versions.get("rank-bm25"), _files(_PROVIDERS.glob("*.py"))]
    elif spec.rival:
        code = _files([Path(filling.__file__), _PROVIDERS / "adapters" / f"run_{spec.rival}.py"])
        own = [rival_versions({name: spec}), rivals.lacks_model(spec.rival, spec), code]
    elif spec.command:
        own = [_files([Path(filling.__file__), *map(Path, spec.command)])]
    else:
        own = [_files(_source_of(spec.factory))]
    return digest(replace(spec, label="", timeout=1), own, settings.index, tokenizer, versions["ctxkit"])


def of_object(provider: Provider, tokenizer: str) -> str:
    """An object's state cannot be read, so its rows are reused only if it states a `version`."""
    version = getattr(provider, "version", None)
    return uuid.uuid4().hex if version is None else digest(type(provider).__qualname__, str(version), tokenizer)


def of_corpora(corpora: Iterable[str], ctxkit_config: str) -> dict[str, str]:
    """For plain folders, whose files can change under the same name."""
    contents = {}
    with CorpusFolders() as folders, contextlib.closing(product.Lease(ctxkit_config or None)) as lease:
        for corpus in (corpus for corpus in dict.fromkeys(corpora) if corpus.startswith("dir:")):
            lease.move_to(folders.root_of(corpus))
            snapshot, _ = lease.read_files()
            contents[corpus] = digest(list(snapshot.files.paths), [entry.digest for entry in snapshot.entries])
    return contents


def _product_code() -> str:
    """Code, weights and grammar queries: a checkout changes without a new version."""
    homes = (Path(package.__path__[0]) for package in (ctxkit, ctxkit_indexers))
    return _files(
        path
        for home in homes
        for path in home.rglob("[!.]*")
        if path.relative_to(home).parts[0] != "cli" and "__pycache__" not in path.parts
    )


def _source_of(name: str) -> list[Path]:
    """The file that defines it, and that of the module which is named, where an instance is given its settings."""
    try:
        found = pkgutil.resolve_name(name)
        homes = inspect.getmodule(found), pkgutil.resolve_name(name.partition(":")[0])
        return list({Path(inspect.getfile(home)) for home in homes if inspect.ismodule(home)})
    except (ImportError, AttributeError, ValueError, TypeError):
        return []  # Making the provider reports it.


def _files(paths: Iterable[Path]) -> str:
    return digest(sorted(hashlib.sha256(path.read_bytes()).digest() for path in paths if os.path.isfile(path)))
