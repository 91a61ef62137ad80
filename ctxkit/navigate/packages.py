"""Find the installed source of a dependency, and open it as a small repository of its own. Nothing of it is run."""

import importlib.metadata
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from ctxkit.config.roots import Roots, Settings
from ctxkit.config.settings import EmbeddingSettings
from ctxkit.engine import Engine
from ctxkit.navigate.code import Code, Plan
from ctxkit.navigate.reply import navigate
from ctxkit.records import Pack
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.phrases import printable, show
from ctxkit_indexers.source import Skip, SourceRules, read_bytes, to_text
from ctxkit_indexers.system import real_path

_NAME = re.compile(r"@?\w[\w.~+-]*(?:/\w[\w.~+-]*)*", re.ASCII)
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "requirements.txt", "go.mod", "Cargo.toml")
_GO_MODULE = r"(\w[\w.~-]*(?:/\w[\w.~-]*)*)[ \t]+(v[\w.+-]+)"
_GO_REQUIRED = re.compile(rf"^[ \t]*(?:require[ \t]+)?{_GO_MODULE}[ \t]*(?://.*)?\r?$", re.MULTILINE)
_GO_REPLACED = re.compile(rf"^[ \t]*(?:replace[ \t]+)?(\S+)(?: v\S+)? => (?:{_GO_MODULE})?", re.MULTILINE)
_LOCKED_CRATE = re.compile(r'^name = "([\w-]+)"\r?\nversion = "([\w.+-]+)"', re.MULTILINE)
_GENERATED_TOO = ("*.d.ts", "*.go", "*.py", "*.pyi", "*.rs")
"""A library's generated code is often its whole interface."""
_MOST_OPEN = 4


@dataclass(frozen=True, slots=True)
class _Installed:
    folder: Path
    """With its links resolved."""
    others: tuple[str, ...] = ()
    """Globs of what else the folder holds."""


class _FixedRoot(Roots):
    """A package's own config files are not read."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self.root, self._settings = root, settings

    def settings(self) -> Settings:
        return self._settings


class Packages:
    """The dependencies that one repository has open. Hold that repository's lock to use it."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._open = engine, dict[_Installed, Engine]()

    def navigate(self, name: object, plan: Callable[[Code], Plan], budget: int) -> Pack:
        installed, root = self._find(name), self._engine.root
        folder = installed.folder.relative_to(root) if installed.folder.is_relative_to(root) else installed.folder
        lead = f"In the package {name}. Paths are from {printable(folder.as_posix())}; name the package to read them."

        def in_package(code: Code) -> Plan:
            planned = plan(code)
            return replace(planned, heading=f"{lead} {planned.heading}".rstrip())

        return navigate(self._engine_for(installed), in_package, budget)

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _find(self, name: object) -> _Installed:
        engine, root = self._engine, self._engine.root
        if not isinstance(name, str) or len(name) > 200 or not _NAME.fullmatch(name):
            raise UsageError(f"give a package's name, such as httpx, @babel/core or golang.org/x/net: {show(name)}.")
        if engine.has_several_roots:
            raise UsageError("packages belong to one project, and several repositories are open. Open one alone.")
        manifests = (Path(path) for path in engine.refresh().snapshot.files.paths if path.endswith(_MANIFESTS))
        projects = sorted({Path(), *(path.parent for path in manifests)}, key=lambda path: (len(path.parts), path))
        outside = None
        for find in (_in_node_modules, _in_virtual_environments, _in_go_cache, _in_cargo_cache):
            for found in find(name, root, projects):
                if found.folder.is_relative_to(root) or engine.config.index.outside_packages:
                    return found
                outside = found
        if outside:
            raise UsageError(
                f"{name} is installed outside the repository. To allow reading it, the user must set "
                "`outside_packages = true` under [index] in their own config."
            )
        raise UsageError(
            f"no package named {name} is in node_modules, a virtual environment, or Go's or Cargo's cache at the "
            "version that this project asks for. Check the name, or install the project's dependencies."
        )

    def _engine_for(self, installed: _Installed) -> Engine:
        engine = self._open.pop(installed, None)
        if engine is None:
            config = msgspec.structs.replace(self._engine.config, embeddings=EmbeddingSettings(backend="none"))
            limits = config.index.max_file_bytes, config.index.max_files
            rules = SourceRules((), installed.others, *limits, keep=_GENERATED_TOO)
            engine = Engine(_FixedRoot(installed.folder, Settings(config, rules, ())), progress=self._engine.progress)
        self._open[installed] = engine
        if len(self._open) > _MOST_OPEN:
            self._open.pop(next(iter(self._open))).close()
        return engine


