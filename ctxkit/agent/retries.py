"""The one back-off: try again after a transient error, waiting twice as long each time or as the server asks."""

import contextlib
import email.utils
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

TRANSIENT_STATUSES = {408, 409, 429, *range(500, 600)} - {501, 505}
_LONGEST_WAIT = 60
# By name, so that no client has to be imported: Python's own, requests', httpx's, and OpenAI's and Anthropic's.
_TRANSIENT_KINDS = {
    "ConnectionError",
    "TimeoutError",
    "Timeout",
    "TimeoutException",
    "NetworkError",
    "RemoteProtocolError",
    "APIConnectionError",
}
_TRANSIENT_TYPES = ("overloaded_error", "rate_limit_error", "api_error", "timeout_error", "server_error")
"""An error in the middle of a stream has the status 200, or none."""


def is_transient(error: Exception) -> bool:
    """Whether it is a lost connection, a time-out, a rate limit or an overloaded server."""
    if isinstance(said := getattr(error, "transient", None), bool):
        return said
    status = getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)
    if (hint := _header(error, "x-should-retry")) in ("true", "false"):
        return hint == "true"
    if status in (None, 200) and getattr(error, "type", None) in _TRANSIENT_TYPES:
        return True
    if status is not None:
        return status in TRANSIENT_STATUSES
    kinds = {kind.__name__ for kind in type(error).__mro__}
    return "SSLError" not in kinds and bool(kinds & _TRANSIENT_KINDS)


@dataclass(frozen=True, slots=True)
class Backoff:
    retries: int
    first_wait: float

    def wait_after(self, error: Exception, attempt: int) -> float | None:
        """The seconds to wait after a failed attempt, counted from 0. None if it is not to be tried again."""
        if attempt >= self.retries or not is_transient(error):
            return None
        if (wait := _asked_wait(error)) is None:
            # Jitter, so that runs which failed together do not return together.
            wait = self.first_wait * 2 ** min(attempt, 30) * random.uniform(0.75, 1)
        return min(wait, _LONGEST_WAIT)

    def run(self, work: Callable[[], T]) -> T:
        for attempt in range(self.retries):
            try:
                return work()
            except Exception as error:
                if (wait := self.wait_after(error, attempt)) is None:
                    raise
            time.sleep(wait)
        return work()


def _asked_wait(error: Exception) -> float | None:
    """`Retry-After` is a number of seconds, whole or not, or a date."""
    asked = str(getattr(error, "retry_after", None) or _header(error, "Retry-After"))
    with contextlib.suppress(ValueError):
        return seconds if (seconds := float(asked)) >= 0 else None
    with contextlib.suppress(ValueError, OverflowError):
        if date := email.utils.parsedate_tz(asked):
            return max(email.utils.mktime_tz(date) - time.time(), 0)
    return None


def _header(error: Exception, name: str) -> str:
    headers = getattr(getattr(error, "response", None), "headers", None) or {}
    return str(headers.get(name, ""))
