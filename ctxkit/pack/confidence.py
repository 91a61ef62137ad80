"""How likely it is that a repository holds a question's answer, and that a pack holds all that a query needs.

Both are logistic models of a few clues. `evals/benchmarks/confidence.py` fits them and writes `confidence.json`.
"""

import functools
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctxkit.pack.questions import topic_words
from ctxkit.rank.ranking import Ranking
from ctxkit.retrieve.candidates import ViewEvidence
from ctxkit_indexers.arrays import Bools
from ctxkit_indexers.views import term_keys

MODELS_FILE = Path(__file__).with_name("confidence.json")
_IDENTIFIER = re.compile(r"_|[a-z][A-Z]")
_LITERAL = re.compile(r"[\"`“][^\"`”]+[\"`”]|--[\w-]+")
_BEST_HITS = 30
_ODDS_WITHOUT_SUBJECT = 2.0
_MOST_NAMED = 6
_LEAST_SHARE = 1e-3
"""Shares are kept this far from 0 and 1, where their log-odds would be infinite."""


@dataclass(frozen=True, slots=True)
class Match:
    """How well a question's words are met, whatever the budget."""

    clues: Mapping[str, float]
    missing: tuple[str, ...]
    """The words that occur nowhere."""
    model: str
    lacks_subject: bool
    """Half of the words are missing, or a name that is a third of them. Short questions give few other clues."""

    @property
    def absence(self) -> float:
        """The log-odds that the answer is not in the repository."""
        odds = _log_odds(self.model, self.clues)
        return max(odds, _ODDS_WITHOUT_SUBJECT) if self.lacks_subject else odds

    def warning(self) -> str:
        named = ", ".join(f'"{word}"' for word in self.missing[:_MOST_NAMED])
        cause = (
            f"{named} {'occur' if self.missing[1:] else 'occurs'} nowhere in it" if named else "no code matches well"
        )
        return f"the answer does not seem to be in this repository: {cause}. If it should be, ask in other words."


def match_of(evidence: ViewEvidence, ranking: Ranking) -> Match | None:
    """None if there is nothing to judge by."""
    query, field = evidence.query, ranking.snapshot.bm25.text
    if not evidence.lexical or not (words := topic_words(query)):
        return None
    keys = np.array([[*term_keys([word])][-1] for word in words], np.uint64)  # The last key is of the whole word.
    found, rarity = field.find(keys), field.rarity(keys)
    is_missing, shares = found.idf == 0, ranking.chances / (ranking.chances.sum() or 1)
    is_identifier = np.array([bool(_IDENTIFIER.search(word)) for word in words])
    is_name = np.array([word[0].isupper() and not query.text.startswith(word) for word in words])
    literal = {*re.findall(r"\w+", " ".join(_LITERAL.findall(query.text)))}
    literal.update(name for mention in query.mentions if mention.as_code for name in (mention.name, mention.owner))
    of_literals = rarity * [word in literal for word in words]
    literals_met = found.presence(of_literals)[ranking.units[:_BEST_HITS]].max(initial=0)
    phrases = field.find(np.array(query.phrases, np.uint64)).idf
    covered = found.presence(rarity)[ranking.units] / (rarity.sum() or 1)
    clues = {
        "coverage": shares @ covered,
        "best_coverage": covered[:_BEST_HITS].max(initial=0),
        "quote_missing": bool(query.quotes) and not evidence.lexical.quote.any(),
        "literals_apart": 1 - literals_met / of_literals.sum() if of_literals.any() else 0,
        "phrases_found": np.count_nonzero(phrases) / max(len(phrases), 1),
        "identifier_found": (is_identifier & ~is_missing).any(),
        "identifier_missing": (is_identifier & is_missing).any(),
        "words_missing": is_missing.mean(),
    }
    if evidence.semantic:
        clues["cosine"] = shares @ evidence.semantic.text[ranking.units]
    missing = tuple(word for word, is_so in zip(words, is_missing, strict=True) if is_so)
    lacks_subject = bool(is_missing.mean() >= 1 / 2 or (is_name & is_missing).mean() >= 1 / 3)
    model = "absence" if evidence.semantic else "absence_without_vectors"
    return Match({name: float(value) for name, value in clues.items()}, missing, model, lacks_subject)


def clues_of_pack(ranking: Ranking, is_shown: Bools, match: Match | None) -> dict[str, float]:
    """`is_shown` tells, for each unit of the ranking, whether the reader has its body."""
    share = float(np.clip(ranking.chances @ is_shown / (ranking.chances.sum() or 1), _LEAST_SHARE, 1 - _LEAST_SHARE))
    return {"shown": math.log(share / (1 - share))} | ({"coverage": match.clues["coverage"]} if match else {})


def confidence_of(ranking: Ranking, is_shown: Bools, match: Match | None) -> float:
    if not is_shown.any():
        return 0.0
    chance = _chance(_log_odds("question" if match else "change", clues_of_pack(ranking, is_shown, match)))
    return round(chance * (_chance(-match.absence) if match and match.absence > 0 else 1), 3)


@functools.cache
def load_models() -> dict[str, dict[str, float]]:
    models: dict[str, dict[str, float]] = json.loads(MODELS_FILE.read_bytes())
    return models


def _log_odds(model: str, clues: Mapping[str, float]) -> float:
    weights = load_models()[model]
    return weights["bias"] + sum(weights[name] * value for name, value in clues.items())


def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
