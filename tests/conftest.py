"""Keeps the tests apart from the user's own caches and settings, and makes them repeatable."""

import gc
import importlib.util
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from vocabulary import vocabulary_folder

IN_CI = os.environ.get("CI", "").lower() == "true"

settings.register_profile("ctxkit", derandomize=True, deadline=None, database=None)
# `pytest --hypothesis-profile=long`: new inputs on each run, and many more of them.
settings.register_profile("long", settings.get_profile("ctxkit"), derandomize=False, max_examples=5000, print_blob=True)
settings.load_profile("ctxkit")


def pytest_configure(config):
    """A hook and not a fixture, so that it also covers what test modules do on import."""
    scratch = tempfile.TemporaryDirectory(prefix="ctxkit-tests-", ignore_cleanup_errors=True)
    patch = pytest.MonkeyPatch()
    config.add_cleanup(scratch.cleanup)
    config.add_cleanup(patch.undo)
    home = Path(scratch.name)

    gc.set_threshold(100_000)  # At Python's 700, the collector goes through every imported library again and again.
    patch.setenv("OPENBLAS_NUM_THREADS", "1")  # Its threads would spin at the start of each process.
    patch.setenv("TIKTOKEN_CACHE_DIR", str(vocabulary_folder()))
    patch.setenv("ORT_DISABLE_TELEMETRY", "1")
    patch.delenv("CTXKIT_CONFIG", raising=False)
    for kind in ("cache", "data", "config"):
        (home / kind).mkdir()
        patch.setenv(f"CTXKIT_{kind.upper()}_DIR", str(home / kind))

    # A git hook that runs the tests sets GIT_DIR and the like, which would aim them at this repository.
    for name in [name for name in os.environ if name.startswith("GIT_") and name != "GIT_EXEC_PATH"]:
        patch.delenv(name)
    nothing = (home / "empty").as_posix()
    Path(nothing).touch()
    (home / "gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.invalid\n"
        "[init]\ndefaultBranch = main\n"
        f'[core]\nexcludesFile = "{nothing}"\nattributesFile = "{nothing}"\n',
        encoding="utf-8",
    )
    patch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
    patch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache folder, in place of the one that the tests share."""
    monkeypatch.setenv("CTXKIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def o200k():
    import tiktoken

    return tiktoken.get_encoding("o200k_base")


@pytest.fixture(scope="session")
def shop():
    """The sample repository, with all four views and the real model."""
    import ctxkit
    from samples import SHOP

    with ctxkit.open(SHOP) as repo:
        assert not repo.index().warnings
        yield repo


def pytest_addoption(parser):
    parser.addoption("--require-extras", action="store_true", help="count every skip as a failure")


def missing_needs(item):
    """List what a test's `needs` markers name and this machine lacks. A path is taken from the project's root."""
    missing = []
    for marker in item.iter_markers("needs"):
        program, path = marker.kwargs.get("program"), marker.kwargs.get("path")
        missing += [f"the module {name}" for name in marker.args if not importlib.util.find_spec(name)]
        if program and not shutil.which(program):
            missing.append(f"the program {program}")
        if path and not (item.config.rootpath / path).exists():
            missing.append(path)
    return missing


def pytest_collection_modifyitems(items):
    for item in items:
        if missing := missing_needs(item):
            item.add_marker(pytest.mark.skip(f"needs {' and '.join(missing)}; see install_extras in .ci/steps.sh"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and (item.config.getoption("--require-extras") or (IN_CI and not missing_needs(item))):
        fail_for_skipping(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    if report.skipped and IN_CI:
        fail_for_skipping(report)
    return report


def fail_for_skipping(report):
    """A skip that no later step of CI makes up for is a test that has silently stopped running."""
    if not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[-1]}\nOnly a test marked `needs` may skip, until the extras are there."
