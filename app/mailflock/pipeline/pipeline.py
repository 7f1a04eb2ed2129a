"""Many mails on their way: read in groups, and then admitted in order."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from mailflock.engine.model import Model
from mailflock.errors import InputError, NotFoundError, StoreError
from mailflock.pipeline.admission import Entrant, admit
from mailflock.pipeline.assignment import Outcome
from mailflock.pipeline.submission import Submission
from mailflock.reading.reading import Read, Reading, read_in_groups
from mailflock.settings import DEFAULT_STREAM, Settings
from mailflock.window.stream import Stream


@dataclass(frozen=True, slots=True)
class Pipeline:
    settings: Settings
    streams: Mapping[str, Stream]
    model: Callable[[], Model]
    """Asked once for each group, so a mail that is under way ends with the model that it began with."""

    def run(
        self,
        submissions: Iterable[Submission | InputError],
        stream: str = DEFAULT_STREAM,
        *,
        dry_run: bool = False,
        read: Read = read_in_groups,
    ) -> Iterator[tuple[Reading | None, Outcome]]:
        """One outcome for each item, in order; an error passes through.

        Once the store has failed, later groups fail without trying it, so that each need not time out.
        """
        outage = None
        for group in read(submissions, self.settings.max_mail_bytes, self.stream(stream).likely_common):
            entrants = [Entrant.of(each, self.settings) for each in group if isinstance(each, Reading)]
            outcomes: list[Outcome] = (
                [outage] * len(entrants) if outage else list(self.admit(entrants, stream, dry_run=dry_run))
            )
            outage, admitted = outage or outage_in(outcomes), iter(outcomes)
            for each in group:
                yield ((each, next(admitted)) if isinstance(each, Reading) else (None, each))

    def admit(self, entrants: Sequence[Entrant], stream: str, *, dry_run: bool = False) -> Iterator[Outcome]:
        """One outcome for each, in order."""
        usual, model = self.stream(stream), self.model()
        for found, group in groupby(entrants, lambda each: self._stream_for(each, usual)):
            if isinstance(found, StoreError):
                yield from (found for _ in group)
            else:
                yield from admit(list(group), self.streams[found], model, self.settings, dry_run=dry_run)

    def stream(self, name: str) -> Stream:
        if name not in self.streams:
            raise NotFoundError(f"there is no stream {name!r}; streams are named in the `streams` setting")
        return self.streams[name]

    def _stream_for(self, entrant: Entrant, usual: Stream) -> str | StoreError:
        name = entrant.reading.submission.earlier_stream
        try:
            return (
                name if name and self.stream(name).neighbourhood(entrant.member).earlier_try else usual.name
            )
        except StoreError as error:
            return error


def outage_in(outcomes: Iterable[Outcome]) -> StoreError | None:
    """For the mails that come after these. It says nothing of any one mail."""
    return next((StoreError(*each.args) for each in outcomes if isinstance(each, StoreError)), None)
