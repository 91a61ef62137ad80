import json

import pytest

from ctxkit_evals import Fact, Task
from fake_chat import completion, refusal, serve_chat
from samples import write_files


def reader(prompt):
    """Reads well, except for currencies."""
    if "locked?" in prompt and "LOCK_AFTER = 5" in prompt:
        return "<think>Perhaps 3.</think>After five."
    if "paid back" in prompt and "def refund" in prompt:
        return "shop/payments.py: refund"
    return "<think>5, or EUR?</think>I cannot tell."


def stored(folder):
    return json.loads(next(folder.glob("answers/*/answers.json")).read_text())


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_missing_fact_is_told_from_a_model_that_failed_with_it(folder, command, jobs):
    with serve_chat(model=reader) as host:
        done = command("answer", folder, host.url, f"--jobs {jobs}")
    assert done.status == 0, done.err
    outcomes = {(one["task"], one["provider"] or one["context"]): one["outcome"] for one in stored(folder)["answers"]}
    assert [outcomes["lock", context] for context in ("accounts", "gold", "none")] == ["right", "right", "fact missing"]
    assert outcomes["currency", "accounts"] == outcomes["refund", "accounts"] == "fact missing"
    assert outcomes["currency", "oracle"] == "model failed with the fact"
    assert outcomes["refund", "oracle"] == "right"
    assert "accounts 300 1/3 33% 0%-100% 2 0 1 0" in done.table


def test_a_stopped_command_resumes_and_never_stores_the_key(folder, command, monkeypatch):
    with serve_chat("After 5.", "No idea.", refusal(401, "bad key my-test-key"), model=reader) as host:
        monkeypatch.setenv("CTXKIT_MODEL_KEY", "my-test-key")
        stopped = command("answer", folder, host.url)
        with next(folder.glob("answers/*/replies.jsonl")).open("a") as file:
            file.write('{"version":1,"ke')
        first, again = command("answer", folder, host.url), command("answer", folder, host.url)
    assert (stopped.status, first.status) == (1, 0)
    assert "401" in stopped.err and "my-test-key" not in stopped.err
    assert first.table == again.table
    prompts = [request.prompt for request in host.requests]
    assert len(prompts) == len(set(prompts)) + 1  # Only the refused one was asked twice.
    assert not any(b"my-test-key" in path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("response", "warning"),
    [
        (refusal(400, "exceeds the available context size"), "context overflow. Give the server"),
        (completion("<think>Well", "length"), "out of tokens before answering. Raise --max-tokens"),
    ],
)
def test_what_cannot_be_graded_is_reported_not_scored_and_tried_again(folder, command, response, warning):
    with serve_chat(model=lambda prompt: response if "hashlib" in prompt else reader(prompt)) as host:
        done = command("answer", folder, host.url)
        assert "accounts 300 - - 0 0 0 3" in done.table
        assert f"3 of the replies left out: {warning}" in done.err
        host.model = reader
        assert "accounts 300 1/3 33% 0%-100% 2 0 1 0" in command("answer", folder, host.url).table


def test_replies_of_a_later_version_are_refused(folder, command):
    with serve_chat() as host:
        command("answer", folder, host.url, "--limit 1")
        next(folder.glob("answers/*/replies.jsonl")).write_text('{"version":2}\n')
        assert "is of version 2" in command("answer", folder, host.url).err


def test_wrong_usage_is_named_before_any_request(folder, command):
    with serve_chat() as host:
        no_model, no_provider = command("answer", folder), command("answer", folder, host.url, "--provider nope")
    assert (no_model.status, no_provider.status, host.requests) == (2, 2, [])
    assert "--url" in no_model.err
    assert "It has: accounts, oracle" in no_provider.err


def test_no_secret_is_sent_and_a_changed_corpus_is_refused(make_run, command, tmp_path):
    secret = "ghp_" + "Zk3Vq8Xw1Lr7Tn5Yb2Hc9Jd4Mf6Gs0PaEuQi"
    files = {"a.py": "LIMIT = 7\n", "keys.py": f'TOKEN = "{secret}"\n'}
    root = write_files(tmp_path / "repo", files | {f"m{name}.py": f"{name} = None\n" for name in "bcdefghijklmn"})
    tasks = [Task(path, f"dir:{root}", "What?", (Fact(path, (1,)),), answer="7") for path in files]
    folder = make_run(tmp_path / "results", tasks, ["oracle"])
    with serve_chat() as host:
        assert "1 of the tasks left out: a fact holds a secret" in command("answer", folder, host.url).err
        assert command("sweep", folder, host.url, "--length 290").status == 0
        write_files(root, {"a.py": "LIMIT = 80\n"})
        assert "has changed since its packs were made" in command("answer", folder, host.url).err
    assert any("mn.py" in request.prompt for request in host.requests)
    assert not any(secret in request.prompt for request in host.requests)
