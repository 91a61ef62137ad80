"""Take a change to a copy of datasets/shop through every phase and a review. Run this file in a clone.

The workers are scripted, so no model is needed. The first writer claims an edit that it did not make.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import ctxkit

SHOP = Path(__file__).parents[2] / "datasets" / "shop"
TASK = "A refund of zero or less must be refused, and not sent to the gateway."
FILE = "shop/payments.py"
OLD_CHECK = "    if amount.cents > receipt.cents - receipt.refunded:\n"
NEW_CHECK = '    if amount.cents < 0:\n        raise ValueError("a refund must be more than nothing")\n'
ARTIFACTS = {
    "explore": f"`refund` in {FILE} checks only that the amount is not too large.",
    "proposal": "Refuse such refunds in `refund`, so that every caller is covered.",
    "specs": "- A refund of -1 cents raises ValueError.\n- So does one of 0 cents.",
    "design": "One more check at the top of `refund`. No interface changes.",
    "tasks": f"1. Add the check to {FILE}.",
    "apply": "Added the check.",
    "verify": "The check is there, before the gateway is called.",
    "archive": "`refund` now refuses amounts that are not positive.",
}
MODELS = {"default": "small", "writer": "large", "judge": "large"}
PRICES = {"small": {"input": 1, "output": 5}, "large": {"input": 3, "output": 15}}


def scripted_worker(root, job):
    # A real worker would send job.handoff.text to job.model here. This stands in for the model's response.
    job.budget.spend(lambda: {"model": job.model, "usage": {"input_tokens": job.handoff.tokens, "output_tokens": 200}})
    if job.role == "judge":
        return judge(root, job)
    if job.role == "fixer":
        edit(root, "amount.cents < 0", "amount.cents <= 0")
        return {"status": "done", "summary": "Zero is refused too.", "changed": [FILE]}
    (job.folder / f"{job.id}.md").write_text(f"# {job.id}\n\n{ARTIFACTS[job.id]}\n", encoding="utf-8")
    if job.writes and job.attempt > 1:
        edit(root, OLD_CHECK, NEW_CHECK + OLD_CHECK)
    elif job.writes:
        print("apply: the first writer says that it edited the file, and did not.")
    return {"status": "done", "summary": ARTIFACTS[job.id], "changed": [FILE] if job.writes else []}


def judge(root, job):
    """Both judges of reliability see that zero gets through. Only one judge dislikes the message."""
    lines = (root / FILE).read_text(encoding="utf-8").splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "amount.cents <" in text)
    result = {"status": "done", "summary": "I read the change.", "findings": []}
    if ".recheck" in job.id:
        result["fixed"] = {"F2": "<= 0" in lines[line - 1]}
    elif ".reliability." in job.id:
        result["findings"] = [{"path": FILE, "line": line, "severity": "high", "evidence": "Zero is let through."}]
    elif job.id.endswith(".maintainability.1"):
        result["findings"] = [{"path": FILE, "line": line + 1, "severity": "low", "evidence": "The message is vague."}]
    return result


def edit(root, old, new):
    (root / FILE).write_text((root / FILE).read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


def main(root):
    shutil.copytree(SHOP, root)
    git = ["git", "-C", root, "-c", "user.name=Example", "-c", "user.email=example@example.invalid"]
    for command in ["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "The shop"]:
        subprocess.run([*git, *command], check=True)

    def worker(job):
        if job.attempt > 1:
            print(f"{job.id}: attempt {job.attempt}, because {team.phases()[job.id].faults[0]}")
        return scripted_worker(root, job)

    with ctxkit.open(root, config={"team": {"models": MODELS}}) as repo:
        team = ctxkit.Team(repo, worker, name="refunds", budget=ctxkit.Budget(max_cost=1, prices=PRICES))
        print("apply:", team.run(TASK)["apply"].state)
        team.approve("apply")  # A person would read the artifacts first, and perhaps edit them.
        for name, phase in team.run(TASK).items():
            print(f"{name}: {phase.state}")

        review = team.review()
        print(f"review: {review.state}; sweeps: {review.sweeps}; fixes: {review.fixes}")
        for finding in review.findings:
            print(f"{finding.id} at {finding.place}: {finding.agreement}, {finding.status}. {finding.evidence[0]}")
        for role, usage in team.report().roles.items():
            print(f"{role}: {usage.tokens:,} tokens, cost {usage.cost:.3f}, {usage.kept_out:,} kept out")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        main(Path(folder, "shop"))
