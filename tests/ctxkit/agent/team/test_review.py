import itertools
import random
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxkit
from ctxkit.config.settings import LENSES
from samples import write_files
from teams import FILES, committed, done, git, opened, replace_in

ORDINARY = ("maintainability", "reliability")
ONE_LENS = {"lenses": ["reliability"]}


def lenses(repo):
    return ctxkit.Team(repo).plan_review(budget=0).lenses


def finding(line, evidence="It is wrong.", severity="high", **more):
    return {"path": "app/prices.py", "line": line, "severity": severity, "evidence": evidence, **more}


def rechecked(job):
    return re.findall(r'"(F\d+)": false', job.handoff.text)


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("app/book.py", "author = authors[0].authority + payload + repay_count\n", ORDINARY),
        ("docs/notes.md", "Nothing about the password or payments changed.\n", ORDINARY),
        ("app/auth/keys.py", "x = 1\n", LENSES),
        ("app/payments.py", "x = 1\n", LENSES),
        ("app/view.js", "if (!isAuthenticated(user)) stop();\n", LENSES),
        ("app/view.py", "log_in(user)\n", LENSES),
        ("app/view.py", "client = OAuth2Session()\n", LENSES),
        ("app/view.py", "connect(timeout=3)\n", (*ORDINARY, "resilience")),
        ("app/many.py", "".join(f"x{n} = {n}\n" for n in range(400)), ORDINARY),
        ("app/many.py", "".join(f"x{n} = {n}\n" for n in range(401)), LENSES),
    ],
    ids=lambda value: str(value)[:20],
)
def test_lenses_follow_the_table_of_risks(root, repo, path, text, expected):
    write_files(root, {path: text})
    assert lenses(repo) == expected


def test_an_edit_inside_a_risky_definition_has_its_risk(tmp_path):
    committed(tmp_path, {"app.py": "def authorize(user):\n    return user.level > 3\n"})
    replace_in(tmp_path / "app.py", "3", "2")
    with opened(tmp_path) as repo:
        assert lenses(repo) == LENSES


def test_a_pure_rename_has_one_lens(tmp_path):
    root = committed(tmp_path, FILES | {"app/payments.py": "".join(f"x{n} = {n}\n" for n in range(300))})
    with opened(root) as repo:
        (root / "app/payments.py").rename(root / "app/billing.py")
        assert lenses(repo) == ("maintainability",)
        git(root, "add", ".")
        assert lenses(repo) == ("maintainability",)
        git(root, "commit", "-m", "Move")
        assert ctxkit.Team(repo).plan_review("HEAD~1..HEAD").lenses == ("maintainability",) and lenses(repo) == ()

        git(root, "mv", "app/prices.py", "app/costs.py")
        replace_in(root / "app/report.py", "app.prices", "app.costs")
        assert lenses(repo) == ("maintainability",)
        git(root, "commit", "-am", "Move")
        replace_in(root / "app/report.py", "price_1", "price_2")
        assert lenses(repo) == ORDINARY
        replace_in(root / "app/report.py", "price_2", "lowest")
        replace_in(root / "app/costs.py", "price_1", "lowest")
        assert lenses(repo) == ("maintainability",)
        replace_in(root / "app/costs.py", "* 10", "* 11")
        assert lenses(repo) == ORDINARY


def test_a_local_variable_is_renamed_only_if_all_its_uses_follow(tmp_path):
    body = "(items):\n    total = min(items)\n    print(total)\n    return total\n"
    committed(tmp_path, {"app.py": (text := f"def first{body}\n\ndef second{body}")})
    cases = {("total", "least", 3): ("maintainability",), ("total", "least", 2): ORDINARY, ("min", "max", 2): ORDINARY}
    with opened(tmp_path) as repo:
        for edit, expected in cases.items():
            write_files(tmp_path, {"app.py": text.replace(*edit)})
            assert lenses(repo) == expected


