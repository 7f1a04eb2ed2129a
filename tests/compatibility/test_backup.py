import importlib
import json
import pkgutil
import stat
from pathlib import Path

import pytest
from typer.testing import CliRunner

from compatibility import sample
from made_up import copy
from mailflock import features
from mailflock import store as stores
from mailflock.cli.backup import export, import_
from mailflock.cli.main import app
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.errors import InputError
from mailflock.features.audit.trail import trail
from mailflock.features.backup.export_file import Line, written
from mailflock.features.corrections.merging import merge
from mailflock.features.models import published
from mailflock.features.models.files import load_model
from mailflock.features.upkeep import TABLES
from mailflock.features.verdicts import verdicts
from mailflock.store.queries import ALIASES, Alias
from mailflock.store.tables import Table
from windows import OPERATOR, check_invariants


@pytest.fixture(autouse=True)
def _in_a_folder_with_both_streams(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MAILFLOCK_STREAMS", ",".join(sample.STREAMS))


@pytest.fixture
def source():
    """A detector on the default store, which has the sample."""
    with detector_on("sqlite:///mailflock.db") as detector:
        sample.fill(detector)
        yield detector


@pytest.fixture
def exported(source):
    export(Path("export.jsonl"))
    return Path("export.jsonl")


def detector_on(store):
    return Detector(sample.settings_for(store))


def lasting(detector):
    return [sample.lasting_facts(detector.stream(name)) for name in sample.STREAMS]


def test_all_that_outlasts_the_window_moves_from_sqlite_to_redis_and_back(source, exported, redis_server):
    import_(exported, redis_server.url)
    export(Path("again.jsonl"), redis_server.url)
    assert Path("again.jsonl").read_bytes() == exported.read_bytes()
    import_(Path("again.jsonl"), "sqlite:///back.db")

    keys = [key for each in sample.members_of(source.stream("default")) for key in each.fingerprint.keys]
    mails = [
        copy(each, 9) for each in (sample.HELD_TEMPLATE, sample.REJECTED_TEMPLATE, sample.MERGED_TEMPLATE)
    ]
    before, outcomes = lasting(source), []
    for store in (redis_server.url, "sqlite:///back.db", "sqlite:///mailflock.db"):
        with detector_on(store) as detector:
            assert lasting(detector) == before
            outcomes.append([(a.action, a.batch_id, a.batch_size) for a in map(detector.submit, mails)])
            check_invariants(detector.stream("default"), keys)
    assert outcomes[0] == outcomes[1] == outcomes[2]
    assert [action for action, _, _ in outcomes[0]] == ["hold", "reject", "reject"]


def test_a_second_import_adds_nothing_and_leaves_later_verdicts(exported, store, capsys):
    count = len(exported.read_bytes().splitlines()) - 2
    import_(exported, store)
    assert f"Imported {count} records; the store had 0 already." in capsys.readouterr().err
    with detector_on(store) as detector:
        held = stored_id(detector.submit(copy(sample.HELD_TEMPLATE, 9)).batch_id)
        stream = detector.stream("default")
        verdicts.give(stream, held, verdicts.new_verdict("allow", OPERATOR, None, stream.now), OPERATOR)
        before = lasting(detector)
        import_(exported, store)
        assert f"Imported 0 records; the store had {count} already." in capsys.readouterr().err
        assert lasting(detector) == before


def test_a_verdict_is_restored_to_a_batch_that_is_still_in_the_window(source, exported):
    stream = source.stream("default")
    verdicts.lift(stream, sample.members_of(stream)[0].batch_id, OPERATOR)
    import_(exported)
    joined = source.submit(copy(sample.HELD_TEMPLATE, 9))
    assert (joined.action, joined.batch_size) == ("hold", 5)
    latest = trail(stream, None, 1, None).items[0]
    assert (latest.event, latest.after.action, latest.note) == ("set", "hold", "restored by an import")
    check_invariants(stream)


def test_opposite_merges_in_two_stores_make_no_ring_of_aliases(source, exported):
    import_(exported, "sqlite:///other.db")
    stream = source.stream("default")
    one, another = (each.batch.id for each in verdicts.with_verdicts(stream, 2, None).items)
    merge(stream, one, another, OPERATOR)
    export(exported)
    with detector_on("sqlite:///other.db") as other:
        stream = other.stream("default")
        merge(stream, another, one, OPERATOR)
        import_(exported, "sqlite:///other.db")
        assert ALIASES.get_all(stream, [one, another]) == {another: Alias(one)}
        assert stream.batches([another]) == []


def test_published_models_move_only_to_a_store_that_has_none(store):
    models = [load_model(None).stricter(by).to_json() for by in (1, 2, 3)]
    for url, contents in (("sqlite:///mailflock.db", models[:2]), ("sqlite:///own.db", models[2:])):
        for content in contents:
            sample.publish(url, content)
    export(Path("export.jsonl"))
    for url, expected in ((store, models[:2]), ("sqlite:///own.db", models[2:])):
        import_(Path("export.jsonl"), url)
        with detector_on(url) as target:
            assert [content for _, content in published.MODEL_FILES.scan(target.models)] == expected
            assert target.in_use.number == len(expected)


def test_imported_records_age_from_when_they_were_made(exported, store, monkeypatch):
    import_(exported, store)
    with detector_on(store) as detector:
        for stream in detector.streams.values():
            later = stream.now + 1.01 * sample.CENTURY
            monkeypatch.setattr(stream.window, "time", lambda later=later: later)
            stream.clock._offset += later - stream.now
        detector.sweep()
        default, outbound = lasting(detector)
    assert (default["held"], outbound["alerts"], len(default["verdicts"])) == ({}, [], 1)
    assert [each["event"] for each in default["audit"]] == ["expired"]


def test_every_kind_of_record_is_exported_or_goes_with_the_window():
    found = (pkgutil.walk_packages(each.__path__, f"{each.__name__}.") for each in (features, stores))
    modules = [importlib.import_module(each.name) for package in found for each in package]
    declared = {each.name for module in modules for each in vars(module).values() if type(each) is Table}
    assert declared - {each.name for each in TABLES if each.is_exported} == {
        *("pin", "excerpt", "tally", "configuration", "search-segments"),  # A pin is exported with its batch.
        *("identity", "privacy", "session", "clock", "upgrade", "loan", "follower"),
        *("undo", "host", "agent", "work", "recall-due", "mail-turn", "own-mail", "reporters"),
    }


def test_the_file_is_private_and_names_its_fields(exported):
    header, *lines = map(json.loads, exported.read_bytes().splitlines())
    assert header == {"format": "mailflock-export", "version": 2}
    given = [each["value"]["pin"]["verdict"] for each in lines if each.get("kind") == "pin"]
    assert {(each["action"], each["note"]) for each in given if each} == {
        ("hold", "Grüße aus Köln"),
        ("reject", "Grüße aus Köln"),
    }
    assert stat.S_IMODE(exported.stat().st_mode) == 0o600


def with_line(line):
    return lambda whole: b"".join(written([*map(json.loads, whole.splitlines()[1:-1]), line]))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda whole: b"", "not written by"),
        (lambda whole: Path("mailflock.db").read_bytes(), "not written by"),
        (lambda whole: whole.replace(b'"version":2', b'"version":3'), "format version 3"),
        (lambda whole: whole[: len(whole) // 2], "cut short"),
        (lambda whole: b"".join(whole.splitlines(keepends=True)[:-1]), "cut short"),
        (lambda whole: whole.replace(b'"hold"', b'"allow"'), "changed or damaged"),
        (with_line(Line("horoscope", "default", "00", 1)), r"line \d+: .* the kind 'horoscope'"),
        (with_line(Line("held", "default", "00", {"colour": 1})), "the field 'colour'"),
        (with_line(Line("held", "default", "00", {"queue_id": "A"})), "server"),
        (with_line(Line("outbox", "default", "00", "one")), "Expected `int`"),
        (with_line(Line("outbox", "tenant", "00", 1)), "'tenant', which is not in `streams`"),
    ],
)
def test_a_bad_file_is_refused_before_the_store_is_touched(exported, spoil, cause):
    exported.write_bytes(spoil(exported.read_bytes()))
    with pytest.raises(InputError, match=f"nothing was imported from export.jsonl: .*{cause}"):
        import_(exported, "sqlite:///new.db")
    assert not Path("new.db").exists()


def test_an_export_can_be_piped_even_through_windows(source):
    piped = b"\xef\xbb\xbf" + CliRunner().invoke(app, ["export", "-"]).stdout_bytes.replace(b"\n", b"\r\n")
    assert CliRunner().invoke(app, ["import", "-", "--store", "sqlite:///new.db"], piped).exit_code == 0
    with detector_on("sqlite:///new.db") as detector:
        assert lasting(detector) == lasting(source)


@pytest.mark.parametrize(("url", "cause"), [(None, "no store at /.*mailflock.db"), ("memory", "in memory")])
def test_an_export_creates_no_store(url, cause):
    with pytest.raises(InputError, match=cause):
        export(Path("export.jsonl"), url)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("name", "cause"), [("mailflock.db", "left alone"), (".", "left alone"), ("no/folder", "No such file")]
)
def test_an_export_replaces_nothing_but_an_export(source, name, cause):
    with pytest.raises(InputError, match=cause):
        export(Path(name))


def test_an_export_names_a_stream_that_it_leaves_out(source, monkeypatch, capsys):
    monkeypatch.delenv("MAILFLOCK_STREAMS")
    export(Path("export.jsonl"))
    assert "'outbound' is not in `streams`" in capsys.readouterr().err
