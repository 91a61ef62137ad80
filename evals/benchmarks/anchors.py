"""Replay a repository's commits over anchors, and count how many are rightly and wrongly flagged as stale.

Every symbol of its Python or Go files is anchored before the first commit, and again after a commit that touches it.
The judge shares nothing with the product. Symbols' lines come from Python's own parser or gofmt's layout, and a symbol
is touched when a hunk of `git diff` falls in it.
"""

import argparse
import ast
import io
import re
import subprocess
import textwrap
import tokenize
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import ctxkit
from ctxkit.engine import engine_of
from ctxkit.memory import anchors
from ctxkit_evals.tasks.corpora import CorpusFolders
from ctxkit_indexers.errors import UsageError

VERDICTS = ("changed", "removed", "unchanged", "moved", "renamed", "reformatted", "comments only")
STATES = ("fresh", "moved", "changed", "gone")
_FILES = ("*.py", "*.go")
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? .*\n((?:[-+\\].*\n)*)", re.MULTILINE)
_GO_HEAD = re.compile(r"(?:func (?:\((?:\w+ )?\*?(\w+)[^)]*\) )?|type )(\w+)")
_GO_TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|`[^`]*`|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\w+|\S""", re.DOTALL)


@dataclass(frozen=True)
class Symbol:
    ranges: tuple[tuple[int, int], ...]
    text: str


@dataclass(frozen=True)
class History:
    folder: Path

    def git(self, *arguments: str) -> str:
        done = subprocess.run(["git", "-C", self.folder, *arguments], capture_output=True, check=True)
        return done.stdout.decode(errors="replace")

    def changes(self, before: str, after: str) -> list[tuple[str, str]]:
        """Each changed file's old and new path. One of them is empty where git sees a file come or go."""
        fields = iter(self.git("diff", "-M", "--name-status", "-z", before, after, "--", *_FILES).split("\0")[:-1])
        pairs = []
        for status in fields:
            path = next(fields)
            pairs.append(
                ("" if status == "A" else path, next(fields) if status[0] == "R" else "" if status == "D" else path)
            )
        return pairs


@lru_cache(256)
def symbols_at(history: History, commit: str, path: str) -> dict[str, Symbol]:
    text = history.git("show", f"{commit}:{path}") if path else ""
    lines, ranges = text.split("\n"), defaultdict(list)
    for name, start, end in go_symbols(text) if path.endswith(".go") else python_symbols(ast.parse(text), ""):
        ranges[name].append((start, end))
    return {
        name: Symbol(tuple(own), "\n".join(textwrap.dedent("\n".join(lines[a - 1 : b])) for a, b in own))
        for name, own in ranges.items()
    }


def python_symbols(parent: ast.AST, scope: str) -> Iterator[tuple[str, int, int]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield scope + node.name, min(each.lineno for each in [node, *node.decorator_list]), node.end_lineno or 0
            if isinstance(node, ast.ClassDef):
                yield from python_symbols(node, f"{scope}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name):
                yield scope + target.id, node.lineno, node.end_lineno or 0
        else:
            yield from python_symbols(node, scope)


def go_symbols(text: str) -> Iterator[tuple[str, int, int]]:
    lines = _GO_TOKEN.sub(lambda token: "\n " * token[0].count("\n") or token[0], text).split("\n")
    for row, line in enumerate(lines):
        if head := _GO_HEAD.match(line):
            is_open = line.partition("//")[0].rstrip().endswith(("{", "(", ","))
            end = next(at for at in range(row, len(lines)) if lines[at].startswith("}")) if is_open else row
            yield ".".join(filter(None, head.groups())), row + 1, end + 1


def is_touched(symbol: Symbol, diff: str, source: list[str]) -> bool:
    for first, count, body in _HUNK.findall(diff):
        line, removed = int(first), int(count or 1)
        added = [each[1:] for each in body.split("\n") if each.startswith("+") and each[1:].strip()] or [""]
        for start, end in symbol.ranges:
            if (line <= end and start < line + removed) if removed else start <= line < end:
                return True
            # At the edges, a deeper line lengthens a Python body, and a decorator belongs to what follows it.
            follows = line if removed else line + 1
            depth = indentation(source[start - 1])
            if follows > end and not "".join(source[end : follows - 1]).strip() and indentation(added[0]) > depth:
                return True
            if follows + removed == start and added[-1].lstrip().startswith("@"):
                return True
    return False


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def code_and_comments(text: str, path: str) -> tuple[str, str]:
    if path.endswith(".go"):
        tokens = _GO_TOKEN.findall(text)
        comments = [token for token in tokens if token.startswith(("//", "/*"))]
        code = re.sub(r"\0,(?=\0[)}])", "", "\0".join(token for token in tokens if token not in comments))
    else:
        text = f"if 1:\n{text}" if text[0].isspace() else text  # A string at the margin defeats dedent.
        tree = ast.parse(text)
        for node in ast.walk(tree):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = " ".join(str(node.value.value).split())
        code = ast.unparse(tree)
        lexed = tokenize.generate_tokens(io.StringIO(text).readline)
        comments = [token.string for token in lexed if token.type == tokenize.COMMENT]
    return code, "".join("".join(comments).split())


def verdict_on_touched(name: str, old: Symbol, path: str, now: Symbol | None, arrivals: list[tuple[str, str]]) -> str:
    """`arrivals` are the names and texts of the symbols that are new to their files in this commit."""
    if now:
        (code, comments), (new_code, new_comments) = (code_and_comments(each.text, path) for each in (old, now))
        if old.text == now.text:
            return "moved"
        return "changed" if code != new_code else "reformatted" if comments == new_comments else "comments only"
    code = code_and_comments(old.text, path)[0]
    for new_name, text in sorted(arrivals, key=lambda arrival: arrival[0] != name):
        for new_part, old_part in zip(new_name.split(".")[::-1], name.split(".")[::-1], strict=False):
            text = re.sub(rf"\b{new_part}\b", old_part, text)
        if 0.5 < len(text) / len(old.text) < 2 and code_and_comments(text, path)[0] == code:
            return "moved" if new_name == name else "renamed"
    return "removed"


def judge(history: History, before: str, after: str) -> Iterator[tuple[str, str, str]]:
    """The path, name and verdict of every symbol in the files that the commit changed."""
    changes = history.changes(before, after)
    for old_path, new_path in changes:
        if not old_path:
            continue
        arrivals = [
            (name, symbol.text)
            for old, new in changes
            for name, symbol in symbols_at(history, after, new).items()
            if new[-3:] == old_path[-3:] and name not in symbols_at(history, before, old)
        ]
        source = history.git("show", f"{before}:{old_path}").split("\n")
        diff = history.git("diff", "-U0", f"{before}:{old_path}", f"{after}:{new_path}") if new_path else ""
        for name, symbol in symbols_at(history, before, old_path).items():
            if new_path and not is_touched(symbol, diff, source):
                yield old_path, name, "unchanged" if new_path == old_path else "moved"
            else:
                now = symbols_at(history, after, new_path).get(name)
                yield old_path, name, verdict_on_touched(name, symbol, old_path, now, arrivals)


def replay(history: History, commits: list[str], explain: bool) -> tuple[Counter[tuple[str, str]], int]:
    """How often each verdict met each state, and how many judged symbols the product could not anchor."""
    counts, unanchored = Counter[tuple[str, str]](), 0
    held: dict[tuple[str, str], anchors.Anchor] = {}
    start = history.git("rev-parse", f"{commits[0]}^").strip()
    with CorpusFolders() as folders:
        root = folders.root_of(f"git:{history.folder}@{start}")
        with ctxkit.open(root, config={"embeddings": {"backend": "none"}}, background=False) as repo:

            def anchor(commit: str, paths: list[str]) -> None:
                for path in paths:
                    names = [name for name in symbols_at(history, commit, path) if (path, name) not in held]
                    held.update({(path, each.symbol): each for each in anchored(repo, path, names)})

            paths = history.git("ls-tree", "-r", "-z", "--name-only", start).split("\0")
            anchor(start, [path for path in paths if path.endswith((".py", ".go"))])
            for before, after in zip([start, *commits], commits, strict=False):
                folders.root_of(f"git:{history.folder}@{after}")
                verdicts = {(path, name): verdict for path, name, verdict in judge(history, before, after)}
                judged = [key for key in verdicts if key in held]
                unanchored += len(verdicts) - len(judged)
                for key, found in zip(
                    judged, anchors.check(engine_of(repo), [held[key] for key in judged]), strict=True
                ):
                    counts[verdicts[key], found.state] += 1
                    if explain and found.stale != (verdicts[key] in ("changed", "removed")):
                        print(f"{after[:10]} {':'.join(key)}: judged {verdicts[key]}, found {found.state}")
                    if verdicts[key] != "unchanged" or found.state != "fresh":
                        del held[key]
                anchor(after, [new for _, new in history.changes(before, after) if new])
    return counts, unanchored


def anchored(repo: ctxkit.Repository, path: str, names: list[str]) -> list[anchors.Anchor]:
    try:
        return anchors.find(engine_of(repo), "", [f"{path}:{name}" for name in names]) if names else []
    except UsageError:
        return [each for name in names for each in anchored(repo, path, [name])] if len(names) > 1 else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a git clone, which is only read")
    parser.add_argument("--until", default="HEAD", help="the last commit to replay")
    parser.add_argument("--commits", type=int, default=200, help="how many of those that change Python or Go files")
    parser.add_argument("--explain", action="store_true", help="list every disagreement")
    given = parser.parse_args()
    history = History(given.clone.resolve())
    latest = history.git(
        "rev-list", "--first-parent", "--min-parents=1", f"-{given.commits}", given.until, "--", *_FILES
    )
    commits = latest.split()[::-1]
    counts, unanchored = replay(history, commits, given.explain)

    def flagged(*verdicts: str) -> tuple[int, int]:
        stale = sum(counts[verdict, state] for verdict in verdicts for state in ("changed", "gone"))
        return stale, sum(counts[verdict, state] for verdict in verdicts for state in STATES)

    print(f"{len(commits)} commits, {commits[0][:10]} to {commits[-1][:10]}. Not anchored: {unanchored}.\n")
    print(f"| By git | Symbols | {' | '.join(STATES)} | Flagged |\n{'|---' * 7}|")
    for verdict in VERDICTS:
        stale, total = flagged(verdict)
        cells = " | ".join(f"{counts[verdict, state]:,}" for state in STATES)
        print(f"| {verdict} | {total:,} | {cells} | {f'{stale / total:.2%}' if total else '-'} |")
    (caught, changed), (alarms, unchanged) = flagged("changed", "removed"), flagged("unchanged")
    print(f"\nFlagged: {caught:,} of {changed:,} changed or removed, {alarms:,} of {unchanged:,} unchanged.")
    if caught < 0.95 * changed or alarms > 0.02 * unchanged:
        raise SystemExit("That misses the aim: at least 95% of the first, at most 2% of the second.")


if __name__ == "__main__":
    main()
