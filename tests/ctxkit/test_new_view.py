"""A new view is one module and one line in the registry. `TODOS` is the module, and the fixture adds the line."""

import json

import numpy as np
import pytest

import ctxkit
from ctxkit_indexers.views.registry import VIEWS
from ctxkit_indexers.views.view import View
from samples import NO_VECTORS, write_files

TODOS = View(
    name="todos",
    build=lambda segment: {"todos": np.array([text.count("TODO") for text in segment.unit_texts()], np.int32)},
    load=lambda stored: stored.per_unit("todos"),
    describe=lambda todos: f"{todos.sum():.0f} to do",
    score=lambda todos, query: todos * float("unfinished" in query),
)
QUERY = "what is left unfinished"
"""No file has any of its words, so only the new view can answer it."""


@pytest.fixture
def opened(tmp_path, request):
    VIEWS.append(TODOS)
    request.addfinalizer(VIEWS.pop)
    files = {f"part_{number}.py": f"def step_{number}():\n    return {number}\n" for number in range(40)}
    write_files(tmp_path / "shop", files | {"refunds.py": "def refund():\n    return 0  # TODO\n"})
    return lambda **config: ctxkit.open(tmp_path / "shop", config=NO_VECTORS | config, background=False)


@pytest.mark.parametrize("strategy", ["default", "rrf"])
def test_its_hits_are_ranked_packed_and_explained(opened, strategy):
    with opened() as repo:
        best = repo.search(QUERY, strategy=strategy)[0]
        pack = repo.pack(QUERY, budget=120, strategy=strategy)
    assert (best.name, best.why["todos"]) == ("refund", 1)
    assert (pack.spans[0].name, pack.spans[0].why["todos"]) == ("refund", 1)
    assert not pack.warnings


def test_a_strategy_may_name_it_or_leave_it_out(opened):
    with opened(strategies={"alone": {"views": ["todos"]}, "without": {"views": ["bm25", "symbols"]}}) as repo:
        assert [hit.name for hit in repo.search(QUERY, strategy="alone")] == ["refund"]
        assert not repo.search(QUERY, strategy="without")
    with pytest.raises(ctxkit.UsageError, match='Did you mean "todos"'):
        opened(strategies={"mistyped": {"views": ["todo"]}})


@pytest.mark.parametrize(("weights", "place"), [({}, 0), ({"todos": -5}, -1)])
def test_it_has_a_default_weight_until_a_weights_file_names_it(opened, tmp_path, weights, place):
    (tmp_path / "weights.json").write_text(json.dumps({"version": 1, "weights": weights}))
    with opened(strategies={"default": {"weights": tmp_path / "weights.json"}}) as repo:
        hits = repo.search("unfinished step", 99)
    assert (len(hits), hits[place].name) == (41, "refund")


def test_it_follows_an_edit(opened, tmp_path):
    with opened() as repo:
        repo.index()
        (tmp_path / "shop/part_7.py").write_text("def step_7():\n    return 7  # TODO, TODO\n")
        assert [hit.name for hit in repo.search(QUERY, 2)] == ["step_7", "refund"]


def test_the_status_describes_it(opened):
    with opened() as repo:
        assert repo.status().views["todos"] == "1 to do"
