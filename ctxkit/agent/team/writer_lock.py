"""One writer at a time in a worktree, across threads and processes.

A process holds the lock through the operating system, which frees it if the process dies. An agent that works through
commands has no process that lasts, so it leaves a claim, which counts for as long as its job is running. A claim never
times out, since nothing here could stop a slow writer from going on.
"""

import contextlib
import time
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from ctxkit.agent.checkpoint import digest
from ctxkit.agent.team.store import RunFolder, read_versioned
from ctxkit_indexers.cancellation import check_cancelled
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.folders import data_folder
from ctxkit_indexers.source import checkout_around, real_folder
from ctxkit_indexers.system import write_whole

_POLL_SECONDS = 0.05


class LockTaken(CtxkitError):
    """Another writer is at work."""


class _Claim(msgspec.Struct, frozen=True):
    version: int
    root: str
    run: str
    job: str


class WriterLock:
    def __init__(self, root: Path) -> None:
        checkout = checkout_around(root)
        self._folder = data_folder() / "writers" / digest(checkout.top if checkout else real_folder(root))
        self._claim = self._folder / "claim.json"

    def hold(self, seconds: float) -> FileLock:
        """Wait for the lock. Any thread may release what is returned."""
        self._folder.mkdir(parents=True, exist_ok=True)
        lock, deadline = FileLock(self._folder / "lock", thread_local=False), time.monotonic() + seconds
        while True:
            claim = None
            with contextlib.suppress(Timeout), lock.acquire(timeout=0):
                if not (claim := self._live_claim()):
                    lock.acquire()  # A second time, so that it outlasts this block.
                    return lock
            if time.monotonic() >= deadline:
                raise LockTaken(_why_taken(claim))
            check_cancelled()
            time.sleep(_POLL_SECONDS)

    def claim(self, run: RunFolder, job: str) -> None:
        """Keep other writers out until the job has been gated. The caller holds the lock until the job is running."""
        write_whole(self._claim, msgspec.json.encode(_Claim(1, str(run.root), run.name, job)))

    def _live_claim(self) -> _Claim | None:
        if claim := read_versioned(self._claim, _Claim, "Delete it once no writer is at work."):
            if claim.job in RunFolder(Path(claim.root), claim.run).read().running():
                return claim
            self._claim.unlink()
        return None


def _why_taken(claim: _Claim | None) -> str:
    if not claim:
        return "another worker is still writing in this worktree. Wait for it, or end its process if it hangs."
    return (
        f"{claim.job} is writing in this worktree. Once its worker has ended, "
        f"run `ctxkit team gate {claim.job} --run {claim.run}` in {claim.root}."
    )
