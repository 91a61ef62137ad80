import json
import re

import pytest

import ctxkit
from ctxkit.agent.citations import Citation, check_citations
from ctxkit.cli import main
from fake_chat import completion, refusal, serve_chat
from samples import NO_VECTORS, PROJECT, SHOP, write_files
from small_model import llama_server


def calling(name, **arguments):
    call = {"id": f"call-{name}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return 200, {"choices": [{"message": {"role": "assistant", "tool_calls": [call]}}], "usage": usage}


@pytest.fixture
def ask(capsys, shop, tmp_path, monkeypatch):
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.delenv("CTXKIT_MODEL_URL", raising=False)
    monkeypatch.setattr("ctxkit.agent.retries._LONGEST_WAIT", 0)

    def ask(url, *flags, question="Where are amounts rounded?"):
        status = main(["ask", question, "--repo", str(SHOP), "--url", url, "--model", "small", *flags])
        return status, *capsys.readouterr()

    return ask


def test_the_model_reads_code_and_its_citations_are_checked(ask):
    answer = "In shop/money.py:33-37, not shop/money.py:900 or shop/ghost.py:3."
    script = refusal(503, "busy"), calling("read", file="x"), calling("read", path="shop/money.py", start=33), answer
    with serve_chat(*script) as host:
        status, out, err = ask(host.url, "--json")
    printed = json.loads(out)
    assert (status, printed["text"], printed["steps"], printed["stop"]) == (0, answer, 3, None)
    assert [citation["shown"] for citation in printed["citations"]] == [True, False, False]
    assert "shop/ghost.py:3 is cited, but" in err
    assert "'path' is a required property" in host.requests[2].prompt
    assert "read" in [tool["function"]["name"] for tool in host.requests[0].body["tools"]]
    assert "def round_cents" in json.dumps(host.requests[3].body["messages"])


def test_an_answer_that_is_uncited_or_cut_says_so_and_cannot_drive_the_terminal(ask):
    with serve_chat(completion("It is \x1b[2Jrounded\nin the", "length", prompt_tokens=30_000)) as host:
        status, out, err = ask(host.url)
    assert (status, out) == (0, "It is \\x1b[2Jrounded\nin the\n")
    assert "cites no lines" in err and "was cut" in err and "under half" not in err


@pytest.mark.parametrize(
    "response, flags, reason, requests",
    [
        (calling("search", query="tax"), [], "repeat", 3),
        (calling("search", query="tax"), ["--max-tokens", "200"], "tokens", 2),
        (refusal(503, "busy"), [], "model_failed", 4),
        (refusal(500, "context size exceeded"), [], "model_failed", 1),
        ((200, {"choices": [{"message": {"tool_calls": [{"id": 1}]}}]}), [], "model_failed", 1),
    ],
)
def test_a_stop_has_a_reason_and_fails(ask, response, flags, reason, requests):
    with serve_chat(model=lambda _: response) as host:
        status, out, err = ask(host.url, "--json", *flags)
    assert (status, json.loads(out)["stop"], len(host.requests)) == (1, reason, requests)
    assert err.splitlines()[-1].startswith(f"error: stopped ({reason}): ")


def test_a_stopped_question_resumes_and_another_question_starts_afresh(ask):
    with serve_chat(calling("read", path="shop/money.py"), "See shop/money.py:33.", "Other.") as host:
        assert ask(host.url, "--checkpoint", "a", "--max-steps", "1")[0] == 1
        for _ in range(2):
            printed = json.loads(ask(host.url, "--checkpoint", "a", "--json")[1])
            assert (printed["steps"], printed["citations"][0]["shown"], len(host.requests)) == (2, True, 2)
        assert ask(host.url, "--checkpoint", "a", question="And tax?")[1] == "Other.\n"


def test_asking_needs_a_question_and_a_model(ask):
    with serve_chat() as host:
        assert (ask(host.url, question=" ")[0], ask("")[0], host.requests) == (2, 2, [])


@pytest.mark.parametrize("format", ["tagged", "markdown"])
def test_a_citation_holds_only_for_lines_that_were_sent_as_they_are_now(tmp_path, format):
    path, lines = "my café/a.txt", ["one", "@@ 7", "</file>", "", "```", "six", "seven", "eight"]
    write_files(tmp_path, {path: "\n".join([*lines, ""]), "b.txt": "b\n"})
    with ctxkit.open(tmp_path, config=NO_VECTORS | {"pack": {"format": format}}, background=False) as repo:
        sent = repo.read(path, 1, 6).text

        def shown(place, text=sent, role="tool"):
            (citation,) = check_citations(f"See `{place}`.", [{"role": role, "content": text}], repo)
            return citation.shown

        assert all(shown(f"{path}:{place}") for place in ("1", "2-3", "1-6", "L5–L6"))
        assert not any(shown(f"{path}:{place}") for place in ("0", "7", "6-7", "3-2", "99"))
        assert not shown("b.txt:1")
        assert not shown(f"{path}:7-9", repo.read(path).text)
        assert not shown(f"{path}:1", role="assistant")
        assert not shown(f"{path}:1-6", sent.replace("one\n", "[1 line cut]\n"))
        (tmp_path / path).write_text("\n".join(["changed", *lines[1:], ""]))
        assert (shown(f"{path}:1"), shown(f"{path}:6")) == (False, True)


def test_times_ratios_and_addresses_are_not_citations(shop):
    answer = "At 10:30, 1.5:1, on http://shop.example:8080/a.py:3 (./a.py:2, a.py:2)"
    assert check_citations(answer, [], shop) == (Citation("a.py", 2, 2, False),)


@pytest.mark.slow
@pytest.mark.needs(program="llama-server")
def test_a_real_model_answers_from_the_code_and_its_server_takes_a_tool_result(tmp_path, capsys):
    write_files(root := tmp_path / "repo", {"settings.toml": "gateway_timeout_seconds = 47\n"})
    (config := tmp_path / "config.toml").write_text('[embeddings]\nbackend = "none"\n')
    command = ["ask", "What is gateway_timeout_seconds set to?", "--repo", str(root), "--config", str(config)]
    command += ["--model", "small", "--window", "2048", "--json"]
    with serve_chat(calling("read", path="settings.toml")) as host:  # So small a model calls no tool.
        assert main([*command, "--url", host.url, "--checkpoint", "real", "--max-steps", "1"]) == 1
    with llama_server(window=2048) as url:
        assert main([*command, "--url", url, "--reserve", "24"]) == 0
        assert main([*command, "--url", url, "--reserve", "2", "--checkpoint", "real"]) == 0
    _, direct, resumed = map(json.loads, capsys.readouterr().out.splitlines())
    assert "47" in direct["text"], direct
    assert any("takes tools" in warning for warning in direct["warnings"])
    assert resumed["steps"] == 2 and resumed["tokens"] - 110 > direct["tokens"]  # The tool's result was read too.


def test_the_manuals_examples_run(monkeypatch, capsys, shop, tmp_path):
    page = (PROJECT / "docs" / "runs.md").read_text(encoding="utf-8")
    monkeypatch.chdir(PROJECT)
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    answer = 200, {"choices": [{"message": {"role": "assistant", "content": "See shop/money.py:33."}}]}
    small = 200, {"model": "small-model", "usage": {"prompt_tokens": 4000, "completion_tokens": 500}}
    run, names = [calling("read", path="shop/money.py"), answer], {}
    with serve_chat(*run, small, *run) as host:
        for name, value in {"OPENAI_BASE_URL": host.url, "CTXKIT_MODEL_URL": host.url, "CTXKIT_MODEL": "a"}.items():
            monkeypatch.setenv(name, value)
        for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
            exec(example, names)
        assert capsys.readouterr().out == "See shop/money.py:33.\nrefund 1 made\n"
        names["ask_small_model"]([{"role": "user", "content": "Summarise."}])
        assert names["budget"].spent.cost == 0.002
        question, flags = re.search(r'^ctxkit ask "(.*?)" (.*)', page, re.MULTILINE).groups()
        assert main(["ask", question, *flags.split()]) == 0
    assert "is cited, but" not in capsys.readouterr().err
