"""The rules and skills that one folder holds."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from ctxkit.window.guidance_formats import Problem, Rule, Skill, claude_rule_of, cursor_rule_of, skill_of
from ctxkit.window.markdown import CODE_SPAN, parse_page, prose_lines, without_comments
from ctxkit_indexers.source import (
    Skip,
    SourceRules,
    Stamp,
    current_stamp,
    decode,
    read_bytes,
    screen,
    secret_lines,
    settled_stamp,
    skips,
)

_RULES = SourceRules(max_file_bytes=500_000)
_DEEPEST = 4
_WITHHELD = "[a line that holds a secret is withheld]"


class WatchedFiles:
    """Reads inside a root, and remembers what it looked at, so that a few `stat` calls tell of a change."""

    def __init__(self, root: Path) -> None:
        self.problems: list[Problem] = []
        self._root = root
        self._stamps: dict[str, Stamp | None] = {}

    def changed(self) -> bool:
        return any(current_stamp(path) != stamp for path, stamp in self._stamps.items())

    def exists(self, path: str) -> bool:
        """A missing path costs nothing more to watch: the nearest folder above it changes when it comes."""
        here = str(self._root)
        for part in path.split("/"):
            self._watch(here)
            here = os.path.join(here, part)
            if not os.path.lexists(here):
                return False
        self._watch(here)
        return True

    def real(self, path: str) -> str | None:
        """The path through no link, or None if it leads out of the root or into git's own folder."""
        target = Path(os.path.realpath(self._root / path))
        if not target.is_relative_to(self._root) or ".git" in (inside := target.relative_to(self._root)).parts:
            return None
        return inside.as_posix()

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self._root / path)

    def names_in(self, folder: str) -> list[str]:
        if not self.exists(folder) or not self.is_folder(folder):
            return []
        if self.real(folder) is None:
            self.problems.append(Problem(folder, 1, "not read: outside the root. Copy it into the repository."))
            return []
        try:
            return sorted(os.listdir(self._root / folder))
        except OSError as error:
            self.problems.append(Problem(folder, 1, f"not read: {error.strerror}. Check its permissions."))
            return []

    def below(self, folder: str, stop_at: str = "", depth: int = _DEEPEST) -> Iterator[str]:
        """The files under a folder. Of a folder that holds the file `stop_at`, in any case, only that one."""
        names = self.names_in(folder)
        for name in [name for name in names if name.lower() == stop_at] or names:
            if not self.is_folder(path := f"{folder}/{name}"):
                yield path
            elif depth and name not in ("node_modules", ".git"):
                yield from self.below(path, stop_at, depth - 1)

    def text(self, path: str) -> str | None:
        """With `\\n` line ends and no secrets. None if it is missing, or unreadable, which is a problem."""
        if not self.exists(path):
            return None
        data = read_bytes(self._root, path, _RULES) if self.real(path) else Skip("outside the root")
        text = data if isinstance(data, Skip) else decode(data)
        if isinstance(text, str) and (skip := screen(path, text)) and skip.reason == skips.SECRET:
            text = skip
        if isinstance(text, Skip):
            reason = "broken link" if text.reason == "vanished" else text.reason
            self.problems.append(Problem(path, 1, f"not read: {reason}. Put a text file of the repository here."))
            return None
        lines = re.split(r"(?<!\r)\r+\n|[\r\n]", text)
        for number in secret_lines("\n".join(lines)):
            lines[number - 1] = _WITHHELD
            self.problems.append(Problem(path, number, "a line that holds a secret is withheld. Remove the secret."))
        return "\n".join(lines)

    def _watch(self, path: str) -> None:
        if path not in self._stamps:
            self._stamps[path] = settled_stamp(path)


_RULE_FILES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".cursorrules")
_SKILL_FOLDERS = (".agents/skills", ".claude/skills", ".cursor/skills", ".codex/skills", ".github/skills")
_IMPORT = re.compile(r"(?<![^\s(*])@([\w.~/-]*[\w])")
_SURELY_A_FILE = re.compile(r"^(?:\.{1,2}|~)?/|\.(?:md|mdc|mdx|txt|rst|json|toml|ya?ml)$")
"""Anything else that is missing is taken for a person or a package, such as `@types/node`."""
_MOST_HOPS = 4

