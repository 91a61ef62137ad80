"""The symbol view: where a name is defined, used and inherited from."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctxkit_indexers.arrays import Arrays, Ints, Keys, offsets_of
from ctxkit_indexers.phrases import counted
from ctxkit_indexers.views.postings import Postings, Rows, build_postings
from ctxkit_indexers.views.terms import key_of
from ctxkit_indexers.views.view import Segment, Stored, View

_RELATIONS = ("defines", "references", "bases")


def name_keys(names: Iterable[str]) -> Keys:
    return np.array([key_of(name) for name in names], np.uint64)


class Symbols:
    def __init__(self, stored: Stored) -> None:
        self._units, self._files = stored.units, stored.files
        self.defines, self.references, self.bases = (
            Postings(relation, stored.unit_shards, len(stored.units)) for relation in _RELATIONS
        )

    def definitions(self, name: str) -> Ints:
        """The units that define a bare name, or a dotted one such as `Cart.total` or `shop.cart.total`."""
        *qualifiers, bare = name.split(".")
        found = np.sort(self.defines.find(name_keys([bare])).documents)
        return found[[self.stands_within(unit, qualifiers) for unit in found]] if qualifiers and len(found) else found

    def uses(self, name: str) -> Ints:
        """The units that refer to a bare name."""
        return np.sort(self.references.find(name_keys([name])).documents)

    def stands_within(self, unit: int, qualifiers: Sequence[str]) -> bool:
        """Whether the qualifiers name the unit's folders, file and scopes, in order. Re-exports may skip some."""
        path = self._files.paths[self._units.file[unit]].rsplit(".", 1)[0]
        scopes = iter([*path.split("/"), *self._units.name(unit).split(".")])
        return all(qualifier in scopes for qualifier in qualifiers)

    def names_in(self, relation: Postings, unit: int) -> Keys:
        """The keys of the names that one unit defines, refers to or inherits from."""
        segment, slot = self._units.locate(unit)
        arrays = relation.shards[segment].arrays
        offsets = arrays[f"{relation.field}.by_unit.offsets"]
        return arrays[f"{relation.field}.by_unit"][offsets[slot] : offsets[slot + 1]]


def _build(segment: Segment) -> Arrays:
    """Index each relation between units and names, in both directions."""
    arrays: dict[str, NDArray[Any]] = {}
    for relation, bags in zip(_RELATIONS, (segment.defines, segment.references, segment.bases), strict=True):
        rows = Rows.of(bags)
        arrays |= build_postings(relation, rows, segment.unit_count)
        arrays[f"{relation}.by_unit"] = rows.keys
        arrays[f"{relation}.by_unit.offsets"] = offsets_of(np.bincount(rows.documents, minlength=segment.unit_count))
    return arrays


def _describe(symbols: Symbols) -> str:
    definitions, references = int(symbols.defines.lengths().sum()), int(symbols.references.lengths().sum())
    return f"{counted(definitions, 'definitions')}, {counted(references, 'references')}"


VIEW = View("symbols", _build, Symbols, _describe)
