"""Each value gives what was meant, or an error that names the cause."""

import json
from ipaddress import ip_network
from pathlib import Path

import pytest
from pydantic import ValidationError

from made_up import copy
from mailflock import Detector, Envelope
from mailflock.errors import InputError
from mailflock.settings import Settings, load_settings
from mailflock.settings.policy import Rule
from servers import run

DAY = 86400
RULE = '[[rules]]\nname = "burst"\naction = "hold"\nmin_mails = 2\n'
TIMES = [name for name in Settings.model_fields if name.endswith(("_age", "_within", "_idle_timeout"))]
LISTS = [name for name, field in Settings.model_fields.items() if isinstance(field.default, tuple)]


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("record_age", '"90 Days"', 90 * DAY),
        ("record_age", '"2w"', 14 * DAY),
        ("record_age", "7776000", 90 * DAY),
        ("window_age", '"1d 12h"', 1.5 * DAY),
        ("store_timeout", "0.5", 0.5),
        ("milter_deadline", '"50ms"', 0.05),
        ("max_mail_bytes", '"0.1MB"', 104858),
        ("max_mail_bytes", '"1.5 MiB"', 1572864),
        ("max_mail_bytes", '"25M"', 25 * 2**20),
        ("max_mail_bytes", "10240000", 10240000),
        ("window_size", '"5000"', 5000),
        ("milter_on_failure", '"Defer"', "defer"),
        ("host", '"[::1]"', "::1"),
        ("path_prefix", '"mailflock/"', "/mailflock"),
        ("model", '"~/mine.json"', Path.home() / "mine.json"),
        ("streams", '["in", "out", "in"]', ("in", "out")),
        ("exempt_users", '"alice bob"', ("alice", "bob")),
        ("exempt_users", '["alice, Bob"]', ("alice", "bob")),
        ("exempt_users", '"alice; bob;"', ("alice", "bob")),
        ("exempt_users", '"""\nalice\nbob\n"""', ("alice", "bob")),
        ("exempt_users", """['"Ann Lee"', "o'neil", 'SITE\\bob']""", ("ann lee", "o'neil", "site\\bob")),
        ("trap_addresses", '["*@Old.example", "a@old.example."]', ("@old.example", "a@old.example")),
        ("trap_addresses", '["@straße.example"]', ("@straße.example", "@xn--strae-oqa.example")),
        (
            "allowed_hosts",
            '["https://Mail.example.org/x", "::1", "b:8443"]',
            ("mail.example.org", "::1", "b"),
        ),
        (
            "exempt_networks",
            '"[::ffff:127.0.0.0]/104 [::1]/128"',
            (ip_network("127.0.0.0/8"), ip_network("::1")),
        ),
    ],
)
def test_a_value_in_the_file_gives_what_was_meant(load, name, written, meant):
    assert getattr(load(f"{name} = {written}"), name) == meant


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("record_age = 90", "record_age .*90 needs its unit"),
        ('record_age = "6M"', "M could be minutes or months"),
        ('record_age = "6m"', r"from 1d to 3650d, not 6m.*\(minutes\)"),
        ('record_age = "6 months"', "'months' is not a unit"),
        ("window_age = true", "window_age .*not a number with a unit"),
        ("window_age = inf", "not a number with a unit"),
        ('window_age = "-1d"', "not a number with a unit"),
        (f'window_age = "{"9" * 400}d"', "too long"),
        ("milter_deadline = 500", "500 needs its unit"),
        ('milter_deadline = "2ms"', "from 50ms to 1h"),
        ("max_mail_bytes = 50", '50 needs its unit.*"50MB"'),
        ("max_bulk_bytes = 1024", "1024 needs its unit"),
        ('max_mail_bytes = "50B"', "from 1KB to 99MB"),
        ('max_mail_bytes = "1,5MB"', "not a number with a unit"),
        ("window_size = 100.000", "not a whole number"),
        ('margin = "0,5"', "not a number, such as 0.5"),
        ('exempt_users = ["alice bob"]', "'alice bob' has a space"),
        ('exempt_users = "Ann Lee, bob"', "'Ann Lee' has a space"),
        ('exempt_users = "alice # the boss"', "'#' would match nothing"),
        ('exempt_users = ["*@example.org"]', "would match nothing.*wildcards"),
        ('exempt_users = ["@example.org"]', "would match nothing"),
        ('exempt_users = "hash:/etc/postfix/users"', "would match nothing"),
        ('exempt_users = ["alice\u200b"]', r"'alice\\u200b' would match nothing"),
        ("exempt_users = [1001]", "must be text, in quotes"),
        ('trap_addresses = ["sales*@old.example"]', "wildcards"),
        ('trap_addresses = ["@*.old.example"]', "neither an address nor a whole domain"),
        ('trap_addresses = ["mailto:a@old.example"]', "neither an address nor a whole domain"),
        ('abuse_desks = ["abuse@"]', "would match nothing"),
        ('abuse_desks = ["it+spam@example.org"]', r"without their \+tag"),
        ('exempt_domains = ["bank..example"]', "is not a domain"),
        ('allowed_hosts = ["*.example.org"]', "no port or wildcard"),
        ('host = "127.0.0.1:8425"', "no port or wildcard"),
        ('exempt_networks = ["192.0.2.1/24"]', "write the network 192.0.2.0/24, or only 192.0.2.1"),
        ('exempt_networks = "$mynetworks"', "neither an IP address nor a network"),
        ('milter = "127.0.0.1:8424"\nmilter_clients = []', "no mail server could connect"),
        ('url = "mail.example.org"', "starts with http://"),
        (RULE + "within = 60", "within in .* 60 needs its unit"),
        (RULE + "verdict_for = 3", "verdict_for in .* 3 needs its unit"),
        (RULE + "streams = []", "would match nothing"),
        (RULE + "min_flagged_share = 50", 'from 0 to 1, not 50.*"50%"'),
        (RULE.replace("min_mails", "min_size") + 'within = "10m"', "`within` would do nothing"),
        (RULE.replace("burst", "signalé"), "'signalé' cannot be a name.*without accents"),
    ],
    ids=lambda each: each[-40:],
)
def test_a_value_that_cannot_be_meant_is_refused_with_the_cause(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


@pytest.mark.parametrize("name", TIMES)
def test_no_long_time_takes_a_small_number_for_seconds(load, name):
    with pytest.raises(InputError, match=f"{name} .*needs its unit"):
        load(f"{name} = 90")


@pytest.mark.parametrize("section", [Settings, Rule])
def test_only_switches_take_true(section):
    others = (
        {"name": "burst", "action": "hold", "min_size": 2, "verdict_for": "1d"} if section is Rule else {}
    )
    taking = set()
    for name in section.model_fields:
        try:
            section(**others | {name: True})
            taking.add(name)
        except ValidationError as error:
            assert error.errors()[0]["loc"][0] == name  # noqa: PT017
    assert taking == {name for name, field in section.model_fields.items() if field.annotation is bool}


@pytest.mark.parametrize("name", LISTS)
def test_no_list_takes_a_wildcard(name):
    with pytest.raises(ValidationError, match=name):
        Settings(**{name: ["*"]})


@pytest.mark.parametrize(
    "written",
    ['["alice", "bob"]', "['alice', 'bob']", '"alice,bob"', "'alice bob'", '"alice","bob"', '"alice, bob"\r'],
)
def test_a_list_in_a_variable_may_be_written_in_the_usual_ways(monkeypatch, written):
    monkeypatch.setenv("MAILFLOCK_EXEMPT_USERS", written)
    assert load_settings().exempt_users == ("alice", "bob")


@pytest.mark.parametrize("form", ["{}\r", "'{}'", " '{}'\r"])
def test_every_variable_may_keep_its_quotes_and_a_carriage_return(load, monkeypatch, tmp_path, form):
    plain = load("port = 1").model_dump(mode="json", exclude_none=True) | {
        "config": str(tmp_path / "settings.toml"),
        "port": "",
        "milter": "127.0.0.1:8424",
        "admin_token": "long-enough",
        "rules": [{"name": "burst", "action": "hold", "min_mails": 2}],
    }

    def loaded(form):
        for name, value in plain.items():
            text = value if isinstance(value, str) else json.dumps(value)
            monkeypatch.setenv(f"MAILFLOCK_{name.upper()}", form.format(text))
        return load_settings()

    assert loaded(form) == loaded("{}")
    assert (loaded(form).port, loaded(form).rules[0].name) == (1, "burst")


def test_a_rule_may_be_written_as_people_do_and_survives_the_way_to_the_service(load):
    text = 'within = 600\nverdict_for = "10 min"\nmin_flagged_share = "50%"\nstreams = "default"'
    (rule,) = load(RULE.replace("hold", "Hold") + text).rules
    assert (rule.action, rule.within, rule.verdict_for, rule.min_flagged_share) == ("hold", 600, 600, 0.5)
    assert Rule.model_validate_json(rule.model_dump_json()) == rule


def test_exempt_domains_need_no_trusted_header_where_no_milter_runs(load):
    assert load('exempt_domains = "@Bänk.example."').exempt_domains == ("xn--bnk-qla.example",)


def test_the_schema_of_a_rule_has_its_bounds():
    senders = Rule.model_json_schema()["properties"]["min_senders"]["anyOf"][0]
    assert senders == {"type": "integer", "minimum": 1, "maximum": 100}


def test_lists_as_people_write_them_exempt_and_trap_the_mail(load):
    lists = 'store = "memory"\nexempt_users = "alice bob"\ntrap_addresses = ["*@old.example"]\n'
    with Detector(load(lists + RULE.replace("min_mails = 2", "min_traps = 1"))) as detector:
        detector.submit(copy(1, 0), Envelope(recipients=("sales@old.example",)))
        found = [
            detector.submit(copy(1, 1 + n), Envelope(user=each)) for n, each in enumerate(["bob", "eve"])
        ]
    assert [each.reason for each in found] == ["exempt:user", "rule:burst"]


def test_check_does_not_call_a_bare_age_valid():
    done = run("check", store="memory", record_age=90)
    assert (done.returncode, "valid" in done.stdout) == (1, False)
    assert "(from MAILFLOCK_RECORD_AGE): 90 needs its unit" in done.stderr


def test_a_verdict_does_not_expire_in_seconds_that_were_meant_as_days(service):
    batch = service.submit(copy(1, 0))["batch_id"]
    for command in (("verdict", "set", batch), ("account", "set", "alice")):
        done = run(*command, "hold", "--expires-in", "7", port=service.port)
        assert (done.returncode, "7 needs its unit" in done.stderr) == (1, True)
    assert run("verdict", "set", batch, "hold", "--expires-in", "Never", port=service.port).returncode == 0
    for expiry, status in ((7, 422), (True, 422), ("6M", 422), ("5s", 422), (3600, 200), ("2 weeks", 200)):
        answer = service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold", "expires_in": expiry})
        assert answer.status_code == status, expiry
