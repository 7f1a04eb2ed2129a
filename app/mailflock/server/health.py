"""What is wrong with the store although it answers. Each worker looks every few seconds."""

import logging
import time

from mailflock.detector import Detector
from mailflock.features.backup.identity import Identity, identity_of
from mailflock.store.interface import Risk
from mailflock.store.stream import Stream

log = logging.getLogger("mailflock")

_EMPTIED_SECONDS = 86400


class Health:
    def __init__(self, detector: Detector, streams: list[Stream]) -> None:
        self._detector, self._streams = detector, streams
        self._known: dict[str, Identity] = {}
        self.risks: dict[Risk, str] = {}
        self.must_scrub = True
        """Erased data may still be in the store's files. An earlier process may have left some."""

    def look(self) -> None:
        risks = self._detector.store.risks()
        for stream in self._streams:
            self._known[stream.name] = identity_of(stream, self._known.get(stream.name))
        if (emptied := max(each.emptied for each in self._known.values())) > stream.now - _EMPTIED_SECONDS:
            when = time.strftime("%F %R", time.gmtime(emptied))
            risks["emptied"] = (
                f"the store came back empty at {when} UTC, without its verdicts; import your last export"
            )
        for risk in risks.keys() - self.risks.keys() - {"no_persistence"}:
            log.error("%s", risks[risk])
        self.risks = risks
        if self.must_scrub:
            self.scrub()

    def scrub(self, seconds: float = 0) -> bool:
        """Overwrites erased data. If a reader is in the way, it returns False, and each look tries again."""
        deadline, self.must_scrub = time.monotonic() + seconds, False
        while not self._detector.store.scrub():
            if time.monotonic() > deadline:
                self.must_scrub = True
                return False
            time.sleep(0.02)
        return True
