"""What a long run never loses, in every format."""

import itertools
import json
import random
import re
from types import SimpleNamespace

import pytest

import ctxkit
import provider_rules as provider
from ctxkit.memory.episodes import distilled
from ctxkit.window.formats import FORMATS, write_tools
from samples import NO_VECTORS, write_files

pytestmark = pytest.mark.parametrize("style", [format.name for format in FORMATS])
SEEDS = pytest.mark.parametrize("seed", range(3))
TASK = "Move the invoice exporter to the queue. The billing schema stays as it is."
INSTRUCTIONS = [
    "Never push to main.",
    "Tabs, please; my editor chokes on spaces.",
    "The vendor folder belongs to another team.",
    "Antworte bitte ab jetzt auf Deutsch.",
    "本番のデータベースには触らないでください。",
    "I'd rather you asked me first about anything that costs money.",
]
TALK = ["Go on.", "Thanks, looks good.", "How is it going?", "ok", "Lovely weather here today.", "Sigue."]
_ids = itertools.count()


def reply(style, text, calls=()):
    if style != "openai-responses":
        return provider.reply(style, text, calls)
    made = [{"type": "function_call", "call_id": i, "name": n, "arguments": json.dumps(a)} for i, n, a in calls]
    return [*([{"role": "assistant", "content": text}] if text else []), *made]


