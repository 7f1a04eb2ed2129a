import pytest

from mailflock.errors import InputError
from mailflock.settings import load_settings, unknown_variables
from mailflock.settings.loading import Settings, load_rules

RULE = '[[rules]]\nname = "burst"\naction = "hold"\nmin_mails = 2\n'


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
        ('window_age = "a week"', "window_age .*not a number with a unit"),
        ('streams = ["a b"]', "streams .*has a space"),
        ('admin_token = "short"', "at least 8"),
        ('admin_token = "the-same-1"\nsubmit_token = "the-same-1"', "two tokens are the same"),
        ('tokens = [{token = "long-enough", role = "admin", streams = ["x"]}]', "stream 'x'"),
        ("port = ", "is not TOML.*line 1|is not TOML.*end of document"),
        ('window-age = "3d"', "did you mean window_age"),
        ("[mailflock]\nport = 1", r"no sections; remove the line \[mailflock\]"),
        ("min_mails = 5", "belongs to a rule"),
        (RULE + 'exempt_users = ["alice"]', "exempt_users in .*move it above"),
        (RULE + RULE.replace("name", "Name"), r"Name in \[\[rules\]\] number 2 .*did you mean name"),
        (RULE.replace('action = "hold"', ""), "action in .*it is missing"),
        (RULE.replace("hold", "burn"), "it must be 'tag', 'hold', 'defer' or 'reject', not 'burn'"),
        ("window_age = 7d", "line 1.*in quotes"),
        ("keep_text = False\n", "line 1.*in lower case"),
        ("\nhost = “localhost”\n", "line 2.*straight quotes"),
    ],
)
def test_a_bad_setting_is_named_with_the_cause(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (RULE.replace("[[rules]]", "[rules]"), r"double brackets, as in \[\[rules\]\]"),
        (RULE.replace("[[rules]]", "[rules.burst]"), r"double brackets, as in \[\[rules\]\]"),
        (2 * RULE.replace("[[rules]]", "[rules]"), r"start each rule with \[\[rules\]\]"),
        (RULE + RULE.replace("[[rules]]", "[[rule]]"), "did you mean rules"),
        (2 * RULE, "the same name, burst"),
    ],
)
def test_rules_are_checked_alike_in_the_settings_and_in_a_file_to_try(load, tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)
    with pytest.raises(InputError, match=cause):
        load_rules(tmp_path / "settings.toml")


def test_loading_again_sees_a_changed_file_and_leaves_the_earlier_settings_alone(load):
    first = load('exempt_users = ["alice"]', port=1)
    with pytest.raises(InputError):
        load("record_age = 90", port=1)
    second = load('exempt_users = ["bob"]', port=1)
    assert (first.exempt_users, second.exempt_users, second.port) == (("alice",), ("bob",), 1)


def test_bad_and_misspelt_variables_are_named(monkeypatch):
    monkeypatch.setenv("MAILFLOCK_WORKERS", "many")
    monkeypatch.setenv("MAILFLOCK_WORKER", "2")
    assert unknown_variables() == ["MAILFLOCK_WORKER"]
    with pytest.raises(InputError, match="from MAILFLOCK_WORKERS"):
        load_settings()


def test_secrets_are_not_shown():
    assert "hidden" not in repr(Settings(store="redis://:hidden@localhost", admin_token="hidden-token"))


@pytest.mark.parametrize(
    "text",
    ['admin_token = "hidden token"', "admin_token = hidden", 'tokens = "hidden"', 'webhook_url = "hidden"'],
)
def test_an_error_does_not_repeat_a_secret(load, text):
    with pytest.raises(InputError) as raised:
        load(text)
    assert "hidden" not in str(raised.value)
