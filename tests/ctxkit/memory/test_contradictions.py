import json
import socket
from pathlib import Path

import pytest

import ctxkit
from ctxkit.memory.claims import claims_in
from ctxkit.memory.contradictions import contradict
from remembering import TOKEN, opened

PAIRS = Path(__file__).parents[3] / "datasets" / "memories"
NLI = "cross-encoder/nli-deberta-v3-xsmall"


def suspected(old, new):
    forwards, backwards = contradict(claims_in(old), claims_in(new)), contradict(claims_in(new), claims_in(old))
    assert forwards == backwards
    return forwards


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("The lock timeout is 90 seconds.", "Locks time out after 2 minutes.", True),
        ("The lock timeout is 120s.", "Locks time out after two minutes.", False),
        ("The page size is 1,000.", "The page size is 1000.", False),
        ("The agent needs Go 1.2.", "The agent needs Go 1.20.", True),
        ("The agent needs Go 1.22.", "The agent needs Go 1.22.4.", False),
        ("Tracing is enabled.", "Tracing is turned off.", True),
        ("Tracing is not enabled.", "Tracing is disabled.", False),
        ("Bundle with webpack.", "Bundle with Vite instead of webpack.", True),
        ("Bundle with Vite.", "Bundle with Vite instead of webpack.", False),
        ("The pool has 4 workers in staging.", "The pool has 16 workers in prod.", False),
        ("The cart service uses MySQL.", "The search service uses Solr.", False),
        ("The parser accepts YAML.", "The parser accepts TOML.", False),
        ("Do not use Memcached.", "Memcached evicts keys.", False),
    ],
)
def test_subjects_and_values_are_compared(old, new, expected):
    assert suspected(old, new) == expected


def test_the_tuning_pairs_stay_right():
    pairs = list(map(json.loads, (PAIRS / "tuning.jsonl").read_text("utf-8").splitlines()))
    assert sum(suspected(each["old"], each["new"]) == (each["relation"] == "contradicts") for each in pairs) >= 28


@pytest.mark.parametrize("text", ["", "?", "the", "is", "We", "for", "1", "In x, ", ", not x", "9" * 999 + " ms", "%"])
def test_any_text_can_be_compared(text):
    assert not suspected(text, text) and not suspected(text, "The port is 80.")


def test_a_judge_is_asked_about_a_memory_that_is_near_in_meaning_alone(tmp_path):
    asked = []
    with opened(tmp_path, judge=lambda old, new: asked.append((old, new)) or True) as memory:
        old = memory.remember("Deploy on Mondays.").record
        memory.remember("Prices are in cents.")
        saved = memory.remember(f"Release each Thursday. <private>{TOKEN}</private>")
    assert asked == [(old.text, saved.record.text)] and TOKEN not in saved.record.text
    assert [each.id for each in saved.contradictions] == [old.id]


@pytest.mark.parametrize(("ruling", "flagged"), [(False, False), (None, True)])
def test_a_judge_overrules_or_abstains_and_never_sees_parallel_facts(tmp_path, ruling, flagged):
    asked = []
    with opened(tmp_path, judge=lambda old, new: asked.append(old) or ruling) as memory:
        memory.remember("Staging has 2 replicas.")
        memory.remember("Production has 3 replicas.")
        assert bool(memory.remember("Production has 5 replicas.").contradictions) == flagged
    assert asked == ["Production has 3 replicas."]


@pytest.mark.parametrize("judge", [lambda old, new: 1 / 0, lambda old, new: "no"])
def test_a_judge_that_fails_loses_nothing(tmp_path, judge):
    with opened(tmp_path, judge=judge) as memory:
        memory.remember("The port is 80.")
        saved = memory.remember("The port is 81.")
    assert saved.contradictions and "the judge failed" in saved.warnings[0]


def test_others_can_write_while_a_judge_thinks(tmp_path):
    def judge(old, new):
        with opened(tmp_path) as other:
            other.remember("Ask the operator.", topic="port")
        return True

    with opened(tmp_path, judge=judge) as memory:
        memory.remember("The port is 80.", topic="port")
        saved = memory.remember("The port is 81.")
    assert (saved.contradictions, saved.warnings) == ((), ())


def test_a_judge_must_be_a_function_or_a_name(tmp_path):
    with pytest.raises(ctxkit.UsageError, match="`judge` must be"):
        opened(tmp_path, judge=True)


@pytest.fixture
def go_offline(monkeypatch):
    """Calling it cuts the network, and gives the list of later attempts to reach it."""

    def cut():
        attempts = []

        def refuse(*address, **_):
            attempts.append(address)
            raise OSError("offline")

        monkeypatch.setattr(socket, "getaddrinfo", refuse)
        monkeypatch.setattr(socket.socket, "connect", refuse)
        return attempts

    return cut


def test_saving_needs_no_network(tmp_path, go_offline):
    attempts = go_offline()
    with ctxkit.Memory(project="shop", path=tmp_path / "memory.sqlite") as memory:
        memory.remember("The port is 80.")
        saved = memory.remember("The port is 81.")
    assert saved.contradictions and not saved.warnings and not attempts


@pytest.mark.slow
@pytest.mark.needs("sentence_transformers")
def test_an_inference_model_judges_from_disk(tmp_path, go_offline):
    from huggingface_hub import snapshot_download

    snapshot_download(NLI, allow_patterns=["*.json", "*.model", "*.safetensors"])
    attempts = go_offline()
    with opened(tmp_path, judge=NLI) as memory:
        for old, new, expected in [
            ("The customer prefers short answers.", "The customer likes brief answers.", False),
            ("The nightly build passes.", "The nightly build fails.", True),
        ]:
            assert suspected(old, new) != expected
            memory.remember(old)
            saved = memory.remember(new)
            assert (bool(saved.contradictions), saved.warnings) == (expected, ())
    with opened(tmp_path, judge="cross-encoder/absent") as memory:
        assert "hf download cross-encoder/absent" in memory.remember("The nightly build is red.").warnings[0]
    assert not attempts
