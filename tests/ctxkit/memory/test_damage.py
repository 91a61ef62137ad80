"""One damaged byte costs at most one memory, which is named."""

import pytest

import ctxkit
from ctxkit.cli import checks
from remembering import bytes_under, opened, texts

HURT, OTHERS = "Zebras graze beside the warehouse.", {"The warehouse ships by post.", "Prices are in cents."}
VERSION, SEARCHED = b'"text":"Zebras', b"Zebras"


@pytest.fixture(params=[b"\xff", b" ", b"x", b'"'])
def damaged(request, tmp_path, monkeypatch):
    """Saves and exports three memories, changes a byte after a marker wherever that stands, and returns the id."""
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path / "data"))

    def damaged(*, version, searched, then=None, kind="fact"):
        with opened(tmp_path / "data") as memory:
            for text in OTHERS:
                memory.remember(text)
            id = memory.remember(HURT, topic="zebras", kind=kind).record.id
            if then:
                memory.remember(then, topic="zebras")
            memory.export_to(tmp_path / "backup")
        file, hurt = tmp_path / "data/memory.sqlite", b"Zeb" + request.param + b"as"
        parts = [part.replace(SEARCHED, hurt) if searched else part for part in file.read_bytes().split(VERSION)]
        file.write_bytes((VERSION.replace(SEARCHED, hurt) if version else VERSION).join(parts))
        state, detail = checks._data()
        assert state == "broken" and id in detail
        return id

    return damaged


@pytest.mark.parametrize("searched", [False, True])
def test_the_others_are_recalled_and_exported_and_an_import_restores_it(tmp_path, damaged, searched):
    id = damaged(version=True, searched=searched)
    with opened(tmp_path / "data") as memory:
        assert texts(memory) == OTHERS and id in memory.warnings[0]
        assert [each.text for each in memory.recall(HURT, 1)] == ["The warehouse ships by post."]
        exported = memory.export_to(tmp_path / "out")
        assert exported.changed == 2 and id in exported.warnings[0]
        with pytest.raises(ctxkit.CtxkitError, match=f"{id} is damaged"):
            memory.show(id)
        assert memory.import_from(tmp_path / "backup").changed == 1
        assert (texts(memory, "zebras"), memory.warnings) == ({HURT}, ())
    assert checks._data()[0] == "ok"


def test_a_window_reports_that_the_latest_episode_is_damaged(tmp_path, damaged):
    id = damaged(version=True, searched=False, kind="episode")
    with opened(tmp_path / "data") as memory:
        window = ctxkit.Window(8000, memory=memory)
        window.add("What are prices in?")
        assert any(id in warning for warning in window.build().report.warnings)


def test_it_can_be_forgotten_without_a_trace(tmp_path, damaged):
    id = damaged(version=True, searched=True)
    with opened(tmp_path / "data") as memory:
        memory.forget(id)
        assert (texts(memory), memory.warnings) == (OTHERS, ())
    assert b"ebra" not in bytes_under(tmp_path / "data") and checks._data()[0] == "ok"


def test_damage_to_the_searched_copy_loses_nothing(tmp_path, damaged):
    damaged(version=False, searched=True)
    with opened(tmp_path / "data") as memory:
        assert (texts(memory, "zebras"), memory.warnings) == ({HURT}, ())
        memory.index()
    assert checks._data()[0] == "ok"


def test_damage_to_an_earlier_version_leaves_the_newest(tmp_path, damaged):
    id = damaged(version=True, searched=False, then="They have left.")
    with opened(tmp_path / "data") as memory:
        assert [each.text for each in memory.history(id)] == ["They have left."]
        exported = memory.export_to(tmp_path / "out")
        assert exported.changed == 3 and id in exported.warnings[0]
