import pytest

from mailflock.errors import InputError
from mailflock.settings import load_settings, unknown_variables
from mailflock.settings.loading import Settings


@pytest.fixture
def load(tmp_path):
    def load_text(text, **flags):
        (tmp_path / "settings.toml").write_bytes(text.encode())
        return load_settings(tmp_path / "settings.toml", **flags)

    return load_text


def test_flags_win_over_variables_and_those_over_the_file(load, monkeypatch):
    monkeypatch.setenv("MAILFLOCK_PORT", "2")
    monkeypatch.setenv("MAILFLOCK_WORKERS", "2")
    settings = load("\ufeffport = 1\r\nworkers = 1\r\nwindow_size = 1\r\n", port=3, workers=None)
    assert (settings.port, settings.workers, settings.window_size) == (3, 2, 1)


def test_durations_sizes_and_lists_are_taken_as_people_write_them(load, monkeypatch):
    monkeypatch.setenv("MAILFLOCK_STREAMS", "in, out")
    settings = load('window_age = "36h"\nmax_mail_bytes = "1.5 MB"\nstore_timeout = 0.5')
    assert (settings.window_age, settings.max_mail_bytes, settings.store_timeout) == (129600, 1572864, 0.5)
    assert settings.streams == ("in", "out")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("windowsize = 5", "windowsize .*settings.toml.*no such setting"),
        ("window_size = 0", "window_size .*greater than or equal to 1"),
        ('window_age = "a week"', "window_age .*one of the units"),
        ('streams = ["a b"]', "streams.0"),
        ('admin_token = "short"', "at least 8"),
        ('admin_token = "the-same-1"\nsubmit_token = "the-same-1"', "two tokens are the same"),
        ('tokens = [{token = "long-enough", role = "admin", streams = ["x"]}]', "stream 'x'"),
        ("port = ", "is not TOML.*line 1|is not TOML.*end of document"),
    ],
)
def test_a_bad_setting_is_named_with_the_cause(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_bad_and_misspelt_variables_are_named(monkeypatch):
    monkeypatch.setenv("MAILFLOCK_WORKERS", "many")
    monkeypatch.setenv("MAILFLOCK_WORKER", "2")
    assert unknown_variables() == ["MAILFLOCK_WORKER"]
    with pytest.raises(InputError, match="from MAILFLOCK_WORKERS"):
        load_settings()


def test_secrets_are_not_shown():
    assert "hidden" not in repr(Settings(store="redis://:hidden@localhost", admin_token="hidden-token"))
