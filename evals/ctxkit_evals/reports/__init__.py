"""A run's results as a terminal table, JSON, CSV, a plot and one HTML page."""

from ctxkit_evals.reports.files import write_reports
from ctxkit_evals.reports.sections import below, table

__all__ = ["below", "table", "write_reports"]
