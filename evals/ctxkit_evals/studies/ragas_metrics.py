"""ragas's context precision and recall for a run, and the run as a ragas dataset."""

import asyncio
import json
import math
import os
import re
import statistics
import warnings
from collections.abc import Callable, Coroutine, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ctxkit.cli.commands import table
from ctxkit.pack.frame import WITHHELD, read_opening
from ctxkit_evals.experiments.judged_files import CorpusFiles
from ctxkit_evals.experiments.results import Results
from ctxkit_evals.records import Region, Row
from ctxkit_evals.studies.answers import Question, questions_of
from ctxkit_evals.studies.replies import VERSION, Replies
from ctxkit_indexers.arrays import Progress
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.system import replacing

# A run's rows as ragas's samples.

_LEGEND = re.compile(r"Repository excerpts\. (@\d*@) ")


class Sample(Struct, frozen=True):
    """ragas reads the fields from `user_input` on, and passes over the others."""

    version: int
    task: str
    provider: str
    budget: int
    user_input: str
    reference: str
    retrieved_contexts: list[str]
    reference_contexts: list[str]
    retrieved_context_ids: list[str] | None
    """`path:line` for each line that is not blank. None for a pack in a frame of its own."""
    reference_context_ids: list[str]


def sample_of(question: Question, row: Row, pack: str, files: CorpusFiles) -> Sample:
    if row.over_budget:
        pack = ""
    passages = list(_passages(pack))
    contexts = ["\n".join(lines) for _, lines in passages]
    ids = [name for region, lines in passages for name in _ids(region, lines)]
    if is_foreign := bool(pack.strip()) and not passages:
        contexts = [part for part in re.split(r"\n\s*\n", pack) if part.strip()]
    shown = set(ids)

    def ids_of(regions: Sequence[Region]) -> list[str]:
        return [name for region in regions for name in _ids(region, files.lines_in(region))]

    def shortfall(choice: Sequence[Region]) -> tuple[float, int]:
        needed = ids_of(choice)
        return len(set(needed) - shown) / max(len(needed), 1), len(needed)

    # ragas knows no alternatives, so a fact that can be met in several places is given where the pack came closest.
    needed = [region for fact in question.facts for region in min(fact.choices, key=shortfall)]
    references = ["\n".join(files.lines_in(region)) for region in needed]
    task = question.task
    return Sample(
        VERSION,
        task.id,
        row.provider,
        row.budget,
        user_input=task.query,
        reference=task.answer or "\n".join(references),
        retrieved_contexts=contexts,
        reference_contexts=references,
        retrieved_context_ids=None if is_foreign else ids,
        reference_context_ids=ids_of(needed),
    )


def _passages(pack: str) -> Iterator[tuple[Region, Sequence[str]]]:
    """What `ctxkit.pack.frame.render` wrote, read back."""
    if not (legend := _LEGEND.match(pack)):
        return
    marker = re.compile(rf"{legend[1]} (\d{{1,9}})(?:-(\d{{1,9}}))?(?: (.*))?")
    lines, path, at = pack.split("\n"), "", 0
    while at < len(lines):
        line, at = lines[at], at + 1
        if opening := read_opening(line):
            path = opening[0]
        elif (span := marker.fullmatch(line)) and span[3] != WITHHELD:
            start, end = int(span[1]), int(span[2] or span[1])
            yield Region(path, start, end), lines[at : at + end - start + 1]
            at += end - start + 1


def _ids(region: Region, lines: Sequence[str]) -> list[str]:
    return [f"{region.path}:{number}" for number, line in enumerate(lines, region.start_line) if line.strip()]


Metric = Callable[[Sample], Coroutine[None, None, float]]

# ragas reports its use, and LangChain beneath it would upload each context for anyone who has tracing on.
_NO_REPORTING = {
    "RAGAS_DO_NOT_TRACK": "true",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
}


class RagasScore(msgspec.Struct, frozen=True):
    task: str
    provider: str
    budget: int
    metric: str
    value: float | None
    problem: str = ""


class RagasScores(msgspec.Struct, frozen=True):
    version: int
    ragas: str
    judge: str | None
    scores: list[RagasScore]
    left_out: dict[str, str]


class _Unscored(Exception):
    pass


def require_ragas() -> str:
    """Import it, silenced, and give its version."""
    os.environ.update(_NO_REPORTING)
    try:
        import ragas
        import rapidfuzz  # noqa: F401
    except ImportError as error:
        raise CtxkitError(
            f'ragas cannot be imported ({error}). In ctxkit\'s folder, run `pip install ".[ragas]"`.'
        ) from None
    return str(ragas.__version__)


