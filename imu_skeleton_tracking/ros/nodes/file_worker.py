"""A thread for the tracker node's file I/O, so that a slow disk delays no frame. Needs no ROS."""

import contextlib
import sys
import types
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

# Parsing holds the GIL, which a frame takes back after each kernel call and each message.
_SWITCH_INTERVAL_S = 1e-4

type WorkerCoroutine = Coroutine[Future[Any], None, None]


class FileWorker:
    """Runs jobs one at a time, in order. A process finishes its queued jobs before it exits.

    It also drives the coroutines that await them, in the caller's thread, since Jazzy's
    `EventsExecutor` does not await a service's callback.
    """

    def __init__(self) -> None:
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        self._pool = ThreadPoolExecutor(1, "file_worker")
        self._suspended: deque[tuple[Future[Any], WorkerCoroutine]] = deque()

    def submit_job[Value](self, job: Callable[[], Value]) -> Future[Value]:
        return self._pool.submit(job)

    @types.coroutine
    def run_job[Value](self, job: Callable[[], Value]) -> Generator[Future[Value], None, Value]:
        """Await it in a coroutine of `advance_coroutine`, for the job's result or exception."""
        future = self.submit_job(job)
        yield future
        return future.result()

    def advance_coroutine(self, coroutine: WorkerCoroutine) -> None:
        """Run it until it ends or awaits a job."""
        with contextlib.suppress(StopIteration):
            self._suspended.append((coroutine.send(None), coroutine))

    def resume_coroutines(self) -> None:
        while self._suspended and self._suspended[0][0].done():
            self.advance_coroutine(self._suspended.popleft()[1])
