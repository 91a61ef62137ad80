import shutil
from types import SimpleNamespace

import pytest

import ctxkit_evals
from ctxkit.cli import main
from ctxkit.pack.frame import Excerpt, Passage, render
from ctxkit_evals import Context, Fact, Region, Task
from samples import SHOP

LOCK = Task("lock", f"dir:{SHOP}", "After how many tries is it locked?", (Fact("shop/accounts.py", (8,)),), answer="5")
CURRENCY = Task("currency", f"dir:{SHOP}", "Default currency?", (Fact("shop/money.py", (18,)),), answer="EUR")
REFUND = Task("refund", f"dir:{SHOP}", "Too much is paid back", (Fact("shop/payments.py", symbol="refund"),))


class AccountsOnly:
    """Gives two runs of one file, whatever is asked."""

    def prepare(self, root):
        self.lines = (root / "shop/accounts.py").read_text().splitlines()

    def provide(self, query, budget):
        spans = [Region("shop/accounts.py", 3, 4), Region("shop/accounts.py", 8, 8)]
        passages = [
            Passage(at.start_line, at.end_line, "", self.lines[at.start_line - 1 : at.end_line]) for at in spans
        ]
        return Context(render([Excerpt("shop/accounts.py", "", len(self.lines), passages)], "tagged"), spans)

    def close(self):
        pass


@pytest.fixture(scope="session")
def make_run(tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "ctxkit.toml"
    config.write_text('[embeddings]\nbackend = "none"\n')

    def make(folder, tasks, providers):
        ctxkit_evals.run(tasks=tasks, providers=providers, budgets=[300], ctxkit=config, out=folder)
        return folder

    return make


@pytest.fixture(scope="session")
def finished_run(make_run, tmp_path_factory):
    providers = {"accounts": AccountsOnly(), "oracle": {}}
    return make_run(tmp_path_factory.mktemp("run"), [LOCK, CURRENCY, REFUND], providers)


@pytest.fixture
def folder(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "results")


@pytest.fixture
def command(capsys, monkeypatch):
    for name in ("CTXKIT_MODEL_URL", "CTXKIT_MODEL", "CTXKIT_MODEL_KEY"):
        monkeypatch.delenv(name, raising=False)

    def run(name, folder, url=None, options=""):
        model = ["--url", url, "--model", "org/small"] if url else []
        status = main(["eval", name, str(folder), *model, *options.split()])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, err=err, table=[" ".join(line.split()) for line in out.splitlines()])

    return run
