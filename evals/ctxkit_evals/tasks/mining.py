"""Make tasks from a repository's history: the message asks, and the lines that the commit changed answer."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from ctxkit.config.toml_file import convert, read_toml
from ctxkit_evals.records import Task
from ctxkit_evals.tasks.commits import Objects, deepen, open_repository
from ctxkit_evals.tasks.corpus_names import CorpusName, is_url, last_name, parse_corpus
from ctxkit_evals.tasks.diffs import LineChange, changes_in, is_code, is_cosmetic, kept_lines
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.phrases import show
from ctxkit_indexers.source.records import Role
from ctxkit_indexers.source.roles import role_of
from ctxkit_indexers.source.text import lines_of, to_text

# Past any of these a commit is a sweep, whose message cannot say where all its changes are.
_MOST_FILES = 20
_MOST_DIFF_LINES = 3000
_MOST_FILES_WITH_FACTS = 4
_MOST_FACTS = 10
_MOST_FACT_LINES = 80

_COMMITS_PER_TASK = 2  # A first guess at how much history to fetch.
_MOST_DEPTH = 10_000_000
_SHORTEST_QUOTE = 20  # A shorter line, such as `return None`, can stand in a message by chance.

# Whatever a user's git config could change is spelled out, so that everyone mines the same tasks.
_LOG = (
    *("-c", "diff.suppressBlankEmpty=false", "-c", f"core.attributesFile={os.devnull}", "-c", "log.showRoot=false"),
    "log",
    *("--no-merges", "--format=%x00%H %P%n%B%n%x00", "--encoding=UTF-8", "--no-show-signature", "--no-notes"),
    *("--patch", "--unified=5", "--inter-hunk-context=0", "--diff-algorithm=myers", "--indent-heuristic"),
    *("--find-renames", "-l200", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative"),
    *("--ignore-submodules", "--src-prefix=a/", "--dst-prefix=b/", f"-O{os.devnull}"),
)


@dataclass(frozen=True, slots=True)
class _Commit:
    id: str
    parent: str
    message: str
    diff: list[str]


def mine(repo: str | Path, count: int = 200, *, revision: str = "HEAD", also: Sequence[str] = ()) -> list[Task]:
    """Up to `count` tasks from a folder or URL, newest first, going back from `revision`.

    Facts lie in source files, and in those of the roles in `also`, such as `test` and `doc`.
    """
    if count < 1:
        raise UsageError(f"cannot mine {count} tasks. Ask for 1 or more.")
    roles = {Role.SOURCE, *map(_role, also)}
    objects, newest = open_repository(str(repo), revision)
    depth = _COMMITS_PER_TASK * count
    while (tasks := _mine(objects, newest, count, roles)) is None:
        if depth > _MOST_DEPTH:
            raise UsageError(f"{repo} does not serve enough history for {count} tasks. Mine a clone of it.")
        deepen(objects, newest, depth)
        depth += depth // 2
    return tasks


def _mine(objects: Objects, newest: str, count: int, roles: set[Role]) -> list[Task] | None:
    """None on reaching the edge of what was fetched: past it, the tasks would depend on the cache."""
    by_query: dict[str, Task] = {}
    with objects.stream(*_LOG, newest, "--") as log:
        for commit in _commits(log):
            if not commit.parent:
                if is_url(objects.source) and objects.has_parent(commit.id):
                    return None
            elif task := _task_of(commit, objects.source, roles):
                by_query.setdefault(task.query, task)  # A backport repeats its original.
                if len(by_query) == count:
                    break
    return list(by_query.values())


def _role(name: str) -> Role:
    if name.upper() not in Role.__members__:
        raise UsageError(f"{name!r} is not a role. Choose from {', '.join(Role.__members__).lower()}.")
    return Role[name.upper()]


def _commits(log: IO[bytes]) -> Iterator[_Commit]:
    lines = (line.removesuffix(b"\n").decode(errors="replace") for line in log)
    commit = None
    for line in lines:
        if line.startswith("\0"):
            if commit:
                yield commit
            own, _, parent = line[1:].partition(" ")
            commit = _Commit(own, parent, "\n".join(iter(lambda: next(lines, "\0"), "\0")), [])
        elif commit and len(commit.diff) <= _MOST_DIFF_LINES:
            commit.diff.append(line)
    if commit:
        yield commit


def _task_of(commit: _Commit, source: str, roles: set[Role]) -> Task | None:
    if len(commit.diff) > _MOST_DIFF_LINES or sum(line.startswith("diff ") for line in commit.diff) > _MOST_FILES:
        return None
    if not (query := query_of(commit.message)):
        return None
    changes = [change for change in changes_in(commit.diff) if _counts(change, roles)]
    facts = tuple(dict.fromkeys(change.fact for change in changes))
    if (
        not 0 < len(facts) <= _MOST_FACTS
        or len({fact.path for fact in facts}) > _MOST_FILES_WITH_FACTS
        or sum(len(fact.lines) for fact in facts) > _MOST_FACT_LINES
    ):
        return None
    return Task(
        id=f"{last_name(source)}-{commit.id[:12]}",
        corpus=str(CorpusName("git", source, commit.parent)),
        query=query,
        facts=facts,
        tags=("gives-away",) if any(_gives_away(query, change) for change in changes) else (),
        labelled_by="history",
    )


def _counts(change: LineChange, roles: set[Role]) -> bool:
    role = role_of(change.path)
    return role in roles and (role is not Role.SOURCE or is_code(change.path)) and not is_cosmetic(change)


def _gives_away(query: str, change: LineChange) -> bool:
    """Whether the query names the changed file, or quotes a changed line."""
    name = change.path.rpartition("/")[2]
    if re.search(rf"(?<![\w.-]){re.escape(name if '.' in name else change.path)}(?!\w)", query):
        return True
    return any(len(line) >= _SHORTEST_QUOTE and line in query for line in (*change.removed.values(), *change.added))


# A manifest of histories to mine. Commit messages are their authors' words, so a data set holds only this recipe.


class _MinedHistory(Struct, forbid_unknown_fields=True):
    url: Annotated[str, Meta(min_length=1)]
    commit: Annotated[str, Meta(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})\Z")]
    count: Annotated[int, Meta(ge=1)]
    tasks_per_tree: Annotated[int, Meta(ge=1)] = 1


class _Manifest(Struct, forbid_unknown_fields=True):
    version: Literal[1]
    history: list[_MinedHistory]


def mine_manifest(path: Path) -> list[Task]:
    tasks: dict[str, Task] = {}
    for history in convert(read_toml(path), _Manifest, str(path)).history:
        if not history.url.isprintable():
            raise UsageError(f"{path}: {show(history.url)} holds a control character. Write paths with /.")
        source = CorpusName("git", history.url).anchored(path.parent).source
        mined = mine(source, history.count, revision=history.commit)
        if len(mined) < history.count:
            raise UsageError(f"{path}: {history.url} gives {len(mined)} tasks, not {history.count}. Lower its count.")
        if (size := history.tasks_per_tree) > 1:
            objects, _ = open_repository(source, history.commit)
            mined = [task for at in range(0, len(mined), size) for task in _on_one_tree(mined[at : at + size], objects)]
        tasks |= {task.id: task for task in mined}
    return list(tasks.values())


def _on_one_tree(tasks: Sequence[Task], objects: Objects) -> Iterator[Task]:
    """Ask them all of the oldest one's corpus, which is then indexed once. A task whose lines it lacks is left out."""
    corpus = tasks[-1].corpus
    older = objects.files(parse_corpus(corpus).version)
    for task in tasks:
        paths = {fact.path for fact in task.facts}
        if not paths <= older.keys():
            continue
        own, moved = objects.files(parse_corpus(task.corpus).version), {}
        for path in paths:
            versions = objects.contents([own[path], older[path]])
            moved[path] = kept_lines(*(lines_of(to_text(version)) for version in versions))
        if all(line in moved[fact.path] for fact in task.facts for line in fact.lines):
            facts = (replace(fact, lines=tuple(moved[fact.path][line] for line in fact.lines)) for fact in task.facts)
            yield replace(task, corpus=corpus, facts=tuple(facts))


