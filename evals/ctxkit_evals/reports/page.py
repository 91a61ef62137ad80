"""One HTML page that holds a whole run and asks nothing of the network."""

import base64
import hashlib
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import get_args

from ctxkit_evals.experiments.results import Results
from ctxkit_evals.records import Cause, Row, ShownPack
from ctxkit_evals.reports import caveats, sections
from ctxkit_evals.reports.comparison import Comparison, Grouping, Score, compare, grouped
from ctxkit_evals.reports.exports import VERSION
from ctxkit_evals.reports.plot import plot
from ctxkit_evals.reports.sections import Section
from ctxkit_indexers.phrases import counted, printable

# Every task's packs, made small enough to stand in one page.

MOST_BYTES = 48_000_000
"""Of compressed packs in a page. A browser opens this much at once, and inflates only the task being read."""


def bundles(results: Results, first: str) -> tuple[dict[str, str], int]:
    """A bundle for each task, and how many tasks lack their packs' text. Those that `first` missed get in first."""
    by_task: dict[str, list[Row]] = defaultdict(list)
    for row in results.rows:
        by_task[row.task].append(row)

    def priority(task: str) -> tuple[int, str]:
        return -sum(row.provider == first and not row.had_all for row in by_task[task]), task

    bundled, size, left_out = {}, 0, 0
    for task in sorted(by_task, key=priority):
        packs = [(row, results.shown(row)) for row in by_task[task]]
        if size <= MOST_BYTES:
            bundled[task] = _bundle(packs, with_text=True)
            size += len(bundled[task])
        if size > MOST_BYTES:
            bundled[task] = _bundle(packs, with_text=False)
            left_out += 1
    return bundled, left_out


def _bundle(packs: Sequence[tuple[Row, ShownPack]], *, with_text: bool) -> str:
    """A task's packs share most of their lines, too far apart for zlib to see. So each line is stored once."""
    numbers: dict[str, int] = {}
    entries = []
    for row, shown in packs:
        steps = None
        if with_text:
            lines = [numbers.setdefault(line, len(numbers)) for line in shown.text.split("\n")]
            steps = [line - before for before, line in zip([0, *lines], lines, strict=False)]  # Mostly ones.
        entry = {"provider": row.provider, "budget": row.budget, "tokens": row.tokens, "warnings": row.warnings}
        entries.append(entry | {"facts": shown.facts, "steps": steps})
    data = json.dumps({"lines": list(numbers), "packs": entries}, separators=(",", ":"))
    return base64.b64encode(zlib.compress(data.encode())).decode()


_CAUSES = (*get_args(Cause), "over budget", "failed")
_MOST_LISTED = 200
_PHONE_WIDTH = 380


def page(results: Results, comparison: Comparison) -> str:
    info, script = results.info, _asset("page.js")
    bundled, left_out = bundles(results, comparison.against)
    tasks = sorted(bundled)
    versions = ", ".join(f"{name} {version}" for name, version in info.versions.items())
    return Template(_asset("page.html")).substitute(
        version=VERSION,
        name=_text(info.name),
        about=_text(f"Started {info.started} · seed {info.seed} · {versions}"),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        verdict=_section(sections.verdict(comparison, results.rows, info)),
        caveats=_caveats(results),
        wide_plot=plot(comparison),
        narrow_plot=plot(comparison, _PHONE_WIDTH),
        rates=_section(sections.rates(comparison, "Rates")),
        more=_folded("Other metrics", _body(sections.other_metrics(comparison)))
        + _breakdown(results, comparison, "project")
        + _breakdown(results, comparison, "tag"),
        causes=_causes(comparison),
        left_out=_left_out(left_out, comparison),
        index=_index(results, comparison, tasks),
        bundles="\n".join(f'<script type="text/plain" class="bundle">{bundled[task]}</script>' for task in tasks),
    )


def _asset(name: str) -> str:
    return files("ctxkit_evals.reports").joinpath(name).read_text(encoding="utf-8")


def _text(text: str) -> str:
    return escape(printable(text))


def _section(section: Section) -> str:
    return f"<h2>{_text(section.title)}</h2>{_body(section)}" if section.table or section.notes else ""


def _body(section: Section) -> str:
    notes = "<ul>" + "".join(f"<li>{_text(note)}</li>" for note in section.notes) + "</ul>"
    if not section.table:
        return notes
    heading, *rows = section.table
    return _table(heading, ((label, map(_cell, cells)) for label, *cells in rows)) + notes


