"""Every version has to open what each earlier one wrote. If one of these fails, mend the code.

Samples of today's format are written afresh and put through the same tests.
"""

import json
import re
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from compatibility import sample
from compatibility.kept import FIRST, RELEASED, SECOND, contents, cut_to, facts
from compatibility.write_samples import write_samples
from made_up import copy, fingerprint, mail, words
from mailflock.cli.backup import export, import_, upgrade
from mailflock.console.app import add_console
from mailflock.detector import Detector
from mailflock.engine.ids import public_id
from mailflock.features.backup.format_1 import upgraded_line
from mailflock.features.common_blocks import blocks
from mailflock.features.incidents.unattended import raise_troubles
from mailflock.features.models import published
from mailflock.features.verdicts import verdicts
from mailflock.reading.envelope import Envelope
from mailflock.server.api.app import create_app
from mailflock.server.service import Service
from mailflock.server.worker import Worker
from mailflock.settings import Settings
from mailflock.store.index import copy_key
from mailflock.store.submission import Submission
from mailflock.store.sweeping import remove_mails
from windows import OPERATOR, check_invariants


@pytest.fixture(scope="module")
def fresh(_redis_installed, tmp_path_factory):
    write_samples(folder := tmp_path_factory.mktemp("samples"), tmp_path_factory.mktemp("scratch"))
    return folder


@pytest.fixture(
    params=[*(each for each in RELEASED if each != SECOND), None],
    ids=lambda each: each.name if each else "fresh",
)
def folder(request):
    """A folder that `write_samples` wrote."""
    return request.param or request.getfixturevalue("fresh")


@pytest.fixture
def kept(upgraded, folder, store_kind):
    """A detector with the kept model, on a copy of the kept store."""
    with Detector(sample.settings_for(upgraded(folder, store_kind), model=folder / "model.json")) as detector:
        yield detector


def without_text(template):
    """Returns a template without its text, whose links the upgrade masks."""
    return {name: value for name, value in template.items() if name != "text"}


def test_a_kept_store_shows_all_that_it_showed(kept, folder, store_kind):
    then, streams = facts(folder, store_kind), list(map(kept.stream, sample.STREAMS))
    assert all(any(each[name] for each in then["lasting"]) for name in then["lasting"][0])
    assert cut_to(then["lasting"], list(map(sample.lasting_facts, streams))) == then["lasting"]
    for each in then["window"]:
        each["templates"] = list(map(without_text, each["templates"]))
    assert cut_to(then["window"], list(map(sample.window_facts, streams))) == then["window"]


def test_a_kept_model_gives_kept_fingerprints_the_same_scores(kept, folder, store_kind):
    others = [each.fingerprint for each in sample.members_of(kept.stream("default"))]
    scores = kept.model.scores(fingerprint((folder / "next.eml").read_bytes()), others)
    assert scores.tolist() == pytest.approx(facts(folder, store_kind)["scores"], abs=1e-3)


def test_a_kept_store_knows_a_retry_and_applies_its_verdict(kept, folder, store_kind):
    first = facts(folder, store_kind)["window"][0]["mails"][0]
    retried = kept.submit((folder / "retried.eml").read_bytes(), idempotency_key="1.0")
    assert (retried.mail_id, retried.batch_size) == (first["mail_id"], 4)
    joined = kept.submit((folder / "next.eml").read_bytes())
    assert (joined.batch_id, joined.batch_size, joined.action) == (first["batch_id"], 5, "hold")


@pytest.mark.parametrize("window", ["full", "moved on"])
def test_a_kept_verdict_holds_new_copies_under_the_default_model(upgraded, folder, store_kind, window):
    with Detector(sample.settings_for(upgraded(folder, store_kind))) as detector:
        if window == "moved on":
            stream = detector.stream("default")
            remove_mails(stream, [each.id for each in sample.members_of(stream)])
        templates = (sample.HELD_TEMPLATE, sample.REJECTED_TEMPLATE, sample.MERGED_TEMPLATE, 99)
        for number in range(20, 25):
            actions = [detector.submit(copy(template, number)).action for template in templates]
            assert actions == ["hold", "reject", "reject", "tag"]


def test_a_model_that_was_published_in_a_kept_store_can_be_used_again(kept):
    assert published.roll_back(kept.models, 1) == 1


