"""Fill a budget from a ranking. The finished text is counted whole, and cut until it fits."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from msgspec import Struct, structs

from ctxkit.config.settings import Format, Strategy
from ctxkit.pack.confidence import Match, confidence_of, match_of
from ctxkit.pack.draft import Detail, Draft, Given, Prices
from ctxkit.pack.frame import Excerpt, Passage, file_frame, legend, marker_line, quoted, render
from ctxkit.pack.layout import ShownFile, Stretch, excerpt_of, lay_out, with_passage
from ctxkit.pack.leads import by_file, choose_leads, render_leads, room_for_leads
from ctxkit.pack.long_lines import pieces_of_long_lines
from ctxkit.pack.offers import Offer, offers_asked_for, offers_by_density, until_answered
from ctxkit.pack.questions import is_question, offers_for_question, padding_filter
from ctxkit.pack.sources import Sources
from ctxkit.rank.ranking import Ranking, rounded
from ctxkit.records import Pack, Span
from ctxkit.retrieve.candidates import ViewEvidence
from ctxkit.retrieve.query import Query
from ctxkit_indexers.arrays import Bools
from ctxkit_indexers.models import Tokenizer
from ctxkit_indexers.notices import warn

_MOST_NAMED = 12
_MOST_WITH_NAMES = 5
_PLAIN_NAME = re.compile(r"[\w$.:]{1,60}")
_NEAR_MISSES = 8
_SPARE_FOR_LEADS = 100
"""However small the budget, leads may have this many of the tokens that code leaves over."""
_IF_ABSENT = 1300
"""Tokens: enough for the nearest code, in case the answer is there after all."""
_SURELY_ABSENT = 1.0
"""Log-odds. From 0 up to this, the pack warns but is not cut, since most false alarms lie there."""
_MAY_FIT = 2.0
"""Estimates can be this far above a tokenizer's count, so a repository this much over the budget is still tried."""
_FILLER = 0.4
"""Once an offer has not fitted, one this much poorer would only be padding."""


class PackOptions(Struct, frozen=True):
    """What the caller wants of a pack, with the config's defaults filled in."""

    budget: int
    format: Format
    strategy: Strategy
    tokenizer: Tokenizer
    first: Sequence[int]
    allowed_files: Bools
    given: Given | None = None
    leads: bool = False
    is_reranked: bool = False
    """By a ranker of the user's."""


def fill_budget(ranking: Ranking, evidence: ViewEvidence, sources: Sources, options: PackOptions) -> Pack:
    """The whole repository if it fits, and otherwise what is worth the most for its tokens."""
    strategy = options.strategy
    # What is done for questions relies on the weighted ranker's chances.
    asks = is_question(evidence.query) and strategy.ranker == "weighted" and not options.is_reranked
    match = match_of(evidence, ranking) if asks else None
    packer = _Packer(ranking, sources, options, evidence.query, asks, match, options.budget)
    whole = packer.everything()
    # A caller who names files, or who brings a retriever, knows more than the words can tell.
    is_guided = options.first or not options.allowed_files.all() or any(map(np.any, evidence.plain_scores.values()))
    if match and match.absence > 0 and not is_guided and (match.missing or not whole):
        warn("query", match.warning())
        named = ranking.snapshot.units.tokens[ranking.units[: ranking.asked_for]].sum()
        if strategy.stop_early and match.absence > _SURELY_ABSENT and named < _IF_ABSENT:
            packer = structs.replace(packer, limit=min(options.budget, _IF_ABSENT))
    return whole or packer.selection()


