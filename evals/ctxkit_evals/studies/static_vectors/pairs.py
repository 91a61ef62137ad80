"""Mine one project for training: its units as bags of terms, and queries whose answers are among those units."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from ctxkit_evals.tasks.commits import Objects
from ctxkit_indexers.chunking.records import NO_LINES, Kind, Unit
from ctxkit_indexers.chunking.split import outline
from ctxkit_indexers.source.records import Role
from ctxkit_indexers.source.roles import role_of
from ctxkit_indexers.views.embeddings import card_text, gist_of
from ctxkit_indexers.views.postings import Bags
from ctxkit_indexers.views.terms import key_of, term_keys, words_of

Origin = Literal["message", "test", "doc"]

_EXTENSIONS = "py js ts go rs java kt scala rb php c h cc cpp hpp cs swift ex exs lua tl dart"
_CODE = tuple(f".{extension}" for extension in _EXTENSIONS.split())
_MOST_BYTES = {Role.SOURCE: 4_000_000, Role.DOC: 250_000}
"""Of one project, so that no project's words outweigh the others'."""
_LARGEST_FILE = 250_000
COMMITS_LISTED = 15_000
_COMMITS_READ = 5000
_MOST_FILES = 6
_MOST_UNITS = 5
"""A wider change is a clean-up, whose message says little about any one unit."""
_CHORE = re.compile(
    r"\b(typos?|bump|lint\w*|revert|whitespace|spelling|clippy|rubocop|gofmt|rustfmt|prettier|flake8|mypy|javadocs?"
    r"|docstrings?|clean ?up|copyright|changelog)\b|^(chore|docs?|style|ci|build|tests?|release|merge)\b",
    re.IGNORECASE,
)
_NOT_PROSE = re.compile(r"^[\w-]+-(by|id): .*|https?://\S+|\b[0-9a-f]{7,40}\b|#\d+", re.IGNORECASE | re.MULTILINE)
_DOC_END = re.compile(r"^\W*(?:[@:\\](?:param|return|throws)|<param|Parameters$|Args:|>>>)|```")


class Pair(Struct, frozen=True, array_like=True):
    origin: Origin
    query: str
    units: tuple[int, ...]


class Mined(Struct, frozen=True):
    """Each sequence but `pairs` has an item for each unit."""

    paths: list[str]
    names: list[str]
    gists: list[str]
    cards: list[str]
    bodies: Bags
    bodies_without_docs: Bags
    pairs: list[Pair]


def mine(objects: Objects, commit: str) -> Mined:
    blobs = objects.files(commit)
    commits = list(_small_commits(objects, commit))
    changes = Counter(path for _, _, paths in commits for path in paths)
    paths, names, gists, cards, bodies, bare_bodies, pairs = [], list[str](), [], [], [], [], []
    unit_of_line: dict[str, dict[str, int]] = {}
    for path, text in _sampled_files(objects, blobs, changes):
        lines, role = text.split("\n"), role_of(path)
        owners = unit_of_line[path] = {}
        for unit in outline(path, text).units:
            number, words = len(names), words_of("\n".join(lines[unit.start - 1 : unit.end]))
            for line in map(str.strip, lines[unit.start - 1 : unit.end]):
                is_ambiguous = owners.get(line, number) != number or unit.kind is Kind.IMPORTS
                owners[line] = -1 if is_ambiguous else number
            doc = lines[unit.doc[0] - 1 : unit.doc[0] - 1 + unit.doc_lines] if unit.doc != NO_LINES else []
            paths.append(path)
            names.append(unit.name)
            gists.append(gist_of(_text(lines, unit.signature), _text(lines, unit.doc), words))
            cards.append(card_text(path, role, unit.name, gists[-1]))
            bodies.append(Counter(term_keys(words)))
            bare_bodies.append(bodies[-1] - Counter(term_keys(words_of("\n".join(doc)))) if doc else bodies[-1])
            if summary := _summary(unit, doc):
                pairs.append(Pair("doc", summary, (number,)))
    sources = {path for path in unit_of_line if role_of(path) is Role.SOURCE}
    messages = {name: message for name, message, changed in commits if sources.intersection(changed)}
    pairs += _pairs_from_history(objects, dict(itertools.islice(messages.items(), _COMMITS_READ)), unit_of_line)
    return Mined(paths, names, gists, cards, Bags.of(bodies), Bags.of(bare_bodies), pairs)


def _text(lines: list[str], span: tuple[int, int]) -> str:
    return "" if span == NO_LINES else "\n".join(lines[span[0] - 1 : span[1]])


def _summary(unit: Unit, doc: list[str]) -> str:
    """A definition's doc comment, up to its parameters and examples."""
    opening = itertools.takewhile(lambda line: not _DOC_END.search(line), doc[:6])
    words = words_of(re.sub(r"</?\w+>|@\w+", " ", " ".join(opening)))
    return " ".join(words[:40]) if len(words) >= 5 and unit.kind in (Kind.FUNCTION, Kind.TYPE) else ""


