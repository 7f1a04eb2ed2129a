"""Limits on HTTP connections. uvicorn waits for ever, and keeps all that it is sent before a body."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from mailflock.server.web.problems import MEDIA_TYPE, problem

# The longest that the parser takes.
_MAX_URL_BYTES = 65_535
_MAX_HEAD_BYTES = 256 * 1024
# In each spell of patience. That is 70 kbit/s; a slower upload would only keep memory from others.
_MIN_BODY_BYTES = 256 * 1024
# Requests that were sent without waiting for the answers.
_MAX_PIPELINED = 100


class LimitedConnection(HttpToolsProtocol):
    patience = 30.0
    """Seconds for a client to send a head, to send more of a body, or to read more of an answer."""

    def __init__(self, *, most: int, **usual: Any) -> None:
        super().__init__(**usual)
        self._most = most

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes, self._takes_more = 0, True
        self._answering: RequestResponseCycle | None = None
        self._wait_anew()
        # One timer that looks again, as a new one for each request would cost every mail.
        self._timer = self.loop.call_later(self.patience, self._check)
        if len(self.connections) > self._most:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        # uvicorn tells only the last request of a pipeline, and not the one that is being answered.
        if self._answering and not self._answering.response_complete:
            self._answering.disconnected = True
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if not self._takes_more:
            return
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > _MAX_HEAD_BYTES:
            self._end(431, f"the request's head is larger than the limit of {_MAX_HEAD_BYTES:,} bytes")
        elif len(self.pipeline) > _MAX_PIPELINED:
            self._takes_more = self.cycle.keep_alive = False

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        self._wait_anew()
        super().on_headers_complete()
        if not self.pipeline:
            self._answering = self.cycle

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0  # What follows the last piece of a chunked body is headers again.
        # The rest of a refused body is read for a while, or the client might never see the refusal.
        if not self.cycle.response_complete:
            self._body_bytes += len(body)
            if self._body_bytes >= _MIN_BODY_BYTES:
                self._wait_anew()
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._wait_anew()
        if self.pipeline:
            self._answering = self.pipeline[-1][0]
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._wait_anew()
        super().pause_writing()

    def send_400_response(self, msg: str) -> None:
        if len(getattr(self, "url", b"")) > _MAX_URL_BYTES:
            self._end(414, f"the URL is longer than {_MAX_URL_BYTES:,} bytes; post a long envelope as JSON")
        else:
            self._end(400, "the request is not valid HTTP")

    def _make_room(self) -> None:
        """Ends the one that has kept us waiting longest. It is the new one if all others are busy."""
        all_open = [
            each
            for each in self.connections
            if isinstance(each, LimitedConnection) and not each.transport.is_closing()
        ]
        if len(all_open) > self._most:
            slowest = min(
                (each for each in all_open if not each._is_our_turn()),
                key=lambda each: (each._due, each is self),
            )
            slowest._end(503, f"this worker has its limit of {self._most:,} connections (max_connections)")

    def _wait_anew(self) -> None:
        self._body_bytes: int = 0
        self._due = self.loop.time() + self.patience

    def _check(self) -> None:
        if self._is_our_turn():
            self._wait_anew()
        elif self.loop.time() >= self._due:
            self._end(408, "the request came too slowly")
            return
        self._timer = self.loop.call_at(self._due, self._check)

    def _is_our_turn(self) -> bool:
        if not self.cycle or self.cycle.response_complete or self.flow.write_paused:
            return False
        return not self.cycle.more_body or self.flow.read_paused

    def _end(self, status: int, detail: str) -> None:
        is_answered = self.cycle and self.cycle.scope is self.scope and self.cycle.response_started
        if not (is_answered or self.pipeline or self.transport.is_closing()):
            body = problem(status, detail).model_dump_json()
            head = f"content-type: {MEDIA_TYPE}\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
            self.transport.write(STATUS_LINE[status] + (head + body).encode())
        # `close` would wait until the client has read everything.
        self.transport.abort()
