"""The loop behind `ctxkit ask`, written to be copied. Any client will do in place of `chat`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import ctxkit
from ctxkit.agent.chat import Chat
from ctxkit.pack.frame import read_opening
from ctxkit_indexers.errors import CtxkitError

if TYPE_CHECKING:
    from ctxkit.api.repository import Repository

RULES = """\
Answer the question about this repository from its code alone. Use the tools to read what you lack.
Cite the lines behind each claim as path:line or path:first-last. If the code does not say, say so. Be brief."""
TOOLS = ("pack", "search", "symbol", "outline", "read", "diff")
MARGIN = 0.25
"""The model's tokenizer and chat template are unknown here."""


@dataclass(frozen=True, slots=True)
class CitedAnswer:
    text: str
    citations: tuple["Citation", ...]
    steps: int
    tokens: int


def ask(
    question: str,
    repo: "ctxkit.Repository",
    chat: Chat,
    limit: int,
    reserve: int,
    warn: Callable[[str], None],
    rules: str = RULES,
    more_tools: Sequence[tuple[dict[str, Any], Callable[..., str]]] = (),
    add_code: bool = True,
    **bounds: Any,
) -> CitedAnswer:
    """Of the model's `limit`, `reserve` is for each reply. `bounds` go to the guard, which may raise `ctxkit.Stop`.

    `more_tools` are schemas with their functions. Without `add_code`, the question must bring its own code.
    """
    tools = ctxkit.Tools(repo, max_budget=min(limit // 5, 3000))  # Within the window's cap on an output.
    schemas = [tool for tool in tools.schemas("openai") if tool["function"]["name"] in TOOLS]
    schemas += [schema for schema, _ in more_tools]
    functions = {schema["function"]["name"]: function for schema, function in more_tools}
    source: dict[str, Any] = {"repo": repo} if add_code else {"root": repo.root}
    # No `recall_cut` tool: whatever is cut can be read again from the repository.
    window = ctxkit.Window(
        limit, rules=rules, tools=schemas, reserve=reserve, margin=MARGIN, recall_cut=False, **source
    )
    window.add(question)

    def execute(name: str, arguments: dict[str, Any]) -> str:
        return functions[name](**arguments) if name in functions else tools.call(name, arguments)

    def ask_model() -> dict[str, Any]:
        request = window.build()
        for warning in request.report.warnings:
            warn(warning)
        response = chat.complete(**request, max_tokens=reserve)
        if 0 < ((response.get("usage") or {}).get("prompt_tokens") or 0) < request.report.tokens / 2:
            warn("the server read under half of the request. Check that its model takes tools, and has this window.")
        # What was sent goes with the response, so that a resumed run can check citations too.
        return response | {"sent": request["messages"]}

    with ctxkit.Guard(schemas, execute, window=window, prompt=rules, repo=repo, **bounds) as guard:
        for warning in guard.warnings:
            warn(warning)
        while True:
            response = guard.step(ask_model)
            choice = response["choices"][0]
            text, calls = choice["message"].get("content") or "", choice["message"].get("tool_calls")
            if not calls:
                break
            window.add({"role": "assistant", "content": text, "tool_calls": calls})
            for call in calls:
                result = guard.call(call["function"]["name"], call["function"]["arguments"])
                window.add_result(call["id"], result, error=result.startswith("error: "))

    if choice.get("finish_reason") == "length":
        warn(f"the answer was cut at {reserve} tokens. Raise the reserve.")
    return CitedAnswer(text, check_citations(text, response["sent"], repo), guard.spent.steps, guard.spent.tokens)


# Find an answer's citations, and check each against the lines that the model was sent.

_Line = tuple[str, int, str]
"""A path, a line's number and its text."""

_LINES = r":L?(\d{1,9})(?:[-–]L?(\d{1,9}))?"
# A path that was not sent needs an extension or a folder, or a time of day would be a citation.
_OTHER_PATH = r"[\w./@+-]*(?:\.[^\W\d]\w*|/[\w-]+)"
_URL = re.compile(r"\w://\S+")
_MARKER = re.compile(r"(@\d*@) (\d{1,9})(?:-(\d{1,9}))?(?: .*)?")
_WHOLE_FILE = 10**7


@dataclass(frozen=True, slots=True)
class Citation:
    path: str
    start_line: int
    end_line: int
    shown: bool
    """Whether the model was sent these lines as they are on disk now. Not whether they bear out the claim."""


def check_citations(answer: str, messages: Sequence[Mapping[str, Any]], repo: "Repository") -> tuple[Citation, ...]:
    sent = {line for message in messages if message["role"] != "assistant" for line in _lines(_text(message))}
    known = sorted({path for path, _, _ in sent}, key=len, reverse=True)
    pattern = rf"(?<![\w./@+-])(?:\./)?({'|'.join([*map(re.escape, known), _OTHER_PATH])}){_LINES}"
    places = dict.fromkeys(
        (path, int(start), int(end or start)) for path, start, end in re.findall(pattern, _URL.sub("", answer))
    )
    return tuple(Citation(*place, place[0] in known and _was_sent(*place, sent, repo)) for place in places)


def _was_sent(path: str, start: int, end: int, sent: set[_Line], repo: "Repository") -> bool:
    """By text as well as number, since a window may cut an excerpt's middle and a file may change."""
    try:
        now = [line for line in _lines(repo.read(path, start, end, budget=_WHOLE_FILE).text) if start <= line[1] <= end]
    except CtxkitError:
        return False
    written = {line for line in now if line[2].strip()}  # Packs leave out the blank lines between definitions.
    return bool(written) and len(now) == end - start + 1 and written <= sent


def _text(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)


def _lines(text: str) -> Iterator[_Line]:
    """Read ctxkit's frames, in either format. A frame's content never holds its own marker or closing line."""
    rows = iter(text.split("\n"))
    for row in rows:
        if not (opening := read_opening(row)):
            continue
        path, tag = opening
        closing = f"</{tag}>" if tag else re.sub("[^`].*", "", next(rows, ""))
        marker, numbers = None, iter(range(0))
        for inner in rows:
            if inner == closing:
                break
            if (found := _MARKER.fullmatch(inner)) and marker in (None, found[1]):
                marker, numbers = found[1], iter(range(int(found[2]), int(found[3] or found[2]) + 1))
            elif number := next(numbers, None):
                yield path, number, inner
