"""Runs previews off the event loop, and drops those that nobody wants any more."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

MAX_JOBS = 8

Message = TypeVar("Message")


class Worker:
    """Runs all preview jobs on one thread, so that many cost no more cores than one."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "animateanything-preview")
        self._jobs: dict[str, object] = {}

    async def run(
        self, owner: str, job: Iterator[Message], is_wanted: Callable[[], bool]
    ) -> AsyncGenerator[Message, None]:
        """The job's messages, a step at a time, taking turns with other owners' jobs.

        It stops early once the owner starts another job, or once too many newer ones are running.
        """
        self._jobs.pop(owner, None)
        self._jobs[owner] = job
        if len(self._jobs) > MAX_JOBS:
            del self._jobs[next(iter(self._jobs))]

        @torch.inference_mode()
        def step() -> Message | None:
            # Asked here because a step may have waited long for its turn.
            return next(job, None) if self._jobs.get(owner) is job and is_wanted() else None

        loop = asyncio.get_running_loop()
        try:
            while (message := await loop.run_in_executor(self._thread, step)) is not None:
                yield message
        finally:
            if self._jobs.get(owner) is job:
                del self._jobs[owner]
