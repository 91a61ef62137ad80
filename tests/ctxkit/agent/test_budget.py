from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxkit import Budget, Guard, Stop, UsageError, Window

PRICES = {"large": {"input": 10, "output": 50}, "small": {"input": 1, "output": 5}}


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path))


def reply(model):
    return lambda: {"model": model, "text": "A summary.", "usage": {"prompt_tokens": 1000, "completion_tokens": 200}}


def test_guards_draw_on_one_budget_at_each_models_price():
    budget = Budget(max_cost=0.041, prices=PRICES)
    planner, worker = Guard(budget=budget), Guard(budget=budget)
    planner.step(reply("large-2026-03-01"))
    worker.step(reply("small-20260301"))
    worker.step(reply("large"))
    assert [each.spent.cost for each in (planner, worker, budget)] == pytest.approx([0.02, 0.022, 0.042])
    for draw in (planner.step, worker.step, budget.spend):
        with pytest.raises(Stop, match="the shared budget reached") as stopped:
            draw(lambda: pytest.fail("the model was asked"))
        assert stopped.value.reason == "cost"


def test_threads_lose_none_of_the_count():
    budget = Budget()

    def run(_):
        guard = Guard(budget=budget)
        for _ in range(20):
            guard.step(reply("small"))
            budget.spend(reply("small"))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(8)))
    assert (budget.spent.steps, budget.spent.tokens) == (160, 320 * 1200)


def test_the_summariser_is_metered_and_a_resumed_run_is_counted_once():
    budget, summaries = Budget(prices=PRICES), []

    def summarise(text, tokens):
        summaries.append(budget.spend(reply("small"))["text"])
        return summaries[-1]

    window = Window(2000, summariser=summarise)
    with Guard(budget=budget, checkpoint="run") as guard:
        for number in range(10):
            window.add({"role": "assistant", "content": f"Step {number}. " * 100}, "Go on.")
            guard.step(lambda: window.build() and reply("large")())
    assert summaries and budget.spent.cost == guard.spent.cost == pytest.approx(0.2 + 0.002 * len(summaries))
    for again in (budget, Budget(prices=PRICES)):
        with Guard(budget=again, checkpoint="run"):
            assert again.spent.cost == guard.spent.cost


def test_a_model_without_a_price_is_never_taken_as_free():
    guard = Guard(max_cost=1, prices=PRICES)
    guard.step(reply("large-pro"))
    with pytest.raises(Stop, match="no price for the model 'large-pro'"):
        guard.step(reply("large"))
    other = Guard(prices=PRICES | {"*": PRICES["small"]})
    other.step(reply("large-pro"))
    assert (other.spent.cost, other.spent.unpriced) == (0.002, ())


@pytest.mark.parametrize(
    ("make", "told"),
    [
        (lambda: Budget(max_cost=1), "needs prices"),
        (lambda: Budget(prices={"large": {"input": 1}}), '"output"'),
        (lambda: Budget(max_tokens=-1), "max_tokens"),
        (lambda: Guard(budget=8000), "use max_tokens"),
    ],
)
def test_a_wrong_setting_is_named(make, told):
    with pytest.raises(UsageError, match=told):
        make()
