"""Put a run's tasks to a model, keep its replies, and grade them by matching text."""

import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import msgspec

from ctxkit.agent.chat import Chat, ContextOverflow
from ctxkit_evals.experiments.fingerprints import of_corpora
from ctxkit_evals.experiments.judged_files import CorpusFiles
from ctxkit_evals.experiments.results import Results, digest, read_lines, take_lock
from ctxkit_evals.providers import oracle_context
from ctxkit_evals.records import Context, Located, Region, Row, Task
from ctxkit_evals.reports.comparison import bootstrap_interval
from ctxkit_evals.tasks import locate
from ctxkit_evals.tasks.corpora import CorpusFolders
from ctxkit_indexers.arrays import Progress
from ctxkit_indexers.chunking.records import Unit
from ctxkit_indexers.chunking.split import outline
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.models.tokenizers import load_tokenizer
from ctxkit_indexers.source.secrets import secret_lines

# Whether a reply is right, decided by matching text and not by another model.

GRADED_CHARACTERS = 300
"""Only a reply's opening counts, or copying out the whole context would always be right."""
_SPARE_LINES = 40  # How much wider than its fact a range may be, or naming every line would always be right.

_WORD = re.compile(r"\d+(?:[,_]\d{3})*(?:\.\d+)*(?!\w)|\w+")
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS.split())}
_LINES = re.compile(r"(?<!\w)L?(\d{1,9})(?:\s*(?:-|–|to)\s*L?(\d{1,9}))?(?!\w)")


@dataclass(frozen=True, slots=True)
class FactPlace:
    path: str
    start_line: int
    end_line: int
    names: frozenset[str]
    """The bare names of the innermost definitions on those lines."""


def states(reply: str, answer: str, query: str) -> bool:
    """Whether the reply's opening holds the answer as whole words, other than by repeating the query."""
    opening = re.match(rf"(?s).{{0,{GRADED_CHARACTERS + len(answer)}}}\S*", reply)
    assert opening
    wanted = _words(answer)
    if not wanted:
        return answer.strip() in opening[0]
    # Words ignore punctuation, but `-1` is not `1`, and `>=2` is not `<2`.
    sign = re.match(r"[-<>=!~^]+", answer)
    if sign and sign[0] + wanted[0] not in "".join(opening[0].casefold().split()):
        return False
    return bool(_neighbours(wanted, _words(opening[0])) - _neighbours(wanted, _words(query)))


def mentions(text: str, answer: str) -> bool:
    wanted = _words(answer)
    return bool(_neighbours(wanted, _words(text))) if wanted else answer.strip() in text


def places_allowed(facts: int) -> int:
    return facts + 2


def locates(reply: str, facts: Sequence[Sequence[FactPlace]]) -> bool:
    """Whether, for each fact, one of the reply's first lines names one of its places."""
    lines = [line for line in reply.splitlines() if line.strip("` \t") and not line.rstrip().endswith(":")]
    lines = lines[: places_allowed(len(facts))]
    return all(any(_names(line, place) for line in lines for place in places) for places in facts)


def _words(text: str) -> list[str]:
    words = _WORD.findall(text.casefold())
    return [re.sub("[,_]", "", word) if word[0].isdigit() else _DIGITS.get(word, word) for word in words]


def _neighbours(wanted: list[str], words: list[str]) -> set[tuple[str, str]]:
    """The word before and the word after each occurrence."""
    padded = ["", *words, ""]
    return {
        (padded[at], padded[at + len(wanted) + 1]) for at in range(len(words)) if words[at : at + len(wanted)] == wanted
    }


def _names(line: str, place: FactPlace) -> bool:
    line = line[: GRADED_CHARACTERS + len(place.path)].replace("\\", "/")
    path = re.search(rf"(?<![\w./-])(?:\.?/)?{re.escape(place.path)}(?![\w/-]|\.\w)", line)
    if not path:
        return False
    if place.names & {*re.findall(r"[\w$]+", f"{line[: path.start()]} {line[path.end() :]}")}:
        return True
    ranges = [(int(first), int(last or first)) for first, last in _LINES.findall(line[path.end() :])]
    return any(
        first <= place.end_line
        and last >= place.start_line
        and last - first <= place.end_line - place.start_line + _SPARE_LINES
        for first, last in ranges[:1]
    )


