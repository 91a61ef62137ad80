import contextlib
import math
import random
import subprocess
import sys
import zlib
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ctxkit import CtxkitError
from ctxkit.config.settings import EmbeddingSettings
from ctxkit.memory import recall as ranking
from ctxkit.memory.database import Database
from ctxkit.memory.recall import TOKENIZER, MemoryRanker
from ctxkit_indexers.notices import gather, messages

NOW, DAY = 1e9, 86_400
NO_MODEL = EmbeddingSettings(backend="none")
WORDS = ["cart", "tax", "pool", "lock", "port", "disk", "mail", "font"]


class Hashing:
    """A quick stand-in for a model: each word has a direction that depends on the model's name."""

    def __init__(self, name="hashing", width=64):
        self.name, self.width, self.embedded = name, width, []

    def embed(self, texts):
        self.embedded += texts
        return np.array([sum(map(self._direction, text.split()), np.zeros(self.width)) for text in texts])

    def _direction(self, word):
        return np.random.default_rng(zlib.crc32(f"{self.name} {word}".encode(errors="replace"))).normal(size=self.width)


def opened(folder):
    database = Database(folder / "memories.sqlite")
    for scope in (1, 2, 3):
        write(database, "INSERT OR IGNORE INTO scopes VALUES (?1, ?1, '', '', '', 0, 0)", scope)
    return contextlib.closing(database)


@pytest.fixture
def database(tmp_path):
    with opened(tmp_path) as database:
        yield database


def write(database, statement, *values):
    with database.writing() as sql:
        return sql.execute(statement, values).lastrowid


def add(database, text, scope=1, age=0, kind="fact", path=None):
    row = write(
        database,
        "INSERT INTO memories (scope, id, created, seen, kind, text) VALUES (?1, hex(randomblob(6)), ?2, ?2, ?3, ?4)",
        *(scope, NOW - age, kind, text),
    )
    if path:
        write(database, "INSERT INTO places VALUES (?, ?)", row, path)
    return row


def rank(ranker, query, scopes=(1,), limit=10, **options):
    with gather() as notices:
        return SimpleNamespace(
            hits=tuple(ranker.rank(scopes, query, limit=limit, now=NOW, **options)), warnings=messages(notices)
        )


def rows(ranker, query, **options):
    return [hit.row for hit in rank(ranker, query, **options).hits]


def test_the_real_model_finds_by_meaning_words_find_by_name_and_noise_stays_out(database):
    login = add(database, "Users are signed out when their credentials lapse.")
    code = add(database, "The gateway answers ZX9917 on a full queue.")
    add(database, "Buttons are painted teal.")
    ranker = MemoryRanker(database, EmbeddingSettings())
    assert rows(ranker, "authentication session expiry", method="bm25") == []
    assert rows(ranker, "authentication session expiry")[0] == login
    assert rows(ranker, "zx9917")[0] == code
    assert rank(ranker, "banana bread recipe") == SimpleNamespace(hits=(), warnings=())


@pytest.mark.parametrize(("backend", "cause"), [("none", 'backend is "none"'), ("onnx", "cannot be used")])
def test_with_no_model_it_answers_and_says_so(database, tmp_path, backend, cause):
    row = add(database, "Retries are capped at three.")
    (tmp_path / "empty").mkdir()
    found = rank(
        MemoryRanker(database, EmbeddingSettings(backend=backend, model=str(tmp_path / "empty"))), "the retry cap"
    )
    assert [hit.row for hit in found.hits] == [row]
    (warning,) = found.warnings
    assert "words alone" in warning
    assert cause in warning


def test_scores_are_bm25_over_the_visible_memories(database):
    chance = random.Random(0)
    texts = [" ".join(chance.choices(WORDS, k=chance.randint(1, 9))) for _ in range(30)]
    with database.writing():
        expected = Counter()
        for text in texts:
            add(database, "tax tax tax", scope=2)
            row, damping = add(database, text), 1.2 * (0.25 + 0.75 * len(text) / np.mean(list(map(len, texts))))
            for word in {"tax", "lock"} & set(text.split()):
                holders, count = sum(word in each for each in texts), text.count(word)
                expected[row] += math.log(1 + (30.5 - holders) / (holders + 0.5)) * count * 2.2 / (count + damping)
    hits = rank(MemoryRanker(database, NO_MODEL), "the taxes of locking", limit=99, method="bm25").hits
    assert {hit.row: hit.score for hit in hits} == pytest.approx(dict(expected))


