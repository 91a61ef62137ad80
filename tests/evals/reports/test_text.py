import pytest

from ctxkit_evals.reports import table
from ctxkit_evals.reports.comparison import compare


def line_of(text, start):
    return " ".join(next(line for line in text.splitlines() if line.startswith(start)).split())


def test_the_table_gives_rate_interval_difference_and_causes(record):
    text = table(record({("ours", 2000): "+" * 10, ("grep", 2000): "++" + "-" * 8}))
    assert line_of(text, "ours") == "ours 100% [69-100]"
    assert line_of(text, "grep") == "grep 20% [0-50] -80*"
    assert "4 not retrieved, 4 ranked too low" in text
    assert "At 2,000 tokens, ours is highest with 100%, significantly ahead of grep." in text


def test_a_difference_that_stands_alone_may_not_survive_several_comparisons(record):
    marks = {("a", 1): "++++++", ("b", 1): "------"}
    assert line_of(table(record(marks)), "b ").endswith("-100*")
    assert line_of(table(record(marks | {("c", 1): "+++++-"})), "b ").endswith("-100")


def test_providers_are_paired_only_on_the_tasks_that_both_have(record):
    results = record({("a", 1): "++-- ", ("b", 1): " -+++"})
    paired = compare(results.info, results.rows).score("b", 1).paired
    assert (paired.tasks, paired.wins, paired.losses, paired.difference) == (3, 2, 1, pytest.approx(1 / 3))
    text = table(results)
    assert "(n=4)" in text and "it lacks 2 rows" in text and "is highest" not in text


def test_another_provider_can_be_the_reference(record):
    text = table(record({("a", 1): "++", ("b", 1): "+-"}), against="b")
    assert line_of(text, "a ").endswith("+50")
    assert "not significantly ahead of b" in text


def test_a_tie_has_no_winner(record):
    text = table(record({("a", 1): "+-", ("b", 1): "-+"}))
    assert "a and b tie at 50%." in text and "is highest" not in text


def test_an_oracle_is_never_the_advice(record):
    marks = {("a", 1): "+-", ("b", 1): "--", ("gold", 1): "++"}
    assert ", a is highest" in table(record(marks, config={"providers": {"gold": {"baseline": "oracle"}}}))


def test_the_report_says_what_a_larger_budget_buys(record):
    assert "From 100 to 400 tokens, a gains 2 tasks and loses 1." in table(
        record({("a", 100): "+--", ("a", 400): "-++"})
    )


def test_breakdowns_and_tags_count_only_their_own_tasks(record):
    results = record({("a", 1): "+++-"})
    assert line_of(table(results, by="project").split("project late: 2 tasks")[1], "a ").startswith("a 50%")
    assert "tag all: 4 tasks" in table(results, by="tag")
    assert line_of(table(results, tag="even"), "a ").startswith("a 100%")


def test_metrics_skip_the_rows_that_lack_them(record):
    text = table(record({("a", 100): "+++-"}), metrics=True).split("Other metrics")[1]
    assert line_of(text, "a ") == "a 100 0.88 0.75 1.00 0.75 0.75 0.52 0.50 10.0% 99 10 0.25 3"


def test_a_long_list_of_misses_waits_for_the_metrics_option(record):
    results = record({(f"p{at}", budget): "-" for at in range(5) for budget in (1, 2, 3)})
    assert table(results).count("not retrieved") == 3 and "--metrics adds" in table(results)
    assert table(results, metrics=True).count("not retrieved") == 15


def test_unscored_tasks_are_named_and_are_not_misses(record):
    text = table(record({("a", 1): "+ "}, unscored={"t01": "a.py is not in the corpus"}))
    assert "t01: a.py is not in the corpus" in text
    assert line_of(text, "a ").startswith("a 100%") and "unfinished" not in text


@pytest.mark.parametrize("markdown", [False, True])
def test_a_provider_is_never_named_without_its_label(record, markdown):
    label = "rival (without its own model)"
    results = record({("rival", 1): "+-+", ("rival", 2): "+++", ("b", 1): "---"}, labels={"rival": label}, text="x")
    text = table(results, by="project", metrics=True, markdown=markdown)
    assert text.count("rival") == text.count(label) > 5


def test_names_cannot_drive_the_terminal_or_become_markdown(record):
    results = record({("a", 1): "+"}, labels={"a": "a|<b>[x](y)\x1b[2J\n"}, text="\x1b]0;")
    assert "\x1b" not in table(results)
    assert r"| a\|\<b\>\[x](y)\\x1b\[2J\\n | 100% [3-100] |" in table(results, markdown=True)


@pytest.mark.parametrize("against", ["ours", "rival"])
def test_nothing_is_said_to_beat_a_rival_that_ran_without_its_model(record, against):
    marks = {("ours", 1): "+" * 10, ("rival", 1): "+" + "-" * 9, ("grep", 1): "-" * 10}
    text = table(record(marks, labels={"rival": "rival (without its own model)"}), against=against)
    assert "ours is highest" in text and "ahead of rival" not in text
    assert ("significantly ahead of grep" in text) == (against == "ours")
