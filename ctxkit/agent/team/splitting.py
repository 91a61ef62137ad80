"""Split a broad task into scopes for parts of the repository. Each file is in exactly one part."""

from collections import Counter
from collections.abc import Iterator, Mapping

from ctxkit.agent.team.handoffs import checked_task, glob_of, single_engine
from ctxkit.api.repository import Repository
from ctxkit.arguments import whole_number

_HITS_OF_A_PART = 25
_MOST_LINES = 40
"""A hit weighs its lines, up to this. Its score would give the best file a whole part to itself."""
_FINENESS = 2
"""A folder stays whole if it has at most 1 / this of a part's weight. Coarser pieces balance badly."""


def scopes_for(repo: Repository, task: str, parts: int) -> list[tuple[str, ...]]:
    """Runs of neighbouring folders and files, of about equal weight. The last part also takes all that is left."""
    parts = whole_number(parts, "the number of parts", 1)
    weights = Counter[str]()
    for hit in single_engine(repo).search(checked_task(task), _HITS_OF_A_PART * parts, (), (), None):
        weights[hit.path] += min(hit.end_line - hit.start_line + 1, _MOST_LINES)
    left = weights.total()
    groups: list[dict[str, int]] = [{}]
    for glob, weight in _pieces(weights, "", left / parts / _FINENESS):
        taken, to_fill = sum(groups[-1].values()), parts - len(groups) + 1
        if taken and to_fill > 1 and taken + weight / 2 > (taken + left) / to_fill:
            groups.append({})
        groups[-1][glob] = weight
        left -= weight
    named = [tuple(group) for group in groups[:-1]]
    return [*named, ("**", *(f"!{glob}" for scope in named for glob in scope))] if named else [()]


def _pieces(weights: Mapping[str, int], folder: str, most: float) -> Iterator[tuple[str, int]]:
    """Globs with their weights, in the order of their paths. A folder that is too heavy gives its entries."""
    entries: dict[str, dict[str, int]] = {}
    for path in sorted(weights):
        name, slash, _ = path[len(folder) :].partition("/")
        entries.setdefault(folder + name + slash, {})[path] = weights[path]
    for entry, inside in entries.items():
        if not entry.endswith("/"):
            yield glob_of(entry), inside[entry]
        elif (weight := sum(inside.values())) <= most:
            yield f"{glob_of(entry)}**", weight
        else:
            yield from _pieces(inside, entry, most)