def _cell(text: str) -> str:
    return re.sub(r"\[\d+-\d+\]", r'<span class="interval">\g<0></span>', _text(text))


def _table(heading: Iterable[str], rows: Iterable[tuple[str, Iterable[str]]]) -> str:
    """A row is its label as text, and its cells as HTML."""
    head = "".join(f"<th>{_text(cell)}</th>" for cell in heading)
    body = "".join(
        f'<tr><th scope="row">{_text(label)}</th>{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>'
        for label, cells in rows
    )
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def _folded(title: str, content: str) -> str:
    return f'<details class="fold"><summary>{_text(title)}</summary>{content}</details>'


def _caveats(results: Results) -> str:
    warnings = caveats.warnings(results, results.rows)
    unscored = [f"{task}: {why}" for task, why in caveats.unscored(results).items()]
    unfinished = "The run is unfinished: " if caveats.unfinished(results) else ""
    listings = [
        sections.listing(unfinished + counted(len(warnings), "warnings"), warnings, _MOST_LISTED),
        sections.listing(f"{counted(len(unscored), 'tasks')} not scored", unscored, _MOST_LISTED),
    ]
    return "".join(_folded(listing.title, _body(listing)) for listing in listings if listing.notes)


def _breakdown(results: Results, comparison: Comparison, by: Grouping) -> str:
    groups = grouped(results.rows, by)
    tables = (
        sections.rates(compare(results.info, rows, comparison.against), name, explained=False)
        for name, rows in groups.items()
    )
    return _folded(f"By {by}", "".join(map(_section, tables))) if len(groups) > 1 else ""


def _causes(comparison: Comparison) -> str:
    seen = {cause for score in comparison.scores for cause in score.causes}
    if not seen:
        return "<p>No task was missed.</p>"
    legend = "".join(f'<span><i class="{_shade(cause)}"></i>{_text(cause)}</span>' for cause in _in_order(seen))
    rows = (
        (label, [_bar(comparison.score(provider, budget)) for budget in comparison.budgets])
        for provider, label in comparison.labels.items()
    )
    heading = ["provider", *(f"{budget:,} tokens" for budget in comparison.budgets)]
    counts = _folded("As numbers", _body(sections.misses(comparison)))
    return f'<p class="legend">{legend}</p>{_table(heading, rows)}{counts}'


def _bar(score: Score | None) -> str:
    if score is None:
        return "-"
    parts = "".join(
        f'<i class="{_shade(cause)}" style="width:{score.causes[cause] / score.tasks:.2%}"></i>'
        for cause in _in_order(score.causes)
    )
    title = _text(sections.causes_of(score) or "no misses")
    return f'<div class="bar"><span role="img" title="{title}">{parts}</span>{score.tasks - score.hits}</div>'


def _in_order(causes: Iterable[str]) -> list[str]:
    return sorted(causes, key=lambda cause: (_shade(cause), cause))


def _shade(cause: str) -> str:
    return f"cause{_CAUSES.index(cause if cause in _CAUSES else 'failed')}"


def _left_out(tasks: int, comparison: Comparison) -> str:
    if not tasks:
        return ""
    notice = (
        f"To stay within {MOST_BYTES / 1e6:g} MB of packs, this page leaves out the pack text of "
        f"{counted(tasks, 'tasks')}: those that {comparison.labels[comparison.against]} missed least. "
        "Their facts and causes are here, and the results folder has every pack."
    )
    return f'<p class="notice">{_text(notice)}</p>'


def _index(results: Results, comparison: Comparison, tasks: Iterable[str]) -> str:
    """What the task list and its filters need, in the order of the bundles."""
    places = {provider: place for place, provider in enumerate(comparison.labels)}
    outcomes, groups = defaultdict(list), {}
    for row in sorted(results.rows, key=lambda row: (places[row.provider], row.budget)):
        outcome = {"provider": row.provider, "budget": row.budget, "hit": row.had_all, "cause": row.cause}
        outcomes[row.task].append(outcome)
        groups[row.task] = f"{row.project} {row.tags}".strip()
    index = {
        "providers": list(comparison.labels.items()),
        "budgets": comparison.budgets,
        "tasks": [
            {"id": task, "query": results.tasks[task].query, "groups": groups[task], "outcomes": outcomes[task]}
            for task in tasks
        ],
    }
    return json.dumps(index, separators=(",", ":")).replace("<", "\\u003c")  # No text can end the script element.
