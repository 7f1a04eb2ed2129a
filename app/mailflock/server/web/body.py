"""Reading the bodies of requests, within their limits and the worker's budget of memory."""

from collections.abc import AsyncIterator
from contextlib import closing
from typing import Annotated

from fastapi import Depends, Request

from mailflock.errors import TooLargeError
from mailflock.server.service import Service
from mailflock.server.web.locating import service_of


class Body:
    def __init__(self, request: Request, service: Service) -> None:
        self._request, self._service, self._held = request, service, 0

    async def blocks(self, limit: int, refusal: TooLargeError, *, most_held: int) -> AsyncIterator[bytes]:
        """Refuses what it can before reading anything. The caller keeps up to `most_held` bytes in memory."""
        announced = int(self._request.headers.get("content-length", 0))
        if announced > limit:
            raise refusal
        self._service.shed_unless_room_for(min(announced, most_held))
        # Bytes count as they come, so a client cannot take the budget just by announcing them.
        async for block in self._request.stream():
            limit -= len(block)
            if limit < 0:
                raise refusal
            if more := min(len(block), most_held - self._held):
                self._service.hold(more)
                self._held += more
            yield block

    def close(self) -> None:
        self._service.release(self._held)


async def _body(request: Request) -> AsyncIterator[Body]:
    with closing(Body(request, service_of(request))) as body:
        yield body


UnreadBody = Annotated[Body, Depends(_body)]
