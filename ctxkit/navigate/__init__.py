"""Answers for a caller who knows the name, the file or the change: symbol, outline, read, imports, map and diff."""

WAS_CUT = "the reply was cut to"
"""How the warning starts that repeats a reply's last line. Those who print the text leave that warning out."""
