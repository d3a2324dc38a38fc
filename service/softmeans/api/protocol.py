"""HTTP/1.1 for callers who offer to upgrade to HTTP/2, as Java's standard client does."""

import re

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_OFFER = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)


class Protocol(HttpToolsProtocol):
    """Drops the offer before it is parsed. uvicorn declines it too, but loses the body."""

    _between_requests = True

    def data_received(self, data: bytes) -> None:
        if self._between_requests and (offer := _OFFER.search(data, 0, data.find(b"\r\n\r\n") + 2)):
            data = data[: offer.start()] + data[offer.end() :]
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._between_requests = False
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._between_requests = True
        super().on_message_complete()
