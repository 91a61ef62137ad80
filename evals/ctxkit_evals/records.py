"""What the stages of an experiment hand to each other. Lines are 1-based, and ranges are inclusive."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol

from msgspec import Meta, Struct

Cause = Literal["not indexed", "not retrieved", "ranked too low", "cut by the budget", "shown only as a signature"]
WITHOUT_ITS_MODEL = "(without its own model)"
"""Ends the label of a rival that ran so."""


class Fact(Struct, frozen=True, omit_defaults=True):
    """Something that a pack must show: `lines` of a file, a `symbol`, or a piece of `text`."""

    path: str = ""
    """Needed with `lines`. With a symbol or a text, it narrows where to look."""
    lines: tuple[int, ...] = ()
    need: Literal["all", "any"] = "all"
    symbol: str = ""
    form: Literal["body", "signature"] = "body"
    text: str = ""


class Task(Struct, frozen=True, omit_defaults=True):
    id: str
    corpus: str
    """`pypi:NAME==VERSION`, `npm:NAME@VERSION`, `git:URL_OR_FOLDER@COMMIT` or `dir:FOLDER`."""
    query: str
    facts: tuple[Fact, ...]
    tags: tuple[str, ...] = ()
    labelled_by: str = ""
    answer: str = ""
    """A short text that a right answer contains. Without one, a model is asked where the facts are."""


@dataclass(frozen=True, slots=True)
class Region:
    path: str
    start_line: int
    end_line: int
    form: Literal["body", "signature"] = "body"


@dataclass(frozen=True, slots=True)
class Located:
    """A fact as found in its corpus. It is met when any one of `choices` is shown in full."""

    fact: Fact
    choices: tuple[tuple[Region, ...], ...]
    """Empty when the fact is not in the corpus."""
    problem: str = ""


@dataclass(frozen=True, slots=True)
class Context:
    """What a provider gives for one query and budget."""

    text: str
    spans: Sequence[Region]
    """What `text` claims to show, in its order. The judge checks each against the text."""
    ranked: Sequence[Region] = ()
    """All that was retrieved, best first, for the ranking metrics and to explain misses."""
    unindexed: frozenset[str] = frozenset()
    """Paths that the provider left out of its index."""
    warnings: Sequence[str] = ()


class Provider(Protocol):
    """Any source of context: a ctxkit strategy, a baseline, a rival or the user's own."""

    def prepare(self, root: Path) -> None:
        """Called before the first query, and whenever the folder or its files have changed."""

    def provide(self, query: str, budget: int) -> Context: ...

    def close(self) -> None: ...


Baseline = Literal["bm25-files", "bm25-windows", "bm25-fielded", "grep", "oracle"]
Rival = Literal["semble", "aider"]


class ProviderSpec(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How an experiment's config names a provider.

    At most one of the first five is set. With none, the table's own name is a baseline, a rival or a strategy.
    """

    strategy: str = ""
    baseline: Baseline | None = None
    rival: Rival | None = None
    command: tuple[str, ...] = ()
    """A program that speaks the protocol of docs/tasks-and-providers.md."""
    factory: str = ""
    """`module:name` of a callable that takes the options and returns a provider."""
    options: dict[str, Any] = {}
    """For a rival, a command or a factory."""
    widen: bool | None = None
    """Whether a program's ranked snippets grow to whole functions. By default only Semble's do."""
    timeout: Annotated[float, Meta(gt=0)] = 600
    """The seconds that a program may take over one request."""
    label: str = ""
    ranker: str = ""
    """This and the next two are for a strategy: `module:object` of the user's own parts."""
    retrievers: tuple[str, ...] = ()
    embedder: str = ""

    def __post_init__(self) -> None:
        named = [key for key in ("strategy", "baseline", "rival", "command", "factory") if getattr(self, key)]
        if len(named) > 1:
            raise ValueError(f"a provider is one thing, but this sets {' and '.join(named)}. Keep one")


class Row(Struct, frozen=True):
    """The outcome of one task for one provider and budget. Flat, to suit a DataFrame."""

    task: str
    project: str
    tags: str
    """Joined by spaces."""
    provider: str
    budget: int
    had_all: bool
    fact_recall: float
    tokens: int
    over_budget: bool
    cause: str
    """For a miss, the `Cause` of the fact that failed earliest, or `over budget` or `failed`."""
    file_at_1: bool
    file_at_5: bool
    function_at_5: bool
    function_at_10: bool
    reciprocal_rank: float
    ndcg: float
    needed_share: float
    """The share of the pack's tokens that were facts."""
    tokens_to_first_fact: int | None
    fact_position: float | None
    """The mean place of the facts that were shown: 0 at the pack's start, 1 at its end."""
    milliseconds: float
    warnings: str = ""


class RunInfo(Struct, frozen=True):
    version: int
    name: str
    seed: int
    started: str
    versions: dict[str, str]
    config: dict[str, object]
    providers: dict[str, str]
    """Each provider's label: what stands beside its figures, such as `semble (without its own model)`."""
    unscored: dict[str, str]
    """By task, why it could not be scored."""
    budgets: tuple[int, ...] = ()
    fingerprints: dict[str, str] = {}
    """By provider, a digest of all that its rows depend on, apart from the task and the budget."""
    contents: dict[str, str] = {}
    """A digest of each corpus whose name does not pin its files."""


class ShownPack(Struct, frozen=True):
    """One row's pack, kept to be read and to be given to a model."""

    text: str
    facts: tuple[str, ...]
    """For each fact, where it is and then `shown` or its `Cause`."""
    ranks: tuple[int | None, ...] = ()
    """For each fact that was missed, how far down the provider's ranking its missing lines reach, if all are there."""
