"""The report for a terminal, or as Markdown."""

import re
from collections.abc import Iterator

from ctxkit.cli.commands import table as aligned
from ctxkit_evals.experiments.results import Results
from ctxkit_evals.reports.caveats import unscored, warnings
from ctxkit_evals.reports.comparison import Grouping, compare, grouped, tagged
from ctxkit_evals.reports.sections import Section, listing, misses, other_metrics, rates, verdict
from ctxkit_indexers.phrases import counted, printable

_MOST_LISTED = 5
# An underscore inside a word, and an interval's brackets, are plain in Markdown and stay readable.
_MARKUP = re.compile(r"[\\`*<>|&~$#@]|\[(?!\d+-\d+\](?!\())|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def table(
    results: Results,
    *,
    by: Grouping | None = None,
    tag: str | None = None,
    against: str | None = None,
    metrics: bool = False,
    markdown: bool = False,
) -> str:
    """Rates with intervals and paired tests, the causes of misses, and whatever qualifies them."""
    parts = [part for part in _sections(results, by, tag, against, metrics) if part.table or part.notes]
    return "\n".join(map(_as_markdown if markdown else _as_text, parts))


def _sections(
    results: Results, by: Grouping | None, tag: str | None, against: str | None, metrics: bool
) -> Iterator[Section]:
    info, rows = results.info, tagged(results.rows, tag)
    title = info.name if tag is None else f"{info.name}, tagged {tag}"
    if rows:
        comparison = compare(info, rows, against)
        yield rates(comparison, title)
        yield verdict(comparison, rows, info)
        yield misses(comparison, brief=not metrics)
        if metrics:
            yield other_metrics(comparison)
        for name, group in (grouped(rows, by) if by else {}).items():
            part = compare(info, group, against)
            yield rates(part, f"{by} {name}", explained=False)
            if metrics:
                yield other_metrics(part)
    else:
        yield Section(title, notes=["No task was scored."])
    reasons = [f"{task}: {why}" for task, why in unscored(results, tag).items()]
    yield listing(f"Not scored: {counted(len(reasons), 'tasks')}", reasons, _MOST_LISTED)
    yield listing("Warnings", warnings(results, rows, tag), _MOST_LISTED)


def _as_text(section: Section) -> str:
    notes = "".join(f"  {printable(note)}\n" for note in section.notes)
    return f"{printable(section.title)}\n{aligned(section.table)}{notes}"


def _as_markdown(section: Section) -> str:
    blocks = [f"### {_escaped(section.title)}"]
    if section.table:
        heading, *body = ([_escaped(cell) for cell in row] for row in section.table)
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *body]))
    if section.notes:
        blocks.append("\n".join(f"- {_escaped(note)}" for note in section.notes))
    return "\n\n".join(blocks) + "\n"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))