class _Packer(Struct, frozen=True):
    ranking: Ranking
    sources: Sources
    options: PackOptions
    query: Query
    is_question: bool
    match: Match | None
    limit: int
    """The budget, or less where the answer seems not to be there."""

    def everything(self) -> Pack | None:
        snapshot, options = self.ranking.snapshot, self.options
        if (
            "body" not in options.strategy.forms
            or snapshot.file_tokens @ options.allowed_files > _MAY_FIT * options.budget
        ):
            return None
        places = {unit: at for at, unit in enumerate(self.ranking.units.tolist())}
        draft = self._blank_draft()
        for unit in snapshot.files.units_in(np.flatnonzero(options.allowed_files)).tolist():
            draft.take(Offer(unit, "body", places.get(unit, len(places))), math.inf)
        shown, text, tokens = self._written(draft)
        return self._finished(draft, shown, text, tokens) if tokens <= options.budget else None

    def selection(self) -> Pack:
        options, draft, query = self.options, self._blank_draft(), self.query
        for_leads = room_for_leads(self.limit) if options.leads else 0
        _fill(draft, self._offers(), self.limit - options.tokenizer.count(legend()), for_leads)
        long_lines = []
        if "body" in options.strategy.forms:
            long_lines = pieces_of_long_lines(self.ranking, draft, self.sources, query.terms, self.limit)
        while True:
            shown, text, tokens = self._written(draft, long_lines)
            if tokens <= self.limit:
                break
            if draft.steps:  # In proportion, for a tokenizer whose count of the whole is far from the sum of the parts.
                draft.give_back(math.ceil(draft.tokens * (tokens - self.limit) / tokens))
            else:
                long_lines.pop()
        for file, piece in long_lines:
            place = f"{self.ranking.snapshot.files.paths[file]}:{piece.start}"
            warn("budget", f"{place} is one long line, and only an excerpt is shown. `read` gives all of it.")
        if not long_lines and self.limit == options.budget:
            self._warn_of_budget(draft)
        pack = self._finished(draft, shown, text, tokens)
        return self._with_leads(pack, draft, max(for_leads, _SPARE_FOR_LEADS)) if options.leads else pack

    def _offers(self) -> Iterator[Offer]:
        ranking, options = self.ranking, self.options
        ahead = offers_asked_for(ranking, options.first, self.limit)
        rest = offers_by_density(ranking, options.strategy.forms)
        if self.is_question:
            ahead = itertools.chain(ahead, offers_for_question(self.query, ranking, options.allowed_files))
        if self.is_question and options.strategy.stop_early:
            rest = until_answered(rest, ranking, options.budget)
            rest = itertools.filterfalse(padding_filter(self.query, ranking, self.sources), rest)
        files = ranking.snapshot.units.file  # What a shown unit uses may lie in an excluded file.
        for offer in itertools.chain(ahead, rest):
            if offer.form in options.strategy.forms and options.allowed_files[files[offer.unit]]:
                yield offer

    def _with_leads(self, pack: Pack, draft: Draft, room: int) -> Pack:
        count = self.options.tokenizer.count
        leads = choose_leads(self.ranking, draft, min(room, self.limit - pack.tokens), count)
        while leads:
            text = pack.text + render_leads(leads)
            if (tokens := count(text)) <= self.limit:
                return replace(pack, text=text, tokens=tokens, leads=by_file(leads))
            leads.pop()
        return pack

    def _blank_draft(self) -> Draft:
        count, format = self.options.tokenizer.count, self.options.format
        prices = Prices(
            body_marker=count(marker_line(Passage(100, 200, "", ()))) + 1,
            signature_marker=count(marker_line(Passage(100, 200, "signature", ()))),
            file=lambda path: count("".join(file_frame(Excerpt(path, "python", 100, ()), format))),
        )
        return Draft(self.ranking.snapshot, self.sources, count, prices, self.options.given)

    def _written(
        self, draft: Draft, long_lines: Sequence[tuple[int, Passage]] = ()
    ) -> tuple[list[ShownFile], str, int]:
        snapshot, options = self.ranking.snapshot, self.options
        shown = lay_out(draft.only(loaded=False), snapshot, options.strategy.placement, options.first)
        excerpts = [excerpt_of(file, draft, snapshot, self.sources) for file in shown]
        for file, piece in reversed(long_lines):
            excerpts = with_passage(excerpts, excerpt_of(ShownFile(file, (), ()), draft, snapshot, self.sources), piece)
        text = _reminder(self._loaded(draft)) + render(excerpts, options.format)
        return shown, text, options.tokenizer.count(text) if text else 0

    def _loaded(self, draft: Draft) -> tuple[Span, ...]:
        snapshot = self.ranking.snapshot
        files = lay_out(draft.only(loaded=True), snapshot, "path", ())
        stretches = [(snapshot.files.paths[file.file], stretch) for file in files for stretch in file.stretches]
        stretches.sort(key=lambda pair: (pair[1].leading.offer.supports, pair[1].leading.offer.at))
        return tuple(itertools.starmap(self._span, stretches))

    def _finished(self, draft: Draft, shown: Sequence[ShownFile], text: str, tokens: int) -> Pack:
        ranking, paths = self.ranking, self.ranking.snapshot.files.paths
        if secret := [f"{paths[file.file]}:{file.withheld[0]}" for file in shown if file.withheld]:
            warn("secret", f"lines that seem to hold secrets were left out, at {', '.join(secret)}.")
        is_shown = np.zeros(len(ranking.snapshot.units), bool)
        is_shown[[unit for unit, piece in draft.pieces.items() if piece.detail == Detail.BODY]] = True
        is_shown = is_shown[ranking.units]
        return Pack(
            text=text,
            tokens=tokens,
            budget=self.options.budget,
            warnings=(),
            spans=tuple(self._span(paths[file.file], stretch) for file in shown for stretch in file.stretches),
            tokenizer=self.options.tokenizer.name,
            near_misses=tuple(map(ranking.hit, np.flatnonzero(~is_shown)[:_NEAR_MISSES].tolist())),
            loaded=self._loaded(draft),
            confidence=confidence_of(ranking, is_shown, self.match),
        )

    def _span(self, path: str, stretch: Stretch) -> Span:
        piece, ranking = stretch.leading, self.ranking
        at = piece.offer.at
        if piece.offer.reason and piece.unit == piece.offer.unit:
            score, why = 0.0, {piece.offer.reason: 1.0}
        elif at == len(ranking):
            score, why = 0.0, {"everything_fits": 1.0}
        elif piece.unit != piece.offer.unit:
            score, why = 0.0, {"encloses_shown_code": 1.0}
        elif piece.offer.supports:
            score, why = 0.0, {"used_by_best_hit": 1.0}
        else:
            score, why = rounded(ranking.chances[at]), ranking.why(at)
            if ranking.snapshot.units.file[piece.unit] in self.options.first:
                why = {"put_first": 1.0} | why
        name = ranking.snapshot.units.name(piece.unit)
        return Span(
            path, stretch.start, stretch.end, stretch.form, score, why or {"best_left": 1.0}, name, stretch.tokens
        )

    def _warn_of_budget(self, draft: Draft) -> None:
        files, options = self.ranking.snapshot.files, self.options
        has_body = any(
            piece.detail == Detail.BODY and piece.unit == piece.offer.unit for piece in draft.pieces.values()
        )
        if len(self.ranking) and not (has_body if "body" in options.strategy.forms else draft.pieces):
            holds = "only signatures" if draft.pieces else "nothing"
            warn("budget", f"a budget of {options.budget} tokens holds {holds} for this query. Raise the budget.")
        elif self.ranking.asked_for and "body" in options.strategy.forms:
            asked = self.ranking.units[: self.ranking.asked_for].tolist()
            if not all(draft.has(unit, Detail.BODY) for unit in asked):
                warn("budget", "what the query names does not fit whole. Raise the budget, or ask for less.")
        for file in options.first:
            if not all(draft.has(unit, Detail.BODY) for unit in files.units_of(file)):
                warn("budget", f"{files.paths[file]} was to come first but is not shown whole. Raise the budget.")


