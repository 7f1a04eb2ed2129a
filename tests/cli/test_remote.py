"""The commands that ask a running service, and with them the routes that they use."""

import pytest

from made_up import copy, mail, mbox, note, picture
from servers import free_port, run

ADMIN, SUBMIT = "admin-token", "submit-token"
HOSTILE = "=?utf-8?q?Sale_=1B]0;owned=07?="


@pytest.fixture
def service(shared_service):
    service = shared_service(admin_token=ADMIN, submit_token=SUBMIT, alert_recipients=3)
    service.headers["Authorization"] = f"Bearer {ADMIN}"
    return service


@pytest.fixture
def ask(service):
    def output(*arguments):
        done = run(*arguments, port=service.port, admin_token=ADMIN)
        assert done.returncode == 0, done.stderr
        assert "\x1b" not in done.stdout
        return done.stdout

    return output


def post(service, template, number, **query):
    raw = copy(template, number)
    raw = raw.replace(b"Subject:", f"Subject: {HOSTILE}".encode()) if template == 1 else raw
    return service.submit(raw, queue_id=f"Q{template}x{number}", **query)


def test_holding_a_campaign_back_from_finding_it_to_releasing_it(service, ask):
    batch = [post(service, 1, number, user="sales") for number in range(3)][-1]["batch_id"]
    assert batch in ask("batches", "--subject", "sale")
    assert "sales" in ask("alerts")
    assert "Of the latest 3 mails, hold would reach 3" in ask("verdict", "preview", batch, "hold")
    assert post(service, 1, 3)["action"] == "tag"
    assert ask("verdict", "set", batch, "HOLD", "--note", "phish", "--expires-in", "12h").startswith(
        f"{batch}: hold until 2"
    )
    assert post(service, 1, 4)["action"] == "hold"
    assert "phish" in ask("verdict", "list")
    assert ask("queue-ids", batch).split() == ["Q1x4", "Q1x0", "Q1x1", "Q1x2", "Q1x3"]
    assert ask("verdict", "lift", batch) == f"{batch}: no verdict\n"
    assert [line.split()[0] for line in ask("held-mail", batch).splitlines()[1:]] == ["Q1x4"]
    assert ask("verdict", "undo", batch).startswith(f"{batch}: hold")
    trail = ask("audit", batch).splitlines()[1:]
    assert [line.split()[3:8] for line in trail] == [
        ["undone", "none", "->", "hold", "admin"],
        ["lifted", "hold", "->", "none", "admin"],
        ["set", "none", "->", "hold", "admin"],
    ]


def test_explaining_and_correcting(service, ask):
    ones, others = ([post(service, template, number) for number in range(3)] for template in (1, 2))
    one, other = ones[0]["batch_id"], others[0]["batch_id"]
    explanation = ask("explain", "Q1x2")
    assert f"Its batch: {one}" in explanation
    assert f"Runner-up: {other}" in explanation
    found = service.read(f"/v1/mails/{ones[2]['mail_id']}/explanation")["batch"]
    assert f"Batch score {found['batch_score']:+.2f}" in explanation
    assert f"Pair score {found['score']:+.2f}" in explanation
    assert "Dear {2}," in ask("template", one)
    assert ask("merge", other, one) == f"{one}: 6 mails\n"
    assert (
        service.read(f"/v1/batches/{other}")["batch_id"]
        == service.read(f"/v1/mails/{others[0]['mail_id']}")["batch_id"]
        == one
    )
    assert ask("split", one, *(each["mail_id"] for each in others)).endswith(": 3 mails\n")
    assert ask("confirm", one) == f"{one}: 3 mails\n"
    corrections = service.read("/v1/corrections")["items"]
    assert [each["kind"] for each in corrections] == ["confirm", "split", "merge"]
    path = f"/v1/corrections/{corrections[2]['correction_id']}"
    assert [service.delete(path).status_code for _ in range(2)] == [204, 404]


def test_a_split_warns_if_it_frees_mail_from_a_verdict_that_stops_it(service, ask):
    mails = [post(service, 1, number) for number in range(3)]
    batch = mails[0]["batch_id"]
    for action, each in zip(("allow", "reject"), mails, strict=False):
        ask("verdict", "set", batch, action)
        done = run("split", batch, each["mail_id"], port=service.port, admin_token=ADMIN)
        assert (done.returncode, f"the verdict {action} stays" in done.stderr) == (0, action == "reject")


