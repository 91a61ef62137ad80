"""Answer each task from its packs, from its facts alone and from nothing, and say whose fault each failure is."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from ctxkit.cli.commands import table
from ctxkit_evals.experiments.results import Results
from ctxkit_evals.records import Row
from ctxkit_evals.studies.answers import questions_of, rate_text
from ctxkit_evals.studies.replies import VERSION, Replies
from ctxkit_indexers.arrays import Progress

RIGHT, FACT_MISSING, MODEL_FAILED = "right", "fact missing", "model failed with the fact"


class GradedAnswer(Struct, frozen=True):
    task: str
    context: str
    """`pack`, `gold` or `none`."""
    provider: str
    budget: int | None
    graded_on: str
    """`answer` or `location`."""
    had_all: bool
    outcome: str
    """One of the three above, or why the reply could not be graded."""
    reply: str


class Answers(Struct, frozen=True):
    version: int
    model: str
    max_tokens: int
    answers: list[GradedAnswer]
    left_out: dict[str, str]

    def ungraded(self) -> list[str]:
        return [one.outcome for one in self.answers if one.outcome not in (RIGHT, FACT_MISSING, MODEL_FAILED)]


def answer_tasks(results: Results, rows: Sequence[Row], replies: Replies, progress: Progress) -> Answers:
    answers = []
    left_out: dict[str, str] = {}
    for question in questions_of(results, rows, left_out, progress):
        contexts: list[tuple[str, str, int | None, bool, str]] = [
            ("gold", "", None, True, question.gold.text),
            ("none", "", None, False, ""),
        ]
        # A pack that broke its budget is void here too, or breaking it would pay.
        contexts += [
            ("pack", row.provider, row.budget, row.had_all, "" if row.over_budget else results.shown(row).text)
            for row in question.rows
        ]
        graded_on = "answer" if question.task.answer else "location"
        all_said = replies.to_each([question.prompt(text) for *_, text in contexts])
        for (context, provider, budget, had_all, _), said in zip(contexts, all_said, strict=True):
            failure = MODEL_FAILED if had_all else FACT_MISSING
            outcome = said.problem or (RIGHT if question.is_right(said.text) else failure)
            answers.append(
                GradedAnswer(question.task.id, context, provider, budget, graded_on, had_all, outcome, said.text)
            )
    return Answers(VERSION, replies.model, replies.max_tokens, answers, left_out)


def answers_table(found: Answers, results: Results) -> str:
    groups: dict[tuple[str, str, int | None], list[GradedAnswer]] = {}
    for one in found.answers:
        groups.setdefault((one.context, one.provider, one.budget), []).append(one)
    right_with_gold = {one.task for one in found.answers if one.context == "gold" and one.outcome == RIGHT}
    lines: list[Sequence[str]] = [
        ("context", "budget", "right", "95% interval", FACT_MISSING, MODEL_FAILED, "right with gold", "ungraded")
    ]
    for (context, provider, budget), answers in groups.items():
        outcomes = Counter(one.outcome for one in answers)
        graded = outcomes[RIGHT] + outcomes[FACT_MISSING] + outcomes[MODEL_FAILED]
        curable = sum(one.outcome in (FACT_MISSING, MODEL_FAILED) and one.task in right_with_gold for one in answers)
        counts = outcomes[FACT_MISSING], outcomes[MODEL_FAILED], curable, len(answers) - graded
        name = results.info.providers[provider] if context == "pack" else f"({context})"
        rate = rate_text(outcomes[RIGHT], graded, results.info.seed)
        lines.append((name, f"{budget:,}" if budget is not None else "", *rate, *map(str, counts)))
    return table(lines)
