"""Which of a repository's rules and skills apply to a turn."""

import functools
import os
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ctxkit.arguments import PathName, Paths, texts_of
from ctxkit.config.load import ConfigSources
from ctxkit.config.settings import EmbeddingSettings
from ctxkit.window.guidance_files import FolderGuidance, distinct
from ctxkit.window.guidance_formats import Skill
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.notices import gather, messages
from ctxkit_indexers.system import is_on_another_share, leads_out, real_path
from ctxkit_indexers.views import parts_of, stem_of, words_of

if TYPE_CHECKING:
    from ctxkit.plugins import Embedder

THRESHOLD = 0.25
"""The default model's least cosine for a match. evals/benchmarks/skill_matching.py measures it."""
_LEAST_SHARED_WORDS = 2
_QUERY_CHARACTERS = 2000
_FILLER = frozenset(
    words_of(
        "a about add all an and any are as ask asks at be before but by can code do does file files fix for from get "
        "has have how i if in into is it its make me my need new no not of on one or our out please should skill so "
        "that the their them then there these this to up use used user using want was we what when whenever where "
        "which why will with would you your"
    )
)


class SkillMatcher:
    """How close a request is to each skill's description. The model is loaded when a skill first needs it."""

    def __init__(self, load: Callable[[], "Embedder"], threshold: float) -> None:
        self.warning = ""
        self._load, self._threshold = functools.cache(load), threshold
        self._vector = functools.lru_cache(maxsize=4096)(self._embed)

    def closeness(self, query: str, skills: Sequence[Skill]) -> list[float]:
        """Positive for a match, and higher for a better one."""
        query = query.strip()[:_QUERY_CHARACTERS]
        if not query or not skills:
            return [0.0] * len(skills)
        cards = [f"{skill.name.replace('-', ' ')}: {skill.description}" for skill in skills]
        if not self.warning:
            try:
                cosines = [float(self._vector(query) @ self._vector(card)) for card in cards]
                return [cosine if cosine >= self._threshold else 0.0 for cosine in cosines]
            except CtxkitError as error:
                self.warning = f"skills are matched by their words alone, not by meaning. {error}"
        shared = [len(_stems(query) & _stems(card)) for card in cards]
        return [count / (count + 1) if count >= _LEAST_SHARED_WORDS else 0.0 for count in shared]

    def _embed(self, text: str) -> NDArray[np.float32]:
        vector: NDArray[np.float32] = np.asarray(self._load().embed([text])[0], np.float32)
        return vector / (float(np.linalg.norm(vector)) or 1.0)


@functools.lru_cache(maxsize=1024)
def _stems(text: str) -> frozenset[str]:
    return frozenset(stem_of(part) for word in words_of(text) for part in parts_of(word) if part not in _FILLER)


OTHERS_CODE = frozenset({"node_modules", "site-packages", "vendor", "third_party", ".git"})
"""Reading a dependency's file must not bring in that dependency's rules."""


