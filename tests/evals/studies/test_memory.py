import json
import zipfile

import pytest
from click.testing import CliRunner

from ctxkit import CtxkitError
from ctxkit_evals.cli import evaluate
from ctxkit_evals.studies import conversations
from ctxkit_evals.studies.conversations import load_conversations
from ctxkit_evals.studies.memory import QuestionRecall, summarise

SESSIONS = {
    "session_10_date_time": "9:05 am on 2 June, 2023",
    "session_10": [
        {"speaker": "A", "dia_id": "D10:1", "text": "My puppy chewed the sofa.", "blip_caption": "a torn cushion"},
        {"speaker": "B", "dia_id": "D10:2", "text": "The invoice number is ZX9917."},
    ],
    "session_2_date_time": "1:56 pm on 8 May, 2023",
    "session_2": [{"speaker": "A", "dia_id": "D2:1", "text": "We flew to Lisbon in spring."}],
    "session_2_summary": "Not a session.",
}
QA = [
    {"question": "Which dog damaged furniture?", "evidence": ["D10:1"], "category": 1},
    {"question": "Invoice after Lisbon?", "evidence": ["D10:02; D:2:1", "D7:7"], "category": 2},
    {"question": "Who knows?", "evidence": [], "category": 5},
]
LOCOMO = {"sample_id": "one", "conversation": SESSIONS, "qa": QA}
LONG_MEM_EVAL = {
    "question_id": "q1",
    "question_type": "multi-session",
    "question": "Which bicycle did I buy?",
    "haystack_dates": ["2023/05/20 (Sat) 02:21", "2023/05/21 (Sun) 10:00"],
    "haystack_sessions": [
        [{"role": "user", "content": "Soup needs salt."}],
        [{"role": "assistant", "content": "Hello."}, {"role": "user", "content": "A red bicycle.", "has_answer": True}],
    ],
}


@pytest.fixture
def written(tmp_path):
    def write(content, name="talks.json"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return tmp_path / name

    return write


def run(*arguments):
    return CliRunner().invoke(evaluate, ["memory", *map(str, arguments)])


def test_locomo_reads_the_same_as_one_file_or_zipped(written, tmp_path):
    with zipfile.ZipFile(tmp_path / "talks.zip", "w") as archive:
        archive.writestr("data/one.json", json.dumps({**SESSIONS, "qa": QA}))
        archive.writestr("__MACOSX/data/._one.json", b"\0")
    (conversation,) = load_conversations(written([LOCOMO]))
    assert load_conversations(tmp_path / "talks.zip") == [conversation]
    assert [turn.id for turn in conversation.turns] == ["D2:1", "D10:1", "D10:2"]
    assert conversation.turns[1].text == "A: My puppy chewed the sofa. [shares a torn cushion]"
    assert conversation.turns[0].time.isoformat() == "2023-05-08T13:56:00+00:00"
    assert (conversation.questions[1].evidence, conversation.questions[1].unknown_evidence) == ({"D10:2", "D2:1"}, 1)


def test_longmemeval_evidence_is_the_marked_turns_unless_the_question_has_no_answer(written):
    asked, abstained = load_conversations(written([LONG_MEM_EVAL, LONG_MEM_EVAL | {"question_id": "q1_abs"}]))
    assert [turn.text for turn in asked.turns if turn.id in asked.questions[0].evidence] == ["user: A red bicycle."]
    assert not abstained.questions[0].evidence


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"{oops", "is not JSON"),
        (b'"\xff"', "is not JSON"),
        ([], "holds no conversation"),
        ([LOCOMO, 3], 'entry 2: it has neither "qa"'),
        ({"qa": []}, "no turns"),
        (LOCOMO | {"qa": [{"question": "?"}]}, 'in "qa": .*`evidence`'),
        ({"qa": [], "session_1": []}, '"session_1_date_time" is missing'),
        ({**SESSIONS, "qa": [], "session_2_date_time": "May"}, 'the date "May" is not written like'),
        ({**SESSIONS, "qa": [], "session_2": SESSIONS["session_10"]}, 'two turns have the id "D10:1"'),
        (LONG_MEM_EVAL | {"haystack_dates": []}, "differ in length"),
        (LONG_MEM_EVAL | {"question": 1}, r"\$.question"),
    ],
)
def test_bad_input_is_named(written, content, said):
    with pytest.raises(CtxkitError, match=f"talks.json.*{said}"):
        load_conversations(written(content))


def test_a_missing_broken_or_huge_file_is_named(written, tmp_path, monkeypatch):
    with pytest.raises(CtxkitError, match=r"absent\.json cannot be read"):
        load_conversations(tmp_path / "absent.json")
    with pytest.raises(CtxkitError, match=r"cut\.zip cannot be unzipped"):
        load_conversations(written(b"PK\3\4", "cut.zip"))
    monkeypatch.setattr(conversations, "MOST_BYTES", 10)
    with pytest.raises(CtxkitError, match="over the limit"):
        load_conversations(written(LOCOMO))


def test_the_command_scores_each_method_with_the_real_model(written):
    file = written([LOCOMO, LONG_MEM_EVAL])
    summary = json.loads(run(file, "-k", 1, "-k", 3, "--json").stdout)
    assert (summary["questions"], summary["unscored_questions"], summary["unknown_evidence"]) == (3, 1, 1)
    at = {(score["k"], score["method"]): score["by_category"] for score in summary["scores"]}
    assert at[1, "bm25"] == {"1": 0, "2": 0.5, "multi-session": 1}  # The first question shares no word with its turn.
    assert at[1, "default"] == {"1": 1, "2": 0.5, "multi-session": 1}
    assert at[3, "vectors"] == {"1": 1, "2": 1, "multi-session": 1}
    assert "Conversations: 1. Turns: 3. Questions: 1." in run(file, "--skip", 1).stdout


def test_the_command_refuses_what_it_cannot_measure(written):
    assert "leaves none of the 1" in str(run(written(LOCOMO), "--skip", 1).exception)
    assert "has evidence" in str(run(written(LOCOMO | {"qa": QA[2:]})).exception)
    config = written(b'[embeddings]\nbackend = "none"\n', "config.toml")
    assert "needs vectors" in str(run(written(LOCOMO), "--config", config).exception)


def test_the_paired_test_counts_only_questions_on_which_two_methods_differ():
    def outcome(name, default, bm25):
        return QuestionRecall(name, "", frozenset("ab"), {"default": default, "bm25": bm25, "vectors": default})

    outcomes = [outcome("x", "ab", "a")] * 6 + [outcome("y", "", "")] * 6
    summary = summarise([], outcomes, [2], "model")
    bm25, vectors = summary.comparisons
    assert (bm25.gain, bm25.wins, bm25.losses, bm25.conversations_ahead, bm25.conversations_behind) == (
        0.25,
        6,
        0,
        1,
        0,
    )
    assert (bm25.p, vectors.p) == (pytest.approx(2 * 2 * 0.5**6), 1)  # Two-sided, and the smaller of two.
    # The halves are binomial, 12 draws at one half, whose central 95% runs from 3 to 9.
    assert (summary.scores[1].recall, summary.scores[1].interval) == (0.25, (3 / 24, 9 / 24))