_NO_LIMIT = 10**8


@dataclass(frozen=True, slots=True)
class Question:
    task: Task
    rows: Sequence[Row]
    root: Path
    """Holds the task's corpus only until the next question is made."""
    facts: Sequence[Located]
    places: Sequence[Sequence[FactPlace]]
    gold: Context

    def prompt(self, context: str) -> str:
        if self.task.answer:
            wish = "Answer the question in one short sentence."
        else:
            wish = (
                "Say where in the repository to look for this. Write only the places, likeliest first and at most "
                f"{places_allowed(len(self.facts))}, each on its own line as `path: function` or `path: line number`."
            )
        return f"{context}\nQuestion: {self.task.query}\n\n{wish}".lstrip("\n")

    def is_right(self, reply: str) -> bool:
        return states(reply, self.task.answer, self.task.query) if self.task.answer else locates(reply, self.places)


def chosen_rows(results: Results, providers: Sequence[str], budgets: Sequence[int], limit: int | None) -> list[Row]:
    """No providers or no budgets means all. `limit` counts tasks."""
    for field, wanted in ("provider", providers), ("budget", budgets):
        present = list(dict.fromkeys(getattr(row, field) for row in results.rows))
        if absent := [one for one in wanted if one not in present]:
            raise UsageError(f"this run has no {field} {absent[0]}. It has: {', '.join(map(str, present))}.")
    rows = [
        row
        for row in results.rows
        if (not providers or row.provider in providers) and (not budgets or row.budget in budgets)
    ]
    if not rows:
        raise CtxkitError(f"{results.folder} holds no such rows yet. Finish the run with `ctxkit eval run`.")
    tasks = set(list(dict.fromkeys(row.task for row in rows))[:limit])
    return [row for row in rows if row.task in tasks]


def questions_of(
    results: Results, rows: Sequence[Row], left_out: dict[str, str], progress: Progress
) -> Iterator[Question]:
    """A task that cannot be put goes into `left_out`, with the reason."""
    by_task: dict[str, list[Row]] = {}
    for row in rows:
        by_task.setdefault(row.task, []).append(row)
    corpora = (results.tasks[name].corpus for name in by_task)
    for corpus, contents in of_corpora(corpora, config_of(results)).items():
        if results.info.contents.get(corpus, contents) != contents:
            raise CtxkitError(f"{corpus} has changed since its packs were made. Run the experiment again.")
    with CorpusFolders() as workspace:
        for done, (name, its_rows) in enumerate(by_task.items()):
            progress("tasks", done, len(by_task))
            task = results.tasks[name]
            root = workspace.root_of(task.corpus)
            facts, files = locate(task, root), CorpusFiles(root)
            if problem := _problem(facts, files):
                left_out[name] = problem
                continue
            places = [[_place(region, files) for choice in fact.choices for region in choice] for fact in facts]
            yield Question(task, its_rows, root, facts, places, oracle_context(root, facts, _NO_LIMIT))
    progress("tasks", len(by_task), len(by_task))


def config_of(results: Results) -> str:
    """The ctxkit config file that the run named, if any."""
    return str(results.info.config.get("ctxkit") or "")


def _problem(facts: Sequence[Located], files: CorpusFiles) -> str:
    if not all(fact.choices for fact in facts):
        return "a fact is no longer in the corpus"
    regions = [region for fact in facts for choice in fact.choices for region in choice]
    secrets = {path: secret_lines(files[path].text, path) for path in {region.path for region in regions}}
    if any(region.start_line <= line <= region.end_line for region in regions for line in secrets[region.path]):
        return "a fact holds a secret"
    return ""


def _place(region: Region, files: CorpusFiles) -> FactPlace:
    units = _units(files[region.path].name, files[region.path].text)
    touched = [unit for unit in units if unit.start <= region.end_line and region.start_line <= unit.end]
    names = {name for unit in touched for name in (*unit.defines, unit.name.rpartition(".")[2]) if name}
    return FactPlace(region.path, region.start_line, region.end_line, frozenset(names))


