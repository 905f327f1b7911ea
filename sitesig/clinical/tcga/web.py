"""HTTP with patience: what may pass is tried again, and what cannot is one clear error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from sitesig.clinical.tcga.settings import Services
from sitesig.errors import RunError

Result = TypeVar("Result")

_LONGEST_WAIT_S = 120
_LARGEST_REPLY_BYTES = 2**30


class PassingFault(Exception):
    """A reply that is wrong now and may be right later."""

    def __init__(self, message: str, *, wait_s: float = 0) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class Web:
    """One pool of connections, which threads may share."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self._client = httpx.Client(timeout=services.timeout_s, follow_redirects=True)

    def close(self) -> None:
        self._client.close()

    def patiently(self, attempt: Callable[[], Result], what: str) -> Result:
        """Call `attempt` until it passes, backing off. `what` names the thing fetched, for the error."""
        passing = (PassingFault, httpx.RequestError)
        retrying = Retrying(
            retry=retry_if_exception_type(passing),
            stop=stop_after_attempt(self.services.attempts),
            wait=self._wait,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except passing as error:
            raise RunError(
                f"Could not fetch {what} in {self.services.attempts} attempts: "
                f"{str(error) or type(error).__name__}. Check the connection and run again; "
                "what has been fetched is kept."
            ) from error

    @contextmanager
    def reply(self, url: str, what: str, *, body: Any = None, **options: Any) -> Iterator[httpx.Response]:
        """One attempt, streamed: a POST if there is a body."""
        with self._client.stream("GET" if body is None else "POST", url, json=body, **options) as reply:
            status = f"the server answered {reply.status_code} {reply.reason_phrase}"
            if reply.status_code in (408, 429) or reply.is_server_error:
                asked = reply.headers.get("Retry-After", "")
                raise PassingFault(status, wait_s=float(asked) if asked.isdecimal() else 0)
            if reply.is_error and reply.status_code != httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise RunError(f"Could not fetch {what}: {status}. Check the address under `services`.")
            yield reply

    def content(self, url: str, *, body: Any = None, parse: Callable[[bytes], Result]) -> Result:
        """The parsed body. One that `parse` refuses, such as an error page with status 200, is retried."""

        def attempt() -> Result:
            received = bytearray()
            with self.reply(url, url, body=body) as reply:
                for chunk in reply.iter_bytes():
                    received += chunk
                    if len(received) > _LARGEST_REPLY_BYTES:
                        raise RunError(f"{url} sends over 1 GiB, the limit for a table. Check the address.")
            try:
                return parse(bytes(received))
            except (ValueError, KeyError, TypeError) as error:
                raise PassingFault(f"the reply is not of the expected form ({error})") from error

        return self.patiently(attempt, url)

    def _wait(self, state: RetryCallState) -> float:
        fault = state.outcome.exception() if state.outcome else None
        backing_off = wait_exponential(multiplier=self.services.first_wait_s)(state)
        return min(max(backing_off, getattr(fault, "wait_s", 0)), _LONGEST_WAIT_S)
