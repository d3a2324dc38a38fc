"""uvicorn's HTTP/1.1, with what a connection needs beyond it."""

import asyncio
import re
import time

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_OFFER = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)
_LONGEST_STALL_SECONDS = 60
_CHECK_SECONDS = 0.5


class Protocol(HttpToolsProtocol):
    _between_requests = True
    _headers_check: asyncio.TimerHandle | None = None
    _stall_check: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_headers()

    def data_received(self, data: bytes) -> None:
        """Drop an offer to upgrade to HTTP/2, such as Java's standard client makes.

        uvicorn declines it too, but loses the body.
        """
        if self._between_requests and (offer := _OFFER.search(data, 0, data.find(b"\r\n\r\n") + 2)):
            data = data[: offer.start()] + data[offer.end() :]
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._between_requests = False
        self._expect_headers()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        _cancel(self._headers_check)
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._between_requests = True
        super().on_message_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._drop_if_stalled(unsent=0, since=0)

    def resume_writing(self) -> None:
        _cancel(self._stall_check)
        super().resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        _cancel(self._stall_check)
        _cancel(self._headers_check)
        super().connection_lost(exc)

    def shutdown(self) -> None:
        """Send away the callers who are only waiting."""
        self.app_state["node"].closing.set()
        super().shutdown()

    def _drop_if_stalled(self, unsent: int, since: float) -> None:
        """A caller who has stopped reading would hold the answer's memory for good."""
        if (left := self.transport.get_write_buffer_size()) != unsent:
            since = time.monotonic()
        stalled = time.monotonic() - since
        memory = self.cycle.scope["state"].get("memory")
        if stalled >= min(self.timeout_keep_alive, _LONGEST_STALL_SECONDS) or (
            memory and memory.is_in_the_way(stalled)
        ):
            self.transport.abort()
        else:
            self._stall_check = self.loop.call_later(
                _CHECK_SECONDS, self._drop_if_stalled, left, since
            )

    def _expect_headers(self) -> None:
        """uvicorn would wait for good for a first request, or for the rest of one's headers."""
        _cancel(self._headers_check)
        self._headers_check = self.loop.call_later(self.timeout_keep_alive, self.transport.close)


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer:
        timer.cancel()
