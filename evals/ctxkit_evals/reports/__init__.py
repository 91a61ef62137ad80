"""A run's results as a terminal table, JSON, CSV, a plot and one HTML page."""

from pathlib import Path

from ctxkit_evals.experiments.results import Results
from ctxkit_evals.reports import page, plot
from ctxkit_evals.reports.caveats import below
from ctxkit_evals.reports.comparison import compare
from ctxkit_evals.reports.exports import as_json, rows_csv, summary_csv
from ctxkit_evals.reports.text import table

__all__ = ["below", "table", "write_reports"]


def write_reports(results: Results, *, against: str | None = None) -> Path:
    """Writes report.json, summary.csv, rows.csv, plot.svg and report.html, and returns the path of the last."""
    comparison = compare(results.info, results.rows, against)

    def write(name: str, text: str) -> Path:
        path = results.folder / name
        path.write_bytes(text.encode(errors="backslashreplace"))
        return path

    write("report.json", as_json(results, against=against))
    write("summary.csv", summary_csv(comparison))
    write("rows.csv", rows_csv(results.rows, comparison))
    write("plot.svg", plot.plot(comparison))
    return write("report.html", page.page(results, comparison))
