"""JSON for programs, and CSV for spreadsheets."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import astuple

from ctxkit_evals.experiments.results import Results
from ctxkit_evals.records import Row
from ctxkit_evals.reports import caveats
from ctxkit_evals.reports.comparison import MEANS, MEDIANS, Comparison, Grouping, Paired, compare, grouped, tagged
from ctxkit_evals.reports.significance import CONFIDENCE, RESAMPLES

VERSION = 1
"""Of report.json and the CSV files. It rises when a field is removed or changes its meaning."""

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠']")
_NUMBER_OR_DATE = re.compile(r"\s*(\.?\d[\d.,:/%eE+\- ]*|true|false)", re.IGNORECASE)


def as_json(results: Results, *, tag: str | None = None, against: str | None = None) -> str:
    info, rows = results.info, tagged(results.rows, tag)

    def breakdown(by: Grouping) -> dict[str, Comparison]:
        return {name: compare(info, group, against) for name, group in grouped(rows, by).items()}

    report = {
        "version": VERSION,
        "run": info,
        "method": {"confidence": CONFIDENCE, "resamples": RESAMPLES, "test": "exact McNemar", "correction": "Holm"},
        "tag": tag,
        "overall": compare(info, rows, against),
        "by_project": breakdown("project"),
        "by_tag": breakdown("tag"),
        "warnings": caveats.warnings(results, rows, tag),
    }
    return json.dumps(msgspec.to_builtins(report), indent=1) + "\n"


def rows_csv(rows: Iterable[Row], comparison: Comparison) -> str:
    records = ((comparison.labels[row.provider], *astuple(row)) for row in rows)
    return _csv(["label", *Row.__struct_fields__], records)


def summary_csv(comparison: Comparison) -> str:
    own = ("label", "provider", "budget", "tasks", "hits", "rate", "low", "high")
    paired = ["against", *(f"paired_{name}" for name in Paired.__struct_fields__)]
    causes = sorted({cause for score in comparison.scores for cause in score.causes})
    records = (
        (
            *(getattr(score, name) for name in own),
            *((comparison.labels[comparison.against], *astuple(score.paired)) if score.paired else [""] * len(paired)),
            *(score.metrics[name] for name in MEANS + MEDIANS),
            *(score.causes.get(cause, 0) for cause in causes),
        )
        for score in comparison.scores
    )
    return _csv([*own, *paired, *MEANS, *MEDIANS, *causes], records)


def _csv(heading: Sequence[str], records: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    text.write("\N{ZERO WIDTH NO-BREAK SPACE}")  # Without it, Excel does not read the file as UTF-8.
    # Quoted, because some spreadsheets also split bare text at semicolons and tabs.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_kept_as_text, [*heading, "version"]))
    writer.writerows(map(_kept_as_text, [*record, VERSION]) for record in records)
    return text.getvalue()


def _kept_as_text(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running `=cmd` or reading the commit `12e4567` as a number."""
    if isinstance(cell, str) and (_FORMULA.match(cell) or _NUMBER_OR_DATE.fullmatch(cell)):
        return f"'{cell}"
    return cell
