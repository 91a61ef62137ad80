"""One index over several roots, as if they were folders of one tree.

Scores from separate indexes cannot be compared: each has its own word frequencies and its own best hit. Here there is
one corpus and one ranking. Parsing and vectors are cached by content, so little is done twice.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, permutations
from pathlib import Path

from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.source.records import Listing, Role, Skip, SourceRules
from ctxkit_indexers.source.roles import role_of
from ctxkit_indexers.source.scan import OneRoot
from ctxkit_indexers.source.skips import is_secret


@dataclass(frozen=True, slots=True)
class Member:
    root: Path
    rules: SourceRules


@dataclass(frozen=True, slots=True)
class JoinedRules(SourceRules):
    """Each file is read from its own repository, under that repository's rules."""

    members: tuple[tuple[str, Member], ...] = ()


def prefixes(trails: Mapping[Path, Sequence[str]]) -> dict[Path, str]:
    """Name the roots that share an index. A root's name becomes the first part of each of its paths.

    `trails` holds the parts of each root's folder or URL. The last part is the name, or the last two where names
    would clash. The order of the roots does not matter.
    """
    for outer, inner in permutations(trails, 2):
        if inner.is_relative_to(outer):
            raise UsageError(f"{inner} is inside {outer}, so its files would count twice. Name only one of them.")
    lasts = Counter(trail[-1] for trail in trails.values())
    names: dict[Path, str] = {}
    for root, trail in sorted(trails.items(), key=lambda pair: (tuple(pair[1]), pair[0])):
        name = re.sub(r"[^\w.]+", "-", "-".join(trail[-2 if lasts[trail[-1]] > 1 else -1 :])).strip(".-") or "root"
        if role_of(f"{name}/a.py") != Role.SOURCE or is_secret(f"{name}/a.py"):
            name += "-repo"  # A repository called `tests` or `vendor` is not thereby made of tests or others' code.
        numbered = (name if number == 1 else f"{name}-{number}" for number in count(1))
        names[root] = next(name for name in numbered if name not in names.values())
    return names


class MultiRoot:
    """A `Disk` whose paths start with the names of their repositories."""

    def __init__(self, rules: JoinedRules, *, watch: bool) -> None:
        self._roots = {name: OneRoot(member.root, member.rules, watch=watch) for name, member in rules.members}
        self._parts: dict[str, Listing] = {}
        self._joined = Listing({}, {})

    def scan(self) -> Listing:
        parts = {name: root.scan() for name, root in self._roots.items()}
        if any(part is not self._parts.get(name) for name, part in parts.items()):
            self._parts = parts
            self._joined = Listing(
                {f"{name}/{path}": stamp for name, part in parts.items() for path, stamp in part.files.items()},
                {f"{name}/{path}": why for name, part in parts.items() for path, why in part.skipped.items()},
                tuple(f"{name}: {warning}" for name, part in parts.items() for warning in part.warnings),
                any(part.emptied_by_rules for part in parts.values()),
            )
        return self._joined

    def read(self, path: str) -> bytes | Skip:
        name, _, inner = path.partition("/")
        return self._roots[name].read(inner)

    def keeps(self, path: str) -> bool:
        name, _, inner = path.partition("/")
        return self._roots[name].keeps(inner)

    def analysed_name(self, path: str) -> str:
        name, _, inner = path.partition("/")
        return self._roots[name].analysed_name(inner)

    def close(self) -> None:
        for root in self._roots.values():
            root.close()
