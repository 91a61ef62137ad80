"""The weights file: how much each signal adds to the logarithm of a candidate's odds of being needed."""

import functools
from pathlib import Path
from typing import Annotated

import msgspec

from ctxkit.retrieve.candidates import scoring_views
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.formats import Versioned
from ctxkit_indexers.source import to_text

VERSION = 1
_SHIPPED = Path(__file__).with_name("weights.json")
_Weight = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
"""Far past any useful weight, and far short of a sum that overflows."""


class Weights(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: int
    weights: dict[str, _Weight]
    """A signal that is not listed counts for nothing."""
    for_questions: dict[str, _Weight] = {}
    """Weights that take the place of those above when the query is a question or a look-up."""
    calibration: tuple[_Weight, _Weight] = (1.0, 0.0)
    """Slope and intercept from the logarithm of a candidate's softmax share to the log-odds that it is needed."""
    fitted_on: dict[str, int] = {}
    """The number of tasks from each project."""

    def blended(self, question_weight: float) -> dict[str, float]:
        """The weights for a query, from those for a change (at 0) to those for a question (at 1)."""
        usual, asked = self.weights, self.weights | self.for_questions
        return {
            name: (1 - question_weight) * usual.get(name, 0) + question_weight * weight
            for name, weight in asked.items()
        }


def load_weights(path: str) -> Weights:
    """The weights in a file, or with an empty path those that ship with ctxkit."""
    if not path:
        return _shipped()
    weights = _read(Path(path))
    if unknown := sorted({*weights.weights, *weights.for_questions} - {*_shipped().weights, *scoring_views()}):
        raise UsageError(f"{path}: there is no signal {unknown[0]!r}. docs/ranking.md lists the signals.")
    return weights


@functools.cache
def _shipped() -> Weights:
    return msgspec.json.decode(_SHIPPED.read_bytes(), type=Weights)


def _read(path: Path) -> Weights:
    try:
        if not path.is_file():
            raise UsageError(f"{path}: no such weights file. Correct the strategy's `weights`, or remove it.")
        text = to_text(path.read_bytes())
        if (version := msgspec.json.decode(text, type=Versioned[int]).version) != VERSION:
            raise UsageError(f"{path}: its version is {version}, and this ctxkit reads {VERSION}. Upgrade ctxkit.")
        return msgspec.json.decode(text, type=Weights)
    except UsageError:
        raise
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not a usable weights file ({error}). docs/ranking.md gives the format.") from None
