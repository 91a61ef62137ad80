"""Every source of context that an experiment compares, each behind `records.Provider`."""

from ctxkit_evals.providers.baselines import oracle_context
from ctxkit_evals.providers.choosing import is_oracle, label_of, make_provider
from ctxkit_evals.records import ProviderSpec

__all__ = ["ProviderSpec", "is_oracle", "label_of", "make_provider", "oracle_context"]
