"""The adapters' examples in docs/frameworks.md, each in its framework's own loop with a scripted model."""

import functools
import json
import re

import pytest

import ctxkit
from samples import PROJECT, write_files

EXAMPLES = re.findall(r"```python\n(.*?)```", (PROJECT / "docs" / "frameworks.md").read_text("utf-8"), re.DOTALL)
TASK, RULE, LIMIT = "Where is the tax rounded? Never edit the ledger.", "Cite path:line.", 8000
CALLS = [
    ("read", {"path": "shop/money.py"}),
    *(("log", {"day": day}) for day in range(8)),
    ("recall_cut", {"handle": "h4"}),
    ("remember", {"text": "The ledger closes on Fridays."}),
]


def log(day: int) -> str:
    """One day's log."""
    return "\n".join(f"day {day} order {number} was paid in full" for number in range(150))


def example(word, window):
    exec(next(each for each in EXAMPLES if word in each), names := {})
    names[word] = functools.partial(names[word], **window)
    return names["answer"]


def with_openai_agents(repo, memory, seen, script, **window):
    import agents
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

    def respond(call):
        items = [str(item.get("content") or item.get("output") or item.get("arguments")) for item in call.input]
        seen.append([call.system_instructions, *items])
        if (step := len(seen) - 1) == len(script):
            return [assistant_message("Done.")]
        return [function_call(*script[step], call_id=f"c{step}")]

    agents.set_tracing_disabled(True)
    model = ScriptedModel([ModelStep(responder=respond) for _ in range(len(script) + 1)])
    agent = agents.Agent("coder", instructions=RULE, model=model, tools=[agents.function_tool(log)])
    return example("CtxkitFilter", window)(agent, repo, memory, TASK)


def with_langchain(repo, memory, seen, script, **window):
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    class Scripted(BaseChatModel):
        _llm_type = property(lambda self: "scripted")

        def bind_tools(self, tools, **_):
            return self

        def _generate(self, messages, *_, **__):
            seen.append([str(message.text) for message in messages])
            calls = [{"id": f"c{len(seen)}", "name": n, "args": a} for n, a in script[len(seen) - 1 : len(seen)]]
            return ChatResult(generations=[ChatGeneration(message=AIMessage("Done.", tool_calls=calls))])

    return example("CtxkitMiddleware", window)(Scripted(), [log], repo, memory, TASK)


def with_pydantic_ai(repo, memory, seen, script, **window):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def respond(messages, info):
        seen.append([info.instructions, *(str(getattr(p, "content", "")) for each in messages for p in each.parts)])
        calls = [ToolCallPart(name, json.dumps(given)) for name, given in script[len(seen) - 1 : len(seen)]]
        return ModelResponse(calls or [TextPart("Done.")])

    return example("CtxkitCapability", window)(
        Agent(FunctionModel(respond), instructions=RULE, tools=[log]), repo, memory, TASK
    )


@pytest.fixture(
    params=[
        pytest.param(with_openai_agents, marks=pytest.mark.needs("agents")),
        pytest.param(with_langchain, marks=pytest.mark.needs("langchain")),
        pytest.param(with_pydantic_ai, marks=pytest.mark.needs("pydantic_ai")),
    ]
)
def run(request, monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    return request.param


@pytest.mark.filterwarnings("ignore:ctxkit")
def test_an_agent_gets_the_window_the_tools_and_the_memory(run, shop, tmp_path, o200k):
    with ctxkit.Memory(shop, path=tmp_path / "memory.sqlite") as memory:
        memory.remember("The tax is rounded once, by order of the auditor.")
        seen = []
        assert run(shop, memory, seen, CALLS) == "Done."
        assert "Fridays" in memory.recall("When does the ledger close?")[0].text
    requests = ["\n".join(each) for each in seen]
    assert "auditor" in requests[0] and "shop/tax.py" in requests[0] and "def round_cents" in requests[1]
    assert sum(len(o200k.encode_ordinary(log(day))) for day in range(8)) > LIMIT
    for texts, request in zip(seen, requests, strict=True):
        assert texts[0].count(RULE) == 1 and TASK in texts and len(o200k.encode_ordinary(request)) <= LIMIT
    assert log(0) not in requests[-3] and any(text.startswith(log(0)[:500]) for text in seen[-2])


@pytest.mark.filterwarnings("ignore:ctxkit")
def test_the_model_can_load_a_skill(run, shop, tmp_path):
    skill = "---\nname: release\ndescription: Publish a version.\n---\nSign the tag with the blue pen.\n"
    guidance = ctxkit.Guidance(write_files(tmp_path, {".claude/skills/release/SKILL.md": skill}))
    script, seen = [("load_skill", {"name": "relaese"}), ("load_skill", {"name": "release"})], []
    assert run(shop, None, seen, script, guidance=guidance, load_skill=True) == "Done."
    _, refused, loaded = ("\n".join(each) for each in seen)
    assert "error: there is no skill 'relaese'" in refused and "blue pen" not in refused
    assert "The skill release is loaded." in loaded and "blue pen" in loaded