Entry = TypeVar("Entry", Rule, Skill)


class FolderGuidance:
    """One folder's rules and skills, valid until `changed()` is true. `folder` is empty or ends in a slash."""

    def __init__(self, root: Path, folder: str, more_skills: Sequence[str] = ()) -> None:
        self.rules: list[Rule] = []
        self.skills: list[Skill] = []
        self._folder, self._files = folder, WatchedFiles(root)
        self._followed: set[str] = set()
        self.problems, self.changed = self._files.problems, self._files.changed
        for name in _RULE_FILES:
            if name == "AGENTS.md" and any(rule.text.strip() for rule in self.rules):
                continue  # The override takes its place, as in Codex, unless it is empty.
            self._add_rule_file(folder + name, _MOST_HOPS if "CLAUDE" in name else None)
        self._add_rule_folders()
        for skills in [*(folder + name for name in _SKILL_FOLDERS), *more_skills]:
            self._add_skills(skills)

    def _add_rule_file(self, path: str, hops: int | None) -> None:
        """An import becomes a rule of its own, after its importer, so that a file imported twice counts once."""
        if (text := self._files.text(path)) is None or (real := self._files.real(path)) is None:
            return
        if "\n" not in text.strip() and text.strip() in _RULE_FILES:
            return  # How git writes a link where the system has none.
        if hops is None:
            self.rules.append(Rule(path, self._folder, text))
            return
        if real in self._followed:
            return
        self._followed.add(real)
        text = without_comments(text)
        if _IMPORT.sub("", text).strip():
            self.rules.append(Rule(path, self._folder, text))
        for number, line in prose_lines(text):
            for name in _IMPORT.findall(CODE_SPAN.sub("", line)):
                if fault := self._import(posixpath.dirname(real), name, hops):
                    self.problems.append(Problem(path, number, f"@{name} is not imported: {fault}"))

    def _import(self, beside: str, name: str, hops: int) -> str | None:
        target = posixpath.normpath(posixpath.join(beside, name))
        if name.startswith(("~", "/")) or target.startswith("../"):
            return "it is outside the root. Copy it into the repository."
        if not self._files.exists(target):
            return "there is no such file. Correct the path." if _SURELY_A_FILE.search(name) else None
        if not hops:
            return f"imports go {_MOST_HOPS} deep. Import it from an earlier file."
        if not self._files.is_folder(target):
            self._add_rule_file(target, hops - 1)
        return None

    def _add_rule_folders(self) -> None:
        for name, suffix, read in ((".claude/rules", ".md", claude_rule_of), (".cursor/rules", ".mdc", cursor_rule_of)):
            for path in self._files.below(self._folder + name):
                if path.lower().endswith(suffix) and (text := self._files.text(path)) is not None:
                    entry = read(path, self._folder, parse_page(text), self.problems)
                    if isinstance(entry, Rule):
                        self.rules.append(entry)
                    else:
                        self.skills.append(entry)

    def _add_skills(self, folder: str) -> None:
        for path in self._files.below(folder, stop_at="skill.md"):
            if not path.lower().endswith("/skill.md") or (real := self._files.real(path) or path) in self._followed:
                continue
            self._followed.add(real)
            text = self._files.text(path)
            if text is not None and (skill := skill_of(path, self._folder, parse_page(text), self.problems)):
                self.skills.append(skill)


def distinct(entries: Iterable[Entry]) -> list[Entry]:
    """The first of each text, among those that apply to the same paths. An empty rule says nothing."""
    first: dict[object, Entry] = {}
    for entry in entries:
        label = (entry.name, entry.description) if isinstance(entry, Skill) else ()
        if label or entry.text.strip():
            first.setdefault((entry.text.strip(), entry.globs.patterns, entry.folder, label), entry)
    return list(first.values())


def holder_of(path: str) -> str | None:
    """The folder whose rules or skills a file would be among, if any."""
    for name in sorted(_RULE_FILES, key=len, reverse=True):
        if f"/{path}".endswith(f"/{name}"):
            return path.removesuffix(name)
    for name in (".claude/rules", ".cursor/rules", *_SKILL_FOLDERS):
        if (place := f"/{path}/".find(f"/{name}/")) >= 0:
            return path[:place]
    return None
