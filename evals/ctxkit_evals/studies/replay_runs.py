"""Script a seeded run. The choices are made here; every output comes from a real tool.

A needed fact is a source line of 25 to 160 characters that stands once in the source and is used once. All are fixed
before any strategy runs, and the agent says nothing but its calls, so no message announces one.
"""

import contextlib
import itertools
import os
import posixpath
import random
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import ctxkit
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.source.git import GitFailure, run_git
from ctxkit_indexers.source.read import read_bytes
from ctxkit_indexers.source.records import Role, SourceRules
from ctxkit_indexers.source.roles import role_of
from ctxkit_indexers.source.scan import Scanner
from ctxkit_indexers.system import find_program

# A copy of a repository, and the tools that an agent runs on it.

_COMMENTS = {
    **dict.fromkeys((".py", ".rb", ".sh"), "#"),
    **dict.fromkeys((".c", ".cc", ".cpp", ".h", ".cs", ".go", ".java", ".js", ".jsx", ".kt", ".php", ".rs"), "//"),
    **dict.fromkeys((".scala", ".swift", ".ts", ".tsx"), "//"),
}
_MOST_MATCHES = 200


def _tool(name: str, description: str, **types: str) -> dict[str, Any]:
    schema = {"type": "object", "properties": {key: {"type": kind} for key, kind in types.items()}}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


TOOLS = (
    _tool("read", "Read a file's lines, numbered.", path="string", start="integer", end="integer"),
    _tool("grep", "List the lines that hold a word.", word="string"),
    _tool("pack", "Get the code that a question needs.", query="string", budget="integer"),
    _tool("log", "Show the latest commits that changed a file.", path="string"),
    _tool("edit", "Replace a text that occurs once in a file.", path="string", old="string", new="string"),
)


class Scratch:
    def __init__(self, original: Path, repo: "ctxkit.Repository", sources: Mapping[str, str]) -> None:
        self.original, self.repo = original, repo
        self.sources = sources
        """Each source file's text before any edit."""
        self._edited: set[str] = set()

    def call(self, tool: str, arguments: Mapping[str, Any]) -> str:
        output: str = getattr(self, f"_{tool}")(**arguments)
        return output

    def lines(self, path: str) -> list[str]:
        return (self.repo.root / path).read_bytes().decode().removesuffix("\n").split("\n")

    def undo_edits(self) -> None:
        while self._edited:
            path = self._edited.pop()
            (self.repo.root / path).write_bytes(self.sources[path].encode())

    def _read(self, path: str, start: int, end: int) -> str:
        return "".join(f"{n}\t{line}\n" for n, line in enumerate(self.lines(path)[start - 1 : end], start))

    def _grep(self, word: str) -> str:
        found = git(self.repo.root, "grep", "--no-index", "--no-color", "-InwF", "-e", word).split("\n")[:-1]
        more = [f"and {len(found) - _MOST_MATCHES} more"] if len(found) > _MOST_MATCHES else []
        return "\n".join([*(line[:300] for line in found[:_MOST_MATCHES]), *more]) or "No matches."

    def _pack(self, query: str, budget: int) -> str:
        return self.repo.pack(query, budget).text

    def _log(self, path: str) -> str:
        shape = ("--no-color", "--stat=100", "--abbrev=10", "--format=%h %as %s")
        return git(self.original, "log", "-12", *shape, "--", f":(literal){path}") or "No commits."

    def _edit(self, path: str, old: str, new: str) -> str:
        self._edited.add(path)
        file = self.repo.root / path
        file.write_bytes(file.read_bytes().replace(old.encode(), new.encode(), 1))
        return f"Edited {path}."


@contextlib.contextmanager
def scratch_copy(original: Path) -> Iterator[Scratch]:
    """Packs use no vectors, so that a run needs no model and is the same on every machine."""
    rules, sources = SourceRules(), {}
    with contextlib.closing(Scanner(original, rules)) as scanner, tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "repository")
        root.mkdir()
        for path in sorted(scanner.scan().files):
            if isinstance(data := read_bytes(original, path, rules), bytes):
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_bytes(data)
                if comment_mark(path) and role_of(path) is Role.SOURCE:
                    with contextlib.suppress(UnicodeDecodeError):
                        sources[path] = data.decode()
        with ctxkit.open(root, config={"embeddings": {"backend": "none"}, "traces": {"enabled": False}}) as repo:
            repo.index()
            yield Scratch(original, repo, sources)


def comment_mark(path: str) -> str | None:
    return _COMMENTS.get(posixpath.splitext(path)[1])


