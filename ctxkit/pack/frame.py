"""Write excerpts as text. Source is never escaped: the frame takes delimiters that the content does not hold."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ctxkit.config.settings import Form, Format, Placement
from ctxkit.pack.draft import Detail, Draft, Piece, consecutive
from ctxkit.pack.sources import Sources
from ctxkit_indexers.store.snapshot import Snapshot

WITHHELD = "secret withheld"
"""The note on lines that are left out because they hold a secret."""


@dataclass(frozen=True, slots=True)
class Passage:
    start: int
    end: int
    note: str
    """Written on its marker, such as `signature` or `continues`."""
    lines: Sequence[str]


@dataclass(frozen=True, slots=True)
class Excerpt:
    """What is shown of one file, in line order."""

    path: str
    language: str
    line_count: int
    passages: Sequence[Passage]


def render(excerpts: Sequence[Excerpt], format: Format) -> str:
    if not excerpts:
        return ""
    bodies = [["\n".join([*passage.lines, ""]) for passage in excerpt.passages] for excerpt in excerpts]
    content = "\n".join([*(excerpt.path for excerpt in excerpts), *itertools.chain(*bodies)])
    marker = _unused_marker(content)
    tag = _unused_tag(content)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", content))])
    text = [legend(marker)]
    for excerpt, texts in zip(excerpts, bodies, strict=True):
        opening, closing = file_frame(excerpt, format, tag, fence)
        passages = (marker_line(passage, marker) + body for passage, body in zip(excerpt.passages, texts, strict=True))
        text += [opening, *passages, closing]
    return "".join(text)


def legend(marker: str = "@@") -> str:
    return f"Repository excerpts. {marker} gives the line numbers of what follows; other lines are left out.\n"


def marker_line(passage: Passage, marker: str = "@@") -> str:
    lines = str(passage.start) if passage.start == passage.end else f"{passage.start}-{passage.end}"
    return f"{marker} {lines} {passage.note}".rstrip() + "\n"


def file_frame(excerpt: Excerpt, format: Format, tag: str = "file", fence: str = "```") -> tuple[str, str]:
    if format == "tagged":
        return f'<{tag} path="{excerpt.path}" lines="{excerpt.line_count}">\n', f"</{tag}>\n"
    quote = "`" * max([1, *(len(run) + 1 for run in re.findall(r"`+", excerpt.path))])
    path = f" {excerpt.path} " if "`" in excerpt.path else excerpt.path
    return f"\n## {quote}{path}{quote} ({excerpt.line_count} lines)\n{fence}{excerpt.language}\n", f"{fence}\n"


def _unused_marker(content: str) -> str:
    if "@@" not in content:
        return "@@"
    used = set(re.findall(r"@(\d{1,9})(?=@)", content))
    return next(f"@{number}@" for number in itertools.count(1) if str(number) not in used)


def _unused_tag(content: str) -> str:
    used = re.findall(r"</?file(-\d{1,9})?", content, re.IGNORECASE)
    return next(f"file-{number}" for number in itertools.count(1) if f"-{number}" not in used) if used else "file"


# Group a draft's pieces by file, join those that touch, and place the files.


@dataclass(slots=True)
class Stretch:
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


@dataclass(frozen=True, slots=True)
class ShownFile:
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
    ranked = sorted(shown.values(), key=_merit)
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


def _merit(shown: ShownFile) -> tuple[bool, int]:
    return min((piece.offer.supports, piece.offer.at) for stretch in shown.stretches for piece in stretch.pieces)


def _note(stretch: Stretch, draft: Draft, snapshot: Snapshot) -> str:
    if stretch.form == "signature":
        return "signature"
    following = stretch.pieces[-1].unit + 1
    is_cut = (
        following < len(snapshot.units) and snapshot.units.part[following] and not draft.has(following, Detail.BODY)
    )
    return "continues" if is_cut else ""
