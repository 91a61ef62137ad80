"""All the rules and skills of a repository at once, and what is wrong with them."""

import contextlib
import functools
import itertools
import os
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from ctxkit.window.guidance import OTHERS_CODE
from ctxkit.window.guidance_files import FolderGuidance, distinct, holder_of
from ctxkit.window.guidance_formats import Problem, Rule, Skill
from ctxkit.window.markdown import CODE_SPAN, prose_lines
from ctxkit_indexers.source import GitFailure, Scanner, SourceRules, checkout_around, read_bytes, real_folder, to_text
from ctxkit_indexers.system import leads_out

# Find the files and symbols that a rule names and the repository no longer has.
#
# Rules also name files yet to be made, examples and other projects' functions. So a name in backticks is reported only
# with evidence that it was this repository's: git's history had it or, with no history to ask, its surroundings exist.

_LINK = re.compile(r"\]\((?:<([^<>]+)>|([^()\s]+))(?: +\"[^\"]*\")?\)")
_NOT_A_FILE = re.compile(r"^(?:[a-zA-Z][\w+.-]*:|//|www\.|~)|[{}<>*$]|^[^./]*$")
_PATH = re.compile(r"(?P<path>[\w.@-]+(?:/[\w.@-]+)*/?)(?::\d+(?:[-:]\d+)?|#L[\dL-]+|(?:::?|#)(?P<symbol>[\w.:]+))?")
_SYMBOL = re.compile(r"(?P<name>[A-Za-z_]\w*(?:(?:\.|::|#)[A-Za-z_]\w*)*)(?P<call>\([^()]*\))?")
_LIKE_CODE = re.compile(r"[a-z\d][A-Z]|[A-Za-z\d]_[A-Za-z]")
_PLACEHOLDER = re.compile(r"(?i)(?<![a-z])(?:foo|bar|baz|my|your|some|example|x{3,}|n{3,})(?![a-z])|path/to|\.\.\.")
_NOT_EXPECTED = re.compile(
    r"(?i)\b(?:creat|generat|remov|delet|renam|replac|deprecat)(?:e|es|ed|ing)\b|\be\.g\.|\bfor example|\bsuch as"
    r"|\b(?:never|avoid|don't|do not|no longer|instead of|formerly|if present|if it exists)\b"
    r"|\b(?:write|save)s?\b.{0,200} to\b"
)
_SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.;!?])\s+")
_PROSE = (".md", ".mdc", ".mdx", ".rst", ".txt")
_COMMITS = 500


class References:
    def __init__(self, root: Path, files: Sequence[str], rule_files: Collection[str]) -> None:
        self._root, self._files, self._rule_files = root, files, rule_files
        self._all_paths = "".join(f"/{path}/\n" for path in files)
        self._suffixes = {posixpath.splitext(path)[1] for path in files} - {""}

    def dead(self, entries: Sequence[Rule | Skill]) -> Iterator[Problem]:
        for entry in entries:
            bases = (posixpath.dirname(entry.source), entry.folder, "")
            for number, line in prose_lines(entry.text, entry.first_line):
                for fault in self._faults(line, bases):
                    yield Problem(entry.source, number, f"{fault}. Update or remove the reference.")

    def _faults(self, line: str, bases: Sequence[str]) -> Iterator[str]:
        for link in _LINK.finditer(CODE_SPAN.sub("", line)):
            target = unquote(re.split("[#?]", (link[1] or link[2]).removeprefix("mdc:"))[0])
            leaves = posixpath.normpath(posixpath.join(bases[0], target)).startswith("..")
            if not _NOT_A_FILE.search(target) and not leaves and not self._found(target.lstrip("/"), bases):
                yield f"there is no file {target}"
        for sentence in _SENTENCE_END.split(line):
            if not _NOT_EXPECTED.search(CODE_SPAN.sub("", sentence)):
                names = (span[2].strip() for span in CODE_SPAN.finditer(sentence))
                yield from filter(None, (self._fault(name, bases) for name in names if not _PLACEHOLDER.search(name)))

    def _fault(self, name: str, bases: Sequence[str]) -> str | None:
        if (place := _PATH.fullmatch(name)) and self._is_like_a_path(path := place["path"]):
            if not (found := self._found(path, bases)):
                return f"there is no file {path}" if self._is_gone(path, bases) else None
            symbol = re.split("[.:]", place["symbol"] or "")[-1]
            if symbol and not path.endswith(_PROSE) and (words := self._words_in(found)) and symbol not in words:
                return f"{path} has no {symbol}"
        elif called := _SYMBOL.fullmatch(name):
            *owners, last = re.split(r"\.|::|#", called["name"])
            if (called["call"] or _LIKE_CODE.search(called["name"])) and self._was_removed(last, owners):
                return f"the code has no {last}"
        return None

    def _is_like_a_path(self, text: str) -> bool:
        return "/" in text or posixpath.splitext(text)[1] in self._suffixes

    def _found(self, path: str, bases: Sequence[str]) -> str | None:
        return next((place for place in _places(path, bases) if os.path.lexists(self._root / place)), None)

    def _is_gone(self, path: str, bases: Sequence[str]) -> bool:
        tail = posixpath.normpath(path)
        if f"/{tail}/" in self._all_paths or f"/{tail}." in self._all_paths:
            return False  # Named from some inner folder, or as a module.
        places = _places(path, bases)
        slash = "" if posixpath.splitext(tail)[1] else "/"  # Git cannot tell that a missing path is a folder.
        if not places or self._git("check-ignore", "--", *(place + slash for place in places)):
            return False
        if self._git(
            "log", "-1", "--format=%h", "--", *(f":(literal){place}" for place in places), f":(glob)**/{tail}"
        ):
            return True
        is_file = "/" in tail and posixpath.splitext(tail)[1] in self._suffixes
        return is_file and any(os.path.isdir((self._root / place).parent) for place in places)

    def _was_removed(self, name: str, owners: Sequence[str]) -> bool:
        if name in self._words:
            return False
        if owners and any(re.search(rf"\b(?:class|struct|trait|interface) {owners[-1]}\b", t) for t in self._code):
            return True
        return name in self._words_once

    @functools.cached_property
    def _words_once(self) -> set[str]:
        """The words of the lines that recent commits, or edits since, took out of the code."""
        plain = ("--no-textconv", "--no-ext-diff", "--no-color", "--no-renames", "--unified=0")
        code = ("--", ".", *(f":(exclude)*{suffix}" for suffix in (*_PROSE, ".cursorrules", ".lock", "-lock.*")))
        patches = self._git("diff-index", "--patch", *plain, "HEAD", *code)  # `diff` would rewrite git's index.
        patches += "\n" + self._git("log", f"-{_COMMITS}", "--patch", "--format=", "--diff-filter=MD", *plain, *code)
        return {word for line in re.findall(r"(?m)^-(?!-- ).*", patches) for word in re.findall(r"\w+", line)}

    @functools.cached_property
    def _code(self) -> list[str]:
        """A skill's own scripts are code too; prose is not, because a changelog names what is gone."""
        wanted = [path for path in self._files if not path.endswith(_PROSE) and not self._is_a_rule(path)]
        return list(map(self._text, wanted))

    @functools.cached_property
    def _words(self) -> set[str]:
        return {word for text in (*self._code, self._all_paths) for word in re.findall(r"\w+", text)}

    def _is_a_rule(self, path: str) -> bool:
        return holder_of(path) is not None and os.path.realpath(self._root / path) in self._rule_files

    def _words_in(self, path: str) -> set[str]:
        return set(re.findall(r"\w+", self._text(path)))

    def _text(self, path: str) -> str:
        data = read_bytes(self._root, path, SourceRules())
        return to_text(data) if isinstance(data, bytes) else ""

    def _git(self, *arguments: str) -> str:
        """Empty where git has no answer, which is then no evidence."""
        if not (checkout := checkout_around(self._root)):
            return ""
        try:
            options = ("-c", "log.showSignature=false", *checkout.no_filters())
            return checkout.run(*options, *arguments, folder=real_folder(self._root)).strip()
        except GitFailure:
            return ""


