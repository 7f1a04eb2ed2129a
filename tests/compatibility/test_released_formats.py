"""Every version has to open what each earlier one wrote. If one of these fails, mend the code."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from mailflock.window.records.models import models_window

from compatibility import sample
from made_up import copy, fingerprint
from mailflock.cli.backup import import_
from mailflock.detector import Detector
from mailflock.features.models import published
from mailflock.store.interface import FORMAT_VERSION
from mailflock.store.urls import open_store
from servers import RedisServer
from windows import check_invariants

HERE = Path(__file__).parent


@pytest.fixture(params=sorted(HERE.glob("format-*")), ids=lambda folder: folder.name)
def folder(request):
    return request.param


@pytest.fixture(params=["sqlite", "redis"])
def kind(request):
    return request.param


@pytest.fixture
def kept_sqlite(folder, tmp_path):
    return f"sqlite:///{shutil.copy(folder / 'sqlite.db', tmp_path)}"


@pytest.fixture
def kept_redis(_redis_installed, folder, tmp_path):
    # With an append-only file, Redis reads a dump only as the start of that.
    (files := tmp_path / "appendonlydir").mkdir()
    shutil.copy(folder / "redis.rdb", files / "base.rdb")
    (files / "appendonly.aof.manifest").write_text("file base.rdb seq 1 type b\n")
    server = RedisServer(tmp_path)
    server.start()
    yield server.url
    server.kill()


@pytest.fixture
def kept(request, folder, kind):
    """A detector with the kept model, on a copy of the kept store."""
    store = request.getfixturevalue(f"kept_{kind}")
    with Detector(sample.settings_for(store, model=folder / "model.json")) as detector:
        yield detector


def facts(folder, kind):
    return json.loads((folder / f"{kind}-facts.json").read_text())


def cut_to(then, now):
    """Without the fields that were added since."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {name: cut_to(then[name], now[name]) for name in then if name in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(cut_to, then, now))
    return now


def test_the_present_format_is_kept():
    assert (HERE / f"format-{FORMAT_VERSION}").is_dir()


def test_a_kept_store_shows_all_that_it_showed(kept, folder, kind):
    then, streams = facts(folder, kind), list(map(kept.stream, sample.STREAMS))
    assert all(any(each[name] for each in then["lasting"]) for name in then["lasting"][0])
    assert cut_to(then["lasting"], list(map(sample.lasting_facts, streams))) == then["lasting"]
    assert cut_to(then["window"], list(map(sample.window_facts, streams))) == then["window"]


def test_a_kept_model_gives_kept_fingerprints_the_same_scores(kept, folder, kind):
    others = [each.fingerprint for each in sample.members_of(kept.stream("default"))]
    scores = kept.model.scores(fingerprint((folder / "next.eml").read_bytes()), others)
    assert scores.tolist() == pytest.approx(facts(folder, kind)["scores"], abs=1e-3)


def test_a_kept_store_knows_a_retry_and_applies_its_verdict(kept, folder, kind):
    first = facts(folder, kind)["window"][0]["mails"][0]
    retried = kept.submit((folder / "retried.eml").read_bytes(), idempotency_key="1.0")
    assert (retried.mail_id, retried.batch_size) == (first["mail_id"], 4)
    joined = kept.submit((folder / "next.eml").read_bytes())
    assert (joined.batch_id, joined.batch_size, joined.action) == (first["batch_id"], 5, "hold")


@pytest.mark.parametrize("window", ["full", "moved on"])
def test_a_kept_verdict_holds_new_copies_under_the_default_model(request, folder, kind, window):
    with Detector(sample.settings_for(request.getfixturevalue(f"kept_{kind}"))) as detector:
        if window == "moved on":
            stream = detector.stream("default")
            stream.remove([each.id for each in sample.members_of(stream)])
        templates = (sample.HELD_TEMPLATE, sample.REJECTED_TEMPLATE, sample.MERGED_TEMPLATE, 99)
        for number in range(20, 25):
            actions = [detector.submit(copy(template, number)).action for template in templates]
            assert actions == ["hold", "reject", "reject", "tag"]


def test_a_model_that_was_published_in_a_kept_store_can_be_used_again(request, folder, kind):
    with closing(open_store(request.getfixturevalue(f"kept_{kind}"), 5)) as store:
        assert published.roll_back(models_window(store), 1) == 1


def test_kept_mail_leaves_the_window_without_a_trace(kept):
    for stream in map(kept.stream, sample.STREAMS):
        members = sample.members_of(stream)
        keys = [key for each in members for key in each.fingerprint.keys]
        check_invariants(stream.window, keys)
        assert stream.remove([each.id for each in members]) == len(members)
        check_invariants(stream.window, keys)


def test_a_kept_export_is_imported_whole(folder, store, monkeypatch):
    monkeypatch.setenv("MAILFLOCK_STREAMS", ",".join(sample.STREAMS))
    import_(folder / "export.jsonl", store)
    then = facts(folder, "sqlite")["lasting"]
    with Detector(sample.settings_for(store, model=folder / "model.json")) as detector:
        assert cut_to(then, [sample.lasting_facts(detector.stream(each)) for each in sample.STREAMS]) == then
        assert detector.submit((folder / "next.eml").read_bytes()).action == "hold"
