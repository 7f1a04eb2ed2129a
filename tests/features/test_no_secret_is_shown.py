"""Posts mail with codes and reset links, and then looks for them in everything that shows mail."""

import re
from email import message_from_bytes, policy
from pathlib import Path

import pytest

from made_up import mail, note, words
from mailflock.console.app import ROUTES
from mailflock.detector import Detector
from mailflock.features.alerts.alerts import standing_alerts
from mailflock.features.alerts.letters import about_alerts
from mailflock.settings import Settings
from servers import run, wait_for

CODES = ["739184", "582 917", "4829-1736", "X7K-9PQ", "9182736450", "７３９２８５", "٧٣٩١٨٦", "k7x2m9qa"]
WORDINGS = ["{} is your code", "Ihr Code lautet {}.", "您的验证码是{}，请勿泄露", "Ваш код: {}"]
TOKENS = ["pathsecretword", "querysecretword", "fragmentsecretword"]
LINKS = "https://id.example/reset/{}\nhttps://id.example/r?t={}\nhttps://id.example/#{}".format(*TOKENS)
BANNER = f"Our gateway checked this mail under the ticket 6619283, see https://gate.example/{TOKENS[0]}"
SECRETS = [*CODES, *TOKENS, "6619283", "663120"]
ORDER = "0123456789abcdef"
HOST = {"host": "mx1", "programs": ["postfix", "dovecot"], "server": "mx1"}
QUERIES = {
    "/v1/work": {"order_id": ORDER},
    "/account": {"user": "login"},
    **{path: {"sender": "login"} for path in ("/trace", "/v1/trace")},
    **{path: {"q": "login"} for path in ("/search", "/mails.csv", "/v1/mails")},
}


def notice(wording, code, number):
    said = WORDINGS[wording].format(code)
    text = f"{said}\n\n{words(f'notice {wording}', 60)}\n\n{LINKS}"
    headers = {"From": f"login@site{wording}.example", "Message_ID": f"<{wording}.{number}@example.org>"}
    return mail(text, Subject=said, **headers)


def mails():
    """Yields batches in which the code varies or is fixed, and lone mails under one banner."""
    for wording in range(len(WORDINGS)):
        codes = CODES[wording::2] if wording < 2 else [CODES[wording]] * 3
        yield from (notice(wording, code, number) for number, code in enumerate(codes))
    for number, code in enumerate(CODES * 2):
        subject = f"{words(number, 3)} {code} https://id.example/?t={TOKENS[1]}"
        # Long replies are surely told apart, so that the banner is learned.
        raw = note(number, Subject=subject, In_Reply_To=f"<thread.{number}@example.org>")
        yield raw.replace(b"\n\n", f"\n\n{BANNER}\n\n{words(f'reply {number}', 80)}\n".encode(), 1)
    yield from map(Path.read_bytes, sorted(Path(__file__).parents[1].glob("cases/join_login_codes/*.eml")))


def secrets_in(text):
    return [each for each in SECRETS if re.search(rf"(?<![0-9a-f.]){re.escape(each)}(?![0-9a-f])", text)]


@pytest.fixture
def service(shared_service):
    return shared_service(alert_recipients=2)


@pytest.fixture
def posted(service):
    answers = [
        service.submit(raw, user="login", queue_id=f"Q{number}", recipients=f"u{number}@example.org")
        for number, raw in enumerate(mails())
    ]
    held = answers[2]["batch_id"]
    for command in (("verdict", "set", held, "hold"), ("confirm", held)):
        assert run(*command, port=service.port).returncode == 0
    assert service.submit(notice(0, CODES[0], 9), queue_id="HELD", server="mx1")["action"] == "hold"
    report = {"kind": "spam", "reporter": "u2@example.org"}
    service.post(f"/v1/mails/{answers[2]['mail_id']}/reports", json=report).raise_for_status()
    service.post("/v1/agent/claims", json=HOST).raise_for_status()
    for task in ("delete", "recall"):
        order = {"task": task, "batch_id": held, "order_id": ORDER}
        assert service.post("/v1/work", json=order).json()["mails"]
    wait_for(lambda: service.read("/v1/alerts")["items"])
    assert "ticket #######" in service.get("/v1/common-blocks").text
    return answers


