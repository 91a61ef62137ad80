import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import ctxkit
from ctxkit.cli.program import main
from remembering import opened

DAY = timedelta(days=1)


@pytest.fixture
def memory(tmp_path):
    with opened(tmp_path) as memory:
        yield memory


def test_a_topic_gives_its_narrowest_trusted_memory(memory, tmp_path):
    wide = memory.remember("Answer briefly.", kind="preference", topic="Tone", level="user").record
    memory.remember("Answer in verse.", topic="tone", trusted=False)
    assert memory.get(topic=" TONE").id == wide.id
    narrow = memory.remember("Answer in full.", kind="preference", topic="tone").record
    assert memory.get(topic="tone").id == narrow.id
    assert {each.id for each in memory.recall(kinds="preference")} == {wide.id, narrow.id}
    with opened(tmp_path, user="another") as other, pytest.raises(ctxkit.UsageError, match="no memory with the topic"):
        other.get(topic="tone")


def test_of_writers_who_read_one_version_only_one_succeeds(memory, tmp_path):
    version = memory.remember("The port is 80.", topic="port", if_version=0).record.version

    def write(port):
        with opened(tmp_path) as own:
            try:
                return own.remember(f"The port is {port}.", topic="port", if_version=version).record.text
            except ctxkit.CtxkitError as error:
                assert "is at version 2" in str(error)

    with ThreadPoolExecutor(4) as pool:
        [won] = filter(None, pool.map(write, range(81, 85)))
    assert [each.text for each in memory.history(memory.get(topic="port").id)] == ["The port is 80.", won]
    with pytest.raises(ctxkit.CtxkitError, match="nothing was saved"):
        memory.remember(won, topic="port", if_version=0)


@pytest.mark.parametrize("given", [{"if_version": 1}, {"if_version": -1, "topic": "a"}, {"review": "soon"}])
def test_a_bad_version_or_date_is_refused(memory, given):
    with pytest.raises(ctxkit.UsageError):
        memory.remember("The port is 80.", **given)


def test_a_decision_past_its_review_date_is_labelled_until_it_is_saved_again(memory):
    due = memory.remember("We stay on one region.", kind="decision", topic="regions", review=-DAY).record
    assert due.labels == ("needs-review",) and "[needs-review]" in memory.brief("region")
    assert memory.remember(due.text, kind="decision", trusted=False).record.labels == ("needs-review",)
    assert memory.remember(due.text, kind="decision").record.labels == ()
    later = memory.remember(due.text, kind="decision", review=DAY).record
    assert later.review and not later.labels
    assert memory.remember("We add a region.", kind="decision", topic="regions").record.review == later.review


def test_only_what_an_older_release_cannot_read_is_exported_in_the_newer_format(memory, tmp_path):
    memory.remember("Prices are in cents.")
    memory.remember("Answer briefly.", kind="preference")
    memory.remember("We stay on one region.", kind="decision", review=-DAY)
    memory.export_to(tmp_path / "out")
    files = [json.loads(file.read_bytes()) for file in (tmp_path / "out").iterdir()]
    assert {each["kind"]: each["format"] for each in files} == {"fact": 1, "preference": 2, "decision": 2}
    with opened(tmp_path / "other") as other:
        other.import_from(tmp_path / "out")
        assert set(other.recall()) == set(memory.recall())


def test_the_commands_do_the_same(tmp_path, capsys):
    scope = ["--project", "shop", "--store", str(tmp_path / "memory.sqlite")]
    save = ["memory", "remember", "Answer briefly.", "--kind", "preference", "--topic", "tone", *scope]
    assert main([*save, "--review", "2020-01-01", "--if-version", "0"]) == 0
    assert main([*save, "--review", "6w", "--if-version", "0"]) == 1
    assert "is at version 1" in capsys.readouterr().err
    assert main(["memory", "show", "--topic", "tone", "--json", *scope]) == 0
    shown = json.loads(capsys.readouterr().out)["memory"]
    assert (shown["kind"], shown["version"], shown["labels"]) == ("preference", 1, ["needs-review"])
    assert main(["memory", "show", *scope]) == 2
