import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

from ctxkit_evals.cli import evaluate
from ctxkit_evals.studies.static_vectors.pairs import mine
from ctxkit_evals.tasks.commits import local_repository
from ctxkit_indexers.models.static import StaticEmbedder
from samples import write_files

TAX = '''def tax_of(price):
    """Work out what is owed to the state on one sale."""
    return round(price * RATE_OF_TAX, {digits})


def postage_of(weight):
    return weight * PRICE_OF_A_GRAM
'''
TEST = "def test_cents():\n    price = 1.05\n    owed = tax_of(price)\n    assert owed == 0.21\n"


@pytest.fixture
def project(tmp_path):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True, text=True).stdout.strip()

    root = write_files(tmp_path / "shop", {"tax.py": TAX.format(digits=0)})
    git("init"), git("add", "."), git("commit", "-m", "Start")
    write_files(root, {"tax.py": TAX.format(digits=2), "tests/test_tax.py": TEST})
    git("add", "."), git("commit", "-m", "Stop losing the cents on invoices")
    return root, git("rev-parse", "HEAD")


def test_a_message_a_test_and_a_doc_each_ask_for_their_unit(project):
    mined = mine(local_repository(project[0]), project[1])
    asked = {pair.origin: (pair.query.split()[1], [mined.names[unit] for unit in pair.units]) for pair in mined.pairs}
    assert asked == {
        "doc": ("out", ["tax_of"]),
        "message": ("losing", ["tax_of"]),
        "test": ("test_cents():", ["tax_of"]),
    }


@pytest.mark.slow
@pytest.mark.needs("sentence_transformers")
def test_the_command_trains_a_table_that_the_embedder_can_use(project, tmp_path):
    row = f'url = "shop", commit = "{project[1]}"'
    write_files(tmp_path, {"projects.toml": f"version = 1\nproject = [{{ {row} }}, {{ {row}, held_out = true }}]"})
    result = CliRunner().invoke(evaluate, ["train-vectors", f"{tmp_path}/projects.toml", "-o", f"{tmp_path}/table.npy"])
    assert "trained on 3 pairs" in result.output and "1 of 1 commit messages" in result.output, result.exception
    message, tax, postage = StaticEmbedder(np.load(tmp_path / "table.npy")).embed(["losing cents", "tax", "postage"])
    assert message @ tax > message @ postage
