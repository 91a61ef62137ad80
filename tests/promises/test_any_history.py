"""After any history of edits, branches and killed builds, an index answers as a fresh one does.

For a long run, add `--hypothesis-profile=long -s`. It prints what was tried.
"""

import os
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import ctxkit
from indexing import SHOP, WordEmbedder, modules
from killed_builds import builder
from samples import NO_VECTORS, write_files

FILES = SHOP | modules(6)
QUERIES = {"How does Cart.total add tax?": 400, "count the stock on a shelf": 400, "formatPrice in money.ts": 30_000}
BRANCHES = ("main", "crates", "slim")
# About how many places a build reaches, without and with vectors.
PLACES = {False: 480, True: 750}

PATHS = st.sampled_from([*SHOP, "depot/part3.py", "shop/new.py", "tests/test_cart.py", "cart.txt", "web/money.js"])
FOLDERS = st.sampled_from(["shop", "depot", "web", "lib"])
TEXTS = st.sampled_from([*SHOP.values(), "\0binary", "def broken(:\n    tax\n", *modules(1, functions=30).values()])
CHANGES = st.one_of(
    st.tuples(st.sampled_from(["write", "append", "prepend"]), PATHS, TEXTS),
    st.tuples(st.just("edit unseen"), PATHS, st.none()),
    st.tuples(st.sampled_from(["rename", "copy"]), PATHS, PATHS),
    st.tuples(st.just("delete"), PATHS, st.none()),
    st.tuples(st.just("move folder"), FOLDERS, FOLDERS),
    st.tuples(
        st.just("ignore"), st.just(".gitignore"), st.sampled_from(["", "depot/\n", "lib/\n", "*.ts\n", "new*\n"])
    ),
)
INSTANTS = st.sampled_from([at * 617 % 1000 for at in range(1, 1001)])  # Shuffled: hypothesis favours the first.
KILLS = st.lists(INSTANTS, max_size=2)


def git(root, *commands):
    for command in commands:
        subprocess.run(["git", *command.split()], cwd=root, check=True, capture_output=True)


def change(root, kind, name, argument):
    file = root / name
    text = file.read_text() if file.is_file() else ""
    match kind:
        case "write" | "ignore":
            write_files(root, {name: argument})
        case "append" | "prepend":
            write_files(root, {name: text + argument if kind == "append" else argument + text})
        case "edit unseen" if text:  # Size and modification time stay.
            before = file.stat()
            write_files(root, {name: text.translate(str.maketrans("ao", "oa"))})
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        case "copy":
            write_files(root, {argument: text})
        case "rename" if file.exists():
            (root / argument).parent.mkdir(exist_ok=True)
            file.replace(root / argument)
        case "delete":
            file.unlink(missing_ok=True)
        case "move folder" if file.exists() and name != argument:
            shutil.rmtree(root / argument, ignore_errors=True)
            file.rename(root / argument)


class History(RuleBasedStateMachine):
    def __init__(self, template, build, tally):
        super().__init__()
        self.build, self.tally, self.stack = build, tally, ExitStack()
        self.scratch = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.root = shutil.copytree(template, self.scratch / "root")
        self.stack.enter_context(pytest.MonkeyPatch.context()).setenv("CTXKIT_CACHE_DIR", str(self.scratch / "cache"))

    def teardown(self):
        self.stack.close()

    @initialize(vectors=st.sampled_from([False, False, False, True]), watching=st.sampled_from([True, False]))
    def start(self, vectors, watching):
        self.vectors = vectors
        self.running = self.stack.enter_context(self.opened(background=watching))
        self.running.index()
        self.tally["histories with vectors" if vectors else "histories without vectors"] += 1

    @rule(changes=st.lists(CHANGES, min_size=1, max_size=3), kills=KILLS, running_first=st.booleans())
    def edit(self, changes, kills, running_first):
        self.apply(changes)
        self.kill_builds(kills)
        self.check(running_first)

    @rule(branch=st.sampled_from(BRANCHES), commit=st.booleans(), kills=KILLS, running_first=st.booleans())
    def switch_branch(self, branch, commit, kills, running_first):
        git(self.root, *(["add -A", "commit --allow-empty -m work"] if commit else []), f"checkout -f {branch}")
        self.tally["switch"] += 1
        self.kill_builds(kills)
        self.check(running_first)

    @rule(changes=st.lists(CHANGES, max_size=1), kill=INSTANTS, running_first=st.booleans())
    def kill_a_first_build(self, changes, kill, running_first):
        self.apply(changes)
        shutil.rmtree(self.scratch / "cache/indexes", ignore_errors=True)
        self.kill_builds([kill])
        self.check(running_first, may_rebuild=True)

    def apply(self, changes):
        for kind, *arguments in changes:
            change(self.root, kind, *arguments)
            self.tally[kind] += 1

    def kill_builds(self, instants):
        for thousandths in instants:
            lived = self.build(self.root, 1 + PLACES[self.vectors] * thousandths // 1000, self.vectors)
            self.tally["builds that finished" if lived else "builds killed"] += 1

    def check(self, running_first, may_rebuild=False):
        """Whichever asks first updates the index on disk, and the other must take that up."""
        self.tally["steps"] += 1
        with tempfile.TemporaryDirectory() as empty, pytest.MonkeyPatch.context() as patch:
            patch.setenv("CTXKIT_CACHE_DIR", empty)
            with self.opened() as fresh:
                expected = answers(fresh, may_rebuild=False)
        with self.opened() as new:
            for repo in (self.running, new) if running_first else (new, self.running):
                assert answers(repo, may_rebuild) == expected, "the new one" if repo is new else "the running one"
        self.tally["steps that matched"] += 1

    def opened(self, background=False):
        options = {"embedder": WordEmbedder()} if self.vectors else {"config": NO_VECTORS}
        return ctxkit.open(self.root, background=background, **options)


def answers(repo, may_rebuild):
    status = repo.index()
    hits = repo.search("add_tax")  # Before any pack, which would mend the files that it shows.
    packs = [repo.pack(query, budget=budget) for query, budget in QUERIES.items()]
    return {
        "counts": (status.files, status.units, status.tokens, status.views, status.skipped),
        "warnings": [warning for warning in status.warnings if not (may_rebuild and "rebuilt" in warning)],
        "hits": list(hits),
        "imports": sorted(repo.import_graph().edges),
        "packs": [(pack.text, pack.spans, pack.warnings) for pack in packs],
    }


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs fork and SIGKILL")
def test_after_any_history_an_index_answers_as_a_fresh_one_does(tmp_path):
    template, tally = write_files(tmp_path / "template", FILES), Counter()
    git(template, "init --template=", "config gc.auto 0", "config maintenance.auto false", "add -A", "commit -m first")
    git(template, "checkout -b slim", "rm -r web shop/tax.py", "commit -m slim", "checkout -b crates main")
    git(write_files(template, modules(9, "crates")), "add -A", "commit -m crates", "checkout main")
    limits = settings(
        max_examples=max(6, settings().max_examples // 50),
        stateful_step_count=12,
        suppress_health_check=list(HealthCheck),
        phases=set(settings().phases) - {Phase.explain},
    )
    try:
        with builder(tmp_path) as build:
            run_state_machine_as_test(lambda: History(template, build, tally), settings=limits)
    finally:
        print(dict(sorted(tally.items())))
    assert tally["builds killed"] and tally["switch"] and tally["steps"] >= 30