def _small_commits(objects: Objects, commit: str) -> Iterator[tuple[str, str, list[str]]]:
    """The id, message and changed paths of each recent commit that is no chore."""
    options = ("--no-merges", "--no-renames", "--name-only", "--format=%x00%H%n%B%x00", f"-{COMMITS_LISTED}")
    fields = objects.run("log", *options, commit).decode(errors="replace").split("\0")[1:]
    for head, listing in zip(fields[::2], fields[1::2], strict=True):
        name, _, message = head.partition("\n")
        message, paths = _NOT_PROSE.sub("", message).strip(), listing.split()
        if len(paths) <= _MOST_FILES and len(message.split()) >= 4 and not _CHORE.search(message.partition("\n")[0]):
            yield name, message[:1500], paths


def _sampled_files(objects: Objects, blobs: dict[str, str], changes: Counter[str]) -> Iterator[tuple[str, str]]:
    """The most changed source files, and any pages of documentation."""
    for role, endings in ((Role.SOURCE, _CODE), (Role.DOC, (".md", ".rst"))):
        paths = [path for path in blobs if path.endswith(endings) and role_of(path) is role]
        paths.sort(key=lambda path: (-changes[path] * (role is Role.SOURCE), key_of(path)))
        room = _MOST_BYTES[role]
        for path, data in zip(paths, objects.contents([blobs[path] for path in paths]), strict=True):
            if len(data) <= min(room, _LARGEST_FILE if role is Role.SOURCE else room // 3):
                room -= len(data)
                yield path, data.decode(errors="replace")


def _pairs_from_history(
    objects: Objects, messages: dict[str, str], unit_of_line: dict[str, dict[str, int]]
) -> Iterator[Pair]:
    """A commit's message, and the tests that it added, each ask for the units that it changed.

    A changed unit is found by those lines in and around the change that it still has, which spares parsing each commit.
    """
    options = ("--no-walk=unsorted", "--stdin", "--no-renames", "--format=%x00%H", "-p", "-U1")
    patterns = [f"*{ending}" for ending in _CODE]
    log = objects.run("log", *options, "--", *patterns, stdin="\n".join(messages).encode()) if messages else b""
    for entry in log.decode(errors="replace").split("\0")[1:]:
        name, *patches = entry.split("\ndiff --git a/")
        changed: Counter[int] = Counter()
        tests: list[str] = []
        for patch in patches:
            path, lines = patch.partition(" ")[0], patch.split("\n")[4:]
            if owners := unit_of_line.get(path):
                changed.update(owners.get(line[1:].strip(), -1) for line in lines if len(line[1:].strip()) > 11)
            elif role_of(path) is Role.TEST:
                tests += [line[1:] for line in lines if line.startswith("+") and not line.startswith("+++")]
        del changed[-1]
        if name.strip() in messages and 0 < len(changed) <= _MOST_UNITS:
            units = tuple(unit for unit, _ in changed.most_common())
            yield Pair("message", messages[name.strip()], units)
            if 4 <= len(tests) <= 80:
                yield Pair("test", "\n".join(tests)[:1500], units)
