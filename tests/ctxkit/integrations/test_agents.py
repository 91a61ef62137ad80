"""The adapters' examples in docs/frameworks.md, each in its framework's own loop with a scripted model."""

import asyncio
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


@pytest.fixture
def untraced(monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")


@pytest.fixture(
    params=[
        pytest.param(with_openai_agents, marks=pytest.mark.needs("agents")),
        pytest.param(with_langchain, marks=pytest.mark.needs("langchain")),
        pytest.param(with_pydantic_ai, marks=pytest.mark.needs("pydantic_ai")),
    ]
)
def run(request, untraced):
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


ASKED, SHOT, LONG = "https://images.invalid/asked.png", "https://images.invalid/shot.png", log(0) * 6
"""The scripted models fetch nothing."""


async def streamed_by_openai_agents(repo, seen):
    import agents
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

    from ctxkit.integrations.openai_agents import CtxkitFilter

    def look():
        return [agents.ToolOutputText(text=LONG), agents.ToolOutputImage(image_url=SHOT)]

    def respond(call):
        seen.append(str(call.input))
        return [assistant_message("Done.") if seen[1:] else function_call("look", {}, call_id="c")]

    agents.set_tracing_disabled(True)
    model = ScriptedModel([ModelStep(responder=respond) for _ in range(2)])
    agent = agents.Agent("coder", model=model, tools=[agents.function_tool(look)])
    content = [{"type": "input_text", "text": TASK}, {"type": "input_image", "image_url": ASKED}]
    config = agents.RunConfig(call_model_input_filter=CtxkitFilter(repo, 30_000))
    run = agents.Runner.run_streamed(agent, [{"role": "user", "content": content}], run_config=config)
    events = [event.data async for event in run.stream_events() if event.type == "raw_response_event"]
    return "".join(event.delta for event in events if event.type == "response.output_text.delta")


async def streamed_by_langchain(repo, seen):
    from langchain.agents import create_agent
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessageChunk
    from langchain_core.outputs import ChatGenerationChunk

    from ctxkit.integrations.langchain_agents import CtxkitMiddleware

    def look():
        """Take a screenshot."""
        return [{"type": "text", "text": LONG}, {"type": "image", "url": SHOT}]

    class Scripted(BaseChatModel):
        _llm_type = property(lambda self: "scripted")

        def bind_tools(self, tools, **_):
            return self

        def _generate(self, *_, **__):
            pytest.fail("the reply was not streamed")

        def _stream(self, messages, *_, **__):
            seen.append(str([message.content for message in messages]))
            call = AIMessageChunk("", tool_call_chunks=[{"id": "c", "name": "look", "args": "{}", "index": 0}])
            for chunk in map(AIMessageChunk, ["Do", "ne."]) if seen[1:] else [call]:
                yield ChatGenerationChunk(message=chunk)

    agent = create_agent(Scripted(), [look], middleware=[CtxkitMiddleware(repo, 30_000)])
    asked = {"role": "user", "content": [{"type": "text", "text": TASK}, {"type": "image", "url": ASKED}]}
    chunks = agent.astream({"messages": [asked]}, stream_mode="messages")
    return "".join([chunk.text async for chunk, _ in chunks if isinstance(chunk, AIMessageChunk)])


async def streamed_by_pydantic_ai(repo, seen):
    from pydantic_ai import Agent, ImageUrl
    from pydantic_ai.models.function import DeltaToolCall, FunctionModel

    from ctxkit.integrations.pydantic_ai import CtxkitCapability

    def look():
        return [LONG, ImageUrl(SHOT)]

    async def respond(messages, info):
        seen.append(str([getattr(part, "content", "") for each in messages for part in each.parts]))
        for piece in ["Do", "ne."] if seen[1:] else [{0: DeltaToolCall("look", "{}")}]:
            yield piece

    agent = Agent(FunctionModel(stream_function=respond), tools=[look])
    async with agent.run_stream([TASK, ImageUrl(ASKED)], capabilities=[CtxkitCapability(repo, 30_000)]) as run:
        return "".join([text async for text in run.stream_text(delta=True)])


@pytest.mark.filterwarnings("ignore:ctxkit")
@pytest.mark.usefixtures("untraced")
@pytest.mark.parametrize(
    "streamed",
    [
        pytest.param(streamed_by_openai_agents, marks=pytest.mark.needs("agents")),
        pytest.param(streamed_by_langchain, marks=pytest.mark.needs("langchain")),
        pytest.param(streamed_by_pydantic_ai, marks=pytest.mark.needs("pydantic_ai")),
    ],
)
def test_a_streamed_run_keeps_its_images_when_their_text_is_cut(streamed, shop):
    seen = []
    assert asyncio.run(streamed(shop, seen)) == "Done."
    first, second = seen
    assert "shop/tax.py" in first and first.count(ASKED) == second.count(ASKED) == second.count(SHOT) == 1
    assert "Cut here" in second and len(second) - len(first) < len(LONG) * 0.6
