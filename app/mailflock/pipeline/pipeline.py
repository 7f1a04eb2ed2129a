"""Many mails on their way: read in groups, and then admitted in order."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from mailflock.errors import InputError, MailflockError, NotFoundError, StoreError
from mailflock.model.model import Model
from mailflock.pipeline.admission import admit
from mailflock.pipeline.assignment import Assignment
from mailflock.pipeline.reading import Read, Reading, read_in_groups
from mailflock.pipeline.steps import member_of
from mailflock.pipeline.submission import Submission
from mailflock.settings import DEFAULT_STREAM, Settings
from mailflock.window.stream import Stream


@dataclass(frozen=True, slots=True)
class Pipeline:
    settings: Settings
    streams: Mapping[str, Stream]
    model: Callable[[], Model]
    """Asked once for each mail, so one that is under way ends with the model that it began with."""

    def run(
        self,
        submissions: Iterable[Submission | InputError],
        stream: str = DEFAULT_STREAM,
        *,
        dry_run: bool = False,
        read: Read = read_in_groups,
    ) -> Iterator[tuple[Reading | None, Assignment | MailflockError]]:
        """One outcome for each item, in order; an error passes through.

        Once the store has failed, the rest fail without trying it, so that each need not time out.
        """
        usual, outage = self.stream(stream), None
        for reading in read(submissions, self.settings.max_mail_bytes, usual.likely_common):
            if isinstance(reading, InputError):
                yield None, reading
                continue
            try:
                outcome: Assignment | MailflockError = outage or admit(
                    reading, self._stream_for(reading, usual), self.model(), self.settings, dry_run=dry_run
                )
            except StoreError as error:
                outcome = outage = error
            except InputError as error:
                outcome = error
            yield reading, outcome

    def stream(self, name: str) -> Stream:
        if name not in self.streams:
            raise NotFoundError(f"there is no stream {name!r}; streams are named in the `streams` setting")
        return self.streams[name]

    def _stream_for(self, reading: Reading, usual: Stream) -> Stream:
        if name := reading.submission.earlier_stream:
            earlier = self.stream(name)
            if earlier is not usual and earlier.neighbourhood(member_of(reading, self.settings)).earlier_try:
                return earlier
        return usual