def export(results: Results, rows: Sequence[Row], progress: Progress) -> tuple[Path, dict[str, str]]:
    """The dataset's file, and the tasks that it leaves out."""
    left_out: dict[str, str] = {}
    dataset = results.folder / "ragas-dataset.jsonl"
    with replacing(dataset) as file:
        for question in questions_of(results, rows, left_out, progress):
            files = CorpusFiles(question.root)
            for row in question.rows:
                sample = sample_of(question, row, results.shown(row).text, files)
                # Escaped to ASCII, since ragas reads the file in the locale's encoding.
                file.write(json.dumps(msgspec.to_builtins(sample)).encode() + b"\n")
    return dataset, left_out


def score(dataset: Path, left_out: dict[str, str], judge: Replies | None, progress: Progress) -> RagasScores:
    version = require_ragas()
    metrics = _model_free() | (_judged(judge) if judge else {})
    scores = []
    with dataset.open("rb") as file, asyncio.Runner() as runner:
        total = sum(1 for _ in file)
        file.seek(0)
        for done, line in enumerate(file, 1):
            sample = msgspec.json.decode(line, type=Sample)
            for name, metric in metrics.items():
                cell = sample.task, sample.provider, sample.budget, name
                try:
                    # ragas has no value for an empty pack, and leaving it out would flatter its provider.
                    value = runner.run(metric(sample)) if sample.retrieved_contexts else 0.0
                    scores.append(
                        RagasScore(*cell, None, "no verdict") if math.isnan(value) else RagasScore(*cell, value)
                    )
                except _Unscored as problem:
                    scores.append(RagasScore(*cell, None, str(problem)))
            progress("ragas", done, total)
    return RagasScores(VERSION, version, judge.model if judge else None, scores, left_out)


def scores_table(found: RagasScores, results: Results) -> str:
    groups: dict[tuple[str, int], dict[str, list[float | None]]] = {}
    for one in found.scores:
        groups.setdefault((one.provider, one.budget), {}).setdefault(one.metric, []).append(one.value)
    lines: list[Sequence[str]] = [("provider", "budget", *dict.fromkeys(one.metric for one in found.scores))]
    for (provider, budget), metrics in groups.items():
        lines.append((results.info.providers[provider], f"{budget:,}", *map(_mean_text, metrics.values())))
    return table(lines)


def _mean_text(values: Sequence[float | None]) -> str:
    if not (known := [value for value in values if value is not None]):
        return "-"
    return f"{statistics.fmean(known):.3f}" + (f" ({len(known)} of {len(values)})" if None in values else "")


def _model_free() -> dict[str, Metric]:
    import ragas.metrics

    def metric(name: str, *, needs_ids: bool = False) -> Metric:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            scorer = getattr(ragas.metrics, name)()  # The package that ragas points to instead has none of the four.

        async def run(sample: Sample) -> float:
            if needs_ids and sample.retrieved_context_ids is None:
                raise _Unscored("the pack is not in ctxkit's frame")
            return float(await scorer.single_turn_ascore(ragas.SingleTurnSample(**msgspec.structs.asdict(sample))))

        return run

    return {
        "text precision": metric("NonLLMContextPrecisionWithReference"),
        "text recall": metric("NonLLMContextRecall"),
        "line precision": metric("IDBasedContextPrecision", needs_ids=True),
        "line recall": metric("IDBasedContextRecall", needs_ids=True),
    }


def _judged(replies: Replies) -> dict[str, Metric]:
    from ragas.llms.base import InstructorBaseRagasLLM
    from ragas.metrics.collections import ContextPrecisionWithReference, ContextRecall

    class JudgeModel(InstructorBaseRagasLLM):
        """Asks through our client, for its errors, its one source of a key and its kept replies."""

        def generate(self, prompt: str, response_model: Any) -> Any:
            said = replies.to(prompt, response_model.model_json_schema())
            try:
                return response_model.model_validate_json(said.text[said.text.find("{") : said.text.rfind("}") + 1])
            except ValueError:
                raise _Unscored(said.problem or "the judge's JSON is malformed or cut short") from None

        async def agenerate(self, prompt: str, response_model: Any) -> Any:
            return self.generate(prompt, response_model)

    def metric(scorer: Any) -> Metric:
        async def run(sample: Sample) -> float:
            result = await scorer.ascore(
                user_input=sample.user_input, reference=sample.reference, retrieved_contexts=sample.retrieved_contexts
            )
            if result.value < 0 or result.value > 1:
                raise _Unscored("the judge's verdict is neither 0 nor 1")
            return float(result.value)

        return run

    return {
        "judged precision": metric(ContextPrecisionWithReference(JudgeModel())),
        "judged recall": metric(ContextRecall(JudgeModel())),
    }
