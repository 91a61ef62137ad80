from ctxkit_evals.providers.product import HandoffProvider
from ctxkit_evals.studies.team import compare
from samples import SHOP


def test_a_team_makes_every_call_of_the_single_agent():
    summary = compare(SHOP, [0], 14, 32_000)
    alone, orchestrator, team = (summary.rows[name] for name in ("single agent", "orchestrator", "team"))
    # Each delegation adds the orchestrator's call and the worker's reply.
    assert summary.delegations and team.requests == alone.requests + 2 * summary.delegations
    assert team.facts_needed == alone.facts_needed and orchestrator.tokens < alone.tokens
    assert "orchestrator" in summary.as_text()


def test_the_provider_gives_a_whole_handoff(shop):
    provider = HandoffProvider()
    provider.prepare(SHOP)
    context = provider.provide("Where is the shipping fee?", 600)
    provider.close()
    assert context.text.startswith("# Task") and "shop/shipping.py" in {span.path for span in context.spans}
