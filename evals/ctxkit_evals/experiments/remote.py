"""Send corpora, settings and models to a worker on another machine. Only this machine fetches or reads them."""

import contextlib
import os
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import tomlkit

from ctxkit.config.roots import Roots
from ctxkit.config.settings import Config
from ctxkit_evals.experiments import worker
from ctxkit_evals.experiments.worker import Job, Outcome, Setup
from ctxkit_evals.providers import ProviderSpec
from ctxkit_evals.providers.choosing import spelled_out
from ctxkit_evals.records import Task
from ctxkit_evals.tasks import locate
from ctxkit_evals.tasks.corpora import CorpusFolders
from ctxkit_indexers.build.cluster import Payload, mirror
from ctxkit_indexers.build.workers import Process
from ctxkit_indexers.chunking.analysis import digest_of
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.models.embedders import LocalModel, ModelUnavailable, load_embedder
from ctxkit_indexers.models.tokenizers import download_tokenizer
from ctxkit_indexers.source.git import git_output
from ctxkit_indexers.source.read import read_bytes
from ctxkit_indexers.source.records import SourceRules
from ctxkit_indexers.source.scan import Scanner


class RemoteInputs:
    """What all of a run's workers need, read once."""

    def __init__(self, setup: Setup, jobs: Iterable[Job]) -> None:
        self.setup = setup
        self.tasks: dict[str, dict[str, Task]] = {}
        for job in jobs:
            self.tasks.setdefault(job.task.corpus, {})[job.task.id] = job.task
        self._packed: dict[bytes, Payload] = {}
        self._lock = threading.Lock()

    def payload_for(self, settings: Config) -> Payload:
        key = msgspec.json.encode([settings.embeddings, settings.pack.tokenizer, settings.strategies])
        with self._lock:
            if key not in self._packed:
                self._packed[key] = self._pack(settings)
            return self._packed[key]

    def _pack(self, settings: Config) -> Payload:
        payload = Payload()
        for tokenizer in {self.setup.tokenizer, settings.pack.tokenizer}:
            if tokenizer.endswith(".json"):
                payload.add_file(tokenizer)
            else:
                payload.add_download(partial(download_tokenizer, tokenizer))
        specs = ((name, one) for name, one in self.setup.providers.items() if isinstance(one, ProviderSpec))
        named = {spelled_out(name, spec).strategy for name, spec in specs}
        strategies = [strategy for name, strategy in settings.strategies.items() if name in named]
        for weights in filter(os.path.isfile, {strategy.weights for strategy in strategies}):
            payload.add_file(weights)
        if settings.embeddings.backend != "none" and any("embeddings" in strategy.views for strategy in strategies):
            with contextlib.suppress(ModelUnavailable):  # The node then tries, and its rows say what they lack.
                model = load_embedder(settings.embeddings.backend, settings.embeddings.model)
                if isinstance(model, LocalModel):
                    payload.add_model(model.files)
        return payload


class RemoteSession:
    """One process's jobs. Before the first of each corpus, it is sent the corpus and the settings."""

    def __init__(self, inputs: RemoteInputs, folders: CorpusFolders, process: Process) -> None:
        self._inputs, self._folders, self._process = inputs, folders, process
        self._corpus = self._root = ""
        self._payload: Payload | None = None
        self._places: dict[str, str] = {}

    def do(self, job: Job) -> Outcome:
        if job.task.corpus != self._corpus:
            self._move_to(job.task.corpus)
        return self._process.call(worker.do, job, self._root)

    def _move_to(self, corpus: str) -> None:
        setup, process = self._inputs.setup, self._process
        roots = Roots(self._folders.root_of(corpus), setup.ctxkit_config)
        root, rules, settings = roots.root, roots.settings().rules, roots.settings().config
        if (payload := self._inputs.payload_for(settings)) is not self._payload:
            self._payload, self._places = payload, payload.deliver(process)
        config = mirror(process, "settings", {"ctxkit.toml": _as_toml(settings, self._places)}) + "/ctxkit.toml"
        if not self._corpus:
            tokenizer = self._places.get(setup.tokenizer, setup.tokenizer)
            process.call(worker.start, replace(setup, ctxkit_config=config, tokenizer=tokenizer))
        history = (root / ".git").rglob("*") if corpus.startswith("git:") else ()
        tasks = self._inputs.tasks[corpus].values()
        self._root, self._corpus = _send(process, root, rules, tasks, history), corpus


def _as_toml(settings: Config, places: Mapping[str, str]) -> bytes:
    """Every setting, so that none is left to the node's own config."""
    data = msgspec.to_builtins(settings)
    paths = [(data["embeddings"], "model"), (data["pack"], "tokenizer")]
    for table, key in (*paths, *((strategy, "weights") for strategy in data["strategies"].values())):
        table[key] = places.get(table[key], table[key])
    return tomlkit.dumps(data).encode()


def _send(process: Process, root: Path, rules: SourceRules, tasks: Iterable[Task], history: Iterable[Path]) -> str:
    """The files that ctxkit may read, those that hold facts, and those of the history. Returns the root there."""
    with contextlib.closing(Scanner(root, rules)) as scanner:
        listing = scanner.scan()
    seen = [*listing.files, *(path for path in listing.skipped if not (root / path).is_symlink())]
    files = {path: data for path in seen if isinstance(data := read_bytes(root, path, rules), bytes)}
    indexed = [path for path in listing.files if path in files]
    facts = (fact for task in tasks for fact in locate(task, root))
    needed = {region.path for fact in facts for choice in fact.choices for region in choice}
    needed |= {file.relative_to(root).as_posix() for file in history if file.is_file()}
    files |= {path: (root / path).read_bytes() for path in needed - files.keys()}
    # A root here has one there, so a history's commits update one index as they do here.
    place = f"{digest_of(bytes(root)).hex()[:12]}/{root.name}"
    there = f"{mirror(process, 'corpus', {f'{place}/{path}': data for path, data in files.items()})}/{place}"
    process.call(_match_listing, there, rules, indexed, [path for path in seen if path in files])
    return there


def _match_listing(folder: str, rules: SourceRules, indexed: Collection[str], seen: Sequence[str]) -> None:
    """The copy lacks git's index and the ignore rules from outside the root. Where that matters, git is told."""

    def differences() -> list[str]:
        with contextlib.closing(Scanner(root, rules)) as scanner:
            return sorted(scanner.scan().files.keys() ^ set(indexed))

    def git(*arguments: str, stdin: bytes = b"") -> None:
        with git_output(folder, root, *arguments, stdin=stdin) as output:
            output.read()

    root = Path(folder)
    root.mkdir(parents=True, exist_ok=True)
    if not differences():
        return
    git("init", "--quiet", "--template=")
    git("update-index", "--add", "--info-only", "-z", "--stdin", stdin=b"".join(os.fsencode(p) + b"\0" for p in seen))
    (root / ".git" / "info").mkdir(exist_ok=True)
    (root / ".git" / "info" / "exclude").write_bytes(b"*\n")
    if paths := differences():
        raise CtxkitError(
            f"the copy of {root.name} is listed otherwise, at {paths[0]!r}. Exclude that, or run locally."
        )
