"""Headers of ours that a mail arrives with: forged, or left from an earlier pass."""

from collections import Counter

from mailflock.server.milter.codec import replies

BATCH_HEADER = "X-Mailflock-Batch"
_PREFIX = b"x-mailflock-"
# Postfix reads the head anew for each removal, so the cost to it grows with the square of their number.
MAX_REMOVALS = 10_000
_MAX_NAME_BYTES = 100 * MAX_REMOVALS


def is_ours(name: bytes) -> bool:
    return name[: len(_PREFIX)].lower() == _PREFIX


class OwnHeaders:
    def __init__(self) -> None:
        self._counts: Counter[bytes] = Counter()
        self._headers = self._name_bytes = 0

    @property
    def are_too_many(self) -> bool:
        """Says whether some were not kept, so that `removals` would leave them in the mail."""
        return self._headers > MAX_REMOVALS or self._name_bytes > _MAX_NAME_BYTES

    @property
    def include_batch_header(self) -> bool:
        return BATCH_HEADER.lower().encode() in self._counts

    def note(self, name: bytes) -> None:
        self._headers += 1
        self._name_bytes += len(name)
        if not self.are_too_many:
            self._counts[name.lower()] += 1

    def removals(self) -> bytes:
        # Last first: after a removal Postfix renumbers the later ones, and Sendmail does not.
        return b"".join(
            replies.remove_header(name, occurrence)
            for name, count in self._counts.items()
            for occurrence in range(count, 0, -1)
        )