def _fill(draft: Draft, offers: Iterable[Offer], whole: int, for_leads: int) -> None:
    floor = 0.0
    for offer in offers:
        room = whole if offer.density == math.inf else whole - for_leads  # What was asked for goes before leads.
        if offer.density < floor or draft.tokens >= room:
            return
        fitted = draft.take(offer, room * offer.share)
        if not fitted and not floor and offer.density < math.inf and draft.tokens > room / 2:
            floor = _FILLER * offer.density


def _reminder(loaded: Sequence[Span]) -> str:
    """Name what the reader already has, best first. Signatures would crowd the list, so bodies take their place."""
    if not loaded:
        return ""
    spans = [span for span in loaded if span.form == "body"] or loaded
    by_path: dict[str, list[tuple[int, str]]] = {}
    for at, span in enumerate(spans[:_MOST_NAMED]):
        lines = f"{span.start_line}-{span.end_line}" if span.end_line > span.start_line else str(span.start_line)
        name = f" ({span.name})" if at < _MOST_WITH_NAMES and _PLAIN_NAME.fullmatch(span.name) else ""
        by_path.setdefault(span.path, []).append((span.start_line, lines + name))
    rows = [f"{quoted(path)} {', '.join(text for _, text in sorted(places))}\n" for path, places in by_path.items()]
    more = f"and {len(spans) - _MOST_NAMED} more spans\n" if len(spans) > _MOST_NAMED else ""
    return "".join(["Also relevant, given earlier and not repeated:\n", *rows, more])
