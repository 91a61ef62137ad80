"""A run on disk: its state in one file that is replaced whole, and its artifacts as Markdown.

.ctxkit/runs/NAME/
    run.json
    JOB/NAME.md                an artifact, which people may edit
    JOB/versions/NAME.N.md     each version that it has had
    JOB/draft-N/               where the job's Nth worker writes, so that one who is late can spoil nothing
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from filelock import FileLock
from msgspec import Struct, field

from ctxkit.agent.checkpoint import digest
from ctxkit.agent.team.graph import Phase, checked_name
from ctxkit.agent.team.results import Result, Severity
from ctxkit.config.settings import Lens
from ctxkit.memory.anchors import Anchor
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.formats import Versioned
from ctxkit_indexers.phrases import printable
from ctxkit_indexers.source import Skip, SourceRules, decode, read_bytes, with_unix_line_ends
from ctxkit_indexers.system import with_retries, write_whole

VERSION = 1
RUNS = ".ctxkit/runs"

Kind = Literal["task", "phase", "judge", "fix"]
Agreement = Literal["suspect", "confirmed", "contradicted"]
FindingStatus = Literal["open", "fixed", "verified", "wontfix"]
Stage = Literal["sweep", "fix", "recheck", "waiting", "approved", "escalated"]
_Record = TypeVar("_Record")


class BadArtifact(CtxkitError):
    """It is missing, empty, too large or not text."""


class Terms(Struct, frozen=True):
    """What the gate holds a job to."""

    kind: Kind
    role: str
    writes: bool = False
    artifacts: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()
    rechecked: tuple[str, ...] = ()
    """The findings on which a judge must give a verdict."""


class Artifact(Struct, frozen=True):
    version: int
    digest: str


class Location(Struct, frozen=True):
    """Lines within an anchored symbol."""

    anchor: Anchor
    offset: int
    length: int
    line_digest: str


class JobRecord(Struct):
    terms: Terms
    inputs: str = ""
    """A digest of what it was started from. While that stays the same, a passed job is not launched again."""
    state: Literal["running", "passed", "failed"] = "running"
    launches: int = 0
    failures: int = 0
    """On these inputs."""
    faults: tuple[str, ...] = ()
    result: Result | None = None
    artifacts: dict[str, Artifact] = {}
    """The latest version of each that it ever wrote."""
    locations: tuple[Location, ...] = ()
    """Those of the result's findings."""


class Spending(Struct):
    """Of one launch."""

    role: str
    model: str
    tokens: int = 0
    cost: float = 0
    seen: int = 0
    """The tokens in the worker's window at its fullest, as far as is known."""
    returned: int = 0


class Activity(Struct):
    """What the orchestrator has done itself since it last delegated."""

    read: set[str] = set()
    written: set[str] = set()
    calls: int = 0
    exploratory_reads: int = 0


class LedgerEntry(Struct):
    lens: Lens
    location: Location
    severity: Severity
    evidence: dict[int, str] = {}
    """By the number of each judge that reported it."""
    objections: dict[int, str] = {}
    agreement: Agreement = "suspect"
    status: FindingStatus = "open"
    is_decided: bool = False
    """Whether a person has had the last word on its agreement."""


class ReviewRecord(Struct):
    number: int
    range: str
    lenses: tuple[Lens, ...]
    judges: int
    stage: Stage = "sweep"
    sweeps: int = 0
    quiet_sweeps: int = 0
    fixes: int = 0
    fixing: tuple[str, ...] = ()
    code: str = ""
    """The code on which it ended, or stopped to wait. Empty while it goes on."""


class State(Struct):
    version: int = VERSION
    task: str = ""
    phases: dict[str, Phase] = {}
    approvals: dict[str, str] = {}
    """By phase, the inputs that a person approved."""
    jobs: dict[str, JobRecord] = {}
    spending: dict[str, Spending] = {}
    activity: Activity = field(default_factory=Activity)
    review: ReviewRecord | None = None
    ledger: dict[str, LedgerEntry] = {}

    def running(self) -> list[str]:
        return [id for id, record in self.jobs.items() if record.state == "running"]