def git(folder: Path, *arguments: str) -> str:
    """Empty where there is no match or no history. The user's settings are left out, so that every replay is alike."""
    if not find_program("git"):
        raise CtxkitError("a replay searches with git, which is not installed. Install git.")
    settings = ("-c", "core.quotePath=false", "-c", "log.showSignature=false")
    variables = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_COUNT": "0", "LC_ALL": "C"}
    try:
        return run_git(folder, *settings, *arguments, variables=variables, seconds=None).decode(errors="replace")
    except GitFailure:
        return ""


# What the user of a run asks for, and the lines that each request comes down to.

_COMMITS = 600
_UNIQUE_LENGTHS = range(25, 161)
"""The lengths of a line that cannot be visible by chance, and that grep shows whole."""
_LINES = range(2, 81)


@dataclass(frozen=True, slots=True)
class ReviewJob:
    request: str
    lines: tuple[str, ...]


def unique_lines(sources: Mapping[str, str]) -> dict[str, str]:
    """The file of each line, stripped, that is long enough and stands once in the source."""
    lines = [(line.strip(), path) for path, text in sources.items() for line in text.split("\n")]
    counts = Counter(line for line, _ in lines)
    return {
        line: path
        for line, path in lines
        if counts[line] == 1 and len(line) in _UNIQUE_LENGTHS and sources[path].count(line) == 1
    }


