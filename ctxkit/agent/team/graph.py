"""Read a graph of phases from its TOML file."""

import graphlib
import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import structs

from ctxkit.arguments import PathName
from ctxkit.config.settings import Table
from ctxkit.config.toml_file import convert, read_toml
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.phrases import show, suggest

VERSION = 1
_IN_A_WHEEL = Path(__file__).with_name("phases.toml")
SHIPPED = _IN_A_WHEEL if _IN_A_WHEEL.exists() else Path(__file__).parents[3] / "configs" / "phases.toml"
"""The build copies configs/phases.toml into the package, since an installed ctxkit has no configs/."""

_MOST_PHASES = 100
_NAME = re.compile(r"[^\W_][\w-]{0,59}")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(?:com|lpt)\d", re.IGNORECASE)


class Phase(Table, frozen=True):
    task: str
    after: tuple[str, ...] = ()
    role: str = ""
    """Empty for the phase's own name."""
    artifacts: tuple[str, ...] | None = None
    """Those that it must write. By default there is one, named after the phase."""
    scope: tuple[str, ...] = ()
    writes: bool = False
    approval: bool = False


class _Graph(Table, frozen=True):
    phases: dict[str, Phase]
    version: int = VERSION


def load_graph(file: PathName | None) -> dict[str, Phase]:
    """Each phase comes after all that it waits for, and has its defaults filled in."""
    path = Path(file).expanduser() if file else SHIPPED
    data = read_toml(path)
    if isinstance(version := data.get("version"), int) and version != VERSION:
        raise UsageError(f"{path}: written for graph version {version}, but this ctxkit reads {VERSION}. Upgrade it.")
    phases = convert(data, _Graph, str(path)).phases
    if not 0 < len(phases) <= _MOST_PHASES:
        raise UsageError(f"{path}: has {len(phases)} phases. Give 1 to {_MOST_PHASES}, each as [phases.NAME].")
    if len({name.casefold() for name in phases}) < len(phases):
        raise UsageError(f"{path}: two phases' names differ only in case, and would share a folder. Rename one.")
    try:
        phases = {checked_name(name, "a phase"): _completed(name, phase, phases) for name, phase in phases.items()}
        order = list(graphlib.TopologicalSorter({name: phase.after for name, phase in phases.items()}).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise UsageError(f"{path}: the phases form a cycle: {cycle}. Take one out of an `after`.") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return {name: phases[name] for name in order}


def _completed(name: str, phase: Phase, phases: Mapping[str, Phase]) -> Phase:
    for other in phase.after:
        if other not in phases:
            raise UsageError(f"{name} comes after {show(other)}, which is no phase. {suggest(other, phases)}")
    if not phase.task.strip():
        raise UsageError(f"the task of {name} is empty. Say what its worker is to do.")
    artifacts = tuple(map(artifact_name, [name] if phase.artifacts is None else phase.artifacts))
    return structs.replace(phase, role=checked_name(phase.role or name, "a role"), artifacts=artifacts)


def ancestors(phases: Mapping[str, Phase], name: str) -> list[str]:
    """All that a phase waits for, directly or not, in the graph's order."""
    found = set(phases[name].after)
    for other in reversed(list(phases)):
        found.update(phases[other].after if other in found else ())
    return [other for other in phases if other in found]


def checked_name(name: object, what: str) -> str:
    """It becomes the name of a file or folder, so it must not be able to lead anywhere else."""
    if not isinstance(name, str) or not _NAME.fullmatch(name) or _WINDOWS_DEVICE.fullmatch(name):
        raise UsageError(f"{show(name)} cannot be the name of {what}. Use up to 60 letters, digits, - and _.")
    return name


def artifact_name(name: str) -> str:
    return checked_name(name.removesuffix(".md"), "an artifact") + ".md"