def test_queries_are_split_as_the_index_is(database):
    with database.reading() as sql:
        assert f"'{TOKENIZER}'" in sql.execute("SELECT sql FROM sqlite_master WHERE name = 'words'").fetchone()[0]
    row = add(database, "parse_http_date fails in the café")
    assert (
        rows(MemoryRanker(database, NO_MODEL), "parseHTTPDate")
        == rows(MemoryRanker(database, NO_MODEL), "CAFE")
        == [row]
    )


def test_a_query_is_text(database):
    row, _ = add(database, "needle"), add(database, "haystack")
    ranker = MemoryRanker(database, NO_MODEL)

    @settings(max_examples=40)
    @given(st.text(st.sampled_from("\"'*%^:(){}-+,;\\ \0é漢\udc80")) | st.text(max_size=4))
    @example("NOT")
    @example("hay* OR NEAR(")
    @example("title:")
    def check(noise):
        assert rows(ranker, f"{noise} needle {noise}", near=[noise]) == [row]

    check()


def test_a_long_query_is_cut_and_says_so(database):
    row = add(database, "needle")
    found = rank(MemoryRanker(database, Hashing()), "needle " + " ".join(f"w{number}" for number in range(100)))
    assert [hit.row for hit in found.hits] == [row]
    assert "the query is long" in found.warnings[0]


def test_other_scopes_change_neither_what_comes_back_nor_its_scores(database):
    for text in ("cart tax", "pool lock cart", "mail"):
        add(database, text, path="a/b.py")
    model = Hashing()
    before = rank(MemoryRanker(database, model), "cart tax", limit=2, near=["a/b.py"])
    with database.writing():
        for _ in range(100):
            add(database, "cart tax cart tax", scope=2, path="a/b.py")
    assert len(before.hits) == 2
    assert rank(MemoryRanker(database, model), "cart tax", limit=2, near=["a/b.py"]) == before
    assert "cart tax cart tax" not in model.embedded
    assert (
        rows(MemoryRanker(database, model), "cart", scopes=[])
        == rows(MemoryRanker(database, model), "cart", scopes=[3])
        == []
    )


def test_recency_settles_a_tie_and_does_not_outweigh_a_better_match(database):
    new, old = add(database, "cart font"), add(database, "cart font", age=90 * DAY)
    best = add(database, "cart tax", age=900 * DAY)
    hits = rank(MemoryRanker(database, NO_MODEL), "cart tax").hits
    assert [hit.row for hit in hits] == [best, new, old]
    assert hits[1].score > hits[2].score


def test_the_same_file_comes_before_the_same_folder_before_the_rest(database):
    file, folder = add(database, "cart", path="a%/x.py"), add(database, "cart", path="a%/y.py")
    below, other = add(database, "cart", path="a%/b/z.py"), add(database, "cart", path="ab/x.py")
    unsaid = add(database, "font", path="a%/x.py")
    ranker = MemoryRanker(database, NO_MODEL)
    assert rows(ranker, "cart", near=["./a%/x.py"]) == [file, folder, other, below, unsaid]
    assert rows(ranker, " ", near=["a%/x.py"]) == [unsaid, file, folder, other, below]


def test_a_stale_memory_is_ranked_down_and_only_contenders_are_checked(database):
    stale, fresh = add(database, "cart tax"), add(database, "cart tax font")
    add(database, "cart mail disk port")
    asked = []
    ranker, options = (
        MemoryRanker(database, NO_MODEL),
        {"stale_among": lambda rows: asked.extend(rows) or {stale} & {*rows}},
    )
    assert rows(ranker, "cart tax", limit=1) == [stale]
    assert rows(ranker, "cart tax", limit=1, **options) == [fresh]
    assert asked == [stale, fresh]
    assert rows(ranker, "cart tax", limit=2, **options) == [fresh, stale]