def test_kept_mail_leaves_the_window_without_a_trace(kept):
    for stream in map(kept.stream, sample.STREAMS):
        members = sample.members_of(stream)
        keys = [key for each in members for key in each.fingerprint.keys]
        check_invariants(stream, keys)
        assert remove_mails(stream, [each.id for each in members]) == len(members)
        check_invariants(stream, keys)


def test_a_kept_export_is_imported_whole(folder, store, monkeypatch):
    monkeypatch.setenv("MAILFLOCK_STREAMS", ",".join(sample.STREAMS))
    import_(folder / "export.jsonl", store)
    then = facts(folder, "sqlite")["lasting"]
    with Detector(sample.settings_for(store, model=folder / "model.json")) as detector:
        assert cut_to(then, [sample.lasting_facts(detector.stream(each)) for each in sample.STREAMS]) == then
        assert detector.submit((folder / "next.eml").read_bytes()).action == "hold"


@pytest.mark.parametrize("source", ["sqlite", "redis", "export"])
@pytest.mark.parametrize(
    ("folder", "reason"), [(FIRST, "verdict"), (SECOND, "weak:verdict")], ids=["first", "second"]
)
def test_a_verdict_keeps_the_reach_that_it_had_until_it_is_given_again(
    upgraded, folder, reason, source, monkeypatch
):
    monkeypatch.setenv("MAILFLOCK_STREAMS", ",".join(sample.STREAMS))
    if source == "export":
        import_(folder / "export.jsonl", store := "sqlite:///imported.db")
    else:
        store = upgraded(folder, source)
    paragraphs = [words(f"{sample.HELD_TEMPLATE if line < 3 else 99} {line}", 12 + line) for line in range(6)]
    half_new = mail(
        "\n\n".join(
            ["Dear reader,", *paragraphs, "Order 30: https://zopegeba.example/p/reader https://x.example/"]
        ),
        From="offers@zopegeba.example",
        Subject="korumato zupopuza",
        Message_ID="<1.30@zopegeba.example>",
    )
    with Detector(sample.settings_for(store)) as detector:
        stream, first = detector.stream("default"), tried(detector, Submission(half_new))
        assert (first.reason, first.score > detector.settings.margin) == (reason, True)
        verdicts.give(
            stream, first.batch_id, verdicts.new_verdict("hold", OPERATOR, None, stream.now), OPERATOR
        )
        assert tried(detector, Submission(half_new)).reason == "weak:verdict"


def test_a_hold_of_the_first_release_outlasts_its_text_becoming_common(upgraded):
    with Detector(sample.settings_for(upgraded(FIRST, "sqlite"))) as detector:
        for line in range(6):
            block = blocks.block_typed("text", words(f"{sample.HELD_TEMPLATE} {line}", 12 + line))
            blocks.add(detector.stream("default"), block, OPERATOR, keep_text=True)
        headers = {"From": "a@b.example", "Subject": "Hello there", "Message_ID": "<x@b.example>"}
        assert detector.submit(copy(sample.HELD_TEMPLATE, 30, **headers)).action == "hold"


def tried(detector, submission, stream="default"):
    """Returns the mail as a dry run would store it."""
    return detector.admission.try_out(
        detector.admission.read_whole(submission, detector.stream(stream))
    ).member


@pytest.fixture
def then(store_kind):
    """What the second release's API answered on its store."""
    return facts(SECOND, store_kind)


def settings_of(then, store):
    return Settings(store=store, **then["settings"]).model_copy(update={"record_age": sample.CENTURY})


@contextmanager
def api_on(store, then):
    """Yields a client of the API, with no chores behind it that would change the store."""
    settings = settings_of(then, store)
    with closing(Service(settings)) as service:
        app = create_app(Worker(settings, service))
        add_console(app, is_demo=False)
        headers = {"Authorization": f"Bearer {then['settings']['admin_token']}"}
        with TestClient(app, "http://127.0.0.1", headers=headers) as client:
            yield client


