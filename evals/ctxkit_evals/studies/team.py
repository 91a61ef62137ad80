"""Play the same scripted runs as one agent, and as an orchestrator that delegates when the rules tell it to.

The orchestrator makes each request's calls itself until a rule fires. A worker then makes the rest of them, in a new
window that starts with its hand-off, and returns a summary of the greatest length allowed.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import ctxkit
from ctxkit.agent.team.jobs import Job
from ctxkit.cli.commands import table
from ctxkit.engine import engine_of
from ctxkit.window.prompt import opening
from ctxkit_evals.studies.replay import RequestScore, play, scripted_runs
from ctxkit_evals.studies.replay_runs import Scratch, ScriptedTurn, scratch_copy
from ctxkit_indexers.arrays import Progress
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.models.tokenizers import load_tokenizer

_STRATEGY = "default"
_REPLY = ScriptedTurn("reply", {}, "")
"""A worker needs one more request, in which it writes its result."""


@dataclass(frozen=True, slots=True)
class Usage:
    requests: int
    tokens: int
    """The input of all its requests."""
    uncached: int
    facts_needed: int
    facts_seen: int

    @staticmethod
    def of(scores: Sequence[RequestScore]) -> "Usage":
        tokens, cached = sum(each.tokens for each in scores), sum(each.cached for each in scores)
        needed = sum(each.fact is not None for each in scores)
        return Usage(len(scores), tokens, tokens - cached, needed, sum(each.fact_kept for each in scores))


@dataclass(frozen=True, slots=True)
class TeamSummary:
    limit: int
    seeds: tuple[int, ...]
    delegations: int
    rows: dict[str, Usage]
    warnings: tuple[str, ...]
    version: int = 1

    def as_text(self) -> str:
        alone = self.rows["single agent"].tokens
        rows = [
            (
                name,
                f"{row.requests:,}",
                f"{row.tokens:,}",
                f"{row.tokens / alone:.1%}",
                f"{row.uncached:,}",
                f"{row.facts_seen} of {row.facts_needed}",
            )
            for name, row in self.rows.items()
        ]
        seeds = ", ".join(map(str, self.seeds))
        heading = f"{self.delegations:,} delegations, with windows of {self.limit:,}. Seeds: {seeds}.\n\n"
        return heading + table([("", "requests", "tokens", "share", "uncached", "facts in sight"), *rows])


def compare(
    root: Path, seeds: Sequence[int], turns: int, limit: int, progress: Progress = lambda *_: None
) -> TeamSummary:
    tokenizer, degraded = load_tokenizer("o200k_base")
    alone, orchestrator, workers = list[RequestScore](), list[RequestScore](), list[RequestScore]()
    delegations = 0
    with scratch_copy(root) as scratch:
        runs, warnings = scripted_runs(scratch, seeds, turns)
        for number, run in enumerate(runs):
            own, delegated = _share_out(run, scratch, f"run{number}", tokenizer.count)
            for scores, scripts in (alone, [run]), (orchestrator, [own]), (workers, delegated):
                scores += (
                    each for script in scripts for each in play(script, _STRATEGY, limit, scratch, tokenizer.count)
                )
            delegations += len(delegated)
            progress("replaying", number + 1, len(runs))
    rows = {"single agent": alone, "orchestrator": orchestrator, "workers": workers, "team": orchestrator + workers}
    usage = {name: Usage.of(scores) for name, scores in rows.items()}
    return TeamSummary(limit, tuple(seeds), delegations, usage, (*degraded, *warnings))


def _share_out(
    run: Sequence[ScriptedTurn], scratch: Scratch, name: str, count: Callable[[str], int]
) -> tuple[list[ScriptedTurn], list[list[ScriptedTurn]]]:
    """The orchestrator's turns and each worker's. The rules, the hand-offs and the results are a real team's."""
    own: list[ScriptedTurn] = []
    delegated: list[list[ScriptedTurn]] = []
    rest: Sequence[ScriptedTurn] = ()

    def worker(job: Job) -> object:
        first, *later = (replace(turn, pin=None, instruction=None, user=None) for turn in rest)
        delegated.append([replace(first, instruction=job.handoff.text, user="Begin."), *later, _REPLY])
        longest = engine_of(scratch.repo).config.team.summary_budget
        return {"status": "done", "summary": opening("Read:\n" + "".join(t.output for t in rest), longest, count)}

    team, must_delegate = ctxkit.Team(scratch.repo, worker, name=name), False
    for number, request in enumerate(_requests(run), 1):
        for at, turn in enumerate(request):
            if not must_delegate:
                own.append(turn)
                must_delegate = bool(_noted(team, turn))
                continue
            # The number keeps a request that comes back from being answered with the stored result.
            rest, task = request[at:], f"{request[0].user}\nThis is request {number}."
            if not (outcome := team.delegate(task)).passed:
                raise CtxkitError(f"a scripted worker failed its gate: {outcome.faults[0]}")
            pin = next((each.pin for each in rest if each.pin), None)
            own.append(
                replace(turn, tool="delegate", arguments={"task": task}, output=outcome.text, fact=None, pin=pin)
            )
            must_delegate = False
            break
    return own, delegated


def _requests(run: Sequence[ScriptedTurn]) -> Iterator[Sequence[ScriptedTurn]]:
    starts = [at for at, turn in enumerate(run) if turn.user]
    return (run[start:end] for start, end in itertools.pairwise([*starts, len(run)]))


def _noted(team: ctxkit.Team, turn: ScriptedTurn) -> tuple[str, ...]:
    if turn.tool == "edit":
        return team.note(wrote=turn.arguments["path"])
    return team.note(read=turn.arguments["path"] if turn.tool == "read" else (), explored=True)
