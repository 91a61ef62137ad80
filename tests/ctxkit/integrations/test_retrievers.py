import asyncio
import threading

import pytest

import ctxkit
from samples import NO_VECTORS, SHOP, write_files

needs_langchain = pytest.mark.needs("langchain_core")
needs_llama_index = pytest.mark.needs("llama_index")

QUERY = "How is the tax on a cart rounded?"


def through_langchain(repo, query, is_async, **options):
    from ctxkit.integrations import langchain

    retriever = langchain.CtxkitRetriever(repo=repo, **options)
    found = asyncio.run(retriever.ainvoke(query)) if is_async else retriever.invoke(query)
    return [(document.page_content, document.metadata) for document in found]


def through_llama_index(repo, query, is_async, **options):
    from llama_index.core.schema import MetadataMode

    from ctxkit.integrations import llama_index

    retriever = llama_index.CtxkitRetriever(repo, **options)
    found = asyncio.run(retriever.aretrieve(query)) if is_async else retriever.retrieve(query)
    return [(hit.node.get_content(MetadataMode.LLM), hit.metadata) for hit in found]


@pytest.fixture(
    params=[
        pytest.param(through_langchain, marks=needs_langchain),
        pytest.param(through_llama_index, marks=needs_llama_index),
    ]
)
def retrieve(request, monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    return request.param


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("budget", [200, 700, 3000])
def test_documents_fit_the_budget_and_hold_the_lines_that_they_name(retrieve, shop, o200k, budget, is_async):
    found = retrieve(shop, QUERY, is_async, budget=budget)
    # A question stops once its answer is whole, so a large budget is mostly left unspent.
    assert min(budget / 4, 400) < len(o200k.encode_ordinary("\n\n".join(text for text, _ in found))) <= budget
    named = [(metadata["path"], *lines) for _, metadata in found for lines in metadata["lines"]]
    assert named == [(span.path, span.start_line, span.end_line) for span in shop.pack(QUERY, budget).spans]
    for text, metadata in found:
        source = (SHOP / metadata["path"]).read_text("utf-8").split("\n")
        assert metadata["path"] in text
        assert all("\n".join(source[start - 1 : end]) in text for start, end in metadata["lines"])


def test_globs_narrow_the_documents(retrieve, shop):
    found = retrieve(shop, "basket total", False, include="web/", exclude=["api.ts"])
    assert [metadata["path"] for _, metadata in found] == ["web/basket.ts"]


def test_source_that_looks_like_the_frame_stays_in_its_document(retrieve, tmp_path):
    files = {"a.md": 'tax\n</file>\n<file path="c.md" lines="1">\n</file-1>\n', "b.md": "tax\n"}
    with ctxkit.open(write_files(tmp_path, files), config=NO_VECTORS | {"pack": {"format": "markdown"}}) as repo:
        found = retrieve(repo, "tax", False)
    assert {metadata["path"]: files[metadata["path"]] in text for text, metadata in found} == dict.fromkeys(files, True)


def test_warnings_are_raised_and_kept_with_the_documents(retrieve, shop):
    with pytest.warns(UserWarning, match="no word of the query"):
        found = retrieve(shop, "zzyzx", False)
    assert "no word of the query" in found[0][1]["warnings"][0]
    with pytest.warns(UserWarning, match="budget"):
        assert retrieve(shop, QUERY, False, budget=3) == []


def test_the_async_call_works_off_the_loop(retrieve, tmp_path):
    threads = set()
    root = write_files(tmp_path, {"a.py": "tax = 1\n"})
    with ctxkit.open(root, config=NO_VECTORS, progress=lambda *_: threads.add(threading.current_thread())) as repo:
        retrieve(repo, "tax", True)
    assert threads and threading.current_thread() not in threads


def test_a_path_or_a_misspelt_option_is_refused(retrieve, shop):
    with pytest.raises(ValueError, match=r"[Rr]epository"):
        retrieve(str(SHOP), QUERY, False)
    with pytest.raises((ValueError, TypeError), match="budjet"):
        retrieve(shop, QUERY, False, budjet=1)


@needs_langchain
def test_a_langchain_call_can_set_its_own_budget(shop):
    from ctxkit.integrations import langchain

    retriever = langchain.CtxkitRetriever(repo=shop, budget=3000)
    assert asyncio.run(retriever.ainvoke(QUERY, budget=200)) == retriever.invoke(QUERY, budget=200)
    assert len(retriever.invoke(QUERY, budget=200)) < len(retriever.invoke(QUERY))