def test_a_repository_may_add_a_risk_and_not_ease_one(root, repo):
    own = '[review.risks.payments]\nwords = ["zebra"]\n[review.risks.tax]\nwords = ["VAT"]\nlenses = ["security"]\n'
    write_files(root, {"ctxkit.toml": own, "app/new.py": "vat = refund()\n"})
    plan = ctxkit.Team(repo).plan_review()
    assert {"payments", "tax"} <= plan.risks.keys() and any("not obeyed" in warning for warning in plan.warnings)


def test_each_lens_has_a_handoff_built_on_the_diff(root, repo):
    replace_in(root / "app/prices.py", "* 10", "* 11")
    plan = ctxkit.Team(repo).plan_review(budget=1500)
    for lens, made in plan.handoffs.items():
        assert f"for {lens} alone" in made.text and "-    return count * 10 + 1" in made.text
        assert "return str(price_1(count))" in made.text and made.tokens <= 1500
    assert tuple(plan.handoffs) == ORDINARY and not (root / ".ctxkit").exists()


def test_only_what_is_confirmed_is_fixed_and_a_contradiction_goes_to_a_person(root):
    replace_in(root / "app/prices.py", "* 50", "* 55")
    reports = {
        "1": [finding(2, "Agreed."), finding(10, "Alone."), finding(18, "Disputed.")],
        "2": [finding(1, "Agreed too.", "low", end_line=2), finding(18, "It is fine.", "none")],
    }
    texts = {}

    def worker(job):
        texts[job.id] = job.handoff.text
        if job.role == "fixer":
            replace_in(root / "app/prices.py", *(("* 10", "* 12") if job.id.endswith("1") else ("* 55", "* 50")))
            return done(changed=["app/prices.py"])
        if ids := rechecked(job):
            return done(findings=[], fixed=dict.fromkeys(ids, True))
        return done(findings=reports[job.id[-1]])

    with opened(root, ONE_LENS) as repo:
        team = ctxkit.Team(repo, worker)
        review = team.review()
        assert (review.state, review.sweeps, review.fixes) == ("waiting", 3, 1) and "F3" in review.reason
        assert [(each.agreement, each.status) for each in review.findings] == [
            ("confirmed", "verified"),
            ("suspect", "open"),
            ("contradicted", "open"),
        ]
        recheck = texts["review1.recheck1.reliability.1"]
        for text in texts["review1.fix1"], recheck:
            assert "Agreed." in text and not re.search("Alone|Disputed|is fine", text)
        assert "-    return count * 10 + 1" in recheck and "* 5" not in recheck
        team.decide("F3", "fix")
        team.decide("F2", "wontfix")
        review = team.review()
        assert (review.state, [each.status for each in review.findings]) == (
            "approved",
            ["verified", "wontfix", "verified"],
        )
        assert ctxkit.Team(repo, pytest.fail).review() == review
        replace_in(root / "app/prices.py", "* 40", "* 44")
        assert ctxkit.Team(repo, lambda job: done(findings=[])).review().sweeps == 2


def test_a_finding_that_a_person_mended_is_verified_and_goes_to_no_fixer(root):
    replace_in(root / "app/prices.py", "* 30", "* 33")
    with opened(root, ONE_LENS | {"max_sweeps": 1, "max_fixes": 0}) as repo:
        assert ctxkit.Team(repo, lambda job: done(findings=[finding(10)])).review().state == "escalated"
        replace_in(root / "app/prices.py", "* 33", "* 31")
        review = ctxkit.Team(repo, lambda job: done(findings=[], fixed=dict.fromkeys(rechecked(job), True))).review()
    assert (review.state, review.sweeps, review.fixes, review.findings[0].status) == ("approved", 1, 0, "verified")


