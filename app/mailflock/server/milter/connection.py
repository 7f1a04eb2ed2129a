"""Carrying one conversation over a socket."""

import asyncio
import socket
import time

from mailflock.server.milter import report
from mailflock.server.milter.codec.packets import ProtocolError
from mailflock.server.milter.codec.state import Answer, Content, Conversation, MailAbort, MailEnd, Quit
from mailflock.server.milter.handling import final_reply
from mailflock.server.milter.mail_in_hand import MailInHand
from mailflock.server.milter.report import Drop
from mailflock.server.worker import Worker

# A read of nothing but tiny headers then keeps the event loop for no more than some tens of milliseconds.
_READ_BYTES = 64 * 1024
_QUICK_ACK: int | None = getattr(socket, "TCP_QUICKACK", None)


class Connection:
    def __init__(self, link: socket.socket, peer: str, worker: Worker) -> None:
        self._link = link
        self._peer = peer
        self._worker = worker
        self._is_tcp = link.family != socket.AF_UNIX
        # After a command that gets no answer, the mail server's next write waits for our ACK, which the
        # kernel delays by 40 ms. Where it cannot be told not to, every command is answered.
        self._conversation = Conversation(may_stay_silent=not self._is_tcp or _QUICK_ACK is not None)
        self._mail = MailInHand(worker)
        self._is_answering = self._is_deciding = False
        self._is_stopping = False
        self._heard_at = time.monotonic()
        self._loop = asyncio.get_running_loop()
        # One timer that looks again, as a new one for each read and write would cost every mail.
        self._timer = self._loop.call_later(worker.settings.milter_idle_timeout, self._end_if_idle)
        self.task = asyncio.create_task(self._run())
        self.task.add_done_callback(self._close)

    def stop(self) -> None:
        """Ends the connection as soon as it has no mail in hand."""
        self._is_stopping = True
        if not (self._conversation.has_mail_in_hand or self._is_answering):
            self.task.cancel()

    @property
    def need(self) -> tuple[bool, float]:
        """Ranks the connection. Of too many, the one for which this is least gives way."""
        return self._is_answering, self._heard_at

    def give_way(self) -> None:
        report.dropped(
            self._peer, Drop.TOO_MANY, "it was the longest silent of more than milter_max_connections"
        )
        self.task.cancel()

    def _end_if_idle(self) -> None:
        patience = self._worker.settings.milter_idle_timeout
        if (left := patience if self._is_deciding else self._heard_at + patience - time.monotonic()) > 0:
            self._timer = self._loop.call_later(left, self._end_if_idle)
        else:
            report.dropped(self._peer, Drop.IDLE, "it was silent for longer than milter_idle_timeout")
            self.task.cancel()

    def _close(self, _: object) -> None:
        self._timer.cancel()
        self._link.close()

    async def _run(self) -> None:
        try:
            if self._is_tcp:
                self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while await self._take(await self._read()):
                if self._is_stopping and not self._conversation.has_mail_in_hand:
                    return
        except ProtocolError as error:
            report.dropped(self._peer, Drop.PROTOCOL_ERROR, str(error))
        except OSError:
            pass  # The mail server has gone, and knows that best.
        except Exception as error:
            report.dropped(self._peer, Drop.INTERNAL_ERROR, repr(error))
        finally:
            self._mail.release()

    async def _take(self, received: bytes) -> bool:
        """Says whether the conversation goes on."""
        self._heard_at = time.monotonic()
        if not received:
            self._conversation.receive_end()
            return False
        for event in self._conversation.receive(received):
            match event:
                case Content(data):
                    self._mail.add(data)
                case Answer(packet):
                    await self._loop.sock_sendall(self._link, packet)
                case MailEnd():
                    await self._answer(event)
                case MailAbort():
                    self._start_afresh()
                case Quit():
                    return False
        return True

    async def _answer(self, mail: MailEnd) -> None:
        self._is_answering, self._is_deciding, started = True, True, time.perf_counter()
        handling = await self._mail.finish(mail)
        self._is_deciding, self._heard_at = False, time.monotonic()
        self._start_afresh()
        try:
            await self._loop.sock_sendall(self._link, final_reply(handling, mail))
        finally:
            report.mail(mail, handling, time.perf_counter() - started)
        self._is_answering = False

    def _start_afresh(self) -> None:
        self._mail.release()
        self._mail = MailInHand(self._worker)

    async def _read(self) -> bytes:
        if self._is_tcp and _QUICK_ACK is not None:
            # The kernel forgets this whenever we answer.
            self._link.setsockopt(socket.IPPROTO_TCP, _QUICK_ACK, 1)
        return await self._loop.sock_recv(self._link, _READ_BYTES)
