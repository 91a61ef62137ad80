import contextlib
import itertools
import random
import re

import pytest

import ctxkit
from ctxkit.memory.scopes import LEVELS, project_of, remote_name
from remembering import bytes_under, git, opened


@pytest.mark.parametrize("seed", range(3))
def test_nothing_crosses_a_scope(tmp_path, seed):
    """Callers share their names' spellings, their texts and their topics. A source says where a write was meant for."""
    chance, names = random.Random(seed), chance_names(seed)
    projects = [name.replace("A", "b") for name in names]  # Only a project's name is the same in another case.
    callers = list(itertools.product(names, names, projects, [*names, None]))
    homes, forgotten = {}, set()

    def sees(caller, home):
        return caller[: len(home)] == home

    def mark(home):
        return "home" + "".join(str([*names, *projects].index(name)) for name in home) + "."

    def state(of):
        with memories[of]._database.reading() as sql:
            rows = sql.execute("SELECT id, text, saves, superseded, topic FROM memories").fetchall()
        return {row for row in rows if not sees(of, homes[row[0]])}

    with contextlib.ExitStack() as stack:
        memories = {c: stack.enter_context(opened(tmp_path, **dict(zip(LEVELS, c, strict=True)))) for c in callers}
        for step in range(50):
            caller = chance.choice(callers)
            memory, depth = memories[caller], chance.randint(1, 4 if caller[3] else 3)
            level, home, foreign = LEVELS[depth - 1], caller[:depth], state(caller)
            topic = chance.choice([None, "port"])
            saved = memory.remember(f"The port is {chance.randint(1, 3)}", topic=topic, level=level, source=mark(home))
            assert homes.setdefault(saved.record.id, home) == home
            mine = [id for id in homes if sees(caller, homes[id]) and id not in forgotten]
            assert {record.id for record in saved.contradictions} <= {*mine}

            shown = [memory.listing("port"), memory.brief("port"), repr(memory.recall("", 99))]
            shown += [memory.timeline(saved.record.id), memory.show(saved.record.id), repr(saved)]
            assert saved.record.id in shown[2]
            assert {*re.findall(r"\b[0-9a-f]{12}\b", " ".join(shown))} <= {*mine, *forgotten}

            memory.export_to(tmp_path / f"export{step}", level=level)
            exported = bytes_under(tmp_path / f"export{step}").decode()
            assert {homes[id] for id in re.findall(r'"([0-9a-f]{12})"', exported)} == {home}
            assert {*re.findall(r"home\d+\.", exported)} == {mark(home)}

            for id in [id for id in homes if not sees(caller, homes[id])][-2:]:
                for call in (memory.get, memory.history, memory.show, memory.timeline, memory.forget):
                    with pytest.raises(ctxkit.UsageError, match="no memory"):
                        call(id)
                with pytest.raises(ctxkit.UsageError, match="no memory"):
                    memory.resolve(saved.record.id, id, "supersedes")
            if saved.contradictions and LEVELS.index(saved.contradictions[0].level) >= depth - 1:
                memory.resolve(saved.record.id, saved.contradictions[0].id, "supersedes")
            elif step % 9 == 0:
                forgotten.add(id := chance.choice(mine))
                memory.forget(id)
            assert state(caller) == foreign


def chance_names(seed):
    return [("a", "A"), ("a%", "a_"), ("a/b", "' OR ''='")][seed]


@pytest.mark.parametrize("level", ["tenant", "user", "project"])
def test_an_import_reaches_no_other_scope_even_with_the_same_ids(tmp_path, level):
    with opened(tmp_path) as ours, opened(tmp_path, **{level: "other"}) as theirs:
        kept, changed = ours.remember("Prices are in cents.").record, ours.remember("Blue", topic="colour").record
        ours.export_to(tmp_path / "out")
        assert theirs.import_from(tmp_path / "out").changed == 2
        theirs.forget(kept.id)
        theirs.remember("Red", topic="colour")
        theirs.export_to(tmp_path / "out")
        theirs.import_from(tmp_path / "out")
        assert (ours.get(kept.id), ours.get(changed.id)) == (kept, changed)


def test_a_session_cannot_hide_a_memory_from_the_rest_of_its_project(tmp_path):
    with opened(tmp_path, session="one") as one, opened(tmp_path, session="two") as two:
        wide = one.remember("The port is 80").record
        narrow = one.remember("The port is 81", level="session").record
        assert narrow.conflicts == (wide.id,) and two.get(wide.id).labels == ()
        with pytest.raises(ctxkit.UsageError, match="project level"):
            one.resolve(narrow.id, wide.id, "supersedes")


@pytest.mark.parametrize("scope", [{"tenant": ""}, {"user": None}, {"project": " "}, {"session": ""}, {"user": "a\0"}])
def test_an_empty_name_does_not_open_a_wider_scope(tmp_path, scope):
    with pytest.raises(ctxkit.UsageError, match="name must be"):
        opened(tmp_path, **scope)


def started(folder):
    (folder / "src").mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", folder.name)
    return folder


def test_a_subfolder_a_worktree_and_ssh_and_https_clones_are_one_project(tmp_path, monkeypatch):
    main = started(tmp_path / "main")
    git(main, "worktree", "add", "../worktree")
    for clone in ("ssh", "https", "local"):
        git(tmp_path, "clone", "main", clone)
    places = [main, main / "src", *(tmp_path / name for name in ("worktree", "ssh", "https", "local"))]
    assert {project_of(place).names[0] for place in places} == {"commit:" + git(main, "rev-parse", "HEAD")}

    git(main, "remote", "add", "origin", "ssh://git@example.invalid:2222/team/shop")
    git(tmp_path / "ssh", "remote", "set-url", "origin", "git@example.invalid:team/shop.git")
    git(tmp_path / "https", "remote", "set-url", "origin", "https://me:hunter2@Example.invalid/Team/shop/")
    for number, place in enumerate(places, 1):
        monkeypatch.chdir(place)
        with opened(tmp_path, project=None) as memory:
            assert memory.project == "example.invalid/team/shop"
            assert memory.remember("Prices are in cents.").record.saves == number
    assert project_of(started(tmp_path / "another")).names[0] not in project_of(main).names


def test_memories_stay_with_a_project_as_it_gains_git_and_then_a_remote(tmp_path, monkeypatch):
    (folder := tmp_path / "shop").mkdir()
    monkeypatch.chdir(folder)
    steps = [lambda: None, lambda: started(folder), lambda: git(folder, "remote", "add", "up", "git@example.invalid:s")]
    for number, step in enumerate(steps):
        step()
        with opened(tmp_path, project=None) as memory:
            memory.remember(f"step {number}", kind="episode")
            assert memory.remember(f"at {number}", topic="progress").record.version == number + 1
            assert len(memory.recall(kinds="episode")) == number + 1


def test_remotes_that_differ_are_different_projects():
    urls = ["git@a.invalid:x/y", "git@b.invalid:x/y", "git@a.invalid:z/y", "https://a.invalid/x/y2"]
    assert len({*map(remote_name, urls)}) == len(urls)
    assert [remote_name(url) for url in ("../y", "C:\\y", "file:///srv/y")] == [None] * 3
