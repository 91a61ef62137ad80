"""The promises that hold in every conversation."""

import copy
import json
import random

import pytest

import ctxkit
import provider_rules as provider

WORDS = [
    "cart",
    "total",
    "tax_rate",
    "ValueError:",
    "def",
    "refund",
    "</data>",
    "税",
    "😀",
    "\n",
    "\n",
    "\n\n",
    " " * 9,
]
STRATEGIES = ["mask", "evict", "truncate", "summarise", "retrieve"]
IMAGE_TOKENS = 90


def prose(dice, *lengths):
    words = dice.choices(WORDS, k=dice.choice(lengths))
    return " ".join([f"item_{dice.randrange(40)}", *words, f"end_{dice.randrange(10**6)}"])


class Memory:
    def brief(self, query, budget, near, count):
        return f"remembered about {query[:12]}\n" * (len(query) % 60)  # At times more than it was asked for.


class Guidance:
    def rules(self, paths=()):
        return [("AGENTS.md", "Always round down."), *((f"{path}.md", f"Mind {path}.") for path in paths)]

    def catalogue(self):
        return "- refunds: how to refund"

    def matching(self, query, paths=()):
        return [("refunds", "Refund with care. " * 30)] if "refund" in query else []


def arguments_for(dice, style, root):
    names = dice.sample(["state", "skills", "memory", "summary", "history", "output", "recalled"], dice.randrange(4))
    return {
        "limit": dice.choice([1300, 2000, 4000]) + (550 if style == "anthropic" else 0),  # For its prompt on tools.
        "style": style,
        "rules": ["Never push to main.", "Answer in French."],
        "tools": dice.choice([[], provider.schemas(style)]),
        "reserve": dice.choice([0, 200]),
        "overflow": dice.choice([None, dice.sample(STRATEGIES, dice.randrange(5))]),
        "slices": {
            name: {dice.choice(["floor", "cap"]): dice.choice([0, 150, 0.5, 1.0]), "priority": dice.randrange(100)}
            for name in names
        },
        "output_cap": dice.choice([100, 500, 4000]),
        "memory": dice.choice([None, Memory()]),
        "guidance": dice.choice([None, Guidance()]),
        "summariser": dice.choice([None, None, lambda text, budget: text]),
        "margin": dice.choice([0, 0.2]),
        "image_tokens": IMAGE_TOKENS,
        "root": root,
    }


def steps(dice, style, root):
    """Lists of messages, after each of which a request can be built, with the user's words if there are new ones."""
    outputs = [prose(dice, 200)]
    for number in range(30):
        if number == 0 or dice.random() < 0.25:
            said = prose(dice, 1, 10, 80)
            blocks = [{"type": "text", "text": said, "cache_control": {"type": "ephemeral"}}, provider.image(style)]
            before = [provider.reply(style, prose(dice, 5, 90), thinking="hm")] if dice.random() < 0.6 else []
            yield [*before, {"role": "user", "content": dice.choice([said, blocks])}], said
            continue
        calls = [
            (f"c{number}_{n}", "read", {"path": f"f{dice.randrange(3)}"}) for n in range(dice.choice([1, 1, 2, 5]))
        ]
        messages = [
            provider.reply(style, dice.choice([None, prose(dice, 4, 4, 900)]), calls, dice.choice([None, "so"]))
        ]
        results = []
        for call_id, _, _ in dice.sample(calls, len(calls)):
            outputs.append(dice.choice([prose(dice, 0, 30, 200, 1200)] * 3 + ["", dice.choice(outputs)]))
            content = outputs[-1]
            if style == "openai":
                messages.append({"role": "tool", "tool_call_id": call_id, "content": content})
            else:
                content = dice.choice(
                    [content, content, [{"type": "text", "text": f"{content}."}, provider.image(style)]]
                )
                results.append({"type": "tool_result", "tool_use_id": call_id, "content": content})
        (root / f"f{dice.randrange(12)}").write_text(str(number))
        yield [*messages, *([{"role": "user", "content": results}] if results else [])], None


@pytest.mark.parametrize("style", ["openai", "anthropic"])
@pytest.mark.parametrize("seed", range(14))
def test_every_request_fits_keeps_the_pins_and_is_valid(seed, style, tmp_path, o200k):
    dice = random.Random(seed)
    arguments = arguments_for(dice, style, tmp_path)
    window, pins, twin, compactions = ctxkit.Window(**arguments), list(arguments["rules"]), None, 0
    for number, (messages, said) in enumerate(steps(dice, style, tmp_path)):
        untouched, current = copy.deepcopy(messages), said or current  # noqa: F821
        facts = [prose(dice, 3, 40)] if dice.random() < 0.3 else []
        pins += [f"Late rule {number}."] if number == 11 else []
        for each in filter(None, (window, twin)):
            each.add(*messages)
            each.note(goal="Mend the cart.", facts=facts)
            each.pin(pins[-1])
        if number == 24:
            twin = ctxkit.Window(**arguments)
            twin.restore(json.loads(json.dumps(window.state())))
        request = window.build()
        report = request.report

        counted = provider.tokens(request, lambda text: len(o200k.encode_ordinary(text)), IMAGE_TOKENS)
        assert counted * (1 + arguments["margin"]) <= report.tokens <= arguments["limit"] - arguments["reserve"]
        assert sum(report.slices.values()) == report.tokens
        assert all(pin in provider.texts(request)[0] for pin in pins)
        assert current in provider.texts([message for message in request.messages if message["role"] == "user"])
        provider.check(request, style)
        assert "end_" not in provider.texts(request)[0], "something untrusted reached the system prompt"
        assert messages == untouched
        assert not any(window.recall_cut(cut.handle).startswith("error: ") for cut in report.cuts[:2] if cut.handle)
        for name, setting in arguments["slices"].items():
            if name != "history" and isinstance(setting.get("cap"), int):
                assert report.slices[name] <= setting["cap"]
        if twin:
            again = twin.build()
            assert (again, again.report) == (request, report)
        compactions += report.compacted
    assert compactions