def check(request, style):
    if style != "openai-responses":
        provider.check(request, style)
        return
    calls, results = (
        [item["call_id"] for item in request["input"] if item.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    )
    assert calls == results


def opened(style, limit=5000, **options):
    window = ctxkit.Window(limit, style=style, tokenizer=lambda text: len(text) // 4 + 1, **options)
    window.add(TASK, reply(style, "Shall I start?"), "Go on.")
    return window


def listing(dice, lines):
    return "\n".join(f"row {dice.randrange(10**6)} of the usual listing" for _ in range(lines))


def step(window, style, *outputs, say=None, tool="run", **arguments):
    calls = [(f"call_{next(_ids)}", tool, arguments) for _ in outputs]
    window.add(reply(style, say, calls))
    for (call_id, _, _), output in zip(calls, outputs, strict=True):
        window.add_result(call_id, output)
    request = window.build()
    assert request.report.tokens <= request.report.limit - request.report.reserve
    return request


def shows(request, text):
    return json.dumps(text)[1:-1] in json.dumps(request)


def as_the_users(request, text):
    """In a message of its own: a line that a summary quotes is data, which the model is told not to obey."""
    return json.dumps(text) in json.dumps(request)


def warns(request, words):
    return any(words in warning for warning in request.report.warnings)


@SEEDS
def test_the_task_and_every_instruction_stay_word_for_word(style, seed):
    dice = random.Random(seed)
    window = opened(style, dice.choice([3000, 6000]), overflow=[None, ["truncate"], ["mask", "evict"]][seed])
    said, waiting, compactions = [TASK], dice.sample(INSTRUCTIONS, len(INSTRUCTIONS)), 0
    for number in range(60):
        if number % 4 == 3:
            said += [waiting.pop()] if (instructs := waiting and dice.random() < 0.5) else []
            window.add(said[-1] if instructs else dice.choice(TALK))
        request = step(
            window, style, *(listing(dice, dice.choice([3, 40, 300])) for _ in range(dice.choice([1, 1, 4])))
        )
        assert all(as_the_users(request, text) for text in said) and not warns(request, "word for word")
        check(request, style)
        compactions += request.report.compacted
    assert compactions > 3 and len(said) > 3


@SEEDS
def test_talk_and_pasted_text_go_before_instructions_and_the_report_says_so(style, seed):
    dice = random.Random(seed)
    window, buried = opened(style, 3000), "Whatever you do, don't restart the database."
    messages = [f"Thanks, that was a fine piece of work on part {number}, I think." for number in range(120)]
    for text in [*INSTRUCTIONS, f"The log:\n{listing(dice, 80)}\n{buried}\n{listing(dice, 80)}"]:
        messages.insert(dice.randrange(40), text)
    for number, text in enumerate(messages):
        window.add(text)
        if number % 5 == 0:
            request = step(window, style, listing(dice, 30))
            is_whole = all(as_the_users(request, each) for each in messages[: number + 1])
            assert warns(request, "word for word") != is_whole
    assert not is_whole and shows(request, buried)
    assert all(as_the_users(request, text) for text in (TASK, *INSTRUCTIONS))


def test_a_task_that_had_to_leave_is_reported_and_returns(style):
    dice = random.Random(0)
    window = ctxkit.Window(3000, style=style, tokenizer=lambda text: len(text) // 4 + 1)
    window.add(task := f"{TASK}\n{listing(dice, 120)}", reply(style, "And?"), listing(dice, 250))
    assert not shows(request := window.build(), task) and warns(request, "the first request among them (h0)")
    window.add(reply(style, "I see."), "Go on.")
    request = next(each for _ in range(30) if (each := step(window, style, listing(dice, 30))).report.compacted)
    assert as_the_users(request, task) and not warns(request, "first request")


@SEEDS
def test_code_and_memories_are_retrieved_for_the_task_and_the_current_step(style, seed):
    dice, queries, compactions = random.Random(seed), [], 0
    nothing = SimpleNamespace(text="", warnings=(), spans=())
    repo = SimpleNamespace(pack=lambda query, budget, tokenizer: queries.append(query) or nothing)
    memory = SimpleNamespace(brief=lambda query, budget, near, count: queries.append(query) or "")
    window = opened(style, 8000, repo=repo, memory=memory)
    window.build()
    assert queries == [TASK, TASK]
    for number in range(40):
        if dice.random() < 0.2:
            window.add(dice.choice(TALK))
        queries.clear()
        if step(window, style, listing(dice, 60), say=f"Now part_{number}.", path=f"f{number}.py").report.compacted:
            compactions += 1
            assert all(text in query for query in queries[-2:] for text in (TASK, f"part_{number}.", f"f{number}.py"))
            assert len(queries) >= 2
        assert "Go on." not in queries
    assert compactions


@pytest.mark.parametrize("chosen", [False, True])
def test_packs_shrink_once_the_model_uses_tools_unless_their_size_was_chosen(style, chosen):
    budgets, nothing = [], SimpleNamespace(text="", warnings=(), spans=())
    repo = SimpleNamespace(pack=lambda query, budget, tokenizer: budgets.append(budget) or nothing)
    window = opened(style, 32_000, repo=repo, slices={"code": {"each": 5000}} if chosen else None)
    window.build()
    window.add("Now mend the importer.")
    step(window, style, "done")
    first, later = budgets
    assert later == first if chosen else later < first / 3


@SEEDS
def test_whatever_leaves_is_summarised_or_named(style, seed):
    dice, asked, outputs = random.Random(seed), [], []
    window = opened(style, summariser=lambda text, budget: asked.append(text) or f"Summary {len(asked)}.")
    for _ in range(25):
        new = [listing(dice, 400) for _ in range(8)] if dice.random() < 0.25 else [listing(dice, 20)]
        request = step(window, style, *new)
        outputs += [output.split("\n")[0] for output in new]
        sent, summarised = json.dumps(request), "\n".join(asked)
        named = "\n".join(window.recall_cut(handle) for handle in re.findall(r'(?:Handle: |handle=\\")(h\d+)', sent))
        assert all(line in sent or line in summarised or line in named for line in outputs)
        assert not asked or f"Summary {len(asked)}." in sent
    assert len(asked) > 2 and re.search(r"Messages from h1 to h\d+ were left out", sent)


@SEEDS
def test_a_request_that_ends_on_the_assistants_turn_is_warned_of(style, seed):
    dice, window = random.Random(seed), opened(style, 2500)
    for _ in range(12):
        assert not warns(step(window, style, listing(dice, dice.choice([5, 90]))), "assistant's turn")
        window.add(reply(style, listing(dice, dice.choice([1, 20]))))
        assert warns(window.build(), "assistant's turn")
        window.add(dice.choice(TALK))
        assert not warns(window.build(), "assistant's turn")


@pytest.mark.parametrize("role", ["system", "user", "tools"])
def test_every_cache_mark_has_the_users_ttl(style, role):
    def marked(role, ttl):
        kind = "input_text" if "responses" in style else "text"
        block = {"type": kind, "text": "Be brief.", "cache_control": {"type": "ephemeral", "ttl": ttl}}
        return {"role": role, "content": [block]}

    dice, (tool,) = random.Random(0), write_tools(style, [("run", "Runs.", {"type": "object"})])
    tools = [{**tool, "cache_control": {"type": "ephemeral", "ttl": "1h"}} if role == "tools" else tool]
    window, twin = opened(style, tools=tools), opened(style, tools=tools)
    window.add([] if role == "tools" else marked(role, "1h"), marked("user", "5m"))
    twin.restore(json.loads(json.dumps(window.state())))
    for each in [window, twin] * 8:
        marks = re.findall(r'"cache_control": (\{.*?\})', json.dumps(step(each, style, listing(dice, 90))))
        assert set(marks) == ({'{"type": "ephemeral", "ttl": "1h"}'} if style == "anthropic" else set())


@SEEDS
def test_an_episode_keeps_the_whole_plan(style, seed):
    dice, window, prompts = random.Random(seed), opened(style, 2500), []
    window.note(plan=(plan := [f"mend part {number}" for number in dice.sample(range(99), 3 + 6 * seed)]))
    for _ in range(6):
        step(window, style, listing(dice, 90))
    episode = distilled(window, lambda prompt: prompts.append(prompt) or "Moved.")
    assert all(TASK in text and f"Plan: {'; '.join(plan)}" in text for text in (episode, *prompts))


def test_the_model_loads_a_listed_skill_which_outlasts_compactions(style, tmp_path):
    skill = "---\nname: {}\ndescription: About levies.\n{}---\n{}"
    skills = {"taxes": ("", "Round half up."), "huge": ("", "word " * 4000)}
    skills["deploy"] = "disable-model-invocation: true\n", "Ship it."
    write_files(tmp_path, {f"skills/{name}/SKILL.md": skill.format(name, *rest) for name, rest in skills.items()})
    dice, window = (
        random.Random(0),
        opened(style, guidance=ctxkit.Guidance(tmp_path, config=NO_VECTORS), load_skill=True),
    )
    assert "load_skill" in json.dumps(window.tools) and not shows(window.build(), "Round half up.")
    for name in ("deploy", "huge", "tax", "taxes"):
        result = window.load_skill(json.dumps({"name": name}))
        assert result.startswith("error: ") == (name != "taxes")
        requests = [step(window, style, result, tool="load_skill", name=name)]
    requests += [step(window, style, listing(dice, 90)) for _ in range(12)]
    assert any(request.report.compacted for request in requests)
    for request in requests:
        assert json.dumps(request).count(json.dumps("Skill taxes:\nRound half up.")) == 1
        assert not shows(request, "Ship it.")
