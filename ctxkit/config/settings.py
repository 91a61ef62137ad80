"""Every setting, with its default. `configs/default.toml` explains each."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from ctxkit_indexers.source import SourceRules

Form = Literal["body", "signature"]
Format = Literal["tagged", "markdown"]
Placement = Literal["edges", "best-first", "best-last", "path"]
Positive = Annotated[int, Meta(gt=0)]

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


class Config(Table, frozen=True):
    version: int = 1
    index: IndexSettings = IndexSettings()
    embeddings: EmbeddingSettings = EmbeddingSettings()
    pack: PackSettings = PackSettings()
    traces: TraceSettings = TraceSettings()
    strategies: dict[str, Strategy] = field(
        default_factory=lambda: {"default": Strategy(), "rrf": Strategy(ranker="rrf")}
    )
