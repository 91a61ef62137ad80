"""Other tools, each pinned in a virtual environment of its own in the cache folder."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ctxkit import CtxkitError, UsageError
from ctxkit_evals.records import ProviderSpec, Rival
from ctxkit_indexers.folders import cache_folder
from ctxkit_indexers.phrases import suggest
from ctxkit_indexers.system import find_program, remove_tree


@dataclass(frozen=True, slots=True)
class _Release:
    package: str
    version: str
    options: tuple[str, ...] = ()
    has_model: bool = False
    widen: bool = False
    also: tuple[str, ...] = ()
    """Limits on its dependencies."""


RELEASES: dict[Rival, _Release] = {
    # model2vec cannot load a model with tokenizers 1.
    "semble": _Release(
        "semble", "0.7.0", ("own_model", "results", "content"), has_model=True, widen=True, also=("tokenizers<1",)
    ),
    "aider": _Release("aider-chat", "0.86.2"),
}
_READY = "ready"
"""Written last, so that a set-up that was cut short is done again."""


def set_up(rival: Rival, python: str = sys.executable) -> str:
    """Install the rival and fetch its model, unless they are here. Returns why the model could not be had."""
    release, home = RELEASES[rival], _home(rival)
    if not (home / _READY).exists():
        pins, uv = (f"{release.package}=={release.version}", *release.also), find_program("uv")
        remove_tree(home, ignore_errors=True)
        if uv:
            _install(rival, uv, "venv", "--quiet", "--no-project", "--python", python, str(home))
            _install(rival, uv, "pip", "install", "--quiet", "--python", _python(rival), *pins)
        else:
            _install(rival, python, "-m", "venv", str(home))
            _install(rival, _python(rival), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *pins)
        (home / _READY).touch()
    if not release.has_model or _model(rival).is_dir():
        return ""
    fetch = subprocess.run([*_command(rival), str(_model(rival))], capture_output=True, text=True, errors="replace")
    return (fetch.stderr.strip().splitlines() or ["no reason given"])[-1] if fetch.returncode else ""


def lacks_model(rival: Rival, spec: ProviderSpec) -> bool:
    """Decides both how the rival is run and how it is labelled, so that the two cannot differ."""
    return RELEASES[rival].has_model and not (spec.options.get("own_model", True) and _model(rival).is_dir())


def as_program(rival: Rival, spec: ProviderSpec) -> ProviderSpec:
    release = RELEASES[rival]
    for option in spec.options.keys() - set(release.options):
        remedy = suggest(option, release.options) if release.options else "Remove it."
        raise UsageError(f'{rival} has no option "{option}". {remedy}')
    if not (_home(rival) / _READY).exists():
        raise UsageError(f"{rival} is not set up. Run: python -m ctxkit_evals.providers {rival}")
    model = {"model": str(_model(rival))} if release.has_model and not lacks_model(rival, spec) else {}
    widen = release.widen if spec.widen is None else spec.widen
    return replace(spec, rival=None, command=_command(rival), options=spec.options | model, widen=widen)


def _home(rival: Rival) -> Path:
    return cache_folder() / "rivals" / f"{rival}-{RELEASES[rival].version}"


def _model(rival: Rival) -> Path:
    return _home(rival) / "model"


def _python(rival: Rival) -> str:
    return str(_home(rival) / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python"))


def _command(rival: Rival) -> tuple[str, ...]:
    """`-E` keeps the caller's PYTHONPATH out of the rival's environment."""
    return _python(rival), "-E", str(Path(__file__).with_name("adapters") / f"run_{rival}.py")


def _install(rival: Rival, *command: str) -> None:
    try:
        subprocess.run(command, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        remedy = "Check the connection, or name with --python a Python that it supports."
        raise CtxkitError(f"{rival} could not be installed: {error} {remedy}") from error
