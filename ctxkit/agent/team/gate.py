"""Hold a worker's reply against the facts: its form, its artifacts, the lines it names and the files it changed."""

from dataclasses import dataclass, field

from msgspec import structs

from ctxkit.agent.team.baselines import BASELINE, changed_since, diff_since, read_baseline
from ctxkit.agent.team.graph import artifact_name
from ctxkit.agent.team.handoffs import counter
from ctxkit.agent.team.ledger import locate
from ctxkit.agent.team.results import BadResult, Result, read_result
from ctxkit.agent.team.store import Location, RunFolder, Terms
from ctxkit.config.load import is_inside
from ctxkit.engine import Engine
from ctxkit.retrieve.scope import relative_path
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.phrases import printable, show, some_of, suggest
from ctxkit_indexers.source import path_filter

MOST_NAMED = 8
"""Of the faults, files or risks in one list, so that an outcome stays short."""


@dataclass(slots=True)
class Inspection:
    result: Result | None = None
    faults: list[str] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    """Of the artifacts, by name."""
    locations: list[Location] = field(default_factory=list)
    diff: str = ""


def inspect_reply(engine: Engine, folder: RunFolder, id: str, draft: str, reply: object) -> Inspection:
    """`draft` is the worker's folder within the run's."""
    state = folder.read()
    terms = state.jobs[id].terms
    try:
        result = read_result(reply, engine.config.team.summary_budget, counter(engine))
    except BadResult as error:
        return Inspection(faults=[str(error)])
    if result.status != "done":
        return Inspection(result, [f"the worker's status is {result.status}: {result.summary}"])
    found = Inspection()
    if terms.kind == "phase" and result.next and result.next not in state.phases:
        found.faults.append(f"next is {show(result.next)}, which is no phase. {suggest(result.next, state.phases)}")
    for given in dict.fromkeys([*terms.artifacts, *result.artifacts]):
        try:
            name = artifact_name(relative_path(engine.root, given).removeprefix(f"{folder.path}/{draft}/"))
            found.texts[name] = folder.text(f"{draft}/{name}")
        except CtxkitError as error:
            found.faults.append(str(error))
    result = structs.replace(result, artifacts=tuple(found.texts))
    if terms.kind == "judge":
        _inspect_findings(engine, terms, result, found)
    if terms.writes:
        result = _inspect_changes(engine, folder, id, terms, result, found)
    elif result.changed:
        found.faults.append("the result lists changed files, but this job may only read. Change none.")
    found.result, found.faults = result, list(dict.fromkeys(found.faults))
    return found


def _inspect_findings(engine: Engine, terms: Terms, result: Result, found: Inspection) -> None:
    if result.findings is None:
        found.faults.append("the result has no findings. Give [] if there are none.")
    if result.fixed.keys() != set(terms.rechecked):
        found.faults.append(f"fixed must have a verdict for just these: {', '.join(terms.rechecked) or 'none'}.")
    for claim in result.findings or ():
        try:
            found.locations.append(locate(engine, claim))
        except UsageError as error:
            found.faults.append(str(error))


def _inspect_changes(
    engine: Engine, folder: RunFolder, id: str, terms: Terms, result: Result, found: Inspection
) -> Result:
    """Returns the result with the files that really changed, and a risk for any that it did not own up to."""
    root = engine.root
    claimed = list(dict.fromkeys(relative_path(root, path) for path in result.changed))
    outside = [path for path in claimed if "\0" in path or not is_inside(root / path, root)]
    inside = [path for path in claimed if path not in outside and not path.startswith((".ctxkit/", ".git/"))]
    if not (baseline := read_baseline(folder, id)):
        found.faults.append("the record of the files before this job is gone, so its edits cannot be checked.")
        return result
    changed = changed_since(engine, baseline, folder.file(f"{id}/{BASELINE}").stat().st_mtime_ns, inside)
    found.faults += [f"{show(path)} is outside the repository. List only its own files." for path in outside]
    found.faults += [
        f"{show(path)} is listed as changed, but it did not change." for path in inside if path not in changed
    ]
    if terms.kind == "fix":
        found.diff = diff_since(engine, baseline, changed)
        found.faults += [] if found.diff else ["no code changed, so nothing was fixed."]
    in_scope = path_filter(terms.scope, ())
    surprises = {
        "These changed too, and it did not say so": changed - set(claimed),
        "These changed, and are outside its scope": {path for path in changed if not in_scope(path)},
    }
    risks = [f"{what}: {some_of(sorted(paths), MOST_NAMED)}" for what, paths in surprises.items() if paths]
    risks += [] if changed else ["It changed no file."]
    return structs.replace(result, changed=tuple(sorted(changed)), risks=(*result.risks, *map(printable, risks)))