def _in_node_modules(name: str, root: Path, projects: Sequence[Path]) -> Iterator[_Installed]:
    for project in [*(root / project for project in projects), *root.parents]:
        folder = real_path(project / "node_modules" / name)
        # A repository may hold a link of this name to anywhere. pnpm's lead to another node_modules.
        if os.path.isfile(folder / "package.json") and ("node_modules" in folder.parts or folder.is_relative_to(root)):
            yield _Installed(folder)


def _in_virtual_environments(name: str, root: Path, projects: Sequence[Path]) -> Iterator[_Installed]:
    """By the name that is imported or the one that is installed. Paths then start as they do in a traceback."""
    own = [marker.parent for project in projects for marker in sorted((root / project).glob("*/pyvenv.cfg"))]
    active = [Path(folder) for key in ("VIRTUAL_ENV", "CONDA_PREFIX") if (folder := os.environ.get(key))]
    for environment in [*own, *active]:
        sites = [*sorted(environment.glob("lib/*/site-packages")), *environment.glob("Lib/site-packages")]
        for site in (site for site in map(real_path, sites) if site.name == "site-packages" and site.is_dir()):
            entries = set(os.listdir(site))
            wanted = entries & {name.partition(".")[0] + ending for ending in ("", ".py", ".pyi")}
            for distribution in () if wanted else importlib.metadata.distributions(name=name, path=[str(site)]):
                files = (line.partition(",")[0] for line in (distribution.read_text("RECORD") or "").splitlines())
                wanted |= entries & {file.partition("/")[0] for file in files if file.endswith((".py", ".pyi"))}
            if wanted:
                others = ("/" + re.sub(r"[^\w.-]", "?", entry) for entry in sorted(entries - wanted))
                yield _Installed(site, tuple(others))


def _in_go_cache(name: str, root: Path, projects: Sequence[Path]) -> Iterator[_Installed]:
    """By a module's path, the end of it, or the path of a package in it."""
    workspace = os.environ.get("GOPATH", "").split(os.pathsep)[0] or os.path.expanduser("~/go")
    cache = Path(os.environ.get("GOMODCACHE") or Path(workspace, "pkg", "mod"))
    for project in projects:
        text = _text(root, project / "go.mod")
        sources = {module: (module, version) for module, version in _GO_REQUIRED.findall(text)}
        sources |= {old: (module, version) for old, module, version in _GO_REPLACED.findall(text)}
        for module in sorted(sources, key=len, reverse=True):
            if f"{name}/".startswith(f"{module}/") or re.search(rf"/{re.escape(name)}([/.]v\d+)?$", module):
                # The cache spells a capital as `!` and its small letter, for file systems that ignore case.
                spelled = re.sub("[A-Z]", lambda capital: "!" + capital[0].lower(), "@".join(sources[module]))
                if os.path.isdir(cache / spelled):
                    yield _Installed(real_path(cache / spelled))


def _in_cargo_cache(name: str, root: Path, projects: Sequence[Path]) -> Iterator[_Installed]:
    """Of several locked versions, the newest."""
    registries = Path(os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo"), "registry", "src")
    for project in projects:
        for crate, version in reversed(_LOCKED_CRATE.findall(_text(root, project / "Cargo.lock"))):
            if crate.replace("-", "_") == name.replace("-", "_"):
                yield from (_Installed(real_path(one)) for one in sorted(registries.glob(f"*/{crate}-{version}")))


def _text(root: Path, path: Path) -> str:
    data = read_bytes(root, path.as_posix(), SourceRules())
    return "" if isinstance(data, Skip) else to_text(data, "utf-8")