def test_a_finding_follows_its_code(root):
    replace_in(root / "app/prices.py", "* 30", "* 33")
    with opened(root, ONE_LENS | {"max_sweeps": 1, "max_fixes": 0}) as repo:
        assert ctxkit.Team(repo, lambda job: done(findings=[finding(10)])).review().state == "escalated"

        def now():
            (found,) = ctxkit.Team(repo).ledger()
            return found.place, found.code

        old = "def price_3(count):\n    return count * 33 + 3\n"
        replace_in(root / "app/prices.py", old, "")
        write_files(root, {"app/moved.py": f"import os\n\n\n{old}"})
        assert now() == ("app/moved.py:5", "moved")
        replace_in(root / "app/moved.py", "    return", "    print(count)\n    return")
        assert now() == ("app/moved.py:6", "changed")
        (root / "app/moved.py").unlink()
        assert now() == ("app/prices.py (gone)", "gone")


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (done(findings=[finding(999)]), "the file has 20"),
        (done(findings=[finding(3, end_line=999)]), "do not exist"),
        (done(findings=[finding(0)]), "malformed"),
        (done(findings=[finding(1, path="../outside.py")]), "no indexed file"),
        (done(), "no findings"),
    ],
)
def test_a_bad_finding_fails_its_gate_and_the_other_judges_work_is_kept(root, reply, fault):
    replace_in(root / "app/prices.py", "* 30", "* 33")
    with opened(root, ONE_LENS | {"max_sweeps": 1}, attempts=1) as repo:
        review = ctxkit.Team(repo, lambda job: reply if job.id.endswith("2") else done(findings=[])).review()
        assert review.state == "escalated" and fault in review.reason
        launched = []
        team = ctxkit.Team(repo, lambda job: launched.append(job.id) or done(findings=[]))
        team.redo("review1.sweep1.reliability.2")
        assert team.review().state == "approved" and launched == ["review1.sweep1.reliability.2"]


def test_sweeps_stop_after_four_and_the_review_is_escalated_after_two_fixes(root):
    replace_in(root / "app/prices.py", "* 50", "* 55")

    def worker(job):
        if job.role == "fixer":
            write_files(root, {f"app/{job.id[-4:]}.py": "x = 1\n"})
            return done()
        if ids := rechecked(job):
            return done(findings=[], fixed=dict.fromkeys(ids, False))
        return done(findings=[finding(4 * int(job.id.split(".")[1][-1]) - 2)])

    with opened(root, ONE_LENS) as repo:
        review = ctxkit.Team(repo, worker).review()
    assert (review.state, review.sweeps, review.fixes, len(review.findings)) == ("escalated", 4, 2, 4)


@settings(max_examples=6)
@given(seed=st.integers(0, 10**6), judges=st.integers(2, 3), max_sweeps=st.integers(1, 4), max_fixes=st.integers(0, 2))
def test_a_review_keeps_its_bounds_and_no_judge_sees_anothers_text(
    tmp_path_factory, seed, judges, max_sweeps, max_fixes
):
    root, jobs, edits = committed(tmp_path_factory.mktemp("repo")), [], itertools.count()
    replace_in(root / "app/prices.py", "* 50", "* 55")

    def worker(job):
        jobs.append(job)
        chance = random.Random(f"{seed} {job.id} {job.attempt}")
        if job.role == "fixer":
            write_files(root, {"app/fix.py": f"x = {next(edits)}\n"})
            return done()
        said = f"<<{job.id}>>"
        if chance.random() < 0.15:
            return done(status="failed", summary=said)
        lines = chance.sample([2, 10, 18], chance.randint(0, 3))
        findings = [finding(line, f"{said} evidence", chance.choice(["high"] * 9 + ["none"])) for line in lines]
        return done(summary=said, findings=findings, fixed={id: chance.random() < 0.4 for id in rechecked(job)})

    bounds = ONE_LENS | {"judges": judges, "max_sweeps": max_sweeps, "max_fixes": max_fixes}
    with opened(root, bounds, attempts=2) as repo:
        review = ctxkit.Team(repo, worker).review()
    assert review.state in ("approved", "escalated", "waiting")
    rounds = {job.id.split(".")[1] for job in jobs}
    assert sum("sweep" in name for name in rounds) <= max_sweeps and sum("fix" in name for name in rounds) <= max_fixes
    assert max(Counter(job.id for job in jobs).values()) <= 2
    for job in jobs:
        for author, is_evidence in re.findall(r"<<(.*?)>>( evidence)?", job.handoff.text):
            # Only the evidence of confirmed findings is passed on, and only once the round that gave it is over.
            is_passed_on = is_evidence and "sweep" not in job.id and author.split(".")[1] != job.id.split(".")[1]
            assert author == job.id or is_passed_on
