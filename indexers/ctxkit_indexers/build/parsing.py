"""Analyse files on every core, of this machine or of a cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from msgspec import Struct
from msgspec.structs import replace

from ctxkit_indexers.build.workers import TRIES, Died, Machines, Pool, ThisMachine
from ctxkit_indexers.chunking.analysis import analyse
from ctxkit_indexers.errors import CtxkitError

Job = tuple[str, bytes]
"""A file's base name and content. Workers never read the disk."""

_WORTH_A_POOL = 1_500_000  # bytes: about what one process analyses while the others would be starting
_BATCH_BYTES = 200_000
_MOST_WORKERS = 16
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "PYTHONFAULTHANDLER": ""}  # A crash gets a warning, not a traceback.


class _Batch(Struct, frozen=True):
    jobs: dict[int, Job]
    options: dict[str, bool]
    """For `analyse`."""


class Workers:
    """Processes that start only when there is enough to do, and of which none is left behind."""

    def __init__(self, meanwhile: Sequence[Callable[[], object]] = (), cluster: Machines | None = None) -> None:
        """`meanwhile` is work that this process will need later, and can do while it would only wait for the pool."""
        self.meanwhile = list(meanwhile)
        self._pool = Pool(cluster, cluster.cpus) if cluster else None

    def analyse(self, jobs: Sequence[Job], **options: bool) -> Iterator[dict[int, bytes]]:
        """Yield batches of encoded analyses as they finish, keyed by the job's position."""
        batches = [_Batch(batch, options) for batch in _batches(jobs)]
        pool = self._pool_for(sum(len(data) for _, data in jobs))
        if pool is None:
            yield from map(_analyse_batch, batches)
            return
        running = {_submit(pool, batch): batch for batch in batches}
        while running and self.meanwhile:
            self.meanwhile.pop(0)()
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                batch = running.pop(future)
                if isinstance(future.exception(), Died):
                    running |= {_submit(pool, safer): safer for safer in _retries_for(batch)}
                else:
                    yield future.result()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()
            self._pool = None

    def _pool_for(self, size: int) -> Pool | None:
        if self._pool is None and size >= _WORTH_A_POOL:
            import multiprocessing

            if not multiprocessing.current_process().daemon:  # Even on one core, so that a crash costs one file.
                machine = ThisMachine(_ENVIRONMENT)
                self._pool = Pool(machine, min(machine.cpus, _MOST_WORKERS))
        return self._pool


def _batches(jobs: Sequence[Job]) -> Iterator[dict[int, Job]]:
    batch, size = {}, 0
    for at, job in enumerate(jobs):
        batch[at] = job
        size += len(job[1])
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _submit(pool: Pool, batch: _Batch) -> Future[dict[int, bytes]]:
    return pool.submit(lambda process: process.call(_analyse_batch, batch), TRIES if len(batch.jobs) == 1 else 1)


def _retries_for(batch: _Batch) -> list[_Batch]:
    """After a process died on a batch: try each file alone to find the cause, then that file without a parser."""
    if len(batch.jobs) > 1:
        return [replace(batch, jobs={at: job}) for at, job in batch.jobs.items()]
    if "crashed" not in batch.options:
        return [replace(batch, options=batch.options | {"crashed": True})]
    [(name, _)] = batch.jobs.values()
    raise CtxkitError(
        f"processes die on {name!r}, even when it is read as plain text, perhaps for lack of memory. "
        "Free some or exclude the file, then run again: the files already parsed are kept."
    )


def _analyse_batch(batch: _Batch) -> dict[int, bytes]:
    return {at: analyse(name, data, **batch.options) for at, (name, data) in batch.jobs.items()}
