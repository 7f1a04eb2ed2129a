import json
import re
import stat
import time
from contextlib import closing
from pathlib import Path

import pytest
from mailflock.operations import verdicts
from mailflock.window.records.audit import trail
from mailflock.window.records.models import FILES, models_window
from mailflock.window.stored import load_batches
from typer.testing import CliRunner

import mailflock
from compatibility import sample
from made_up import copy
from mailflock.cli.backup import export, import_
from mailflock.cli.main import app
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.errors import InputError
from mailflock.features import backup
from mailflock.features.backup.export_file import Line, written
from mailflock.features.corrections.merging import merge
from mailflock.features.models import published
from mailflock.features.models.files import load_model
from mailflock.store.queries import ALIASES
from mailflock.store.urls import open_store
from windows import OPERATOR, check_invariants


@pytest.fixture(autouse=True)
def _in_a_folder_with_both_streams(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MAILFLOCK_STREAMS", ",".join(sample.STREAMS))


@pytest.fixture
def source():
    """On the default store."""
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
            check_invariants(detector.stream("default").window, keys)
    assert outcomes[0] == outcomes[1] == outcomes[2]
    assert [action for action, _, _ in outcomes[0]] == ["hold", "reject", "reject"]


def test_a_second_import_adds_nothing_and_leaves_later_verdicts(exported, store, capsys):
    count = len(exported.read_bytes().splitlines()) - 2
    import_(exported, store)
    assert f"Imported {count} records; the store had 0 already." in capsys.readouterr().err
    with detector_on(store) as detector:
        held = stored_id(detector.submit(copy(sample.HELD_TEMPLATE, 9)).batch_id)
        verdicts.give(
            detector.stream("default"), held, verdicts.new_verdict("allow", OPERATOR, None), OPERATOR
        )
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
    latest = trail(stream.window, None, 1, None).items[0]
    assert (latest.event, latest.after.action, latest.note) == ("set", "hold", "restored by an import")
    check_invariants(stream.window, [])


def test_opposite_merges_in_two_stores_make_no_ring_of_aliases(source, exported):
    import_(exported, "sqlite:///other.db")
    stream = source.stream("default")
    one, another = (each.batch.id for each in verdicts.with_verdicts(stream, 2, None).items)
    merge(stream, one, another, OPERATOR)
    export(exported)
    with detector_on("sqlite:///other.db") as other:
        window = other.stream("default").window
        merge(other.stream("default"), another, one, OPERATOR)
        import_(exported, "sqlite:///other.db")
        assert ALIASES.get_all(window, [one, another]) == {another: one}
        assert load_batches(window, [another]) == []


def test_published_models_move_only_to_a_store_that_has_none(store):
    models = [load_model(None).stricter(by).to_json() for by in (1, 2, 3)]
    for url, contents in (("sqlite:///mailflock.db", models[:2]), ("sqlite:///own.db", models[2:])):
        for content in contents:
            sample.publish(url, content)
    export(Path("export.jsonl"))
    for url, expected in ((store, models[:2]), ("sqlite:///own.db", models[2:])):
        import_(Path("export.jsonl"), url)
        with closing(open_store(url, 5)) as target:
            window = models_window(target)
            assert [content for _, content in FILES.scan(window)] == expected
            assert published.model_in_use(window, load_model(None)).number == len(expected)


def test_records_expire_in_the_new_store_when_they_would_have_in_the_old(exported, store, monkeypatch):
    import_(exported, store)
    later = time.time() + 101 * 365 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    with detector_on(store) as detector:
        detector.sweep()
        default, outbound = lasting(detector)
    assert (default["held"], outbound["alerts"], len(default["verdicts"])) == ({}, [], 1)
    assert [each["event"] for each in default["audit"]] == ["expired"]


def test_every_kind_of_record_is_exported_or_goes_with_the_window():
    sources = "".join(path.read_text() for path in Path(mailflock.__file__).parent.rglob("*.py"))
    assert set(re.findall(r'\bRecords\("([^"]+)"', sources)) - set(backup.KINDS) == {
        "excerpt",
        "tally",
        "configuration",
        *("search-segments", "identity", "privacy", "session"),
    }


def test_the_file_is_private_and_names_its_fields(exported):
    header, *lines = map(json.loads, exported.read_bytes().splitlines())
    assert header == {"format": "mailflock-export", "version": 1}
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
        (lambda whole: whole.replace(b'"version":1', b'"version":2'), "format version 2"),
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