def differences(client, answers, merge):
    """Returns the answers that have changed, but for items that name a batch of the interrupted merge."""
    found = {}
    for path, answer in answers.items():
        now = client.get(re.sub(r"\?(message_id|queue_id)=", "?stream=default&q=", path))
        now = now.json() if "json" in now.headers["content-type"] else now.text
        before = without_text(answer) if path.endswith("/template") else answer
        if path.endswith("/incident") and not before["batch"]["in_window"]:
            # That release's report left out held mail that had left the window, although it listed that.
            listed = answers[f"/v1/held/mails?batch_id={path.split('/')[3]}&limit=1000"]["items"]
            before = before | {"held": len(listed)}
        if "items" in before and "items" in now:
            named = re.compile(f"{merge['source']}|{merge['target']}").search
            now["items"] = [each for each in now["items"] if not named(json.dumps(each))]
        if cut_to(before, now) != before:
            found[path] = before, cut_to(before, now)
    return found


def rulings(detector, mails):
    """Returns the action, reason and known batch of each mail, in a dry run."""
    found = []
    for each in mails:
        envelope = Envelope(**each["envelope"] | {"recipients": tuple(each["envelope"]["recipients"])})
        submission = Submission((SECOND / each["file"]).read_bytes(), envelope, None, each["idempotency_key"])
        member = tried(detector, submission, each["stream"])
        is_new = member.opened_batch and not each["idempotency_key"]
        found.append(
            (member.action, member.reason, None if is_new else public_id(each["stream"], member.batch_id))
        )
    return found


def as_ruled(mails):
    return [(each["action"], each["reason"], each["batch_id"]) for each in mails]


def test_the_second_releases_store_gives_the_answers_that_it_gave(upgraded, store_kind, then):
    with api_on(upgraded(SECOND, store_kind), then) as client:
        assert differences(client, then["answers"], then["interrupted_merge"]) == {}
        del client.headers["Authorization"]
        assert client.get("/", follow_redirects=False).status_code != 200
        signed_out = client.post("/sign-out", headers={"Origin": "http://127.0.0.1"}, follow_redirects=False)
        client.cookies[signed_out.headers["set-cookie"].partition("=")[0]] = then["session_cookie"]
        assert client.get("/", follow_redirects=False).status_code == 200


@pytest.mark.parametrize("folder", [FIRST, SECOND], ids=lambda each: each.name)
@pytest.mark.parametrize("way", ["upgrade", "import"])
def test_mail_that_an_earlier_release_held_grows_old_and_is_released_by_an_agent(
    folder, way, upgraded, monkeypatch
):
    then = facts(SECOND, "sqlite")
    monkeypatch.setenv("MAILFLOCK_STREAMS", ",".join(then["settings"]["streams"]))
    if way == "import":
        import_(folder / "export.jsonl", store := "sqlite:///imported.db")
    else:
        store = upgraded(folder, "sqlite")
    with Detector(settings_of(then, store)) as detector:
        stream = detector.stream("default")
        raise_troubles(stream, detector.settings, stream.now + sample.CENTURY)
    with api_on(store, then) as client:
        held = client.get("/v1/held/mails?stream=default&limit=1000").json()["items"]
        assert re.search(rf"growing old: {len(held)} mails", client.get("/v1/alerts").text)
        host = {"host": "mx1", "programs": ["postfix"], "server": held[0]["server"]}
        client.post("/v1/agent/claims", json=host).raise_for_status()
        order = {"task": "release", "held_ids": [held[0]["held_id"]], "force": True}
        client.post("/v1/work", json=order).raise_for_status()
        (job,) = client.post("/v1/agent/claims", json=host).json()["jobs"]
        assert job["held"]["queue_id"] == held[0]["queue_id"]
        reports = [{"work_id": job["work_id"], "event": event} for event in ("begun", "done")]
        client.post("/v1/agent/reports", json={"host": "mx1", "reports": reports}).raise_for_status()
        left = client.get("/v1/held/mails?stream=default&limit=1000").json()["items"]
        assert [each["held_id"] for each in left] == [each["held_id"] for each in held[1:]]


