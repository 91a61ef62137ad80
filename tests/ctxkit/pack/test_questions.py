import shutil

import pytest

import ctxkit
from ctxkit.pack.questions import is_question
from ctxkit.retrieve.query import analyse
from ctxkit_indexers.models import tokenizers
from samples import SHOP, write_files

KAFKA = "Where is the Kafka consumer configured?"
REFUND = "How does refund() check the amount of a payment?"
FILES = {
    "package.json": '{\n  "name": "shop",\n  "dependencies": {\n    "leaflet": "^10.4.1"\n  }\n}\n',
    "shop/exports.py": '__all__ = ["refund", "payment", "amount", "check"]\n',
    "shop/licensed.py": "# Licensed for any payment or refund, of any amount, without a check.\nimport os\n",
    "tests/testdata/refund.golden": "refund payment amount check\n" * 5,
    "core/ledger.rs": "pub fn post() {}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n"
    "    fn posts() {\n        check(refund, payment, amount);\n    }\n}\n",
}
PADDING = {"__all__", "# Licensed", "refund payment amount check", "check(refund, payment"}


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    root = shutil.copytree(SHOP, tmp_path_factory.mktemp("questions") / "shop")
    steps = "".join(f"    payment = step_{step}(payment, amount)\n" for step in range(10))
    jobs = "".join(f"def job_{at}(payment, amount):\n{steps}\n\n" for at in range(20))
    write_files(root, FILES | {f"jobs/batch_{number}.py": jobs for number in range(8)})
    with ctxkit.open(root, config={"strategies": {"full": {"stop_early": False}}}) as repo:
        yield repo


@pytest.mark.parametrize(
    "text",
    [KAFKA, "how are taxes rounded", "Cart.total", "tests for Cart", 'Where is "cannot add" raised?', "Is it cached?"],
)
def test_these_are_questions(text):
    assert is_question(analyse(text))


@pytest.mark.parametrize(
    "text",
    [
        "Add a Kafka consumer",
        "Kafka support",
        "Can you add a Kafka consumer?",
        "How do I implement a Kafka consumer?",
        "Where should I add a Kafka consumer?",
        "Is it possible to read from Kafka?",
        "What about adding Kafka?",
        "Write tests for the Kafka consumer",
        "Why is the total wrong?",
        "Can't sign in with Okta",
        "When the cart is empty, the total is negative",
        "Does checkout crash on Solaris for anyone else?",
        "Totals are floats since 1.7?",
        "Where did my totals go?\nThey were there before the upgrade.",
    ],
)
def test_reports_and_requests_are_not_questions(text):
    assert not is_question(analyse(text))


def test_an_answer_that_is_not_there_costs_little_and_the_missing_words_are_named(repo):
    pack = repo.pack("Where is the Kafka consumer of a payment configured?", leads=True)
    assert pack.tokens < 1500 < pack.budget and pack.confidence < 0.3
    assert any('"Kafka", "consumer" occur nowhere' in warning for warning in pack.warnings)
    assert "does not seem to be in this repository" in ctxkit.Tools(repo).call("pack", {"query": KAFKA})


@pytest.mark.parametrize("budget", [200, 250, 400])
def test_a_small_reply_says_that_the_answer_is_not_there_before_it_speaks_of_the_tokenizer(repo, monkeypatch, budget):
    stand_in = tokenizers.BYTES, ("The vocabulary could not be downloaded, so tokens are counted as bytes. " * 3,)
    monkeypatch.setattr(tokenizers, "_loaded", {"o200k_base": stand_in})
    reply = ctxkit.Tools(repo).call("pack", {"query": "Where is the Kafka consumer of a payment?", "budget": budget})
    assert "does not seem to be in this repository" in reply and len(reply.encode()) <= budget


def test_a_request_for_what_is_not_there_keeps_its_budget(repo):
    pack = repo.pack("Add a Kafka consumer for each payment")
    assert pack.tokens > 7000 and not pack.warnings


def test_a_question_stops_when_it_is_answered_unless_the_strategy_says_not_to(repo):
    short, full = (repo.pack(REFUND, strategy=name) for name in ("default", "full"))
    assert "def refund(" in short.text and not short.warnings
    assert short.tokens < full.tokens / 2
    assert short.confidence > 0.5


def test_a_question_is_not_padded(repo):
    def shown(strategy):
        text = repo.pack(REFUND, 16_000, strategy=strategy).text
        return {padding for padding in PADDING if padding in text}

    assert shown("full") == PADDING
    assert not shown("default")


def test_a_repository_that_fits_goes_in_whole_even_without_the_answer(repo):
    assert len(repo.pack(KAFKA, 100_000).spans) == repo.status().files


def test_confidence_grows_with_the_budget_and_survives_sessions_and_memories(repo):
    query = "The amount of a payment is doubled by the nightly job"
    chances = [repo.pack(query, budget).confidence for budget in (0, 500, 8000)]
    assert 0 == chances[0] < chances[1] < chances[2] <= 1
    pack = repo.session().pack(query, memories=True, leads=True)
    assert pack.confidence > 0 and pack.leads
    assert repo.read("shop/cart.py").confidence is None


@pytest.mark.parametrize("query", ["How is the cart structured?", "How is this project organised?"])
def test_a_question_about_the_whole_gets_outlines(repo, query):
    pack = repo.pack(query, 3000)
    assert len({span.path for span in pack.spans if "outline" in span.why}) >= 3
    assert not any("does not seem" in warning for warning in pack.warnings)


def test_a_question_about_a_version_gets_the_manifest(repo):
    pack = repo.pack("Which version of leaflet do we use?", 300)
    assert '"leaflet": "^10.4.1"' in pack.text and not pack.warnings
