"""The LangGraph store, beside LangGraph's own, and its example in docs/frameworks.md in an agent's loop."""

import asyncio
import re

import pytest

import ctxkit
from samples import PROJECT

pytestmark = pytest.mark.needs("langchain", "langgraph")

ITEMS = [
    (("users", "ann"), "drink", {"text": "Ann drinks green tea.", "cups": 3, "from": {"shop": "corner", "open": True}}),
    (("users", "Ann"), "drink", {"text": "Ann drinks green tea.", "cups": 5}),
    (("users", "ann", "work"), "Editor / 100%", {"text": "Her editor is Vim.\n\u200b\u2028Café 東京", "cups": 0}),
    (("users", "anna"), "drink", {"cups": 1}),
    (("teams", "a/b c"), "", {"cups": 9}),
]


@pytest.fixture
def memory(tmp_path):
    with ctxkit.Memory(project="shop", path=tmp_path / "memory.sqlite") as memory:
        yield memory


@pytest.fixture
def store(memory):
    from ctxkit.integrations.langgraph import CtxkitStore

    return CtxkitStore(memory)


def contents(items):
    return {(item.namespace, item.key): item.value for item in items}


def test_it_answers_as_langgraphs_own_store_does(store, memory):
    from langgraph.store.memory import InMemoryStore

    own = InMemoryStore()
    memory.remember("The ledger closes on Fridays.", topic="users/ann/drink")
    for item in ITEMS:
        store.put(*item)
        own.put(*item)
    assert [store.get(namespace, key).value for namespace, key, _ in ITEMS] == [value for *_, value in ITEMS]
    filters = [None, {"cups": 3}, {"cups": {"$gte": 1, "$lt": 5}}, {"cups": {"$ne": 3}}, {"from": {"open": True}}]
    for prefix in [(), ("users",), ("users", "ann"), ("users", "ann", "drink"), ("user",)]:
        for wanted in filters:
            assert contents(store.search(prefix, filter=wanted)) == contents(own.search(prefix, filter=wanted))
    for asked in [{}, {"prefix": ("users", "*", "work")}, {"suffix": ("ann",)}, {"max_depth": 1}, {"offset": 3}]:
        assert store.list_namespaces(**asked) == own.list_namespaces(**asked)
    assert store.search((), limit=2) + store.search((), offset=2) == store.search(())


def test_the_smallest_change_is_an_update_and_a_deleted_key_can_be_used_again(store, memory):
    for value in [{"n": "a b"}, {"n": "A  b"}, {"n": "a b."}, {"n": 1}, {"n": -1}, {"n": "1"}, {"n": 1}, {}]:
        store.put(("counts",), "n", value)
        assert store.get(("counts",), "n").value == value
    assert memory.get(topic="langgraph/counts/n").version == 8
    for _ in range(2):
        store.delete(("counts",), "n")
    assert store.get(("counts",), "n") is None and store.list_namespaces() == [] == memory.recall()
    store.put(("counts",), "n", {})
    assert store.get(("counts",), "n").value == {}


def test_a_query_ranks_the_items_of_its_namespace_alone(store, memory):
    for number in range(6):
        memory.remember(f"Editor {number} is the editor of editors.")
    for item in ITEMS:
        store.put(*item)
    assert [item.key for item in store.search(("users", "ann"), query="editor", limit=1)] == ["Editor / 100%"]
    assert [item.key for item in store.search(("users", "ann"), query="green tea", limit=1)] == ["drink"]


def test_the_async_methods_do_the_same(store):
    async def run():
        await asyncio.gather(*(store.aput(*item) for item in ITEMS))
        await store.adelete(*ITEMS[0][:2])
        return await store.aget(*ITEMS[1][:2]), await store.asearch(()), await store.alist_namespaces(max_depth=1)

    item, found, namespaces = asyncio.run(run())
    assert item.value == ITEMS[1][2] and namespaces == [("teams",), ("users",)]
    assert contents(found) == {(namespace, key): value for namespace, key, value in ITEMS[1:]}


@pytest.mark.parametrize(
    ("value", "options", "cause"),
    [
        ({"text": "<private>her address</private>"}, {}, "private span"),
        ({"text": "the key:\nghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"}, {}, "secret"),
        ({"text": "word " * 7000}, {}, "the most is 32,000"),
        ({"days": {1, 2}}, {}, "JSON"),
        ({"text": "new"}, {"index": False}, "index"),
        ({"text": "new"}, {"ttl": 5}, "TTL"),
    ],
)
def test_what_cannot_be_honoured_is_refused_and_the_old_value_stays(store, value, options, cause):
    store.put(("notes",), "one", {"text": "old"})
    with pytest.raises((ValueError, NotImplementedError), match=cause):
        store.put(("notes",), "one", value, **options)
    assert store.get(("notes",), "one").value == {"text": "old"}


def test_what_cannot_be_read_is_named_and_what_is_untrusted_is_no_item(store, memory):
    store.put(*ITEMS[0])
    with pytest.raises(ValueError, match=r"\$in"):
        store.search((), filter={"cups": {"$in": [3]}})
    memory.remember('{"cups": 7}', topic="langgraph/notes/web", trusted=False)
    assert store.get(("notes",), "web") is None
    prose = memory.remember("Plain words.", topic="langgraph/notes/one").record
    with pytest.raises(ctxkit.CtxkitError, match=prose.id):
        store.get(("notes",), "one")


def test_what_one_agent_saves_the_next_finds(tmp_path, monkeypatch):
    from langchain.tools import ToolRuntime
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            return self

    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    examples = re.findall(r"```python\n(.*?)```", (PROJECT / "docs" / "frameworks.md").read_text("utf-8"), re.DOTALL)
    exec(next(each for each in examples if "CtxkitStore" in each), names := {})

    def save_note(key: str, text: str, runtime: ToolRuntime) -> str:
        """Save a note for later conversations."""
        runtime.store.put(("notes",), key, {"text": text})
        return "Saved."

    def find_notes(query: str, runtime: ToolRuntime) -> str:
        """Find the notes on a subject."""
        return "\n".join(item.value["text"] for item in runtime.store.search(("notes",), query=query))

    def result_of(tool, **arguments):
        model = Scripted(messages=iter([AIMessage("", tool_calls=[{"id": "c", "name": tool, "args": arguments}]), "."]))
        with ctxkit.Memory(project="shop", path=tmp_path / "memory.sqlite") as memory:
            agent = names["agent_with_store"](model, [save_note, find_notes], memory)
            return agent.invoke({"messages": ["Go on."]})["messages"][-2].text

    assert result_of("save_note", key="ledger", text="The ledger closes on Fridays.") == "Saved."
    assert result_of("save_note", key="tax", text="The tax is rounded once.") == "Saved."
    assert result_of("find_notes", query="When does the ledger close?").startswith("The ledger closes on Fridays.")
