"""HTTP clients that keep their connections where the server lets them."""

import base64
import json
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection

CLIENTS = 4
_BULK_MAILS = 500


@dataclass(frozen=True)
class Route:
    port: int
    path: str

    def connect(self) -> HTTPConnection:
        return HTTPConnection("127.0.0.1", self.port, timeout=600)

    def post(self, link: HTTPConnection, body: bytes) -> bytes:
        link.request("POST", self.path, body)
        response = link.getresponse()
        answer = response.read()
        if response.status != 200 or b'{"error"' in answer:
            raise OSError(f"{self.path} answered {response.status}: {answer[:300]!r}")
        return answer

    def post_once(self, body: bytes) -> bytes:
        with closing(self.connect()) as link:
            return self.post(link, body)

    def post_all(self, bodies: Sequence[bytes], clients: int, rate: float | None = None) -> list[float]:
        """Returns each post's milliseconds. At a `rate` they count from when it was due, so a stall shows."""
        turns, lock, start = enumerate(bodies), threading.Lock(), time.perf_counter()

        def client() -> list[float]:
            times: list[float] = []
            with closing(self.connect()) as link:
                while True:
                    with lock:
                        number, body = next(turns, (0, None))
                    if body is None:
                        return times
                    due = start + number / rate if rate else time.perf_counter()
                    time.sleep(max(0, due - time.perf_counter()))
                    self.post(link, body)
                    times.append(1000 * (time.perf_counter() - due))

        with ThreadPoolExecutor(clients) as pool:
            return [each for done in [pool.submit(client) for _ in range(clients)] for each in done.result()]


def in_bulk(mails: Sequence[bytes]) -> list[bytes]:
    """Returns the mails as bodies of JSON Lines."""
    lines = [json.dumps({"message_base64": base64.b64encode(raw).decode()}).encode() for raw in mails]
    return [b"\n".join(lines[at : at + _BULK_MAILS]) for at in range(0, len(lines), _BULK_MAILS)]