def test_no_route_page_or_job_for_an_agent_shows_a_secret(service, posted):
    paths = [path for path, methods in service.read("/openapi.json")["paths"].items() if "get" in methods]
    paths += [each.path for module in ROUTES for each in module.router.routes if "GET" in each.methods]
    shown = {}
    for path in paths:
        kind = "mail_id" if "/mails/{" in path else "batch_id"
        names = [f"default-{ORDER}"] if path.startswith("/work/") else [each[kind] for each in posted]
        for url in {re.sub(r"\{\w+\}", each, path) for each in names}:
            answer = service.get(url, params=QUERIES.get(url))
            # Only the held batch has a verdict and can be recalled.
            may_fail = url.endswith(("/verdict", "/recallable")) or "/static/" in url
            assert answer.status_code < 400 or may_fail, url
            shown[url] = answer.text
    origin = {"Origin": f"http://127.0.0.1:{service.port}"}
    shown["tried"] = service.post("/drop", content=notice(0, CODES[0], 10), headers=origin).text
    shown["jobs"], shown["log"] = service.post("/v1/agent/claims", json=HOST).text, service.log
    for each in ("tried", "/trace", "/v1/trace", "/held", "/reports"):
        assert "###### is your code" in shown[each], each
    assert "u2@example.org" in shown[f"/work/default-{ORDER}"]
    assert ('"delete"' in shown["jobs"], '"recall"' in shown["jobs"]) == (True, True)
    assert "https://id.example/reset/…" in shown[f"/v1/batches/{posted[2]['batch_id']}/template"]
    assert {url: found for url, text in shown.items() if (found := secrets_in(text))} == {}


def test_no_command_or_file_shows_a_secret_and_the_store_has_none(service, posted, tmp_path):
    (folder := tmp_path / "mail").mkdir()
    for number, raw in enumerate(mails()):
        (folder / f"{number}.eml").write_bytes(raw)
    batch, report, export = posted[2]["batch_id"], tmp_path / "report.html", tmp_path / "export.jsonl"
    commands = [
        *([each] for each in ("batches", "alerts", "audit", "held-mail", "agents", "hosts")),
        *(["trace", "--sender", "login"], ["release", "--all", "--force", "--dry-run"]),
        *([each, batch] for each in ("template", "recipients", "incident")),
        *(["search", "login"], ["explain", posted[2]["mail_id"]], ["common", "list"]),
        *(["verdict", "list"], ["verdict", "show", batch], ["verdict", "preview", batch, "reject"]),
        *(["scan", folder, "--report", report], ["scan", folder, "--format", "jsonl"]),
        *(["compare", folder / "0.eml", folder / "1.eml"], ["export", export, "--store", service.store]),
    ]
    for command in commands:
        done = run(*command, port=service.port)
        assert (done.returncode, secrets_in(done.stdout + done.stderr)) == (0, []), command
    store = Path(service.store.removeprefix("sqlite:///"))
    for file in (report, export, *store.parent.glob(f"{store.name}*")):
        assert secrets_in(file.read_bytes().decode(errors="replace")) == [], file


def test_no_alert_mail_shows_a_secret(service, posted):
    with Detector(settings := Settings(store=service.store, alert_to="postmaster@example.net")) as detector:
        alerts = standing_alerts([detector.stream("default")], 20, None).items
    letter = message_from_bytes(about_alerts(alerts, settings).as_mail(settings, 0), policy=policy.default)
    text = f"{letter['Subject']}\n{letter.get_content()}"
    assert ("is your code" in text, secrets_in(text)) == (True, [])


def test_a_pasted_subject_or_number_finds_its_mail(service):
    def found(text):
        return [each["mail_id"] for each in service.read("/v1/mails", q=text)["items"]]

    sent = {
        (wording, code): service.submit(notice(wording, code, number))["mail_id"]
        for wording in range(len(WORDINGS))
        for number, code in enumerate(CODES)
    }
    for (wording, code), mail_id in sent.items():
        # Groups of three have no hint, so only these two codes are not told apart.
        mail_ids = found(WORDINGS[wording].format(code))
        assert mail_id in mail_ids
        assert len(mail_ids) == (2 if code in ("582 917", "X7K-9PQ") else 1)
    assert (len(found("9182736450")), found("9182736451")) == (len(WORDINGS), [])
    assert found("582 917") == found("000 000")
    assert service.read("/v1/batches", subject="739184 is your")["items"]
