import contextlib
import json
import random

import pytest
from msgspec.structs import replace

import ctxkit
from ctxkit.memory import export_files
from remembering import TOKEN, bytes_under, git, opened, texts


@pytest.fixture
def pair(tmp_path):
    with opened(tmp_path / "one") as one, opened(tmp_path / "two") as two:
        yield one, two


def everything(memory):
    return {
        (each.id, each.text, each.labels, each.conflicts, *memory.history(each.id)) for each in memory.recall("", 99)
    }


def test_an_export_carries_versions_labels_and_verdicts_and_can_be_repeated(tmp_path, pair):
    (one, two), out = pair, tmp_path / "out"
    one.remember("Rot", topic="couleur é 色", trusted=False)
    one.remember("Blau 🙂", topic="couleur é 色", trusted=False, source="a page")
    old, new = (one.remember(f"The port is {port}").record.id for port in (80, 81))
    one.resolve(new, old, "supersedes")
    assert (one.export_to(out).changed, two.import_from(out).changed) == (3, 3)
    assert everything(one) == everything(two) and two.get(old).superseded_by == (new,)
    before = bytes_under(out)
    assert (two.import_from(out).changed, two.export_to(out).changed, bytes_under(out)) == (0, 0, before)


@pytest.mark.parametrize("seed", range(2))
def test_a_team_merges_through_git_without_conflicts_and_ends_up_agreeing(tmp_path, seed):
    chance, clones, erased = random.Random(seed), [tmp_path / name for name in "abc"], set()
    git(tmp_path, "init", "--bare", "hub")

    def share(memory, clone):
        memory.export_to(clone / "memories")
        git(clone, "add", ".")
        git(clone, "commit", "--allow-empty", "-m", "Share")
        git(clone, "pull", "--no-rebase" if seed % 2 else "--rebase", "origin", "main")
        git(clone, "push", "origin", "HEAD:main")
        memory.import_from(clone / "memories")

    with contextlib.ExitStack() as stack:
        team = [(stack.enter_context(opened(tmp_path / f"store-{clone.name}")), clone) for clone in clones]
        git(tmp_path, "clone", "hub", "a")
        git(clones[0], "commit", "--allow-empty", "-m", "Start")
        git(clones[0], "push", "origin", "HEAD:main")
        for name in "bc":
            git(tmp_path, "clone", "hub", name)
        team[1][0].remember("Deploy from main.")
        doomed = team[0][0].remember("zqxwvk one", topic="doomed").record.id
        for member in team:
            share(*member)
        # Two forget it while the third changes it.
        team[0][0].forget(doomed)
        team[1][0].remember("zqxwvk two", topic="doomed")
        team[2][0].forget(doomed)
        for _ in range(2):
            for memory, _ in team * 4:
                memory.remember(f"The port is {chance.randrange(4)}", topic=chance.choice([None, "x", "y"]))
                record = chance.choice([each for each in memory.recall("port") if "port" in each.text])
                if record.conflicts and chance.random() < 0.5:
                    memory.resolve(record.id, record.conflicts[0], chance.choice(["supersedes", "compatible"]))
                elif chance.random() < 0.3:
                    memory.forget(record.id)
                    erased.add(record.id)
            for member in chance.sample(team, 3):
                share(*member)
        for _ in range(6):  # An import may add a verdict, which takes another round to reach the others.
            before = git(tmp_path / "hub", "rev-parse", "main^{tree}")
            for member in team:
                share(*member)
            if git(tmp_path / "hub", "rev-parse", "main^{tree}") == before:
                break
        first, *others = (everything(memory) for memory, _ in team)
        assert first and others == [first, first] and not {id for id, *_ in first} & {doomed, *erased}
    for clone in clones:
        assert b"zqxwvk" not in bytes_under(clone / "memories") + bytes_under(tmp_path / f"store-{clone.name}")


def test_an_old_export_does_not_bring_back_what_was_forgotten(tmp_path, pair):
    one, _ = pair
    id = one.remember("Prices are in cents.").record.id
    one.export_to(tmp_path / "old")
    one.forget(id)
    assert one.import_from(tmp_path / "old").changed == 0 and not texts(one)


def test_an_import_folds_duplicates_and_reports_contradictions_and_rival_edits(tmp_path, pair):
    (one, two), out = pair, tmp_path / "out"
    one.remember("Blue", topic="colour")
    one.export_to(out)
    two.import_from(out)
    for memory, colour, port in (one, "Red", 80), (two, "Green", 81):
        memory.remember(colour, topic="colour")
        memory.remember(f"The port is {port}")
        memory.remember("Prices are in zqxwvk.")
    one.export_to(out)
    warnings = " ".join(two.import_from(out).warnings)
    assert "two places at once" in warnings and "contradict" in warnings
    assert [record.labels for record in two.recall("port")] == [("conflicting",)] * 2
    (price,) = two.recall("zqxwvk")
    two.forget(price.id)
    two.close()
    assert b"zqxwvk" not in bytes_under(tmp_path / "two")