# Turn a commit message into a query, if it asks for anything.

_TRAILER = re.compile(
    r"(?:[\w-]+-(?:by|to|id|on|url|revid)|cc|refs?|pr|differential revision|release[- _]notes)\s*[:=].*"
    r"|\(cherry[- ]picked from .*|[-=_*]{3,}",
    re.IGNORECASE,
)
_REFERENCE = re.compile(r"(?:(?<![\w.-])[\w.-]+/[\w.-]+)?#\d+|\bgh-\d+|https?://\S+", re.IGNORECASE)
_POINTER = re.compile(
    r"fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?|see|also|related|to|for|issue|pr|and", re.IGNORECASE
)
_NOISE = re.compile(
    r"(?<! ) *(?:\((?:#\d+[, ]*)+\)|\[(?:ci skip|skip ci|(?:pr |issue )?#\d+)\])|<!--[^<]*?-->", re.IGNORECASE
)
_LABEL = re.compile(r"(?:fix|feat|refactor|perf|chore)(?:\(([^)]{0,200})\))?!?:", re.IGNORECASE)
_CHORE = re.compile(
    r"^\W*(?:merge (?:branch|pull|remote|tag|commit|pr|in|from|master|main)|revert|bump|fixup!|squash!|wip\b"
    r"|(?:docs?|style|tests?|ci|build|deps|lint|release)(?:\([^)]*\))?!?:|chore\((?:deps|release|lint|ci|docs)"
    r"|(?:prepare|prep)\b.*\b(?:release|version|development|v?\d+\.\d)|(?:released?|version) v?\d|v?\d+\.\d+\S*$"
    r"|up(?:date|grade)\w* (?:to \S+|\S+ to|\S+ \S+ to) v?\d+\.\d"
    r"|(?:re-?)?format(?:ted)? (?:the |all )?(?:code|source|files|with)|document(?:ed)?\b)"
    r"|\b(?:typos?|spelling|misspell\w*|grammar|wording|reformat\w*|code ?style|coding (?:style|standards?)|cs fix\w*"
    r"|(?:fix(?:e[sd])?|apply|code|run) (?:formatting|whitespace|indentation|style|cs)$|trailing whitespace$"
    r"|lint(?:s|er|ers|ing)?|clippy|rustfmt|gofmt|gofumpt|cargo fmt|prettier|clang-format|clang-tidy|rubocop|spotless"
    r"|eslint|golangci\w*|flake8|pyupgrade|ruff|swiftformat|ktlint|pre-commit|copyright|license headers?"
    r"|javadocs?|docstrings?|godoc|phpdoc|docblocks?|(?:bump|update)\w* (?:the )?version|version bump"
    r"|(?:review|pr) (?:comments?|feedback)|code review|apply suggestions?|(?:compiler|compile|build) warnings?"
    r"|(?:suppress|silence)\w* (?:\w+ ){0,3}warnings)\b",
    re.IGNORECASE,
)
_STOP_WORD = re.compile(
    r"an?|the|to|of|in|on|for|and|or|with|from|is|it|be|as|at|by|this|that|some|more|few|up|not|no|minor|small|little"
    r"|fix(?:e[sd])?|updat(?:e[sd]?|ing)|chang(?:e[sd]?|ing)|add(?:ed|s)?|remov(?:e[sd]?|ing)|use[sd]?|make|improve\w*"
    r"|clean\w*|refactor\w*|tweak\w*|simplif\w+|tidy|polish|misc|stuff|things?|code|bugs?|issues?|tests?|build|docs?"
    r"|comments?|warnings?|unused|unnecessary|redundant|dead|missing|better|again|now|various|apply|close[sd]?|nits?"
)
_FEWEST_WORDS = 3


def query_of(message: str) -> str:
    """Without trailers and bare references. Empty for a chore, or where too little is said to search with."""
    subject, *body = _NOISE.sub("", message).strip().splitlines() or [""]
    body = [line.rstrip() for line in body if not _is_trailer(line.strip())]
    body = [line for line in body if line.removeprefix("* ") != subject]  # A squash repeats its subject.
    query = re.sub(r"\n{3,}", "\n\n", "\n".join([subject.strip(), *body])).strip()
    return query if not _CHORE.search(subject) and _count_keywords(query) >= _FEWEST_WORDS else ""


def _is_trailer(line: str) -> bool:
    rest, references = _REFERENCE.subn("", line)
    return bool(_TRAILER.fullmatch(line) or (references and all(map(_POINTER.fullmatch, re.findall(r"\w+", rest)))))


def _count_keywords(query: str) -> int:
    text = re.sub(r"https?://\S+|(?<!\S)(?:[\w.-]+/)+[\w.-]+\.\w+", "", _LABEL.sub(r"\1 ", query))
    # A humped name counts by its parts, and a script without spaces by pairs of characters.
    words = re.findall(r"[\u3040-\u9fff]{2}|[^\W\d_]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return len({word for word in words if not _STOP_WORD.fullmatch(word)})
