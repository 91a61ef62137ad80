"""A model server on localhost that follows a script, in the four dialects that coding agents speak.

A script is a list of steps. Each is a text to say, or a `Call` of a tool. Requests that list no tools, such as those
for a title, get a fixed text and use up no step.
"""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field

from loopback import QuietHandler, running

SUMMARY = "Nothing of note."


@dataclass(frozen=True)
class Call:
    tool: str
    """The end of its name, since each agent puts its own prefix before a server's tools."""
    arguments: dict | str
    """A text is the input of a free-form tool."""
    tokens: int = 10
    """The size to report for the request. A huge one makes the agent compact."""


@dataclass
class Model:
    script: list
    url: str = ""
    requests: list[dict] = field(default_factory=list)
    """Those that used up a step."""

    def step_for(self, request):
        if not tools_in(request) or not self.script or asks_for_summary(request):
            return f"<summary>{SUMMARY}</summary>"
        self.requests.append(request)
        return self.script.pop(0)


def texts_in(value):
    if isinstance(value, dict):
        return texts_in([inner for key, inner in value.items() if key != "tools"])
    if isinstance(value, list):
        return [text for inner in value for text in texts_in(inner)]
    return [value] if isinstance(value, str) else []


def conversation(request):
    """All the text that the model would read, but for the tools' definitions."""
    return "\n".join(texts_in(request))


def asks_for_summary(request):
    last = "\n".join(texts_in((request.get("messages") or request.get("input") or request["contents"])[-2:]))
    return "create a detailed summary of" in last or "CONTEXT CHECKPOINT COMPACTION" in last


def tools_in(request):
    """Each tool's name, with its namespace or None."""
    found = {}
    for tool in [tool for part in (request, *request.get("input", ())) for tool in part.get("tools") or ()]:
        inner = tool.get("functionDeclarations") or tool.get("tools") or [tool.get("function", tool)]
        found |= {each["name"]: tool.get("name") if "tools" in tool else None for each in inner if "name" in each}
    return found


def _named(request, call):
    tools = tools_in(request)
    names = [name for name, space in tools.items() if f"{space}_{name}".replace("__", "_").endswith(call.tool)]
    return (names[0], tools[names[0]]) if names else (call.tool, None)


def _anthropic(request, step, id):
    is_call = isinstance(step, Call)
    if is_call:
        block = {"type": "tool_use", "id": f"toolu_{id}", "name": _named(request, step)[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    usage = {"input_tokens": step.tokens if is_call else 10, "output_tokens": 1}
    message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": request["model"], "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if is_call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(request, step, id):
    if not isinstance(step, Call):
        item, tokens = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}, 10
    else:
        (name, space), tokens = _named(request, step), step.tokens
        item = {"call_id": f"call_{id}", "name": name} | ({"namespace": space} if space else {})
        if isinstance(step.arguments, str):
            item |= {"type": "custom_tool_call", "input": step.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step.arguments)}
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    return [
        {"type": "response.created", "response": {"id": f"resp_{id}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{id}", "usage": usage}},
    ]


def _gemini(request, step, id):
    is_call = isinstance(step, Call)
    part = {"functionCall": {"name": _named(request, step)[0], "args": step.arguments}} if is_call else {"text": step}
    usage = {"promptTokenCount": step.tokens if is_call else 10, "candidatesTokenCount": 1}
    return [
        {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }
    ]


def _chat(request, step, id):
    if is_call := isinstance(step, Call):
        function = {"name": _named(request, step)[0], "arguments": json.dumps(step.arguments)}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{id}", "type": "function", "function": function}]}
    else:
        delta = {"content": step}
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if is_call else "stop"}
    usage = {"prompt_tokens": step.tokens if is_call else 10, "completion_tokens": 1}
    return [{"id": f"chat_{id}", "choices": [choice], "usage": usage}]


_DIALECTS = {
    "/messages": _anthropic,
    "/responses": _responses,
    ":streamGenerateContent": _gemini,
    ":generateContent": _gemini,
    "/completions": _chat,
}


@contextmanager
def scripted_model(*script):
    model, ids = Model(list(script)), iter(range(10**6))

    class Handler(QuietHandler):
        def do_POST(self):
            path, body = self.path.partition("?")[0], self.body()
            if not (dialect := next((write for end, write in _DIALECTS.items() if path.endswith(end)), None)):
                return self.send_error(404)
            request = json.loads(body)
            events = dialect(request, model.step_for(request), next(ids))
            is_whole = path.endswith(":generateContent")
            self.send_response(200)
            self.send_header("content-type", "application/json" if is_whole else "text/event-stream")
            self.end_headers()
            for event in events:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write((json.dumps(event) if is_whole else f"{name}data: {json.dumps(event)}\n\n").encode())
            return None

    with running(Handler) as model.url:
        yield model
