"""Run jobs with a function of the user's: readers side by side, writers in turn, and none for ever.

Python cannot kill a thread. So a worker that overruns is failed and cut off from the budget and the repository's
calls, and if it is a writer it keeps the writer lock until it really returns.
"""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial

from ctxkit.agent.budget import Budget, Share, check_ceilings
from ctxkit.agent.calls import in_words
from ctxkit.agent.limits import Stop
from ctxkit.agent.team.jobs import Assignment, Check, Job, Outcome, Run
from ctxkit_indexers.cancellation import Cancellation, check_cancelled

Worker = Callable[[Job], object]
"""It returns its result as a mapping, or as text that holds the JSON."""

_POLL_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Workers:
    run: Run
    worker: Worker
    budget: Budget
    check: Check | None

    def perform_all(self, assignments: Sequence[Assignment]) -> list[Outcome]:
        """One attempt at each. If one raises, the others still finish, so that their work is kept."""
        cancellation = Cancellation()
        with ThreadPoolExecutor(self.run.settings.parallel) as pool:
            futures = [pool.submit(cancellation.run, partial(self._perform, each)) for each in assignments]
            try:
                wait(futures)
            except BaseException:  # Ctrl-C.
                cancellation.cancel()
                raise
        return [future.result() for future in futures]

    def _perform(self, assignment: Assignment) -> Outcome:
        run, reply = self.run, Future[object]()
        lock = run.writer_lock.hold(run.settings.max_seconds) if assignment.terms.writes else None
        try:
            with run.folder.lock(f"{assignment.id}/lock"):  # Whoever has the same job waits here, and gets its result.
                return run.stored(assignment) or self._launch(assignment, reply)
        finally:
            if lock:
                reply.cancel()  # This does nothing to a worker that was started.
                reply.add_done_callback(lambda _: lock.release())

    def _launch(self, assignment: Assignment, reply: Future[object]) -> Outcome:
        run, id, seconds = self.run, assignment.id, self.run.settings.max_seconds
        check_ceilings(self.budget)
        job, launch = run.open(assignment)
        share = Share(self.budget, spending_key(run, f"{id}/{launch}"), partial(run.charge, id, launch))
        cancellation = Cancellation()

        def work() -> None:
            if reply.set_running_or_notify_cancel():
                try:
                    reply.set_result(cancellation.run(lambda: self.worker(replace(job, budget=share))))
                except BaseException as error:
                    reply.set_exception(error)

        threading.Thread(target=work, name=f"ctxkit {id}", daemon=True).start()
        deadline = time.monotonic() + seconds
        try:
            while not (has_ended := bool(wait([reply], _POLL_SECONDS).done)) and time.monotonic() < deadline:
                check_cancelled()
        finally:
            share.is_closed = True
            cancellation.cancel()
        if not has_ended:
            return run.gate(id, None, failure=f"the worker gave no result in {seconds:g} seconds, which is the limit.")
        if (error := reply.exception()) is None:
            return run.gate(id, reply.result(), self.check)
        if isinstance(error, Stop):
            check_ceilings(self.budget)  # The team's ceiling is not this worker's fault, and no attempt would help.
        if not isinstance(error, Exception):
            raise error
        return run.gate(id, None, failure=f"the worker raised: {in_words(error)}")


def spending_key(run: Run, launch: str) -> str:
    """The name under which a budget counts a launch, so that a resumed run counts it once."""
    return f"{run.repo.root}/{run.folder.path}/{launch}"
