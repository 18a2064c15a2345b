"""Hub requests with retries, which a cancel interrupts at once."""

import logging
import re
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack
from http import HTTPStatus
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from .host import Host

TIMEOUT_SECONDS = 30
RETRY_SECONDS = (1, 2, 4, 8, 16)
MAX_WAIT_SECONDS = 300  # The hub's rate limits are counted over five minutes.
POLL_SECONDS = 0.1
READ_BYTES = 2**16

Item = TypeVar("Item")

log = logging.getLogger("animateanything")


class NetworkError(Exception):
    """A failed request. `retry_after` is the least seconds to wait, or None if it is final."""

    def __init__(self, reason: str, retry_after: float | None = 0):
        super().__init__(reason)
        self.retry_after = retry_after

    @classmethod
    def of(cls, error: BaseException) -> "NetworkError":
        """From an error of the hub client, whose types depend on its release."""
        from huggingface_hub.errors import OfflineModeIsEnabled

        if isinstance(error, OfflineModeIsEnabled):
            return cls("HF_HUB_OFFLINE is set", None)
        if (response := getattr(error, "response", None)) is None:
            return cls(type(error).__name__)
        status, headers = response.status_code, response.headers
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return cls(f"HTTP {status}; it may need a valid HF_TOKEN", None)
        if status < 500 and status not in (
            HTTPStatus.REQUEST_TIMEOUT,
            HTTPStatus.TOO_MANY_REQUESTS,
        ):
            return cls(f"HTTP {status}", None)
        asked = re.fullmatch(r"(\d+)", headers.get("Retry-After", ""))
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            asked = asked or re.search(r"\bt=(\d+)", headers.get("RateLimit", ""))
        return cls(f"HTTP {status}", min(int(asked[1]), MAX_WAIT_SECONDS) if asked else 0)


def get(url: str, start: int) -> Iterator[tuple[int, bytes]]:
    """A file's pieces from byte `start` on, each with its offset.

    The hub client's session brings the user's proxy and certificates, and drops the token when a
    redirect leaves the hub.
    """
    from huggingface_hub import get_session
    from huggingface_hub.utils import build_hf_headers

    session: Any = get_session()
    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    headers |= {"Range": f"bytes={start}-"} if start else {}
    options = {"headers": headers, "timeout": TIMEOUT_SECONDS}
    with ExitStack() as stack:
        if callable(session.stream):  # httpx, since huggingface_hub 1.0; before that, requests.
            response = stack.enter_context(
                session.stream("GET", url, follow_redirects=True, **options)
            )
            chunks = response.iter_bytes()
        else:
            response = stack.enter_context(session.get(url, stream=True, **options))
            chunks = response.iter_content(READ_BYTES)
        response.raise_for_status()
        offset = start if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
        for chunk in chunks:
            yield offset, chunk
            offset += len(chunk)


def interruptible(items: Iterator[Item], host: Host) -> Generator[Item, None, None]:
    """`items`, made on a thread that is left behind if the user cancels during a stall."""
    wanted: SimpleQueue[Future[Item | None] | None] = SimpleQueue()

    def produce() -> None:
        while request := wanted.get():
            try:
                request.set_result(next(items, None))
            except Exception as error:
                request.set_exception(error)

    # Not an executor, whose threads Python waits for at exit.
    Thread(target=produce, daemon=True).start()
    try:
        while True:
            request: Future[Item | None] = Future()
            wanted.put(request)
            host.stop_if_cancelled()
            while not wait([request], POLL_SECONDS).done:
                host.stop_if_cancelled()
            if error := request.exception():
                raise NetworkError.of(error) from error
            if (item := request.result()) is None:
                return
            yield item
    finally:
        wanted.put(None)


def retrying(
    attempt: Callable[[], Item], host: Host, progress: Callable[[], int] = lambda: 0
) -> Item:
    """`attempt`, with exponential backoff. The count starts again whenever `progress` has grown."""
    pauses, reached = iter(RETRY_SECONDS), progress()
    while True:
        try:
            return attempt()
        except NetworkError as error:
            if progress() > reached:
                pauses, reached = iter(RETRY_SECONDS), progress()
            if error.retry_after is None or (pause := next(pauses, None)) is None:
                raise
            log.info("The download was held up (%s), and is tried again.", error)
            resume = time.monotonic() + max(pause, error.retry_after)
        while time.monotonic() < resume:
            host.stop_if_cancelled()
            time.sleep(POLL_SECONDS)
