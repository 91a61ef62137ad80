import json

import pytest

from ctxkit.agent.chat import Chat
from ctxkit_evals import Fact, Task
from samples import SHOP
from small_model import llama_server

pytestmark = [pytest.mark.slow, pytest.mark.needs(program="llama-server")]


@pytest.fixture(scope="module")
def url():
    with llama_server(window=512) as url:
        yield url


def test_a_real_model_answers_from_the_fact_and_not_without_it(make_run, command, url, tmp_path):
    fact = Fact("settings.toml", text="gateway_timeout_seconds = 8")
    task = Task("timeout", f"dir:{SHOP}", "What is gateway_timeout_seconds set to?", (fact,), answer="8")
    done = command("answer", make_run(tmp_path, [task], ["oracle"]), url, "--max-tokens 24")
    assert done.status == 0, done.err
    answers = json.loads(next(tmp_path.glob("answers/*/answers.json")).read_text())["answers"]
    outcomes = {one["context"]: one["outcome"] for one in answers}
    assert outcomes == {"gold": "right", "pack": "right", "none": "fact missing"}


def test_a_real_sweep_is_graded_if_it_fits_the_window_and_reported_if_not(folder, command, url):
    done = command("sweep", folder, url, "--limit 1 --length 200 --positions 3 --max-tokens 8")
    assert [line.split()[1][-2:] for line in done.table[1:]] == ["/1"] * 3, done.err
    assert "left out: context overflow" in command("sweep", folder, url, "--limit 1 --length 1000").err


def test_a_real_server_keeps_to_a_schema(url):
    schema = {"type": "object", "properties": {"yes": {"type": "boolean"}}, "required": ["yes"]}
    reply = Chat(url, "small").reply([{"role": "user", "content": "Is ice cold?"}], max_tokens=30, schema=schema)
    assert isinstance(json.loads(reply.text)["yes"], bool)
