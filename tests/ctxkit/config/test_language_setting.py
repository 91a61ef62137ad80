"""`[index] languages` chooses the language of an extension."""

import pytest

import ctxkit
from ctxkit.engine import engine_of
from ctxkit.memory import anchors
from ctxkit_indexers.errors import UsageError

QUICK = {"embeddings": {"backend": "none"}}


def test_a_chosen_language_gives_symbols_and_turns_no_anchor_stale(tmp_path):
    (tmp_path / "cart.INC").write_text("def total():\n    return 12\n")
    with ctxkit.open(tmp_path, config=QUICK) as repo:
        made = anchors.find(engine_of(repo), "", ["cart.INC"])
        assert "return 12" not in repo.outline("cart.INC").text
    (tmp_path / "ctxkit.toml").write_text('[index.languages]\n"*.inc" = "python"\n')
    (tmp_path / "cart.INC").write_text("\ndef total():\n    return 12\n")
    with ctxkit.open(tmp_path, config=QUICK) as repo:
        assert "return 12" in repo.symbol("total").text
        assert [one.state for one in anchors.check(engine_of(repo), made)] == ["fresh"]


def test_an_unknown_language_is_an_error_that_suggests_one(tmp_path):
    with pytest.raises(UsageError, match=r"no language .pyton.*python"):
        ctxkit.open(tmp_path, config={"index": {"languages": {"inc": "pyton"}}})
