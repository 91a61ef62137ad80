"""From a name and its table to a provider, and to the label that stands beside its figures."""

from typing import cast, get_args

from msgspec.structs import replace

from ctxkit import UsageError
from ctxkit_evals.providers import rivals
from ctxkit_evals.providers.baselines import Bm25Baseline, GrepBaseline, fielded_units, whole_file, windows
from ctxkit_evals.providers.corpus import RankAndFill
from ctxkit_evals.providers.parts import Parts, resolved
from ctxkit_evals.providers.product import CtxkitConfig, StrategyProvider
from ctxkit_evals.providers.program import ProgramProvider
from ctxkit_evals.records import WITHOUT_ITS_MODEL, Baseline, Provider, ProviderSpec, Rival

_SPLITTERS = {"bm25-files": whole_file, "bm25-windows": windows, "bm25-fielded": fielded_units}


def make_provider(name: str, spec: ProviderSpec, ctxkit_config: CtxkitConfig = None) -> Provider:
    """`ctxkit_config` defines the strategies, and gives every provider the same files and tokenizer."""
    spec = spelled_out(name, spec)
    if spec.options and (spec.strategy or spec.baseline):
        raise UsageError(f"provider {name}: only a rival, a command or a factory takes options. Remove them.")
    if spec.widen and not (spec.rival or spec.command):
        raise UsageError(f"provider {name}: only a rival or a command can be widened. Remove `widen`.")
    has_parts = spec.ranker or spec.retrievers or spec.embedder
    if has_parts and not spec.strategy:
        raise UsageError(f"provider {name}: only a strategy takes a ranker, retrievers or an embedder. Remove them.")
    if spec.rival:
        spec = rivals.as_program(spec.rival, spec)
    if spec.command:
        return ProgramProvider(name, spec, ctxkit_config)
    if spec.factory:
        return _from_factory(name, spec)
    if spec.baseline == "oracle":
        raise UsageError("the oracle needs each task's facts, so it is no provider. Call `oracle_context`.")
    if spec.baseline:
        return RankAndFill(
            GrepBaseline() if spec.baseline == "grep" else Bm25Baseline(_SPLITTERS[spec.baseline]), ctxkit_config
        )
    parts = Parts(spec.ranker, spec.retrievers, spec.embedder) if has_parts else None
    return StrategyProvider(spec.strategy, ctxkit_config, parts)


def label_of(name: str, spec: ProviderSpec) -> str:
    """A label of the user's own does not hide that a rival ran without its model."""
    spec, label = spelled_out(name, spec), spec.label or name
    return f"{label} {WITHOUT_ITS_MODEL}" if spec.rival and rivals.lacks_model(spec.rival, spec) else label


def is_oracle(name: str, spec: ProviderSpec) -> bool:
    return spelled_out(name, spec).baseline == "oracle"


def spelled_out(name: str, spec: ProviderSpec) -> ProviderSpec:
    if spec.strategy or spec.baseline or spec.rival or spec.command or spec.factory:
        return spec
    key = "baseline" if name in get_args(Baseline) else "rival" if name in get_args(Rival) else "strategy"
    return replace(spec, **{key: name})


def _from_factory(name: str, spec: ProviderSpec) -> Provider:
    factory = resolved(spec.factory, f"provider {name}")
    try:
        provider = factory(**spec.options)
    except TypeError as error:
        raise UsageError(f"provider {name}: cannot call {spec.factory} ({error}). Check its options.") from error
    if lacking := [method for method in ("prepare", "provide", "close") if not hasattr(provider, method)]:
        raise UsageError(f"provider {name}: what {spec.factory} returns has no {' or '.join(lacking)}. Add that.")
    return cast(Provider, provider)
