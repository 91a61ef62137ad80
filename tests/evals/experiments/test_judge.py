import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxkit_evals import Context, Fact, Region, Task
from ctxkit_evals.experiments.judge import Attempt, Judge
from ctxkit_evals.tasks import locate
from samples import write_files

CART = """def total(items):
    amount = sum(items)
    return amount * 2


def empty(cart):
    cart.clear()
    return "vidé"
"""
FILLER = "".join(f"def filler_{n}():\n    return {n} + {n}\n" for n in range(30))
TOTAL, EMPTY, FILLERS = Region("cart.py", 1, 3), Region("cart.py", 6, 8), Region("filler.py", 1, 60)
SUM = Fact("cart.py", (2, 3))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = write_files(tmp_path_factory.mktemp("corpus"), {"cart.py": CART, "filler.py": FILLER})
    (root / "old.py").write_bytes("# Größe\r\nsize = 1\r\n".encode("latin-1"))
    return root


@pytest.fixture(scope="module")
def judge(root):
    def judge(context, facts=(SUM,), budget=100, error=""):
        task = Task("t", f"dir:{root}", "query", tuple(facts))
        words = Judge(root, "corpus", lambda text: len(text.split()))
        return words.judge(task, locate(task, root), Attempt("p", budget, context, error=error))

    return judge


def showing(*spans, form="{line}\n", **rest):
    lines = CART.split("\n")
    numbers = [n for span in spans for n in range(span.start_line, span.end_line + 1)]
    return Context("cart.py\n" + "".join(form.format(n=n, line=lines[n - 1]) for n in numbers), spans, **rest)


@pytest.mark.parametrize("form", ["{line}\n", "{line}  \r\n", "{n}:{line}\n", "{n:4} | {line}\n", "{n:6}\t{line}\n"])
def test_lines_count_with_or_without_their_numbers(judge, form):
    row, shown = judge(showing(TOTAL, form=form))
    assert (row.had_all, row.cause, row.warnings, shown.facts) == (True, "", "", ("cart.py:2-3: shown",))


@pytest.mark.parametrize(
    "text",
    [
        "cart.py\n",
        CART,
        "cart.py\n" + CART.replace("    ", ""),
        "cart.py\n" + CART.replace("    ", "     "),
        "cart.py\n" + CART.replace("* 2", "* 20"),
        "cart.py\n" + CART.replace("    return amount", "...\n    return amount"),
        "cart.py\n" + CART.replace("    amount =", "#    amount ="),
    ],
    ids=["no lines", "no path", "dedented", "indented", "changed", "not in a run", "commented out"],
)
def test_a_claim_that_the_text_does_not_bear_out_is_a_miss(judge, text):
    row, _ = judge(Context(text, [TOTAL]))
    assert not row.had_all
    assert "claims cart.py:1-3" in row.warnings


def test_accents_matter_unless_the_encoding_is_a_guess(judge):
    assert not judge(Context("cart.py\n" + CART.replace("é", ""), [EMPTY]), [Fact("cart.py", (8,))])[0].had_all
    guessed = Context("old.py\n# Gr\ufffd\ufffde\nsize = 1\n", [Region("old.py", 1, 2)])
    assert judge(guessed, [Fact("old.py", (1, 2))])[0].had_all


@given(
    spans=st.lists(st.tuples(st.integers(1, 8), st.integers(0, 3)), max_size=3),
    needed=st.sets(st.integers(1, 8), min_size=1, max_size=3),
    need=st.sampled_from(["all", "any"]),
)
def test_an_honest_pack_has_a_fact_exactly_when_it_covers_its_lines(judge, spans, needed, need):
    regions = [Region("cart.py", start, min(start + more, 8)) for start, more in spans]
    covered = [any(one.start_line <= n <= one.end_line for one in regions) for n in needed]
    row, _ = judge(showing(*regions), [Fact("cart.py", tuple(needed), need)])
    assert row.had_all == {"all": all, "any": any}[need](covered) == (not row.cause)


def test_a_pack_over_its_budget_shows_nothing(judge):
    context = showing(TOTAL)
    size = len(context.text.split())
    assert judge(context, budget=size)[0].had_all
    row, _ = judge(context, budget=size - 1)
    assert (row.had_all, row.over_budget, row.cause, row.fact_recall) == (False, True, "over budget", 0)


