import pytest

from teams import committed, opened


@pytest.fixture
def root(tmp_path):
    return committed(tmp_path / "repo")


@pytest.fixture
def repo(root):
    with opened(root) as repo:
        yield repo
