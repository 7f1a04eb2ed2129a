"""`mailflock agent`. It keeps nothing of its own, so it can be killed at any moment."""

import logging
import signal
import threading
import time
from collections.abc import Iterator

from mailflock.cli.agent import strays
from mailflock.cli.agent.host import Host, programs_here
from mailflock.cli.programs import postfix
from mailflock.cli.programs.running import CommandError
from mailflock.cli.remote.client import Client, Url
from mailflock.cli.terminal import Config
from mailflock.display import inert
from mailflock.errors import InputError, MailflockError
from mailflock.settings import load_settings

log = logging.getLogger("mailflock")

_PAUSE_SECONDS, _ANSWER_SECONDS = 1, 60
_LOOK_SECONDS = 300
# While a flood overfills the list of held mail, looking again sooner would only push other mail off it.
_TRIED_SECONDS = 86400


def agent(url: Url = None, config: Config = None) -> None:
    """Carry out releases and recalls on this mail host. Run this as root, on each one."""
    settings = load_settings(config, url=url)
    if not any(each.role == "agent" for each in settings.all_tokens):
        raise InputError(
            "the agent needs its token: set agent_token, to the same as in the service's settings"
        )
    if not (programs := programs_here(settings)):
        raise InputError("run the agent as root, on a host that has postsuper or doveadm")
    if "postfix" in programs:
        postfix.require_root()
    logging.basicConfig(format="%(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    stop = threading.Event()
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, lambda *_: stop.set())
    _Agent(Host(Client(config, url, "agent", _ANSWER_SECONDS), settings, programs)).run(stop)


class _Agent:
    def __init__(self, host: Host) -> None:
        self._host, self._next_look = host, 0.0
        self._outages: dict[str, float] = {}
        self._caught_up: dict[str, float] = {}
        self._tried: dict[str, float] = {}

    def run(self, stop: threading.Event) -> None:
        """Does the work that is due, and between two claims, some of the search for mail without a record."""
        host, search, trouble = self._host, self._searching(), "it has just started"
        while not stop.is_set():
            try:
                with host.turn():
                    claimed = host.work(was_cut_off=bool(trouble), caught_up=self._caught_up)
                if trouble:
                    log.info("the agent on %s works on %s", host.name, " and ".join(host.programs))
                    self._next_look = 0
                trouble, self._outages, until = "", claimed["outages"], time.monotonic() + _PAUSE_SECONDS
                while time.monotonic() < until and next(search):
                    pass
                stop.wait(0 if claimed["jobs"] else until - time.monotonic())
            except MailflockError as error:
                if trouble != str(error):
                    log.error("%s", inert(trouble := str(error)))
                search = self._searching()
                stop.wait(_PAUSE_SECONDS)

    def _searching(self) -> Iterator[bool]:
        """Yields true after each step, and false whenever there is nothing to do."""
        while True:
            try:
                if "postfix" in self._host.programs and time.monotonic() >= self._next_look:
                    self._next_look = time.monotonic() + _LOOK_SECONDS
                    self._tried = {
                        each: at for each, at in self._tried.items() if time.time() - at < _TRIED_SECONDS
                    }
                    yield from (True for _ in strays.find_held(self._host, self._tried))
            except (CommandError, OSError) as error:
                log.error("cannot look through the hold queue: %s", inert(str(error)))
            if (outages := self._outages) and outages != self._caught_up:
                try:
                    if "dovecot" in self._host.programs:
                        yield from (True for _ in strays.find_delivered(self._host, min(outages.values())))
                except CommandError as error:
                    log.error("cannot look for unscanned mail: %s", inert(str(error)))
                self._caught_up = outages
            yield False