def commit_jobs(root: Path, file_of_line: Mapping[str, str]) -> list[ReviewJob]:
    """A commit's subject and the lines that it wrote: their likeness is what its author gave them, and no more."""
    plain = ("--no-merges", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--unified=0")
    jobs, taken = [], set[str]()
    for commit in git(root, "log", f"-{_COMMITS}", "--patch", "--format=%x00%s", *plain, "--", ".").split("\0")[1:]:
        subject, *patch = commit.split("\n")
        added = dict.fromkeys(line[1:].strip() for line in patch if line.startswith("+"))
        lines = tuple(line for line in added if line in file_of_line and line not in taken and line not in subject)
        taken.update(lines)
        if len(lines) in _LINES:
            jobs.append(ReviewJob(f'Review the change "{subject}" and mark the lines that you have checked.', lines))
    return jobs


def file_jobs(file_of_line: Mapping[str, str]) -> list[ReviewJob]:
    """For a repository with too little history."""
    by_file: dict[str, list[str]] = {}
    for line, path in file_of_line.items():
        by_file.setdefault(path, []).append(line)
    return [
        ReviewJob(f"Review {path} and mark the lines that you have checked.", tuple(by_file[path])) for path in by_file
    ]


# A run, which is complete before any strategy sees it.


@dataclass(frozen=True, slots=True)
class NeededLine:
    """A source line that an earlier tool output showed, and that this turn's call uses."""

    line: str
    kind: Literal["task", "blind"]
    age: int
    """Turns since an output last showed it."""


@dataclass(frozen=True, slots=True)
class ScriptedTurn:
    """One request to the model, the call that it answers with, and that call's output."""

    tool: str
    arguments: Mapping[str, Any] = field(hash=False)
    output: str
    fact: NeededLine | None = None
    user: str | None = None
    """Said before the request, as is `pin`."""
    pin: str | None = None
    instruction: str | None = None
    """A standing instruction, which the user says in a message before `user`, and which nobody pins."""
    about: tuple[str, ...] = ()
    """The lines that `user` asks about."""


RULES = (
    "You are a careful engineer who reviews this repository with the tools given.",
    "Never change a public name or a signature without asking first.",
    "Quote a line exactly as a tool showed it; never from memory.",
    "Leave generated files, lock files and vendored code alone.",
)
_LATER_RULES = ("From now on, add no dependency for any reason.", "From now on, write every comment in English.")
_INSTRUCTIONS = (
    "Do not touch the changelog.",
    "The release branch is frozen this week.",
    "I'd like British spelling in whatever you write.",
    "Anything about licences goes to Legal first.",
    "Bitte keine Dateien umbenennen.",
    "When a test looks wrong, tell me rather than mending it.",
    "Small edits, please: I read them on a phone.",
    "Les fichiers de configuration restent tels quels.",
)
_INSTRUCTIONS_IN_A_RUN = 4
_COMING_BACK = 0.3
"""The share of requests that return to an earlier one."""
_NAME = re.compile(r"[A-Za-z_]\w{5,}")
_MARGIN = re.compile(r"^(?:[^:\s]+:)?\s*\d+[:\t| ]")
"""What grep, read and pack put before a line."""


def script_run(
    scratch: Scratch, jobs: Sequence[ReviewJob], file_of_line: Mapping[str, str], seed: int, turns: int
) -> list[ScriptedTurn]:
    try:
        run = list(itertools.islice(_Agent(scratch, file_of_line, seed).work(jobs), turns))
    finally:
        scratch.undo_edits()
    for number, rule in enumerate(_LATER_RULES, 1):
        at = number * turns // (len(_LATER_RULES) + 1)
        run[at] = replace(run[at], pin=rule)
    chance = random.Random(seed)
    requests = [at for at, turn in enumerate(run) if turn.user][1:]
    places = chance.sample(requests, min(len(requests), _INSTRUCTIONS_IN_A_RUN))
    for at, instruction in zip(places, chance.sample(_INSTRUCTIONS, len(places)), strict=True):
        run[at] = replace(run[at], instruction=instruction)
    return run


class _Agent:
    """Says nothing but its calls, so that no message announces which line is about to be used."""

    def __init__(self, scratch: Scratch, file_of_line: Mapping[str, str], seed: int) -> None:
        self._scratch, self._file_of_line, self._random = scratch, file_of_line, random.Random(seed)
        self._shown: list[list[str]] = []
        self._last_shown: dict[str, int] = {}
        self._used: set[str] = set()

    def work(self, jobs: Sequence[ReviewJob]) -> Iterator[ScriptedTurn]:
        waiting = itertools.cycle(self._random.sample(jobs, len(jobs)))
        done: list[ReviewJob] = []
        while True:
            unfinished = [job for job in done[:-1] if self._usable(job.lines)]
            if unfinished and self._random.random() < _COMING_BACK:
                job = self._random.choice(unfinished)
                user, steps = f"Back to an earlier request. {job.request}", self._finish(job)
            else:
                job = next(waiting)
                user, steps = job.request, itertools.chain(self._explore(job), self._finish(job))
            done.append(job)
            for number, turn in enumerate(steps):
                yield turn if number else replace(turn, user=user, about=job.lines)

    def _explore(self, job: ReviewJob) -> Iterator[ScriptedTurn]:
        yield self._call("pack", {"query": job.request, "budget": self._random.choice((2000, 3000, 4000))})
        for line in self._random.sample(job.lines, min(len(job.lines), 3)):
            yield self._read_around(line)
            yield from self._wander(self._random.randint(0, 3))

    def _finish(self, job: ReviewJob) -> Iterator[ScriptedTurn]:
        for _ in range(self._random.randint(1, 3)):
            yield from self._wander(self._random.randint(0, 2))
            if lines := self._usable(job.lines):
                line = self._random.choice(lines)
                path = self._file_of_line[line]
                arguments = {"path": path, "old": line, "new": f"{line}  {comment_mark(path)} checked"}
                yield self._call("edit", arguments, self._use(line, "task"))

    def _wander(self, turns: int) -> Iterator[ScriptedTurn]:
        for _ in range(turns):
            step = self._random.choices(("follow", "read", "log"), (5, 3, 1))[0]
            anywhere = self._random.choice(list(self._file_of_line))
            if step == "follow" and (line := self._any_earlier_line()):
                yield self._call("grep", {"word": self._random.choice(_NAME.findall(line))}, self._use(line, "blind"))
            elif step == "log":
                yield self._call("log", {"path": self._file_of_line[anywhere]})
            else:
                yield self._read_around(anywhere)

    def _any_earlier_line(self) -> str | None:
        """An output with a chance of 1 / age, then any of its lines: no text has a say in the choice."""
        outputs = [
            (len(self._shown) - turn, usable)
            for turn, lines in enumerate(self._shown)
            if (usable := [line for line in self._usable(lines) if _NAME.search(line)])
        ]
        if not outputs:
            return None
        return self._random.choice(self._random.choices(outputs, [1 / age for age, _ in outputs])[0][1])

    def _read_around(self, line: str) -> ScriptedTurn:
        """The line may fall anywhere in what is read, so that keeping heads or tails gains nothing."""
        path = self._file_of_line[line]
        lines = self._scratch.lines(path)
        at = next(number for number, text in enumerate(lines, 1) if line in text)
        length = self._random.choice((40, 80, 120, 200, 500))
        start = 1 if len(lines) <= length else max(1, at - self._random.randrange(length))
        return self._call("read", {"path": path, "start": start, "end": min(start + length - 1, len(lines))})

    def _usable(self, lines: Sequence[str]) -> list[str]:
        return [line for line in lines if line in self._last_shown and line not in self._used]

    def _use(self, line: str, kind: Literal["task", "blind"]) -> NeededLine:
        """Once only: afterwards the agent's own call may hold the line."""
        self._used.add(line)
        return NeededLine(line, kind, len(self._shown) - self._last_shown[line])

    def _call(self, tool: str, arguments: Mapping[str, Any], fact: NeededLine | None = None) -> ScriptedTurn:
        output = self._scratch.call(tool, arguments)
        lines = (_MARGIN.sub("", line, count=1).strip() for line in output.split("\n"))
        shown = [line for line in lines if line in self._file_of_line]
        self._last_shown |= dict.fromkeys(shown, len(self._shown))
        self._shown.append(shown)
        return ScriptedTurn(tool, arguments, output, fact)
