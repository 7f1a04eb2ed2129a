import pytest

from mailflock.store.clock import JUMP_SECONDS


@pytest.fixture
def pass_time(monkeypatch):
    """Moves a stream's clock on, and its store's with it, for long enough that a sweep believes it."""

    def skip(stream, seconds):
        shown = stream.window.time
        monkeypatch.setattr(stream.window, "time", lambda: shown() + seconds)
        stream.clock.check()

    def skip_in_steps(stream, seconds):
        if seconds > JUMP_SECONDS:
            skip(stream, seconds - JUMP_SECONDS)
        skip(stream, min(seconds, JUMP_SECONDS + 1))

    return skip_in_steps
