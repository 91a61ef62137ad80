import json

from fake_chat import completion, refusal, serve_chat

FACTS = {
    "locked?": ("LOCK_AFTER = 5", "5"),
    "currency?": ('"EUR"', "EUR"),
    "paid back": ("def refund", "shop/payments.py:30"),
}


def forgetful(prompt):
    """Reads only the two ends."""
    fact, answer = next(found for query, found in FACTS.items() if query in prompt.rpartition("Question:")[2])
    return "No idea." if 0.35 < prompt.index(fact) / len(prompt) < 0.62 else answer


def test_a_model_that_loses_the_middle_is_seen_to(folder, command):
    with serve_chat(model=forgetful) as host:
        done = command("sweep", folder, host.url, "--length 1200 --positions 3")
    assert done.table[1:] == ["0% 3/3 100% 29%-100% 0.500", "50% 0/3 0% 0%-71%", "100% 3/3 100% 29%-100% 0.500"]


def test_only_the_position_changes(folder, command):
    with serve_chat() as host:
        command("sweep", folder, host.url, "--length 2000 --limit 2")
        command("sweep", folder, host.url, "--length 2000 --limit 2")
    assert len(host.requests) == 10
    prompts = [request.prompt for request in host.requests[5:]]
    assert len({tuple(sorted(prompt.splitlines())) for prompt in prompts}) == 1
    assert all(prompt.count("EUR") == 1 for prompt in prompts)
    trials = json.loads(next(folder.glob("answers/*/sweep-2000.json")).read_text())["trials"]
    assert len({(trial["task"], trial["tokens"]) for trial in trials}) == 2
    assert all(1800 <= trial["tokens"] <= 2000 and abs(trial["reached"] - trial["position"]) < 0.06 for trial in trials)


def test_a_task_that_overflows_anywhere_counts_nowhere(folder, command):
    with serve_chat(refusal(400, "maximum context length"), model=forgetful) as host:
        done = command("sweep", folder, host.url, "--length 1200 --positions 3")
    assert [line.split()[1] for line in done.table[1:]] == ["2/2", "0/2", "2/2"]
    assert "1 of the tasks left out: context overflow" in done.err


def test_a_prompt_that_the_server_cut_in_silence_is_an_overflow(folder, command):
    with serve_chat(model=lambda _: completion("5", prompt_tokens=512)) as host:
        done = command("sweep", folder, host.url, "--length 2000 --limit 1")
    assert done.status == 1
    assert "context overflow" in done.err


def test_a_length_that_cannot_be_kept_is_refused(folder, command):
    with serve_chat() as host:
        long, short = (command("sweep", folder, host.url, f"--length {length}") for length in (32000, 40))
    assert (long.status, short.status, host.requests) == (1, 1, [])
    assert "Lower --length" in long.err
    assert "Raise --length" in short.err


def test_a_short_length_is_filled_for_every_task(folder, command):
    with serve_chat() as host:
        for length in range(260, 360, 20):
            assert "left out" not in command("sweep", folder, host.url, f"--length {length} --positions 3").err