def test_a_split_takes_queue_ids_and_message_ids_that_name_one_mail_of_the_batch(service, ask):
    mails = [post(service, 1, number) for number in range(4)]
    batch = mails[0]["batch_id"]
    post(service, 2, 0)
    service.submit(copy(1, 7), queue_id="Q1x0", server="other")
    for name, cause in (("Q1x0", "several mails"), ("Q2x0", "not in this batch"), ("Q9", "has no mail")):
        done = run("split", batch, name, port=service.port, admin_token=ADMIN)
        assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
    message_id = service.read(f"/v1/mails/{mails[2]['mail_id']}")["message_id"]
    assert ask("split", batch, "Q1x1", message_id).endswith(": 2 mails\n")
    assert f"split it out of batch {batch}" in ask("explain", "Q1x1")


def test_an_id_names_only_the_mail_that_has_exactly_that_id(shared_service):
    for service in (shared_service(), shared_service(keep_text=False)):
        meant = service.submit(note(1), queue_id="4OLD", detect_retry=True)["mail_id"]
        service.submit(note(1), queue_id="4NEW", detect_retry=True)
        service.submit(note(2, Subject="On 4OLD, 4NEW and note.1@example.org"), queue_id="4new")
        for name in ("4OLD", "4NEW", "<note.1@example.org>"):
            assert run("explain", name, port=service.port).stdout.split()[1] == meant, name
        assert "has no mail" in run("explain", "4old", port=service.port).stderr


def test_a_template_without_text_says_why(service, ask):
    raws = [mail("", attachment=picture(1), Message_ID=f"<{number}@example.org>") for number in range(2)]
    assert "fills from the next mails" in ask("template", service.submit(raws[0])["batch_id"])
    assert "no text of their own" in ask("template", service.submit(raws[1])["batch_id"])


def test_a_dry_run_answers_and_stores_nothing(service):
    first = post(service, 1, 0)
    for _ in range(2):
        dry = post(service, 1, 1, dry_run=True)
        assert (dry["batch_id"], dry["batch_size"]) == (first["batch_id"], 2)
    assert service.get(f"/v1/mails/{dry['mail_id']}").status_code == 404


def test_wrong_requests_are_refused_with_their_cause(service):
    path = f"/v1/batches/{post(service, 1, 0)['batch_id']}"
    as_curl = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (
        service.put(f"{path}/verdict", content='{"action": "tag"}', headers=as_curl).json()["action"] == "tag"
    )
    for method, route, body, status, cause in (
        ("PUT", f"{path}/verdict", {"action": "drop"}, 422, "action"),
        ("PUT", f"{path}/verdict", {"action": "hold", "expires": "1h"}, 422, "expires"),
        ("PUT", f"{path}/verdict", {"action": "hold", "expires_in": "soon"}, 422, "expires_in"),
        ("PUT", f"{path}/verdict", {"action": "hold", "note": "x" * 70_000}, 413, "limit"),
        ("PUT", f"/v1/batches/default-{'0' * 16}/verdict", {"action": "hold"}, 404, "no batch"),
        ("GET", f"/v1/batches/default-{'0' * 16}/queue-ids", None, 404, "no batch"),
        ("POST", f"{path}/merge", {"into": f"other-{'0' * 16}"}, 422, "not an id of the stream"),
        ("POST", f"{path}/split", {"mail_ids": []}, 422, "mail_ids"),
    ):
        answer = service.request(method, route, json=body)
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), route


def test_a_submit_token_can_only_post(service):
    for path, methods in service.read("/openapi.json")["paths"].items():
        for method in methods if path.startswith("/v1") else ():
            if (method, path) not in (("post", "/v1/mails"), ("post", "/v1/mails/bulk")):
                answer = service.request(method, path, headers={"Authorization": f"Bearer {SUBMIT}"})
                assert answer.status_code == 403, path


def test_a_missing_token_or_service_is_named(service):
    assert "MAILFLOCK_ADMIN_TOKEN" in run("batches", port=service.port).stderr
    assert "cannot reach the service" in run("batches", "--url", f"http://127.0.0.1:{free_port()}").stderr


def test_compare_explains_two_files(tmp_path):
    for name, raw in {
        "a": copy(1, 1),
        "b": copy(1, 2),
        "c": note(1),
        "box": mbox([note(1), note(2)]),
        "empty": b"",
    }.items():
        (tmp_path / name).write_bytes(raw)
    same = run("compare", "a", "b", cwd=tmp_path).stdout
    assert same.startswith("One batch")
    assert "Wording" in same
    assert run("compare", "a", "c", cwd=tmp_path).stdout.startswith("Not one batch")
    for name, cause in (
        ("box", "several mails"),
        ("empty", "empty: the mail is empty"),
        ("gone", "No such file"),
    ):
        done = run("compare", "a", name, cwd=tmp_path)
        assert (done.returncode, cause in done.stderr) == (1, True)