def test_the_upgrade_masks_the_codes_and_links_that_were_stored(copy_of):
    lines = (SECOND / "export.jsonl").read_bytes().splitlines()
    starts = set(re.findall(rb'"subject": ?"([a-z ]{12})[a-z ]', b"".join(lines)))
    with_codes = partial(re.compile(b"|".join(starts)).sub, b"Code 739184 ")
    file = Path((store := copy_of(SECOND, "sqlite")).removeprefix("sqlite:///"))
    file.write_bytes(with_codes(file.read_bytes()))
    secret = re.compile(r"Code 739184|\.example/o/[a-z]")
    assert len(set(secret.findall(str(contents(store))))) > 1

    upgrade(force=True, store=store)
    assert not secret.findall(str(contents(store)))
    assert not secret.findall(str([upgraded_line(with_codes(each)) for each in lines[1:-1]]))
    with api_on(store, facts(SECOND, "sqlite")) as client:
        found = client.get("/v1/mails", params={"q": "Code 739184"}).json()["items"]
    assert found[0]["subject"].startswith("Code ###### ")


def test_the_second_releases_store_rules_as_it_did_also_after_a_sweep(upgraded, store_kind, then):
    with Detector(settings_of(then, upgraded(SECOND, store_kind))) as detector:
        assert rulings(detector, then["next"]) == as_ruled(then["next"])
        streams = detector.streams.values()
        before = list(map(sample.lasting_facts, streams))
        detector.sweep()
        assert list(map(sample.lasting_facts, streams)) == before
        assert rulings(detector, then["next"]) == as_ruled(then["next"])
        for stream in streams:
            members = sample.members_of(stream)
            keys = [key for each in members for key in (*each.fingerprint.keys, copy_key(each.fingerprint))]
            check_invariants(stream, keys)
            assert remove_mails(stream, [each.id for each in members]) == len(members)
            check_invariants(stream, keys)


def test_an_interrupted_merge_is_finished_with_the_hold_that_its_source_was_given(upgraded, store_kind, then):
    merge, store = then["interrupted_merge"], upgraded(SECOND, store_kind)
    source, target = (merge["answers"][f"/v1/batches/{merge[side]}"] for side in ("source", "target"))
    with api_on(store, then) as client:
        merged = client.get(f"/v1/batches/{merge['source']}").json()
        mails = client.get(f"/v1/batches/{merge['target']}/mails?limit=1000").json()["items"]
        events = client.get(f"/v1/audit?batch_id={merge['target']}").json()["items"]
    assert (merged["batch_id"], merged["verdict"]["action"]) == (merge["target"], "hold")
    assert merged["size"] == merged["in_window"] == len(mails) == source["in_window"] + target["in_window"]
    assert (events[0]["event"], events[0]["note"]) == ("inherited", "the upgrade finished this merge")
    with Detector(settings_of(then, store)) as detector:
        assert rulings(detector, merge["next"]) == [("hold", "verdict", merge["target"])] * 2


def test_the_second_releases_export_is_imported_whole(store, monkeypatch):
    then = facts(SECOND, "sqlite")
    monkeypatch.setenv("MAILFLOCK_STREAMS", ",".join(then["settings"]["streams"]))
    import_(SECOND / "export.jsonl", store)
    lasting = re.compile(r"/v1/(accounts|audit|common-blocks|corrections|held|models)|.*/(verdict|recalled)$")
    answers = {path: each for path, each in then["answers"].items() if lasting.match(path)}
    with api_on(store, then) as client:
        assert differences(client, answers, then["interrupted_merge"]) == {}
    judged = [each for each in then["next"] if each["reason"] != "default" and not each["idempotency_key"]]
    with Detector(settings_of(then, store)) as detector:
        assert rulings(detector, judged) == as_ruled(judged)
        assert rulings(detector, then["interrupted_merge"]["next"])[0][:2] == ("hold", "verdict")


@pytest.mark.parametrize("folder", [FIRST, SECOND], ids=lambda each: each.name)
def test_an_old_export_gives_what_an_export_of_the_upgraded_store_gives(folder, upgraded, monkeypatch):
    monkeypatch.setenv("MAILFLOCK_STREAMS", ",".join(sample.STREAMS))
    import_(folder / "export.jsonl", "sqlite:///imported.db")
    merge = facts(folder, "sqlite").get("interrupted_merge")
    exports = []
    for store in ("sqlite:///imported.db", upgraded(folder, "sqlite")):
        export(file := Path("export.jsonl"), store)
        merged = [merge[side].removeprefix("default-") for side in ("source", "target")] if merge else []
        lines = file.read_text().splitlines()[:-1]
        exports.append([line for line in lines if not any(each in line for each in merged)])
    assert exports[0] == exports[1]
