"""One mail on its way to the detector. Whatever goes wrong, it has an outcome by the deadline."""

import dataclasses
import logging
from functools import partial

from mailflock.admission.arrival import Assignment
from mailflock.engine.member import Action, Ruling
from mailflock.errors import InputError, MailflockError, OverloadError, StoreError, TooLargeError
from mailflock.reading.identity import retry_key
from mailflock.reading.limits import too_large
from mailflock.server.milter.codec.state import MailEnd
from mailflock.server.milter.handling import Cause, Handling, Unscanned, reason_for
from mailflock.server.milter.relays import before_relays
from mailflock.server.milter.spam_header import has_spam_header
from mailflock.server.worker import Worker
from mailflock.settings.values import is_in
from mailflock.store.submission import Submission

log = logging.getLogger("mailflock")


class MailInHand:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._settings = worker.settings
        self._content = bytearray()
        self._size = 0
        self._error: MailflockError | None = None

    def add(self, data: bytes) -> None:
        """Keeps the content for as long as the mail can still be scanned."""
        self._size += len(data)
        if self._size > self._settings.max_mail_bytes:
            self._give_up(too_large(self._settings.max_mail_bytes))
        elif not self._error:
            try:
                self._worker.service.hold_for_milter(len(data), self._size)
                self._content += data
            except StoreError as error:
                self._give_up(error)

    def release(self) -> None:
        if self._content:
            self._worker.service.release(len(self._content))
            self._content = bytearray()

    async def finish(self, mail: MailEnd) -> Handling:
        if mail.own_headers.are_too_many:
            return Unscanned(Cause.FORGED_HEADERS, "reject", "it has too many headers of ours to remove")
        settings = self._settings
        on_failure: Action = "defer" if settings.milter_on_failure == "defer" else "allow"
        try:
            return await self._assignment(mail, Ruling(on_failure, reason_for(Cause.DEADLINE)))
        except InputError as error:
            # A retry would fare no better, so these are never deferred.
            cause = Cause.TOO_LARGE if isinstance(error, TooLargeError) else Cause.UNREADABLE
            return Unscanned(cause, "allow", str(error))
        except StoreError as error:
            cause = Cause.OVERLOAD if isinstance(error, OverloadError) else Cause.STORE_ERROR
            return Unscanned(cause, on_failure, str(error))
        except TimeoutError:
            return Unscanned(Cause.DEADLINE, on_failure, f"no answer in {settings.milter_deadline:g} s")
        except Exception as error:
            log.exception("the milter failed on a mail")
            return Unscanned(Cause.INTERNAL_ERROR, on_failure, repr(error))

    async def _assignment(self, mail: MailEnd, at_deadline: Ruling) -> Assignment:
        if self._error:
            raise self._error
        service, settings = self._worker.service, self._settings
        envelope = before_relays(mail.envelope, self._content, settings.milter_relays)
        mail = mail if envelope is mail.envelope else dataclasses.replace(mail, envelope=envelope)
        stream = (mail.envelope.user and settings.outbound_stream) or settings.milter_stream
        submit = partial(self._submission, mail, stream)
        return await service.intakes[stream].answer_within(
            settings.milter_deadline, submit, self._size, at_deadline
        )

    def _submission(self, mail: MailEnd, stream: str) -> Submission:
        raw = bytes(self._content)
        # Back from a content filter, a mail is no longer authenticated, but is local or has our header.
        outbound = self._settings.outbound_stream
        may_be_back = outbound not in (None, stream) and (
            mail.own_headers.include_batch_header
            or is_in(mail.envelope.client_address, self._settings.alert_networks)
        )
        return Submission(
            raw,
            dataclasses.replace(mail.envelope, spam=has_spam_header(raw, self._settings.milter_spam_header)),
            idempotency_key=retry_key(raw, mail.envelope),
            key_is_digest=True,
            earlier_stream=self._worker.service.detector.stream(outbound)
            if outbound and may_be_back
            else None,
        )

    def _give_up(self, error: MailflockError) -> None:
        self._error = error
        self.release()
