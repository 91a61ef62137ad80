import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxkit
from samples import NO_VECTORS, write_files

CALLS = [
    ("pack", {"query": "How is tax rounded?"}),
    ("pack", {"query": "zzqx", "include": ["nowhere/"]}),
    ("search", {"query": "tax", "limit": 500}),
    ("symbol", {"name": "Money"}),
    ("symbol", {"name": "no_such_name" * 40}),
    ("grep", {"pattern": "e"}),
    ("outline", {}),
    ("outline", {"view": "map", "topic": "shipping"}),
    ("outline", {"view": "imports", "path": "shop/cart.py"}),
    ("read", {"path": "shop/cart.py"}),
    ("read", {"path": "税/" * 500}),
]


@settings(max_examples=80)
@given(call=st.sampled_from(CALLS), budget=st.integers(200, 400) | st.integers(200, 4000))
def test_a_reply_fits_its_budget_with_its_warnings_and_says_how_to_get_more(shop, o200k, call, budget):
    reply = ctxkit.Tools(shop).call(call[0], {**call[1], "budget": budget})
    assert len(o200k.encode_ordinary(reply)) <= budget
    assert reply.startswith("error: ") or reply.splitlines()[-1].startswith("More")


def test_only_a_reply_that_may_have_been_cut_suggests_a_larger_budget(shop):
    tools = ctxkit.Tools(shop)
    assert "a budget above 200" in tools.call("read", {"path": "shop/cart.py", "budget": 200})
    assert "a budget above" not in tools.call("read", {"path": "shop/cart.py"})


def test_warnings_reach_the_model(shop):
    assert "warning: the include and exclude globs leave no file" in ctxkit.Tools(shop).call(*CALLS[1])


def test_a_search_says_when_the_budget_cut_its_list(shop):
    reply = ctxkit.Tools(shop).call("search", {"query": "compute_tax", "limit": 50, "budget": 200})
    assert reply.splitlines()[1].startswith("shop/tax.py:")
    assert "warning: the budget holds" in reply


def test_no_reply_passes_a_clients_cap_unless_the_user_raises_it(tmp_path, o200k):
    write_files(tmp_path, {"long.py": "".join(f"value_{n} = compute({n}, 'text')\n" for n in range(4000))})
    arguments = {"path": "long.py", "budget": 10**6}
    with ctxkit.open(tmp_path, config=NO_VECTORS) as repo:
        capped = ctxkit.Tools(repo).call("read", arguments)
        raised = ctxkit.Tools(repo, max_budget=10**6).call("read", arguments)
    assert 15_000 < len(o200k.encode_ordinary(capped)) < 25_000 < len(o200k.encode_ordinary(raised))
    assert "the budget was lowered" in capped


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("serch", {}, '"search"'),
        ("pack", {}, "Call pack with query"),
        ("pack", {"question": "tax"}, "Call pack with query"),
        ("pack", {"query": "tax", "budget": "lots"}, "whole number"),
        ("pack", {"query": "tax", "budget": -1}, "200 tokens or more"),
        ("pack", '{"query": ', "JSON object"),
        ("pack", ["tax"], "JSON object"),
        ("outline", {"view": "import"}, '"imports"'),
        ("outline", {"view": "imports"}, "its path"),
    ],
)
def test_a_bad_call_is_told_what_to_do_next(shop, name, arguments, advice):
    reply = ctxkit.Tools(shop).call(name, arguments)
    assert reply.startswith("error: ") and advice in reply


@settings(max_examples=150)
@given(data=st.data())
def test_no_arguments_make_a_call_raise(shop, data):
    tools = ctxkit.Tools(shop)
    tool = data.draw(st.sampled_from(tools.definitions))
    values = st.sampled_from(["", "\0", "\ud800", "shop/tax.py", "-x", None, True, 1.5, -1, 10**30, ["["], {}])
    arguments = {name: data.draw(values) for name in tool.schema["properties"] if data.draw(st.booleans())}
    assert tools.call(tool.name, arguments).encode()


def test_a_symbol_called_error_is_not_taken_for_a_failure(tmp_path):
    with ctxkit.open(write_files(tmp_path, {"log.py": "def error():\n    return 7\n"}), config=NO_VECTORS) as repo:
        reply = ctxkit.Tools(repo).call("symbol", {"name": "error"})
    assert "return 7" in reply and not reply.startswith("error: ")


def test_a_cut_read_says_once_where_to_go_on(shop):
    reply = ctxkit.Tools(shop).call("read", {"path": "shop/cart.py", "budget": 250})
    assert "Read on from line" in reply and "warning" not in reply


def test_slips_with_a_plain_meaning_are_forgiven(shop):
    sloppy = json.dumps({"query": "tax", "include": "*.py", "budget": "600", "limit": None})
    tools = ctxkit.Tools(shop)
    assert tools.call("search", sloppy) == tools.call("search", {"query": "tax", "include": ["*.py"], "budget": 600})


def test_the_schemas_are_what_the_vendors_sdks_take(shop):
    from anthropic.types import ToolParam
    from jsonschema import Draft202012Validator
    from openai.types.chat import ChatCompletionFunctionToolParam
    from openai.types.responses import FunctionToolParam
    from pydantic import TypeAdapter

    tools = ctxkit.Tools(shop)
    kinds = {"openai": ChatCompletionFunctionToolParam, "openai-responses": FunctionToolParam, "anthropic": ToolParam}
    for style, kind in kinds.items():
        schemas = tools.schemas(style)
        assert len(schemas) == len(tools.definitions)
        # Validation drops the keys that a type does not know.
        assert TypeAdapter(list[kind]).validate_python(schemas, strict=True) == schemas
    for tool in tools.definitions:
        Draft202012Validator.check_schema(tool.schema)
