"""Group a draft's pieces by file, join those that touch, and put the files in order."""

import itertools
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ctxkit.config.settings import Form, Placement
from ctxkit.pack.draft import Detail, Draft, Piece, consecutive
from ctxkit.pack.frame import WITHHELD, Excerpt, Passage
from ctxkit.pack.sources import Sources
from ctxkit_indexers.store import Snapshot


class Stretch(Struct):
    """Consecutive lines of one form: a span before it has its scores."""

    start: int
    end: int
    form: Form
    tokens: int
    pieces: list[Piece]

    @property
    def leading(self) -> Piece:
        return min(
            self.pieces, key=lambda piece: (piece.unit != piece.offer.unit, piece.offer.supports, piece.offer.at)
        )


class ShownFile(Struct, frozen=True):
    file: int
    stretches: Sequence[Stretch]
    withheld: Sequence[int]


def lay_out(draft: Draft, snapshot: Snapshot, placement: Placement, first: Sequence[int]) -> list[ShownFile]:
    pieces = [draft.pieces[unit] for unit in sorted(draft.pieces)]
    shown = {}
    for file, group in itertools.groupby(pieces, lambda piece: int(snapshot.units.file[piece.unit])):
        of_file = list(group)
        if stretches := _stretches(of_file):
            shown[file] = ShownFile(file, stretches, [line for piece in of_file for line in piece.withheld])
    leading = [shown.pop(file) for file in first if file in shown]
    if placement == "path":
        return leading + list(shown.values())
    ranked = sorted(shown.values(), key=_best_rank)
    if placement == "edges":  # Models attend best to the start and the end (Liu et al., 2023).
        return leading + ranked[::2] + ranked[1::2][::-1]
    return leading + (ranked if placement == "best-first" else ranked[::-1])


def excerpt_of(shown: ShownFile, draft: Draft, snapshot: Snapshot, sources: Sources) -> Excerpt:
    lines = sources.lines(shown.file) or []
    passages = [
        Passage(stretch.start, stretch.end, _note(stretch, draft, snapshot), lines[stretch.start - 1 : stretch.end])
        for stretch in shown.stretches
    ]
    passages += [Passage(start, end, WITHHELD, ()) for start, end in consecutive(shown.withheld)]
    passages.sort(key=lambda passage: passage.start)
    return Excerpt(snapshot.files.paths[shown.file], snapshot.entries[shown.file].language, len(lines), passages)


def with_passage(excerpts: Sequence[Excerpt], blank: Excerpt, passage: Passage) -> list[Excerpt]:
    """Add a passage to its file, which `blank` names. A file that was not shown yet stands first."""
    excerpts = excerpts if any(each.path == blank.path for each in excerpts) else [blank, *excerpts]
    return [
        replace(each, passages=sorted([*each.passages, passage], key=lambda one: one.start))
        if each.path == blank.path
        else each
        for each in excerpts
    ]


def _stretches(pieces: Sequence[Piece]) -> list[Stretch]:
    stretches: list[Stretch] = []
    for piece in pieces:
        form: Form = "body" if piece.detail == Detail.BODY else "signature"
        for run in piece.runs:
            if stretches and (last := stretches[-1]).end + 1 == run.start and last.form == form:
                last.end, last.tokens = run.end, last.tokens + run.tokens
                last.pieces.append(piece)
            else:
                stretches.append(Stretch(run.start, run.end, form, run.tokens, [piece]))
    return stretches


def _best_rank(shown: ShownFile) -> tuple[bool, int]:
    return min((piece.offer.supports, piece.offer.at) for stretch in shown.stretches for piece in stretch.pieces)


def _note(stretch: Stretch, draft: Draft, snapshot: Snapshot) -> str:
    if stretch.form == "signature":
        return "signature"
    following = stretch.pieces[-1].unit + 1
    is_cut = (
        following < len(snapshot.units) and snapshot.units.part[following] and not draft.has(following, Detail.BODY)
    )
    return "continues" if is_cut else ""
