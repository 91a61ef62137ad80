"""An agent for asyncio that streams its replies from OpenAI's Responses API, and runs each step's calls at once."""

import asyncio

from openai import AsyncOpenAI

import ctxkit.aio


def show(event):
    if event.type == "response.output_text.delta":
        print(event.delta, end="")


async def answer(question):
    with ctxkit.open("datasets/shop") as repo:
        tools = ctxkit.Tools(repo)
        window = ctxkit.Window(32_000, style="openai-responses", tools=tools.schemas("openai-responses"))
        window.add(question)

        def execute(name, arguments):
            return window.recall_cut(arguments) if name == "recall_cut" else tools.call(name, arguments)

        async with AsyncOpenAI(max_retries=0) as client, ctxkit.aio.AsyncGuard(window.tools, execute) as guard:
            while True:
                response = await guard.step(
                    lambda: client.responses.create(model="my-model", stream=True, **window.build()), on_event=show
                )
                window.add(response)
                calls = [item for item in response["output"] if item["type"] == "function_call"]
                if not calls:
                    return response
                results = await asyncio.gather(*(guard.call(call["name"], call["arguments"]) for call in calls))
                for call, result in zip(calls, results, strict=True):
                    window.add_result(call["call_id"], result)


if __name__ == "__main__":
    asyncio.run(answer("Where are amounts rounded?"))
