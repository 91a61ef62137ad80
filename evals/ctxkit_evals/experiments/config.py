"""An experiment's settings, and the file that holds them."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, field
from msgspec.structs import replace

from ctxkit.config.settings import Positive, Table
from ctxkit.config.toml_file import convert, read_toml
from ctxkit_evals.providers import ProviderSpec
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.phrases import show

VERSION = 1


class Filter(Table, frozen=True):
    tags: tuple[str, ...] = ()
    without_tags: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    limit: Positive | None = None


class Experiment(Table, frozen=True):
    """docs/evaluation.md explains each setting."""

    version: int = VERSION
    name: str = "experiment"
    tasks: tuple[str, ...] = ()
    clone: str = ""
    budgets: Annotated[tuple[Positive, ...], Meta(min_length=1)] = (2000, 8000, 32000)
    providers: dict[str, ProviderSpec] = field(default_factory=lambda: {"default": ProviderSpec()})
    ctxkit: str = ""
    first_line: bool = False
    seed: Annotated[int, Meta(ge=0)] = 0
    jobs: Positive = 1
    filter: Filter = Filter()


def load_experiment(path: Path) -> Experiment:
    data = read_toml(path)
    version = data.get("version")
    # Before the rest: a newer file's unknown settings are not typing mistakes.
    if type(version) is int and version > VERSION:
        raise UsageError(f"{path}: is of version {version}, but this ctxkit reads {VERSION}. Upgrade ctxkit.")
    experiment = experiment_from({"name": path.stem, **data}, str(path))
    if version != VERSION:
        raise UsageError(f"{path}: states no known version. Write version = {VERSION} on its first line.")
    if not experiment.tasks:
        raise UsageError(f'{path}: names no task file. Add tasks = ["tasks.jsonl"].')
    return anchored(experiment, path.parent)


def experiment_from(data: Mapping[str, Any], source: str) -> Experiment:
    names = data.get("providers")
    if isinstance(names, list | tuple | str):
        names = [names] if isinstance(names, str) else names
        if not all(isinstance(name, str) for name in names):
            raise UsageError(f"{source}: providers must be a list of names, or a [providers.NAME] table for each.")
        data = {**data, "providers": {name: {} for name in names}}
    experiment = convert(data, Experiment, source)
    if not experiment.providers:
        raise UsageError(f'{source}: names no provider. Write providers = ["default"].')
    for text in (*experiment.providers, *experiment.tasks, experiment.clone, experiment.ctxkit):
        if re.search(r"[\x00-\x1f]", text):
            raise UsageError(f"{source}: {show(text)} holds a control character. Write paths with /.")
    return replace(experiment, budgets=tuple(sorted(set(experiment.budgets))))


def anchored(experiment: Experiment, folder: Path) -> Experiment:
    """With absolute paths, and with each pattern of task files spelled out."""

    def absolute(path: str) -> str:
        return path and os.path.abspath(folder / os.path.expanduser(path))

    def files(pattern: str) -> list[str]:
        if os.path.exists(absolute(pattern)):
            return [absolute(pattern)]
        if found := glob.glob(os.path.expanduser(pattern), root_dir=folder, recursive=True):
            return sorted(map(absolute, found))
        raise UsageError(f"no task file matches {show(pattern)}. Give its path from {os.path.abspath(folder)}.")

    tasks = dict.fromkeys(path for pattern in experiment.tasks for path in files(pattern))
    return replace(experiment, tasks=tuple(tasks), clone=absolute(experiment.clone), ctxkit=absolute(experiment.ctxkit))