def test_expired_superseded_and_other_kinds_take_no_place(database):
    kept, expired, superseded, episode = (add(database, "cart", kind=kind) for kind in [*["fact"] * 3, "episode"])
    write(database, "UPDATE memories SET expires = ? WHERE row = ?", NOW, expired)
    write(database, "UPDATE memories SET superseded = 1 WHERE row = ?", superseded)
    ranker = MemoryRanker(database, Hashing())
    assert rows(ranker, "cart", limit=1, kinds=["fact"]) == [kept]
    assert rows(ranker, "cart") == [episode, kept]


def test_vectors_of_two_models_never_mix(database):
    for word in WORDS:
        add(database, word)
    first, second, narrow = (MemoryRanker(database, model) for model in (Hashing("a"), Hashing("b"), Hashing("c", 32)))
    for ranker in (first, second, narrow, first):
        (hit,) = rank(ranker, "lock", limit=1, method="vectors").hits
        assert (hit.row, hit.score) == (WORDS.index("lock") + 1, pytest.approx(2))
    new = add(database, "clock")
    with pytest.raises(CtxkitError, match="a name of its own"):
        rank(MemoryRanker(database, Hashing("a", 32)), "lock")
    assert rows(first, "clock")[0] == new


def test_each_recall_embeds_some_of_a_backlog_and_says_what_is_left(database, monkeypatch):
    monkeypatch.setattr(ranking, "MOST_EMBEDDED", 5)
    oldest, *_ = (add(database, word) for word in WORDS)
    model = Hashing()
    ranker = MemoryRanker(database, model)
    found = rank(ranker, "cart")
    assert found.hits[0].row == oldest
    assert "3 of 8 memories have no vector yet" in found.warnings[0]
    assert rank(ranker, "cart").warnings == ()
    assert Counter(model.embedded) == Counter([*WORDS, "cart", "cart"])


def test_a_memory_that_changes_while_it_is_embedded_does_not_get_the_old_vector(database):
    reworded, forgotten = add(database, "cart"), add(database, "tax")

    class Overtaken(Hashing):
        def embed(self, texts):
            write(database, "UPDATE memories SET text = 'font' WHERE row = ?", reworded)
            write(database, "DELETE FROM memories WHERE row = ?", forgotten)
            return super().embed(texts)

    MemoryRanker(database, Overtaken()).complete([1], NOW)
    with database.reading() as sql:
        assert sql.execute("SELECT * FROM vectors").fetchall() == []


def test_another_process_s_writes_and_forgetting_are_seen_at_once(database):
    forgotten, reworded = add(database, "cart"), add(database, "cart pool")
    ranker = MemoryRanker(database, Hashing())
    assert rows(ranker, "cart") == [forgotten, reworded]
    changes = """DELETE FROM memories WHERE row = 1; UPDATE memories SET text = 'disk' WHERE row = 2;
        INSERT INTO memories (scope, id, created, seen, text) VALUES (1, 'new', 0, 0, 'cart tax')"""
    script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
    subprocess.run([sys.executable, "-c", script, database.path, changes], check=True)
    assert rows(ranker, "cart", method="bm25") == rows(ranker, "cart") == [3]


@pytest.mark.parametrize("seed", range(3))
def test_a_long_lived_reader_answers_as_a_fresh_one_does(database, tmp_path, seed):
    chance, kept = random.Random(seed), MemoryRanker(database, Hashing())
    with opened(tmp_path) as writer:
        for step in range(40):
            text, row = " ".join(chance.choices(WORDS, k=3)), chance.randint(1, step // 2 + 1)
            match chance.randrange(7):
                case 0:
                    write(writer, "DELETE FROM memories WHERE row = ?", row)
                case 1:
                    write(writer, "UPDATE memories SET text = ? WHERE row = ?", text, row)
                case 2:
                    write(writer, "UPDATE memories SET superseded = NOT superseded WHERE row = ?", row)
                case _:
                    add(writer, text, scope=chance.randint(1, 3), age=chance.randrange(99) * DAY)
            readers = chance.sample([kept, MemoryRanker(writer, Hashing())], 2)
            one, other = (rank(reader, text, scopes=[1, 2]) for reader in readers)
            assert one == other
