"""What a question wants that a change does not: outlines for the whole, a manifest for a version, and no padding."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator

import numpy as np

from ctxkit.pack.offers import Offer
from ctxkit.pack.sources import Sources
from ctxkit.rank.ranking import Ranking
from ctxkit.retrieve.query import STOP_WORDS, Query
from ctxkit_indexers.arrays import Bools, best
from ctxkit_indexers.chunking import Kind
from ctxkit_indexers.source import Role
from ctxkit_indexers.views import stem_of, term_keys, words_of

_QUOTED = re.compile(r"""(?<!\w)(["'`“]).{1,200}?["'`”](?!\w)""")
_QUESTION_FORM = re.compile(
    r"^\W*(?:where|how|what|which|who|explain|describe|(?:find|show|list|give) (?:me|the|all))\b|^\S+$"
    r"|(?:^\W*(?:is|are|does|do|when)|\b(?:where|how|what|which|who))\b.*\?",
    re.I,
)
_LOOKING_UP = re.compile(r"^\W*(?:where|which|who)\b(?!.*\b(?:should|could|would|can|do) (?:I|we)\b)", re.I)
_CHANGE = re.compile(
    r"(?:^|\b(?:I|we|you|to|please|let'?s)\b)\W*(?:add|allow|build|change|create|enable|extend|fix|implement|improve"
    r"|integrate|introduce|make|migrate|port|refactor|remove|rename|replace|support|update|upgrade|write)\b"
    r"|\b(?:about|consider) \w+ing\b|\b(?:feature|proposal|request for|possible|plans?|would it|could we|can we)\b",
    re.I,
)
_FAULT = re.compile(
    r"\b(?:bug|broken?|breaks|crash\w*|fail(?:s|ed|ing)|hangs|leaks?|regression|wrong\w*|incorrect\w*|unexpected\w*"
    r"|cannot|no longer|anymore|not work\w*|causes|causing|I get|I'm getting)\b|n['\u2019]t\b|\w(?:Error|Exception):",
    re.I,
)
_WHOLE = re.compile(
    r"\b(?:structured|organi[sz]ed|laid out|architect\w+|overview|fits? together|walk me through|high.level)\b"
    r"|\b(?:main|major|key) (?:parts|modules|components|pieces)\b"
    r"|\b(?:structure|layout|design) of (?:the|this)\b|\bwhat does this (?:project|repo\w*|codebase|library) do\b",
    re.I,
)
_VERSION = re.compile(r"\b(?:which|what)\b(?:\s+\S+){0,4}\s+versions?\b|\bversions? of\b|\bdepend(?:s on|encies)", re.I)
_MANIFEST = re.compile(
    r"(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|requirements[^/]*\.txt|Pipfile|(?:package|composer|deno|vcpkg)\.json"
    r"|go\.mod|Cargo\.toml|pom\.xml|build\.(?:gradle(?:\.kts)?|sbt|zig\.zon)|libs\.versions\.toml|Gemfile|mix\.exs"
    r"|pubspec\.yaml|Package\.swift|Directory\.Packages\.props|[^/]+\.(?:gemspec|csproj|podspec|rockspec))$"
)
_EXPORT_LIST = re.compile(r"\s*(?:__all__\b|export (?:type )?[{*]|module\.exports = \{|pub use )")
_GENERIC_WORDS = frozenset(
    stem_of(word)
    for word in words_of(
        "argument architecture between call caller class code codebase come component configure declare define "
        "definition describe design explain find fit function get give handle happen helper high implement "
        "implementation inside laid layout level library list look main major make mean method module need organise "
        "organize out outside overview parameter part piece project repo repository say show signature site structure "
        "tell through together use version walk want without work"
    )
)
"""They are about code in general, so they say nothing of what is sought."""
_MAIN_FILES = 6
_OUTLINE_SHARE = 0.4
_MANIFEST_UNITS = 2
_NEVER_PADDING = 3
"""Among so many best hits, a file's head or a data file may be what was asked for."""


def is_question(query: Query) -> bool:
    """Whether it only asks about the code. In doubt it does not: a report or a request must keep its whole budget."""
    if query.question_weight < 1 or query.frames or "\n" in query.text:
        return False
    text = _QUOTED.sub("it", query.text)
    if _LOOKING_UP.search(text) and not re.search(r"\b(?:I|my)\b|\bto add\b|\bcaus", text):
        return True
    looks_like_one = _QUESTION_FORM.search(text) or query.wants_callers or query.wanted_role != Role.SOURCE
    return bool(looks_like_one and not _CHANGE.search(text) and not _FAULT.search(text))


def topic_words(query: Query) -> list[str]:
    """The words that say what is sought."""
    words = [word for word in dict.fromkeys(words_of(query.text)) if word.lower() not in STOP_WORDS]
    return [word for word in words if stem_of(word.lower()) not in _GENERIC_WORDS and any(term_keys([word]))]


def offers_for_question(query: Query, ranking: Ranking, allowed_files: Bools) -> Iterator[Offer]:
    """What the form of the question asks for, whatever the ranking says."""
    if _VERSION.search(query.text) and query.wanted_role in (Role.SOURCE, Role.CONFIG):
        yield from _manifests(query, ranking, allowed_files)
    if _WHOLE.search(query.text):
        yield from _outlines(query, ranking, allowed_files)


def padding_filter(query: Query, ranking: Ranking, sources: Sources) -> Callable[[Offer], bool]:
    """Tells the offers that share a question's words and answer nothing: licences, exports, data and inline tests."""
    snapshot, table = ranking.snapshot, ranking.snapshot.units
    inline_tests = functools.cache(sources.inline_tests)

    def is_padding(offer: Offer) -> bool:
        if offer.density == np.inf or (offer.at == 0 and not offer.supports):
            return False
        unit, file = offer.unit, int(table.file[offer.unit])
        if table.kind[unit] == Kind.IMPORTS or snapshot.files.role[file] == Role.DATA:
            return offer.at >= _NEVER_PADDING
        if query.wanted_role != Role.TEST and unit in inline_tests(file):
            return True
        lines = sources.lines(file) if table.kind[unit] in (Kind.VALUES, Kind.STATEMENTS) else None
        return bool(lines and _EXPORT_LIST.match(lines[table.start[table.definition[unit]] - 1]))

    return is_padding


def _manifests(query: Query, ranking: Ranking, allowed_files: Bools) -> Iterator[Offer]:
    """The parts of the manifests that best match, those near the root first."""
    snapshot, paths = ranking.snapshot, ranking.snapshot.files.paths
    nearness = np.zeros(len(paths))
    for file in np.flatnonzero(allowed_files & (snapshot.files.role == Role.CONFIG)).tolist():
        nearness[file] = bool(_MANIFEST.search(paths[file])) / (1 + paths[file].count("/")) ** 0.5
    keys = np.fromiter(dict.fromkeys(term_keys(topic_words(query))), np.uint64)
    found = snapshot.bm25.text.find(keys)
    for unit in best(found.presence(found.idf**2) * nearness[snapshot.units.file], _MANIFEST_UNITS).tolist():
        yield Offer(unit, "body", 0, reason="manifest")


def _outlines(query: Query, ranking: Ranking, allowed_files: Bools) -> Iterator[Offer]:
    """The main files take turns, each with its outer definitions first."""
    snapshot, table = ranking.snapshot, ranking.snapshot.units
    if topic_words(query):
        worth = np.bincount(table.file[ranking.units], ranking.chances, len(snapshot.files)).astype(float)
    else:
        worth = snapshot.imports.centrality * np.sqrt(snapshot.file_tokens)
        if (readme := snapshot.files.ids.get("README.md")) is not None and allowed_files[readme]:
            for unit in snapshot.files.units_of(readme)[:1]:
                yield Offer(unit, "body", 0, share=_OUTLINE_SHARE / 2, reason="outline")
    chances = dict(zip(ranking.units.tolist(), ranking.chances.tolist(), strict=True))
    queues = []
    for at, file in enumerate(best(worth * allowed_files * (snapshot.files.role == Role.SOURCE), _MAIN_FILES).tolist()):
        units = [unit for unit in snapshot.files.units_of(file) if table.kind[unit] <= Kind.TYPE]
        units.sort(key=lambda unit: (table.parent[unit] >= 0, -chances.get(unit, 0)))
        queues.append([Offer(unit, "signature", at, share=_OUTLINE_SHARE, reason="outline") for unit in units])
    yield from filter(None, itertools.chain.from_iterable(itertools.zip_longest(*queues)))
