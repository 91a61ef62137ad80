"""Where two lists of lines differ. Git compares them: difflib takes quadratic time on a file with many edits."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ctxkit_indexers.cancellation import until_cancelled
from ctxkit_indexers.source import run_git

Difference = tuple[range, range]
"""Rows of the old lines, counted from 0, and the rows of the new lines that take their place."""

_COMPARE = ("diff", "--no-index", "--no-renames", "--text", "--unified=0", "old", "new")
_HEADER = re.compile(rb"^(?:\+\+\+ b/new/(\d+)|@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)", re.MULTILINE)


def differences(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> list[list[Difference]]:
    """For each pair of old and new lines, in order. One run of git serves them all. Raises `GitFailure`."""
    found = [[] if old == new else [(range(len(old)), range(len(new)))] for old, new in pairs]
    if not (unknown := [at for at, pair in enumerate(pairs) if found[at] and all(pair)]):
        return found
    with tempfile.TemporaryDirectory(prefix="ctxkit-") as folder:
        for at in until_cancelled(unknown):
            numbers: dict[str, int] = {}
            for side, lines in zip(("old", "new"), pairs[at], strict=True):
                Path(folder, side).mkdir(exist_ok=True)
                Path(folder, side, str(at)).write_bytes("".join(_stand_in(line, numbers) for line in lines).encode())
        output = run_git(folder, *_COMPARE, variables=_without_settings(folder))
    of_pair: list[Difference] = []
    for name, old_start, old_count, new_start, new_count in _HEADER.findall(output):
        if name:
            of_pair = found[int(name)] = []
        else:
            of_pair.append((_rows(old_start, old_count), _rows(new_start, new_count)))
    return found


def _stand_in(line: str, numbers: dict[str, int]) -> str:
    """A number for the text, so no secret is written out. The indent stays: git places an ambiguous edit by it."""
    text = line.lstrip(" \t")
    return f"{line[: len(line) - len(text)]}{numbers.setdefault(text, len(numbers)) if text else ''}\n"


def _without_settings(folder: str) -> dict[str, str]:
    """Neither the user's settings nor those of a repository around the folder may change the output."""
    unset = {"GIT_DIR": os.devnull, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return unset | {"GIT_CONFIG_COUNT": "0", "HOME": folder, "XDG_CONFIG_HOME": folder}


def _rows(start: bytes, count: bytes) -> range:
    """A hunk with no lines on one side names the line before it."""
    first = int(start) - (count != b"0")
    return range(first, first + int(count or 1))
