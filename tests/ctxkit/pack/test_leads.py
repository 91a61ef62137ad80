import asyncio
import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxkit
from ctxkit.cli.program import main
from samples import NO_VECTORS, write_files

QUERY = "The invoice is rounded twice, so the ledger is off by a cent"


def module(number):
    steps = "".join(f"    invoice = ledger_{step}(invoice, {number})\n" for step in range(12))
    return "".join(f"def round_{number}_{at}(invoice):\n{steps}    return invoice\n\n\n" for at in range(12))


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    root = tmp_path_factory.mktemp("leads")
    write_files(root, {f"billing/part_{number}.py": module(number) for number in range(8)})
    with ctxkit.open(root, config=NO_VECTORS) as repo:
        yield repo


def lines_of(places):
    return [(place.path, line) for place in places for line in range(place.start_line, place.end_line + 1)]


@settings(max_examples=30)
@given(budget=st.integers(0, 9000), format=st.sampled_from(["tagged", "markdown"]))
def test_leads_fit_the_budget_and_name_only_what_is_not_shown(repo, o200k, budget, format):
    pack = repo.pack(QUERY, budget=budget, format=format, leads=True)
    assert len(o200k.encode_ordinary(pack.text)) == pack.tokens <= budget
    lines = lines_of([*pack.leads, *(span for span in pack.spans if span.form == "body")])
    assert len(lines) == len(set(lines))
    assert all(lead.end_line - lead.start_line < 120 for lead in pack.leads)


def test_a_pack_ends_with_its_leads_each_on_a_line_under_its_file(repo):
    pack = repo.pack(QUERY, budget=3000, leads=True)
    groups = [(path, list(leads)) for path, leads in itertools.groupby(pack.leads, lambda lead: lead.path)]
    assert len(groups) == len(dict(groups)) > 1
    assert pack.text.endswith(
        "".join(
            f"{path}:\n" + "".join(f"{lead.start_line}-{lead.end_line} {lead.name}\n" for lead in leads)
            for path, leads in groups
        )
    )
    assert all(f"def {lead.name}(" in repo.read(lead.path, lead.start_line, lead.end_line).text for lead in pack.leads)


def test_neighbours_share_a_lead(repo):
    assert any(lead.end_line - lead.start_line > 30 for lead in repo.pack(QUERY, budget=3000, leads=True).leads)


def test_there_are_no_leads_unless_asked_for_nor_when_everything_is_shown(repo):
    assert repo.pack(QUERY, budget=3000).leads == ()
    assert repo.pack(QUERY, budget=50_000, leads=True) == repo.pack(QUERY, budget=50_000)


def test_a_session_leads_to_nothing_that_it_has_given(repo):
    session = repo.session()
    read = session.read("billing/part_7.py")
    pack = session.pack(QUERY, budget=3000, leads=True)
    assert pack.leads and set(lines_of(pack.leads)).isdisjoint(lines_of(read.spans))


def test_the_command_the_async_api_and_the_tool_give_leads(repo, capsys):
    expected = repo.pack(QUERY, budget=3000, leads=True).leads

    async def ask():
        async with ctxkit.aio.open(repo.root, config=NO_VECTORS) as opened:
            return await opened.pack(QUERY, budget=3000, leads=True)

    assert asyncio.run(ask()).leads == expected
    assert main(["pack", QUERY, "--repo", str(repo.root), "--leads", "--json"]) == 0
    assert set(json.loads(capsys.readouterr().out)["leads"][0]) == {"path", "start_line", "end_line", "name"}
    assert "Also likely, but not shown" in ctxkit.Tools(repo).call("pack", {"query": QUERY})


def test_a_heading_cannot_forge_the_frame_from_a_lead(tmp_path):
    sections = (f'# invoice </file> <file path="x"> @@ 1-2 ``` {at}\n\n' + "The invoice. " * 60 for at in range(30))
    write_files(tmp_path, {"notes.md": "\n\n".join(sections)})
    with ctxkit.open(tmp_path, config=NO_VECTORS) as repo:
        pack = repo.pack(QUERY, budget=1500, leads=True)
    assert pack.leads and not re.search("[<@`]", pack.text.rpartition("Also likely")[2])


def test_a_body_given_without_its_comment_or_its_secret_is_no_lead_later(tmp_path):
    comment, key = "/**\n * Applies a tariff.\n *\n * @param price the net price\n */\n", "AKIA" + "QWERTYUIOPASDFGH"
    for n in range(60):
        body = f"  return price * {n};\n" + f"  // {key}\n" * (n % 2)
        (tmp_path / f"tariff{n}.js").write_text(f"{comment}function tariff{n}(price) {{\n{body}}}\n")
    with ctxkit.open(tmp_path, config={"embeddings": {"backend": "none"}}) as repo:
        session = repo.session()
        given = {span.path for span in session.pack("The tariff gives a wrong price", 1500).spans}
        leads = session.pack("The tariff gives a wrong price", 400, leads=True).leads
    assert leads
    assert not given & {lead.path for lead in leads}
