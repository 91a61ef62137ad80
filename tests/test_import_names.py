import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.needs("sentence_transformers")
def test_our_folders_do_not_shadow_other_libraries_at_the_repository_root():
    script = """
import importlib.metadata
from sentence_transformers import SentenceTransformer
try:
    importlib.metadata.version("datasets")
except importlib.metadata.PackageNotFoundError:
    pass
else:
    from datasets import Dataset
"""
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.needs("ragas")
def test_ragas_imports_at_the_repository_root_despite_our_datasets_folder():
    script = """
import ragas
dataset = ragas.EvaluationDataset([ragas.SingleTurnSample(user_input="Why?")])
assert dataset.to_hf_dataset()["user_input"][0] == "Why?"
"""
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"RAGAS_DO_NOT_TRACK": "true"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
