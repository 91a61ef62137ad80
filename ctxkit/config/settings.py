"""Every setting, with its default. `configs/default.toml` explains each."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, field

from ctxkit_indexers.source import SourceRules

Form = Literal["body", "signature"]
Format = Literal["tagged", "markdown"]
Placement = Literal["edges", "best-first", "best-last", "path"]
Lens = Literal["security", "maintainability", "reliability", "resilience"]
Positive = Annotated[int, Meta(gt=0)]

LENSES: tuple[Lens, ...] = get_args(Lens)

_RULES = SourceRules()


def view_names() -> tuple[str, ...]:
    from ctxkit_indexers.views import VIEWS  # It loads numpy, which `--help` should not wait for.

    return tuple(view.name for view in VIEWS)


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """One table of a config file."""


class IndexSettings(Table, frozen=True):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    max_file_bytes: Positive = _RULES.max_file_bytes
    max_files: Positive = _RULES.max_files
    follow_links: bool = False
    languages: dict[str, str] = {}
    """The names of languages, by extension."""
    unignore: tuple[str, ...] = ()
    outside_packages: bool = False


class EmbeddingSettings(Table, frozen=True):
    backend: Literal["static", "onnx", "sentence-transformers", "none"] = "static"
    model: str = ""
    """A name on the model hub or a folder; empty for the back end's default."""

    @property
    def prose_backend(self) -> Literal["onnx", "sentence-transformers", "none"]:
        """The back end for memories and skills. The static table is trained to find code, so they use a transformer."""
        return "onnx" if self.backend == "static" else self.backend


class PackSettings(Table, frozen=True):
    budget: Annotated[int, Meta(ge=0)] = 8000
    format: Format = "tagged"
    tokenizer: str = "o200k_base"
    strategy: str = "default"


class TraceSettings(Table, frozen=True):
    enabled: bool = False


class Strategy(Table, frozen=True):
    """Which views are asked, how their hits are ranked, and how the pack is laid out."""

    views: Annotated[tuple[str, ...], Meta(min_length=1)] = field(default_factory=view_names)
    ranker: Literal["weighted", "rrf"] = "weighted"
    weights: str = ""
    """A weights file for the weighted ranker; empty for the one that ships with ctxkit."""
    forms: Annotated[tuple[Form, ...], Meta(min_length=1)] = ("body", "signature")
    placement: Placement = "edges"
    stop_early: bool = True
    """Whether a question's pack ends once the answer seems whole, or seems not to be there."""
    retrievers: dict[str, Annotated[float, Meta(ge=0, le=1000)]] = {}
    """By name, the weight that the weighted ranker gives each of the user's own retrievers."""


class DelegationRules(Table, frozen=True):
    """An orchestrator is told to delegate once it has reached any of these since it last did."""

    files_read: Positive = 4
    files_written: Positive = 2
    calls: Positive = 20
    exploratory_reads: Positive = 5


class TeamSettings(Table, frozen=True):
    summary_budget: Annotated[int, Meta(ge=20)] = 300
    attempts: Positive = 3
    max_seconds: Annotated[float, Meta(gt=0)] = 1800
    max_tokens: Annotated[int, Meta(ge=0)] = 0
    parallel: Positive = 4
    window: Annotated[int, Meta(ge=2048)] = 32_000
    models: dict[str, str] = {}
    """By role. The one named `default` serves the other roles."""
    delegate: DelegationRules = DelegationRules()


class Risk(Table, frozen=True):
    """A change has this risk if it has one of the words, or more changed lines than `over_lines` unless that is 0."""

    words: tuple[Annotated[str, Meta(min_length=2)], ...] = ()
    over_lines: Annotated[int, Meta(ge=0)] = 0
    lenses: tuple[Lens, ...] = LENSES


def _risks() -> dict[str, Risk]:
    def words(*lines: str) -> tuple[str, ...]:
        return tuple(" ".join(lines).split())

    return {
        "authentication": Risk(
            words(
                "auth authn authz oauth authenticat* authoris* authoriz* login logout signin",
                "password passwd credential permission jwt csrf saml sso",
            )
        ),
        "payments": Risk(words("pay payment payout billing invoice refund* charge creditcard stripe paypal")),
        "size": Risk(over_lines=400),
        "input": Risk(
            words("sql eval exec subprocess shell pickle deserial* sanitis* sanitiz* crypto* encrypt* decrypt*"),
            lenses=("security",),
        ),
        "failure": Risk(
            words("timeout retry retries backoff socket thread mutex transaction migration"), lenses=("resilience",)
        ),
    }


class ReviewSettings(Table, frozen=True):
    judges: Annotated[int, Meta(ge=2, le=20)] = 2
    max_fixes: Annotated[int, Meta(ge=0)] = 2
    max_sweeps: Positive = 4
    quiet_sweeps: Positive = 2
    lenses: Annotated[tuple[Lens, ...], Meta(min_length=1)] = ("maintainability", "reliability")
    rename_lenses: Annotated[tuple[Lens, ...], Meta(min_length=1)] = ("maintainability",)
    risks: dict[str, Risk] = field(default_factory=_risks)


class Config(Table, frozen=True):
    version: int = 1
    index: IndexSettings = IndexSettings()
    embeddings: EmbeddingSettings = EmbeddingSettings()
    pack: PackSettings = PackSettings()
    traces: TraceSettings = TraceSettings()
    strategies: dict[str, Strategy] = field(
        default_factory=lambda: {"default": Strategy(), "rrf": Strategy(ranker="rrf")}
    )
    team: TeamSettings = TeamSettings()
    review: ReviewSettings = ReviewSettings()