class Guidance:
    """A repository's rules and skills. Every call sees the files as they are on disk at that moment.

    `skills` names further folders of skills inside the root. `config` and `embedder` are as in `ctxkit.open`, and
    `threshold` is the least cosine at which a request matches a description.
    """

    def __init__(
        self,
        root: PathName = ".",
        *,
        skills: Paths = (),
        config: PathName | Mapping[str, object] | None = None,
        embedder: "Embedder | None" = None,
        threshold: float | None = None,
    ) -> None:
        self._root = root_of(root)
        self._more_skills = skill_folders(self._root, skills)
        if threshold is not None and not 0 < threshold <= 1:
            raise UsageError(f"a threshold of {threshold} is no cosine of a match. Give one above 0 and up to 1.")
        with gather() as notices:
            settings = ConfigSources(config).load(self._root)
        self._warnings = list(messages(notices))
        if threshold is None and (embedder or settings.embeddings.model):
            self._warnings.append("the threshold for skills was measured with the default model. Give `threshold`.")
        self._matcher = SkillMatcher(lambda: embedder or _built_in(settings.embeddings), threshold or THRESHOLD)
        self._by_folder: dict[str, FolderGuidance] = {}
        self._lock = threading.Lock()

    @property
    def root(self) -> Path:
        return self._root

    @property
    def warnings(self) -> tuple[str, ...]:
        """What was skipped, withheld or degraded, in the root and in the folders asked about so far."""
        problems = sorted({problem for each in self._fresh({"", *self._by_folder}) for problem in each.problems})
        return tuple(filter(None, [*self._warnings, *map(str, problems), self._matcher.warning]))

    def rules(self, paths: Paths = ()) -> list[tuple[str, str]]:
        """Each rule's file and text: those that are always on, then those for `paths`, outer folders first."""
        inside = self._inside(paths)
        rules = [rule for each in self._above(inside) for rule in each.rules]
        sources: dict[str, str] = {}
        for rule in sorted(rules, key=lambda rule: (rule.folder, bool(rule.globs.patterns))):
            if rule.text.strip() and (not rule.globs.patterns or rule.globs.match(inside)):
                sources.setdefault(rule.text.strip(), rule.source)
        return [(source, text) for text, source in sources.items()]

    def catalogue(self, paths: Paths = ()) -> str:
        """A line for each skill, with its name and description. `paths` adds the skills of nested folders."""
        skills = self._skills(self._inside(paths))
        return "\n".join(f"- {skill.name}: {skill.description}" for skill in skills if not skill.by_name_only)

    def matching(self, query: str, paths: Paths = ()) -> list[tuple[str, str]]:
        """The name and body of each skill that is called for: by name, then by trigger, by glob and by meaning."""
        return [(skill.name, skill.text.strip()) for skill in self._matching(query, paths)]

    def _matching(self, query: str, paths: Paths) -> list[Skill]:
        inside = self._inside(paths)
        skills = self._skills(inside)
        offered = [skill for skill in skills if not skill.by_name_only]
        closeness = dict(zip((s.name for s in offered), self._matcher.closeness(query, offered), strict=True))
        words = " ".join(query.casefold().split())

        def reasons(skill: Skill) -> tuple[bool, bool, bool, float]:
            named = _is_named(skill, words)
            if skill.by_name_only:
                return named, False, False, 0.0
            return named, _is_triggered(skill, words), skill.globs.match(inside), closeness[skill.name]

        ranked = sorted(((reasons(skill), skill) for skill in skills), key=lambda pair: pair[0], reverse=True)
        return [skill for why, skill in ranked if any(why)]

    def _skills(self, paths: Sequence[str]) -> list[Skill]:
        """Of two with one name, the innermost folder's counts, and within a folder the first."""
        named = {skill.name: skill for each in self._above(paths) for skill in reversed(distinct(each.skills))}
        return sorted(named.values(), key=lambda skill: (skill.folder, skill.name))

    def _inside(self, paths: Paths) -> list[str]:
        return [path for path in (_relative(self._root, named) for named in texts_of(paths, "paths")) if path]

    def _above(self, paths: Sequence[str]) -> list[FolderGuidance]:
        folders = {""}
        for path in paths:
            folder = ""
            for part in path.split("/"):
                folder += f"{part}/"
                if part in OTHERS_CODE or not (folder in folders or os.path.isdir(f"{self._root}/{folder}")):
                    break
                folders.add(folder)
        return self._fresh(folders)

    def _fresh(self, folders: set[str]) -> list[FolderGuidance]:
        with self._lock:
            for folder in folders:
                if folder not in self._by_folder or self._by_folder[folder].changed():
                    self._by_folder[folder] = FolderGuidance(self._root, folder, () if folder else self._more_skills)
            return [self._by_folder[folder] for folder in sorted(folders)]


def skill_paths(guidance: Guidance, query: str, paths: Paths) -> list[str]:
    """The files of the skills that `matching` gives, for a reader who can open them."""
    return [skill.source for skill in guidance._matching(query, paths)]


def root_of(named: PathName) -> Path:
    if not os.path.isdir(folder := os.path.expanduser(named)):
        raise UsageError(f'"{os.fspath(named)}" is not a folder. Name a repository\'s folder.')
    return real_path(folder)


def skill_folders(root: Path, named: Paths) -> list[str]:
    folders = ["skills"]
    for name in texts_of(named, "skills"):
        if not (folder := _relative(root, name)) or not (root / folder).is_dir():
            raise UsageError(f'"{name}" is not a folder inside {root}. Name one that holds skills.')
        folders.append(folder)
    return folders


def _relative(root: Path, named: str) -> str | None:
    if "\0" in (path := named.replace("\\", "/")) or is_on_another_share(Path(path), root):
        return None
    if os.path.isabs(path):
        real = real_path(path)
        return real.relative_to(root).as_posix() if root in real.parents else None
    path = os.path.normpath(path).replace(os.sep, "/")
    return None if path == "." or leads_out(Path(path)) else path


def _built_in(settings: EmbeddingSettings) -> "Embedder":
    from ctxkit_indexers.models import load_embedder

    if settings.prose_backend == "none":
        raise CtxkitError('Set [embeddings] backend to "onnx" to use the model.')
    return load_embedder(settings.prose_backend, settings.model)


def _is_named(skill: Skill, words: str) -> bool:
    name = skill.name.casefold()
    if name not in words:
        return False
    name = re.escape(name)
    return bool(re.search(rf"(?<![^\s(`\"'])[/$@]{name}(?![\w/-])|(?<![\w-]){name}[`\"']? skill\b", words))


def _is_triggered(skill: Skill, words: str) -> bool:
    """Whole words only, where the script has spaces to tell them by."""
    phrases = (" ".join(trigger.casefold().split()) for trigger in skill.triggers)
    return any(
        phrase in words and re.search(rf"(?<![a-z0-9_]){re.escape(phrase)}(?![a-z0-9_])", words) for phrase in phrases
    )
