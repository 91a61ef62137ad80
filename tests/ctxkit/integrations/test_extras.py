import importlib
import re
import sys
import tomllib

import pytest

from samples import PROJECT


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [
        ("langchain", "langchain_core", "langchain"),
        ("langchain_agents", "langchain", "langchain-agents"),
        ("langgraph", "langgraph", "langchain-agents"),
        ("llama_index", "llama_index", "llama-index"),
        ("openai_agents", "agents", "openai-agents"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
    ],
)
def test_a_missing_framework_gets_the_command_that_installs_it(module, package, extra, monkeypatch):
    for name in [package, *(name for name in sys.modules if name.startswith(f"{package}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"ctxkit.integrations.{module}", raising=False)
    with pytest.raises(ModuleNotFoundError, match=re.escape(f'`pip install ".[{extra}]"`')):
        importlib.import_module(f"ctxkit.integrations.{module}")
    assert extra in tomllib.loads((PROJECT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