def read_versioned(file: Path, record: type[_Record], remedy: str) -> _Record | None:
    """None if there is no such file. `remedy` is for a damaged one."""
    try:
        data = with_retries(file.read_bytes)
        if (version := msgspec.json.decode(data, type=Versioned[int]).version) != VERSION:
            raise CtxkitError(f"{file} has version {version}, but this ctxkit reads {VERSION}. Upgrade ctxkit.")
        return msgspec.json.decode(data, type=record)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, RecursionError) as error:
        raise CtxkitError(f"{file} is damaged ({error}). {remedy}") from None


class RunFolder:
    """Nothing is written until something is to be kept. Paths are from the repository's root."""

    def __init__(self, root: Path, name: str) -> None:
        self.root, self.name = root, checked_name(name, "a run")
        self.path = f"{RUNS}/{name}"

    def file(self, path: str) -> Path:
        """A place in the run's folder. A repository or a worker could put a link on the way to it."""
        place = self.root / self.path / path
        if Path(os.path.realpath(place)) != Path(os.path.realpath(self.root), self.path, path):
            raise CtxkitError(f"{place} is reached through a link, which ctxkit does not follow. Remove the link.")
        return place

    def read(self) -> State:
        remedy = "Its artifacts are kept. Move the run's folder away, and start again."
        return read_versioned(self.file("run.json"), State, remedy) or State()

    def other_runs(self) -> str:
        """A sentence for someone who has forgotten a run's name, or to give it. Empty if there is no other."""
        names = sorted({file.parent.name for file in (self.root / RUNS).glob("*/run.json")} - {self.name})
        return printable(f"The other runs here are: {', '.join(names)}.") if names else ""

    @contextlib.contextmanager
    def editing(self) -> Iterator[State]:
        """Changes to the state are saved together, unless the block raises. It must not be nested."""
        with self.lock("run.lock"):
            state = self.read()
            before = msgspec.json.encode(state)
            yield state
            if (after := msgspec.json.encode(state)) != before:
                write_whole(self.file("run.json"), msgspec.json.format(after))

    def lock(self, path: str) -> FileLock:
        file = self.file(path)
        if not (ignore := self.root / RUNS / ".gitignore").exists():
            write_whole(ignore, b"*\n")  # First, so that no run is ever indexed, reviewed or committed by accident.
        file.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(file)

    def text(self, path: str) -> str:
        """An artifact's text, which is the same however an editor has saved it."""
        try:
            self.file(path)
        except CtxkitError:
            raise BadArtifact(f"the artifact {self.path}/{path} is a link. Write a plain file.") from None
        data = read_bytes(self.root, f"{self.path}/{path}", SourceRules())
        text = data if isinstance(data, Skip) else decode(data)
        if isinstance(text, Skip):
            why = "does not exist" if text.reason == "vanished" else f"cannot be read ({text.reason})"
            raise BadArtifact(f"the artifact {self.path}/{path} {why}. Write it as Markdown.")
        if not text.strip():
            raise BadArtifact(f"the artifact {self.path}/{path} is empty. Write it as Markdown.")
        return with_unix_line_ends(text).rstrip() + "\n"

    def keep_version(self, job: str, record: JobRecord, name: str, text: str) -> None:
        """Count the text as the artifact's next version, unless it is the latest already."""
        last = record.artifacts.get(name, Artifact(0, ""))
        if last.digest != digest(text):
            write_whole(self.file(f"{job}/versions/{name.removesuffix('.md')}.{last.version + 1}.md"), text.encode())
            record.artifacts[name] = Artifact(last.version + 1, digest(text))

    def note_edits(self, job: str, record: JobRecord) -> bool:
        """Keep what people have edited as new versions. Returns whether the result's artifacts are all there."""
        is_whole = True
        for name in record.artifacts:
            try:
                self.keep_version(job, record, name, self.text(f"{job}/{name}"))
            except BadArtifact:
                is_whole &= not record.result or name not in record.result.artifacts
        return is_whole
