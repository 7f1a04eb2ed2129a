"""Reading the mails of one stream. Those that may take long have lanes of their own, and delay no others."""

from collections.abc import Callable, Iterator, Sequence

from mailflock.errors import InputError
from mailflock.pipeline.admission import Entrant
from mailflock.pipeline.pipeline import Pipeline
from mailflock.pipeline.submission import Submission
from mailflock.reading.attachments.kinds import kind_of
from mailflock.reading.picture import is_picture
from mailflock.reading.reading import Parsed, parse_group, read_group
from mailflock.reading.sifting import LeftOut
from mailflock.server.mail_queue import MailQueue

Read = Callable[[], Submission | InputError]
"""Makes the submission, off the event loop."""

# However hostile, text of this size takes only some tens of milliseconds.
SMALL_BYTES = 64 * 1024


class Lanes:
    def __init__(self, pipeline: Pipeline, stream: str) -> None:
        self._pipeline, self._stream = pipeline, pipeline.stream(stream)
        self._small = MailQueue(self._read_if_plain)
        self._pictures = MailQueue(self._read, most=1)
        self._files = MailQueue(self._read_thoroughly, most=1)
        self._large = MailQueue(self._read_large, most=1)

    async def entrant(self, read: Read, size: int) -> Entrant | InputError:
        if size > SMALL_BYTES:
            return await self._large.result_for(read)
        found = await self._small.result_for(read)
        if isinstance(found, Parsed):
            has_files = any(map(kind_of, found.mail.attachments))
            return await (self._files if has_files else self._pictures).result_for(found)
        return found

    def close(self) -> None:
        for lane in (self._small, self._pictures, self._files, self._large):
            lane.close()

    def _parsed(self, reads: Sequence[Read]) -> list[Parsed | InputError]:
        return parse_group([read() for read in reads], self._pipeline.settings.max_mail_bytes)

    def _read_if_plain(self, reads: Sequence[Read]) -> list[Entrant | InputError | Parsed]:
        parsed = [(each, _is_plain(each)) for each in self._parsed(reads)]
        read = iter(self._read([each for each, is_plain in parsed if is_plain]))
        return [next(read) if is_plain else each for each, is_plain in parsed]

    def _read(self, group: Sequence[Parsed | InputError]) -> list[Entrant | InputError]:
        return [
            each if isinstance(each, InputError) else Entrant.of(each, self._pipeline.settings)
            for each in read_group(group, LeftOut(self._stream.likely_common))
        ]

    def _read_large(self, reads: Sequence[Read]) -> Iterator[Entrant | InputError]:
        return self._read_thoroughly(self._parsed(reads))

    def _read_thoroughly(self, group: Sequence[Parsed | InputError]) -> Iterator[Entrant | InputError]:
        """The window may ask for a second reading. A dry run gets that done here, not in the queue."""
        for each in self._read(group):
            if isinstance(each, Entrant):
                list(self._pipeline.admit([each], self._stream.name, dry_run=True))
            yield each


def _is_plain(found: Parsed | InputError) -> bool:
    files = found.mail.attachments if isinstance(found, Parsed) else ()
    return not any(is_picture(each.content) or kind_of(each) for each in files)