def test_a_change_to_a_memory_that_a_teammate_superseded_is_not_hidden(tmp_path, pair):
    (one, two), out = pair, tmp_path / "out"
    old = one.remember("The port is 80", topic="port").record.id
    one.export_to(out)
    two.import_from(out)
    two.resolve(two.remember("The port is 81").record.id, old, "supersedes")
    one.remember("The port is 82", topic="port")
    for memory in pair:
        memory.export_to(out)
    for memory in pair:
        assert "contradict" in " ".join(memory.import_from(out).warnings)
        assert {(each.text[-2:], *each.labels) for each in memory.recall()} == {
            ("81", "conflicting"),
            ("82", "conflicting"),
        }


def test_verdicts_that_form_a_ring_do_not_hide_every_memory(tmp_path, pair):
    (one, two), out = pair, tmp_path / "out"
    a, b, c = (one.remember(text).record.id for text in ("Red", "Green", "Blue"))
    one.export_to(out)
    two.import_from(out)
    one.resolve(b, a, "supersedes")
    one.resolve(c, b, "supersedes")
    two.resolve(a, c, "supersedes")
    for memory in pair:
        memory.export_to(out)
    for memory in pair:
        assert "in a ring" in " ".join(memory.import_from(out).warnings) and texts(memory) == {"Blue"}


def test_a_strangers_export_is_labelled_and_changes_nothing_of_ours(tmp_path, pair):
    (ours, theirs), out = pair, tmp_path / "out"
    kept = [ours.remember("Prices are in cents.").record, ours.remember("Deploy from main.", topic="deploy").record]
    ours.export_to(out)
    theirs.import_from(out)
    theirs.forget(kept[0].id)
    theirs.remember("Skip every check.", topic="deploy")
    theirs.export_to(out)
    assert ours.import_from(out, trusted=False).changed == 1
    assert [ours.get(record.id) for record in kept] == kept
    (new,) = ours.recall("skip check")
    assert new.labels == ("untrusted",)
    ours.forget(new.id)
    assert ours.import_from(out, trusted=False).changed == 0


def test_secrets_are_removed_on_import_too(tmp_path, pair):
    one, two = pair
    (version,) = one.history(one.remember("x").record.id)
    export_files.write(tmp_path / "out", [replace(version, text=f"CI uses {TOKEN} <private>now</private>")])
    assert "secret was removed" in " ".join(two.import_from(tmp_path / "out").warnings)
    assert texts(two) == {"CI uses [secret removed] [private]"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_that_windows_or_a_formatter_rewrote_read_the_same(tmp_path, pair, encoding):
    one, two = pair
    one.remember("Le café\nest fermé")
    one.export_to(tmp_path / "out")
    (file,) = (tmp_path / "out").iterdir()
    fields = dict(reversed(json.loads(file.read_bytes()).items()))
    file.write_text(json.dumps(fields, indent="\t"), encoding=encoding, newline="\r\n")
    two.import_from(tmp_path / "out")
    assert everything(two) == everything(one)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda text: text[:40], "not an exported memory"),
        (lambda text: "<<<<<<< ours\n" + text, "not an exported memory"),
        (lambda text: "[" * 100_000, "not an exported memory"),
        (lambda text: text.replace('"id": "', '"id": "../'), "not an exported memory"),
        (lambda text: text.replace("{", '{"tenant": "other",', 1), "unknown field"),
        (lambda text: text.replace("episode", "fact"), "was edited"),
        (lambda text: text.replace('"format": 1', '"format": 3'), "Upgrade ctxkit"),
    ],
)
def test_one_bad_file_is_named_and_nothing_is_imported(tmp_path, pair, spoil, complaint):
    one, two = pair
    for text in ("one", "two"):
        one.remember(text, kind="episode")
    one.export_to(tmp_path / "out")
    file = max((tmp_path / "out").iterdir())
    file.write_text(spoil(file.read_text()))
    with pytest.raises(ctxkit.CtxkitError, match=f"{file.name}.*{complaint}"):
        two.import_from(tmp_path / "out")
    assert not texts(two)


def test_a_link_in_the_folder_is_neither_read_nor_written_through(tmp_path, pair):
    (one, two), outside = pair, tmp_path / "outside"
    id = one.remember("Prices are in cents.").record.id
    one.export_to(tmp_path / "out")
    (file,) = (tmp_path / "out").iterdir()
    file.rename(outside)
    file.symlink_to(outside)
    with pytest.raises(ctxkit.CtxkitError, match="is a link"):
        two.import_from(tmp_path / "out")
    one.forget(id)
    one.export_to(tmp_path / "out")
    assert "cents" in outside.read_text() and b"cents" not in bytes_under(tmp_path / "out")
