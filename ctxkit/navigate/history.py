"""The commits that last changed a symbol, some lines or a file. Git follows the lines back through edits and moves."""

import os
import re
from collections.abc import Sequence

from ctxkit.navigate.changes import without_secrets
from ctxkit.navigate.code import Code, Plan, Step, summary_then
from ctxkit.navigate.line_diffs import differences
from ctxkit.navigate.symbols import one_definition
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.notices import warn
from ctxkit_indexers.phrases import counted, printable, show
from ctxkit_indexers.source import Checkout, GitFailure, checkout_around, lines_of, to_text

_LINES = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:[-,:]L?(\d{1,9}))?")
_TRAILER = re.compile(r"[\w-]+-(?:by|id|on): ", re.IGNORECASE)
_MOST_COMMITS = 20
_MESSAGE_SHARE = 0.5
"""The most characters of one message, for each token of the budget: about an eighth of it."""
_LOG = (
    *("--literal-pathspecs", "log", f"--max-count={_MOST_COMMITS + 1}", "--no-patch", "--no-color", "--no-notes"),
    *("--no-ext-diff", "--no-textconv", "--no-show-signature"),  # A repository's config names programs for these.
    *("--encoding=UTF-8", "--format=format:%x00%H%x00%as%x00%aN%x00%B"),
)


def plan_history(code: Code, target: object) -> Plan:
    if code.engine.has_several_roots:
        raise UsageError("several repositories share no history. Open one alone.")
    file, lines, subject = _place(code, target)
    on_disk = code.root / code.snapshot.files.paths[file]
    if not (git := checkout_around(on_disk.parent)):
        raise UsageError("this folder is not in a git repository, so it has no history. Open a clone.")
    try:
        path, blob = _at_head(git, on_disk.resolve().relative_to(git.top).as_posix())
        committed = lines_of(to_text(blob, code.snapshot.entries[file].encoding))
        ranges, is_edited = _ranges_at_head(committed, code.lines(file), lines)
        if lines and b"\0" in blob:
            warn("files", f"git cannot follow lines in the encoding of {path}, so these are the whole file's commits.")
        if lines and b"\0" not in blob:
            followed = ["--no-follow", *(f"-L{first},{last}:{path}" for first, last in ranges), "HEAD", "--"]
        else:
            followed = ["--follow", "HEAD", "--", path]
        fields = _bytes(git, *_LOG, *followed).decode(errors="replace").split("\0")[1:] if ranges else []
    except GitFailure as error:
        raise CtxkitError(f"{error}. Check that `git log -p` works here without the network.") from None
    if git.is_shallow():
        warn(
            "files", "this clone is shallow: its oldest commit stands for all before it. `git fetch --unshallow` helps."
        )
    commits = list(zip(fields[::4], fields[1::4], fields[2::4], fields[3::4], strict=True))
    if not commits:
        return Plan(f"{subject} is not committed yet.", (), summary_then(""))
    amount = f"The last {_MOST_COMMITS} commits" if len(commits) > _MOST_COMMITS else counted(len(commits), "commits")
    heading = f"{amount} changed {subject}, newest first." + " It also has uncommitted edits." * is_edited
    steps = [Step("commits", note=_described(*commit, code.budget)) for commit in commits[:_MOST_COMMITS]]
    return Plan(heading, steps, summary_then("Raise the budget."))


def _place(code: Code, target: object) -> tuple[int, range | None, str]:
    """A file, its rows counted from 0 or None for all of it, and how the reply names them."""
    if not isinstance(target, str) or not (target := target.strip()):
        raise UsageError(f"give a symbol, a path, or lines such as shop/cart.py:10-25, not {show(target)}.")
    paths, table = code.snapshot.files.paths, code.snapshot.units
    numbered = None if target in code.snapshot.files.ids else _LINES.fullmatch(target)
    if numbered:
        file, start = code.file_at(code.path_of(numbered[1])), int(numbered[2])
        end = min(int(numbered[3] or start), length := len(code.lines(file)))
        if not 1 <= start <= end:
            raise UsageError(f"{paths[file]} has lines 1-{length}. Give a range within them, its start first.")
        return file, range(start - 1, end), f"{paths[file]}:{start}-{end}"
    if ("/" in target and ":" not in target[2:]) or code.path_of(target) in code.snapshot.files.ids:
        file = code.file_at(code.path_of(target))
        return file, None, paths[file]
    units = [member for unit in one_definition(code, target) for member in code.members(unit)]
    file, start, end = int(table.file[units[0]]), int(table.start[units].min()), int(table.end[units].max())
    while end > start and not "".join(code.lines(file)[end - 1 : end]).strip():
        end -= 1  # The blank lines below were written with whatever follows.
    return file, range(start - 1, end), f"{target} ({paths[file]}:{start}-{end})"


def _at_head(git: Checkout, path: str) -> tuple[str, bytes]:
    """The file's path and content in HEAD, even after a `git mv`. The content is empty for a new file."""
    if not git.head():
        return path, b""
    if not git.run("--literal-pathspecs", "ls-tree", "HEAD", "--", path):
        moves = git.run("diff-index", "--cached", "-M", "--diff-filter=R", "--name-status", "-z", "HEAD", "--")
        fields = moves.split("\0")
        if not (old := dict(zip(fields[2::3], fields[1::3], strict=True)).get(path)):
            return path, b""
        path = old
    return path, _bytes(git, "cat-file", "blob", f"HEAD:{path}")


def _bytes(git: Checkout, *arguments: str) -> bytes:
    return os.fsencode(git.run(*arguments))


def _ranges_at_head(old: Sequence[str], new: Sequence[str], rows: range | None) -> tuple[list[tuple[int, int]], bool]:
    """The committed lines that the rows keep or replace, counted from 1, and whether any of them was edited."""
    rows = rows or range(len(new))
    found, is_edited, old_at, new_at = set[int](), False, 0, 0
    for deleted, added in [*differences([(old, new)])[0], (range(len(old), len(old)), range(len(new), len(new)))]:
        found.update(row + old_at - new_at for row in range(max(new_at, rows.start), min(added.start, rows.stop)))
        if added.start < rows.stop and added.stop > rows.start:
            is_edited = True
            first, stop = max(rows.start, added.start) - added.start, min(rows.stop, added.stop) - added.start
            found.update(deleted[first:stop] if len(added) == len(deleted) else deleted)
        old_at, new_at = deleted.stop, added.stop
    return [(min(found) + 1, max(found) + 1)] if found else [], is_edited


def _described(commit: str, date: str, author: str, message: str, budget: int) -> str:
    author, title, *body = (
        "[secret withheld]" if line is None else printable(" ".join(line.split()))
        for line in without_secrets([author, *(lines_of(message) or [""])], "message")
    )
    text = " | ".join(filter(None, [title, " ".join(line for line in body if line and not _TRAILER.match(line))]))
    most = max(int(_MESSAGE_SHARE * budget), 100)
    return f"- {commit[:10]} {date} {author}: {text[:most]}{'...' * (len(text) > most)}"
