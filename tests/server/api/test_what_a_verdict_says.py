"""What a verdict asks for, whom it spares, an operator's choices, and what a release then frees."""

import json

import pytest

from made_up import CALL, notice
from servers import run


def held_batch(service, *mails):
    (batch,) = {service.submit(raw)["batch_id"] for raw in mails}
    return batch, give(service, batch)


def give(service, batch, action="hold", **choices):
    answer = service.put(f"/v1/batches/{batch}/verdict", json={"action": action, **choices})
    return answer.raise_for_status().json()["terms"]


def scams(count=4, line=CALL):
    return [notice(number, line) for number in range(count)]


def stays(service):
    return {each["queue_id"]: each["stays_because"] for each in service.read("/v1/held/mails")["items"]}


def test_a_verdict_names_its_marks_and_a_spared_mail_says_what_it_lacked(service):
    batch, terms = held_batch(service, *scams())
    assert "that has the phone number 8085550142, or another in its place, and" in terms["sentence"]
    assert [each["is_usual"] for each in terms["marks"]] == [False, True]
    assert service.submit(notice(5, "Call +1 808 555 0199"))["action"] == "hold"
    lacked = "It lacked what the judged mails have: the phone number 8085550142."
    assert service.submit(notice(6), dry_run=True)["spared"] == lacked
    spared = service.submit(notice(6))
    assert (spared["reason"], spared["spared"]) == ("weak:verdict", lacked)
    said = run("explain", spared["mail_id"], port=service.port).stdout
    assert (lacked in said, "not known, not authenticated" in said) == (True, True)
    assert lacked in service.get(f"/mails/{spared['mail_id']}").text
    now = service.read(f"/v1/batches/{batch}/verdict")["terms"]
    assert (now["spared"], now["spared_senders"]) == ({"marks": 1}, {"billing@pay.example": 1})
    assert service.read("/v1/verdicts")["items"][0]["terms"]["sentence"] == terms["sentence"]
    assert "1  lacked a mark" in run("verdict", "show", batch, port=service.port).stdout
    assert "that varies (such as the phone number 8085550199)" in give(service, batch, "reject")["sentence"]
    assert service.submit(notice(7))["action"] == "tag"


@pytest.mark.parametrize("line", [CALL, "See https://bait{}.example/"], ids=["constant", "varying"])
def test_taking_a_mark_off_widens_a_verdict_and_lasts_until_it_is_put_back(service, line):
    batch, terms = held_batch(service, *(notice(number, line.format(number)) for number in range(4)))
    mark = terms["marks"][0]["mark_id"]
    assert service.submit(notice(5))["action"] == "tag"
    assert run("verdict", "set", batch, "hold", "--ignore-marks", mark, port=service.port).returncode == 0
    assert service.submit(notice(6))["action"] == "hold"
    # The spared mail was not judged meanwhile.
    give(service, batch, ignored_marks=[])
    assert service.submit(notice(7))["action"] == "tag"
    give(service, batch, ignored_marks=[mark], whole_template=True)
    kept = give(service, batch, "reject")
    assert kept["whole_template"]
    assert (kept["marks"][0]["mark_id"], kept["marks"][0]["is_ignored"]) == (mark, True)
    wrong = service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold", "ignored_marks": ["phone-x"]})
    assert "has no mark 'phone-x'" in wrong.json()["detail"]


def test_a_code_that_looks_like_a_phone_number_is_neither_shown_nor_exported(service, tmp_path):
    _, terms = held_batch(service, *scams(line="Enter 739 184 526 or AB12 CD34 EF56 GH78"))
    assert "has a phone number and a bank account or wallet," in terms["sentence"]
    assert (
        service.submit(notice(5, "Enter 739 184 526 or AB12 CD34 EF56 GH78"), queue_id="Q")["action"]
        == "hold"
    )
    assert run("export", tmp_path / "export", "--store", service.store).returncode == 0
    shown = (tmp_path / "export").read_text() + json.dumps(terms)
    assert [each for each in ("739184526", "AB12CD34") if each in shown] == []


def test_a_release_of_a_mixed_batch_keeps_the_scam_held(service):
    batch, _ = held_batch(service, *scams(), notice(4), notice(5))
    honest = [service.submit(notice(6 + at), queue_id=f"GOOD{at}")["mail_id"] for at in range(2)]
    service.submit(notice(8, CALL), queue_id="SCAM")
    assert set(stays(service).values()) == {"the batch's verdict still reaches it"}
    service.delete(f"/v1/batches/{batch}/verdict").raise_for_status()
    assert "several kinds" in stays(service)["SCAM"]
    assert "because the batch has mail of several kinds" in service.get("/held", params={"batch": batch}).text
    service.post(f"/v1/batches/{batch}/verdict/undo").raise_for_status()
    service.post(f"/v1/batches/{batch}/split", json={"mail_ids": honest}).raise_for_status()
    assert [name for name, why in stays(service).items() if why] == ["SCAM"]


def test_reports_of_not_spam_free_their_kind_and_a_report_of_spam_outlasts_a_lift(service):
    batch, _ = held_batch(service, *scams(6), notice(6))
    mails = {
        name: service.submit(notice(7 + at, CALL * (name == "SCAM")), queue_id=name)["mail_id"]
        for at, name in enumerate(["GOOD1", "GOOD2", "SCAM"])
    }
    for name, mail_id in mails.items():
        report = {"kind": "spam" if name == "SCAM" else "ham", "reporter": name}
        service.post(f"/v1/mails/{mail_id}/reports", json=report).raise_for_status()
    assert [name for name, why in stays(service).items() if why] == ["SCAM"]
    assert "A verdict is disputed" in service.get("/alerts").text
    assert "now spares mail like" in service.get("/audit").text
    service.delete(f"/v1/batches/{batch}/verdict").raise_for_status()
    assert stays(service) == {
        "GOOD1": None,
        "GOOD2": None,
        "SCAM": "the batch has evidence of spam against it",
    }