@pytest.mark.parametrize(
    ("context", "budget", "cause"),
    [
        (Context("", [], unindexed=frozenset({"cart.py"})), 100, "not indexed"),
        (showing(EMPTY, ranked=[EMPTY, FILLERS]), 100, "not retrieved"),
        (showing(EMPTY, ranked=[EMPTY, FILLERS, TOTAL]), 100, "ranked too low"),
        (showing(EMPTY, ranked=[EMPTY, FILLERS, TOTAL]), 1000, "cut by the budget"),
        (showing(Region("cart.py", 1, 2), ranked=[TOTAL]), 100, "cut by the budget"),
        (showing(Region("cart.py", 1, 1, "signature"), ranked=[TOTAL]), 100, "shown only as a signature"),
        (showing(Region("cart.py", 6, 6, "signature"), ranked=[EMPTY]), 100, "not retrieved"),
    ],
)
def test_every_miss_has_its_cause(judge, context, budget, cause):
    row, shown = judge(context, budget=budget)
    assert (row.cause, shown.facts) == (cause, (f"cart.py:2-3: {cause}",))


@pytest.mark.parametrize(
    ("context", "rank"),
    [
        (showing(TOTAL), None),
        (showing(EMPTY, ranked=[EMPTY, FILLERS]), None),
        (showing(EMPTY, ranked=[EMPTY, FILLERS, TOTAL]), 3),
        (showing(EMPTY, ranked=[Region("cart.py", 3, 3), EMPTY, FILLERS, Region("cart.py", 2, 2)]), 4),
    ],
)
def test_a_miss_has_the_rank_that_reaches_all_its_lines(judge, context, rank):
    assert judge(context, budget=100)[1].ranks == (rank,)


def test_a_task_takes_the_cause_of_the_fact_that_was_lost_first(judge):
    facts = [SUM, Fact("filler.py", (2,)), Fact("cart.py", (7,))]
    row, shown = judge(showing(EMPTY, ranked=[EMPTY, TOTAL]), facts)
    assert [fact.split(": ")[1] for fact in shown.facts] == ["cut by the budget", "not retrieved", "shown"]
    assert (row.cause, row.fact_recall) == ("not retrieved", pytest.approx(1 / 3))


def test_a_signature_is_enough_for_a_fact_that_asks_no_more(judge):
    context = showing(Region("cart.py", 1, 1, "signature"))
    assert judge(context, [Fact(symbol="total", form="signature")])[0].had_all
    assert judge(context, [Fact(symbol="total")])[0].cause == "shown only as a signature"


def test_ranking_metrics_count_definitions_so_a_whole_file_gains_nothing(judge):
    row, _ = judge(Context("", [], [Region("filler.py", 1, 12), Region("cart.py", 1, 8)]))
    assert (row.file_at_1, row.file_at_5, row.function_at_5, row.function_at_10) == (False, True, False, True)
    assert (row.reciprocal_rank, row.ndcg) == pytest.approx((1 / 7, 1 / math.log2(8)))
    row, _ = judge(Context("", [], [TOTAL]), [SUM, Fact("filler.py", (2,))])
    assert (row.file_at_5, row.function_at_10, row.reciprocal_rank) == (False, False, 1)
    assert row.ndcg == pytest.approx(1 / (1 + 1 / math.log2(3)))


def test_a_pack_is_measured_for_waste_and_for_where_its_facts_stand(judge):
    early, late = judge(showing(TOTAL, EMPTY))[0], judge(showing(EMPTY, TOTAL))[0]
    assert (early.tokens, early.tokens_to_first_fact, late.tokens_to_first_fact) == (15, 3, 8)
    assert early.needed_share == late.needed_share == 7 / 15
    assert early.fact_position < 0.5 < late.fact_position


def test_nonsense_regions_are_no_more_than_a_miss(judge):
    nonsense = [Region("../x", 1, 2), Region("", 0, -1), Region("cart.py", -5, 2), Region("cart.py", 90, 10**12)]
    assert judge(Context("cart.py \udc80", nonsense))[0].fact_recall == 0
