"""The loop behind `ctxkit ask`, written to be copied. Any client will do in place of `chat`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import ctxkit
from ctxkit.agent.chat import Chat
from ctxkit.agent.citations import Citation, check_citations

RULES = """\
Answer the question about this repository from its code alone. Use the tools to read what you lack.
Cite the lines behind each claim as path:line or path:first-last. If the code does not say, say so. Be brief."""
TOOLS = ("pack", "search", "symbol", "outline", "read", "diff")
MARGIN = 0.25
"""The model's tokenizer and chat template are unknown here."""


@dataclass(frozen=True, slots=True)
class CitedAnswer:
    text: str
    citations: tuple[Citation, ...]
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