@lru_cache(maxsize=32)
def _units(name: str, text: str) -> Sequence[Unit]:
    return outline(name, text).units


# A rate as the tables print it.


def rate_text(right: int, graded: int, seed: int) -> tuple[str, str]:
    """The rate, and its interval."""
    if not graded:
        return "-", "-"
    low, high = bootstrap_interval(right, graded, seed)
    return f"{right}/{graded} {right / graded:.0%}", f"{low:.0%}-{high:.0%}"


# One model's folder among a run's results. Each reply is kept as it comes, so that no prompt is paid for twice.

VERSION = 1
"""Of every file that answering, sweeping and ragas write."""

OVERFLOW = "context overflow"
NO_ANSWER = "out of tokens before answering"

_THOUGHTS = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)
_LEAST_TOKEN_RATIO = 0.5  # No tokenizer is twice as thrifty as ours: below this, the server has cut the prompt.
_SHORTEST_CUT = 1000  # tokens; no server's window is smaller by default


class Said(msgspec.Struct, frozen=True):
    text: str
    problem: str = ""
    """Why the text cannot be graded."""


class _StoredReply(msgspec.Struct, frozen=True):
    version: int
    key: str = ""
    text: str = ""


class Replies:
    def __init__(self, results: Path, chat: Chat, *, max_tokens: int, jobs: int = 1) -> None:
        self.model, self.max_tokens = chat.model, max_tokens
        # The digest keeps apart names that differ only in case or punctuation.
        name = re.sub(r"[^A-Za-z0-9.]+", "-", chat.model)[-60:].strip(".-")
        self.folder = results / "answers" / f"{name}-{digest(chat.model)[:6]}"
        self._chat = chat
        self._tokenizer, _ = load_tokenizer()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._claim = take_lock(
            self.folder / "replies.lock", f"another command is writing to {self.folder}. Wait for it."
        )
        try:
            self._known = _read(self.folder / "replies.jsonl")
            self._file = (self.folder / "replies.jsonl").open("ab", buffering=0)
        except BaseException:
            self._claim.release()
            raise
        self._writing = threading.Lock()
        self._pool = ThreadPoolExecutor(jobs) if jobs > 1 else None

    def to(self, prompt: str, schema: Mapping[str, object] | None = None) -> Said:
        """A problem is not kept, so that it is tried again once the user has mended its cause."""
        key = digest(prompt, self.max_tokens, schema)
        if key not in self._known:
            try:
                reply = self._chat.reply(
                    [{"role": "user", "content": prompt}], max_tokens=self.max_tokens, schema=schema
                )
            except ContextOverflow:
                return Said("", OVERFLOW)
            if self._was_cut(prompt, reply.prompt_tokens):
                return Said("", OVERFLOW)
            text = _THOUGHTS.sub("", reply.text).strip()
            if reply.cut_short and not text:
                return Said("", NO_ANSWER)
            with self._writing:
                self._file.write(msgspec.json.encode(_StoredReply(VERSION, key, text)) + b"\n")
                self._known[key] = text
        return Said(self._known[key])

    def to_each(self, prompts: Sequence[str]) -> list[Said]:
        distinct = list(dict.fromkeys(prompts))
        said = dict(zip(distinct, (self._pool.map if self._pool else map)(self.to, distinct), strict=True))
        return [said[prompt] for prompt in prompts]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._file.close()
        self._claim.release()

    def _was_cut(self, prompt: str, read: int | None) -> bool:
        """Some servers drop what does not fit, and say so only through their count."""
        sent = self._tokenizer.count(prompt)
        return bool(read and sent > _SHORTEST_CUT and read < _LEAST_TOKEN_RATIO * sent)


def _read(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    known = {}
    for stored in read_lines(path, _StoredReply):
        if stored.version != VERSION:
            raise UsageError(f"{path} is of version {stored.version}, but this ctxkit reads {VERSION}. Move it away.")
        known[stored.key] = stored.text
    os.truncate(path, path.read_bytes().rfind(b"\n") + 1)  # A killed command may have left half a line.
    return known
