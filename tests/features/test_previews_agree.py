"""Whatever says what a mail would get says what a real post then gets."""

from collections import Counter

import pytest

from made_up import copy, note
from mailflock.engine.ids import stored_id
from mailflock.features.evidence.finding import by_id
from mailflock.features.evidence.reports import file_report
from mailflock.features.evidence.rule_preview import effects_of
from mailflock.features.incidents.queue_ids import queue_ids
from mailflock.features.incidents.recall import recallable
from mailflock.features.verdicts.preview import reach_of
from mailflock.features.verdicts.verdicts import give, new_verdict
from mailflock.reading.envelope import Envelope
from mailflock.store.queries import all_members, batch_named
from windows import OPERATOR

# Each is a mail's template and envelope. Template 2 is no copy, and is in the batch only by mistake.
# It is unlike the rest, so it becomes an exemplar, and a verdict is given on it too.
MIXED = [
    *[(1, {})] * 22,
    (1, {"user": "bank"}),
    (1, {"mail_from": ""}),
    (1, {"recipients": ("postmaster@example.net",)}),
    (2, {}),
]
RULES = {
    "size": [{"name": "big", "action": "defer", "min_size": 5}],
    "rate": [{"name": "fast", "action": "reject", "min_mails": 4, "min_client_addresses": 3}],
    "findings": [{"name": "filter", "action": "hold", "min_flagged": 3, "min_flagged_share": 0.4}],
    "tag": [{"name": "big", "action": "tag", "min_size": 3}],
    "another stream": [{"name": "big", "action": "hold", "min_size": 2, "streams": ["outbound"]}],
    "verdicts": [
        {"name": "users", "action": "hold", "min_spam_reports": 2, "verdict_for": "1h"},
        {"name": "many", "action": "reject", "min_spam_reports": 4, "verdict_for": "1h"},
    ],
}
SETTINGS = """
exempt_users = ["bank"]
rules = [
    {name = "big", action = "defer", min_size = 3, observe = true},
    {name = "filter", action = "hold", min_flagged = 2, verdict_for = "1h"},
]
"""


@pytest.fixture
def store():
    """Deciding is the same on every store, and these tests need two that are apart."""
    return "memory"


def post_mixed(detector, start):
    """Posts one mail of each kind, and returns the answers by queue id."""
    answers, model = {}, detector.model
    for number, (template, envelope) in enumerate(MIXED, start):
        is_mistaken = template == 2 and not start
        detector.admission.model = model.stricter(-100) if is_mistaken else model
        answers[f"Q{number}"] = detector.submit(
            copy(template, number), Envelope(queue_id=f"Q{number}", **envelope)
        )
    detector.admission.model = model
    return answers


@pytest.mark.parametrize("action", ["hold", "defer", "reject", "allow", "tag"])
@pytest.mark.parametrize("margin", [0.25, 100])
def test_a_preview_queue_ids_and_a_recall_name_the_mails_whose_next_copies_get_the_verdict(
    open_detector, action, margin
):
    detector = open_detector(exempt_users=["bank"], margin=margin)
    stream, judging = detector.stream("default"), (detector.model, margin)
    before = post_mixed(detector, 0)
    (batch_id,) = {stored_id(each.batch_id) for each in before.values()}
    verdict = new_verdict(action, OPERATOR, None, stream.now)
    reach = reach_of(verdict, batch_named(stream, batch_id), stream, *judging)
    listed_before = queue_ids(stream, batch_id, None, *judging)
    give(stream, batch_id, verdict, OPERATOR)
    loaded, listed = batch_named(stream, batch_id), queue_ids(stream, batch_id, None, *judging)
    members = list(all_members(stream, loaded))
    recalled = recallable(members, loaded, stream, *judging) if loaded.holds_back else None

    after = dict(zip(before, post_mixed(detector, 100).values(), strict=True))
    reasons = Counter(each.reason for each in after.values())
    assert (reach.reached, reach.weak, reach.exempt) == (
        reasons["verdict"],
        reasons["weak:verdict"],
        reasons["exempt:user"],
    )
    assert reach.checked == len(after) == reach.reached + reach.weak + reach.exempt
    if recalled is not None:
        stopped = [queue_id for queue_id, each in after.items() if each.action == action]
        assert listed_before == listed == [each.queue_id for each in recalled] == stopped
        assert bool(stopped) == (margin < 100)


@pytest.mark.parametrize("rules", RULES.values(), ids=RULES)
def test_trying_rules_counts_the_mails_that_they_act_on_when_they_are_in_force(open_detector, rules):
    def post_and_report(detector):
        stream, answers = detector.stream("default"), []
        for number in range(30):
            who = {"user": "bank"} if number % 7 == 6 else {"mail_from": ""} if number % 11 == 10 else {}
            envelope = Envelope(spam=number % 2 == 0, client_address=f"192.0.2.{number // 2}", **who)
            answers += [detector.submit(raw, envelope) for raw in (note(number), copy(1, number))]
            if number % 4 == 3:
                about = by_id(stream, stored_id(answers[-1].mail_id))
                file_report(stream, about, "spam", f"user{number}", detector.settings)
        return answers

    settings = {"exempt_users": ["bank"], "streams": ["default", "outbound"]}
    idle, acting = open_detector(**settings), open_detector(rules=rules, **settings)
    post_and_report(idle)
    real = Counter(
        each.action for each in post_and_report(acting) if each.reason.startswith(("rule", "verdict"))
    )
    effects = effects_of(
        acting.settings.rules, idle.stream("default"), idle.model, idle.settings.margin, None
    )
    assert {each.rule.action: each.mails for each in effects.items} == real
    assert len(real) == sum("streams" not in each for each in rules)


def test_a_dry_run_answers_as_the_post_does_and_stores_nothing(shared_service, tmp_path):
    (tmp_path / "settings.toml").write_text(SETTINGS)
    service, reasons = shared_service(config=tmp_path / "settings.toml"), set()

    def post(raw, key=None, **envelope):
        def answer(**more):
            headers = {"Idempotency-Key": key} if key else {}
            sent = service.post("/v1/mails", content=raw, params=envelope | more, headers=headers)
            return sent.raise_for_status().json()

        stored = service.read("/v1/audit")
        tried = answer(dry_run=True)
        assert service.read("/v1/audit") == stored
        real = answer()
        same = [
            "action",
            "reason",
            "score",
            "batch_size",
            "new_batch",
            *["batch_id"] * (not real["new_batch"]),
        ]
        assert {name: tried[name] for name in same} == {name: real[name] for name in same}
        reasons.add(real["reason"])
        return real

    first = post(copy(1, 0), key="first")
    service.put(f"/v1/batches/{first['batch_id']}/verdict", json={"action": "reject"}).raise_for_status()
    assert [post(copy(1, 0), key="first")["action"], post(copy(1, 1))["batch_size"]] == ["reject", 2]
    post(copy(1, 2), user="bank")
    service.put("/v1/accounts/hijacked/verdict", json={"action": "hold"}).raise_for_status()
    post(note(1), user="hijacked")
    for number in range(6):
        post(copy(2, number), spam=number > 1)
    assert reasons == {"default", "verdict", "exempt:user", "account", "observed:big", "rule:filter"}