def _places(path: str, bases: Sequence[str]) -> list[str]:
    places = (posixpath.normpath(posixpath.join(base, path)) for base in bases)
    return [place for place in dict.fromkeys(places) if not leads_out(Path(place)) and "\0" not in place]


@dataclass(frozen=True, slots=True)
class Survey:
    root: Path
    files: Sequence[str]
    rules: Sequence[Rule]
    skills: Sequence[Skill]
    unread: Sequence[Problem]
    """What reading alone found."""


def survey(root: Path, skill_folders: Sequence[str]) -> Survey:
    with contextlib.closing(Scanner(root, SourceRules())) as scanner:
        listing = scanner.scan()
    files = sorted([*listing.files, *listing.skipped])
    holders = {holder_of(path) or "" for path in files if OTHERS_CODE.isdisjoint(path.split("/"))}
    folders = [FolderGuidance(root, folder, () if folder else skill_folders) for folder in sorted({"", *holders})]
    return Survey(
        root,
        files,
        distinct(rule for each in folders for rule in each.rules),
        distinct(skill for each in folders for skill in each.skills),
        sorted({problem for each in folders for problem in each.problems}),
    )


def problems_of(found: Survey) -> list[Problem]:
    entries: list[Rule | Skill] = [*found.rules, *found.skills]
    sources = {os.path.realpath(found.root / entry.source) for entry in entries}
    dead = References(found.root, found.files, sources).dead(entries)
    return sorted({*found.unread, *_clashes(found.skills), *_dead_globs(entries, found.files), *dead})


def _clashes(skills: Sequence[Skill]) -> Iterator[Problem]:
    """Skills of separate folders are never offered together, and so cannot clash."""
    for first, second in itertools.combinations(skills, 2):
        if not second.folder.startswith(first.folder):
            continue
        shared = {trigger.casefold() for trigger in first.triggers} & {t.casefold() for t in second.triggers}
        if first.name == second.name:
            yield Problem(second.source, 1, f'{first.source} is also called "{first.name}", and differs. Rename one.')
        elif shared:
            yield Problem(second.source, 1, f'{first.source} also has the trigger "{min(shared)}". Change one.')
        elif first.description and first.description.casefold() == second.description.casefold():
            yield Problem(second.source, 1, f"{first.source} has the same description. Say when each is used.")


def _dead_globs(entries: Sequence[Rule | Skill], files: Sequence[str]) -> Iterator[Problem]:
    for entry in entries:
        if entry.globs.patterns and not entry.globs.match(files):
            yield Problem(entry.source, 1, f"no file matches {', '.join(entry.globs.patterns)}. Correct the globs.")
