"""The fixed form of a worker's result: how a hand-off asks for it, and how a reply is read."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, BinaryIO, Literal

import msgspec
from msgspec import Meta, Struct

from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.formats import load_jsonc
from ctxkit_indexers.source import to_text

Severity = Literal["high", "medium", "low", "none"]

_MOST_CHARACTERS = 100_000
MOST_LINES_OF_A_FINDING = 40
"""A wider finding would agree with whatever another judge found nearby."""
_MOST_EVIDENCE = 600
_MOST_FINDINGS = 20
_FENCED = re.compile(r"^[ \t]*```(?:json)?[ \t]*\n(.*?)^[ \t]*```", re.DOTALL | re.MULTILINE | re.IGNORECASE)
_Name = Annotated[str, Meta(max_length=1000)]


class BadResult(CtxkitError):
    """The reply does not have the form. The message is for the worker's next attempt."""


class Claim(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What one judge says of one place. With the severity `none`, it says that the place is sound."""

    path: _Name
    line: Annotated[int, Meta(ge=1, le=10**8)]
    severity: Severity
    evidence: Annotated[str, Meta(pattern=r"\S", max_length=_MOST_EVIDENCE)]
    end_line: Annotated[int, Meta(ge=0, le=10**8)] = 0


class Result(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    status: Literal["done", "failed", "blocked"]
    summary: Annotated[str, Meta(pattern=r"\S")]
    artifacts: Annotated[tuple[_Name, ...], Meta(max_length=20)] = ()
    changed: tuple[_Name, ...] = ()
    risks: tuple[str, ...] = ()
    next: Annotated[str, Meta(max_length=64)] = ""
    findings: Annotated[tuple[Claim, ...], Meta(max_length=_MOST_FINDINGS)] | None = None
    """A judge must give it, so that a forgotten list does not pass for a clean review."""
    fixed: dict[str, bool] = {}
    """A judge's verdict on each finding that a fix was for."""


def reply_form(
    summary_budget: int,
    writes: bool | None = None,
    folder: str = "",
    artifacts: Sequence[str] = (),
    next: Sequence[str] = (),
) -> str:
    """`writes` is None outside a run, where only the task says whether to change files."""
    example: dict[str, object] = {"status": "done", "summary": "...", "artifacts": list(artifacts)}
    example |= {} if writes is False else {"changed": []}
    example |= {"risks": [], "next": next[0] if next else ""}
    notes = ["Change none of the repository's code." if writes is False else "List each file you edited in changed."]
    if artifacts:
        notes.append(f"First write {' and '.join(f'{folder}/{name}' for name in artifacts)}, in Markdown.")
    elif folder:
        notes.append(f"Put anything longer in Markdown files in {folder}/, and list their names in artifacts.")
    else:
        notes.append("Put anything longer in Markdown files, and list them in artifacts.")
    return _form(example, summary_budget, *notes, "next names the phase that should follow, if any.")


def judge_form(summary_budget: int, rechecked: Sequence[str] = ()) -> str:
    finding = {"path": "src/file.py", "line": 12, "end_line": 14, "severity": "high", "evidence": "..."}
    example: dict[str, object] = {"status": "done", "summary": "...", "findings": [finding]}
    notes = [
        f"Give at most {_MOST_FINDINGS} findings, or [] for none. Each names up to {MOST_LINES_OF_A_FINDING} lines "
        f"as they are on disk now. Its evidence says what goes wrong and when, in under {_MOST_EVIDENCE} characters.",
        'severity is "high", "medium" or "low", or "none" for a place that looks wrong and that you found to be sound.',
        "Change none of the repository's code.",
    ]
    if rechecked:
        example["fixed"] = dict.fromkeys(rechecked, False)
        notes.append("In fixed, give true for each finding that is now mended, and false for the others.")
    return _form(example, summary_budget, *notes)


def _form(example: Mapping[str, object], summary_budget: int, *notes: str) -> str:
    return (
        f"End with one JSON object of this form:\n{json.dumps(example)}\n"
        'status is "done", "failed", or "blocked" if a person must step in. '
        f"Keep summary and risks within {summary_budget} tokens. {' '.join(notes)}"
    )


def reply_from(source: BinaryIO) -> str:
    """No more is read than shows that a reply is too long."""
    return to_text(source.read(4 * _MOST_CHARACTERS + 8))


def read_result(reply: object, summary_budget: int, count: Callable[[str], int]) -> Result:
    """From a mapping, or from text that has the JSON object with any prose or code fence around it."""
    try:
        text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
        if len(text) > _MOST_CHARACTERS:
            raise BadResult(f"the result is over {_MOST_CHARACTERS:,} characters. Put long text in an artifact.")
        # Through bytes, which replaces the halves of surrogate pairs that JSON allows and no file can hold.
        data = json.dumps(_tidied(_object_in(text)), ensure_ascii=False).encode(errors="replace")
        result = msgspec.json.decode(data, type=Result, strict=False)
    except (ValueError, TypeError, RecursionError) as error:
        raise BadResult(f"the result is malformed ({str(error)[:200]}). Reply in the form that is asked for.") from None
    if (tokens := count("\n".join([result.summary, *result.risks]))) > summary_budget:
        raise BadResult(f"the summary and risks take {tokens:,} tokens, and the limit is {summary_budget}. Cut them.")
    return result


def _object_in(text: str) -> Any:
    """The last fenced block that is an object, or else from the last line that opens one."""
    text = text.replace("\r\n", "\n")
    fenced = [block for block in _FENCED.findall(text) if block.lstrip().startswith("{")]
    starts = [found.start() for found in re.finditer(r"^\{", text, re.MULTILINE)]
    if "{" not in text:
        raise ValueError("it has no JSON object")
    end = text.rfind("}") + 1 or len(text)
    for candidate in [*fenced[-1:], *(text[start:end] for start in starts[-1:])]:
        try:
            return load_jsonc(candidate)
        except ValueError:
            continue
    return load_jsonc(text[text.index("{") : end])


def _tidied(value: Any) -> Any:
    """Models write null for what they leave out, and capitals where they please."""
    if isinstance(value, list):
        return [_tidied(item) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {key: str(value[key]).strip().lower() for key in ("status", "severity") if key in value}
    return {key: _tidied(item) for key, item in (value | lowered).items() if item is not None}
