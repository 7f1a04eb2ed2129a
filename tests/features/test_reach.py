"""What a verdict reaches of a service's template, who counts as known, and how evidence follows marks."""

from itertools import count

import pytest

from made_up import mail, words
from mailflock import Detector, Envelope, InputError, Settings
from mailflock.engine.ids import stored_id
from mailflock.features.alerts.alerts import standing_alerts
from mailflock.features.audit.trail import AUDIT
from mailflock.features.backup.exporting import lines_of
from mailflock.features.corrections.merging import merge
from mailflock.features.corrections.splitting import Wanted, split
from mailflock.features.evidence.finding import by_id
from mailflock.features.evidence.reports import file_report
from mailflock.features.privacy.erasure import erase_address
from mailflock.features.senders.known import SENDERS
from mailflock.features.verdicts.verdicts import undo
from playing import days_ago
from windows import OPERATOR, give

FRAME = [words(f"frame {line}", 25) for line in range(5)]
PITCH, NUMBER = words("pitch", 24), "+1 (808) 555-0142"
REPORTED = {"name": "users", "action": "hold", "min_spam_reports": 3, "min_reported_share": 0.1}
REPORTED |= {"max_ham_reports": 1, "verdict_for": "3d"}
PASSED = {"Authentication_Results": "mx.site.example; dmarc=pass header.from=till.example"}
SERVICE = {"mail_from": "bounce@till.example", "client_address": "203.0.113.5"}
ELSEWHERE = {"mail_from": "bounce@till.example", "client_address": "198.51.100.5"}


class Site:
    """A site that gets the invoices of a payment service, each with a note from a seller."""

    def __init__(self, detector):
        self.detector, self.stream, self.numbers = detector, detector.stream("default"), count()

    def invoice(self, note=None, ago=0, envelope=SERVICE, headers=PASSED):
        number = next(self.numbers)
        text = [
            f"Invoice {number}",
            FRAME[0],
            note or words(number, 12),
            "https://till.example/pay",
            *FRAME[1:],
        ]
        raw = mail("\n\n".join(text), From="Till <billing@till.example>", Subject="Your invoice", **headers)
        return self.post(raw, ago, recipients=(f"user{number}@site.example",), **envelope)

    def scam(self, contact=NUMBER, **options):
        return self.invoice(f"{PITCH} {contact}", **options)

    def post(self, raw, ago=0, **envelope):
        return self.detector.submit(raw, Envelope(**envelope), received_at=days_ago(ago))

    def hold(self, answers):
        give(self.detector, answers[-1].batch_id, "hold")

    def report(self, answers, kind="spam"):
        found = (by_id(self.stream, stored_id(each.mail_id)) for each in answers)
        settings = self.detector.settings
        return {file_report(self.stream, each, kind, each.mail.id.hex(), settings).outcome for each in found}

    def standing(self, answer):
        return self.stream.mails([stored_id(answer.mail_id)])[0].standing

    def get_to_know(self, **options):
        return [self.invoice(ago=each, **options) for each in (9, 7, 5, 3)]

    def alerts(self):
        return [each.alert.kind for each in standing_alerts([self.stream], 9, None).items if each.is_open]


@pytest.fixture
def open_site():
    settings = {"store": "memory", "trusted_authserv_ids": ["mx.site.example"]}
    return lambda **more: Site(Detector(Settings(**settings | more)))


@pytest.fixture
def site(open_site):
    return open_site(rules=[REPORTED])


@pytest.mark.parametrize("headers", [PASSED, {}], ids=["authenticated", "without a filter"])
@pytest.mark.parametrize(
    "contact",
    [
        NUMBER,
        "+1 (702) 555-0199",
        "+1 (8O8) 555-Ol42",
        "1 8 0 8 5 5 5 0 1 4 2",
        "+１ ８０８ ５５５ ０１４２",
        f"{NUMBER} " + " ".join(f"https://{words(each, 1)}.example/" for each in range(3)),
    ],
    ids=["the same", "a new number", "look-alikes", "spaces", "wide digits", "padded with links"],
)
def test_a_scam_is_held_however_its_number_is_changed_and_honest_invoices_are_not(site, contact, headers):
    site.hold([site.scam(headers=headers) for _ in range(4)])
    assert site.scam(contact, headers=headers).action == "hold"
    honest = [site.invoice(note, headers=headers) for note in (None, f"{words(1, 9)} +44 20 7946 0123")]
    assert {each.reason for each in honest} == {"weak:verdict"}


def test_a_hold_on_a_mixed_batch_is_about_the_mail_that_is_new_for_its_known_sender(site):
    site.hold(site.get_to_know() + [site.scam() for _ in range(3)])
    assert [site.scam().action, site.invoice().action] == ["hold", "tag"]


def test_a_person_can_hold_a_known_senders_usual_mail(site):
    site.hold([site.invoice(PITCH, ago=each) for each in (9, 7, 5, 3, 0)])
    assert site.invoice(PITCH).action == "hold"


@pytest.mark.parametrize(("days", "is_known"), [((9, 7, 5), True), ((9, 7), False), ([0.9, 0.5] * 9, False)])
def test_a_sender_is_known_after_mail_on_several_days(site, days, is_known):
    for each in days:
        site.invoice(ago=each)
    assert site.standing(site.invoice()).is_known == is_known


@pytest.mark.parametrize("headers", [PASSED, {}], ids=["authenticated", "without a filter"])
def test_a_forged_sender_is_not_known_and_teaches_nothing(site, headers):
    site.get_to_know(headers=headers)
    forged = {"Authentication_Results": "mx.evil.example; dmarc=pass header.from=till.example"}
    assert not site.standing(site.scam(ago=4, envelope=ELSEWHERE, headers=forged)).is_known
    standing = site.standing(site.scam(headers=headers))
    assert (standing.is_known, standing.is_familiar) == (True, False)


def test_flagged_mail_teaches_nothing_and_a_report_restarts_a_senders_time(open_site):
    flagged, reported = open_site(), open_site()
    flagged.get_to_know(envelope=SERVICE | {"spam": True})
    reported.report([reported.invoice(ago=each) for each in (9, 7, 5)][-1:])
    assert [each.standing(each.invoice()).is_known for each in (flagged, reported)] == [False, False]


@pytest.mark.parametrize(("headers", "is_known"), [({}, True), ({"Auto_Submitted": "auto-replied"}, False)])
def test_a_sender_that_a_user_has_written_to_is_known_also_from_the_outbound_stream(
    open_site, headers, is_known
):
    site = open_site(streams=["default", "out"], outbound_stream="out")
    envelope = Envelope(user="a", recipients=("Billing@till.example",))
    site.detector.submit(mail(**headers), envelope, stream="out")
    assert site.standing(site.invoice()).is_known == is_known
    assert not site.standing(site.invoice(headers={})).is_known


def test_a_flood_of_new_senders_pushes_out_no_known_one(open_site):
    site = open_site(max_records=100)
    site.get_to_know()
    for number in range(130):
        site.post(mail(words(number, 9), From=f"{number}@flood.example"), **ELSEWHERE)
    site.detector.sweep()
    assert (SENDERS.count(site.stream), site.standing(site.invoice()).is_known) == (100, True)


def test_reports_on_a_known_senders_usual_mail_hold_nothing(site):
    site.get_to_know()
    assert site.report([site.invoice(PITCH) for _ in range(6)]) == {"taste"}
    assert site.invoice(PITCH).reason == "default"


def test_reports_on_a_few_scams_among_much_honest_mail_hold_the_scam_alone(site):
    site.get_to_know()
    for _ in range(60):
        site.invoice()
    assert site.report([site.scam() for _ in range(3)]) == {"counted"}
    assert [each().action for each in (site.invoice, site.scam) * 2] == ["tag", "hold"] * 2


def test_reports_on_a_clone_from_its_own_domains_spare_the_unknown_firm_that_it_names(site):
    def notice(domain):
        text = "\n\n".join([FRAME[0], f"https://{domain}/track/{next(site.numbers)}", *FRAME[1:]])
        raw = mail(text, From=f"Swiftpost <news@{domain}>", Subject="Your parcel")
        return site.post(raw, mail_from=f"bounce@{domain}", recipients=(f"{domain}@site.example",))

    honest = [notice("swiftpost.example") for _ in range(3)]
    clones = [notice(f"{words(number, 1)}.example") for number in range(4)]
    assert len({each.batch_id for each in honest + clones}) == 1
    site.report(clones)
    assert {notice(f"{words(number, 1)}.example").action for number in range(4, 9)} == {"hold"}
    assert {notice("swiftpost.example").action for _ in range(3)} == {"tag"}


def test_one_careless_click_does_not_add_an_honest_mail_to_the_judged_ones(site):
    site.report([site.scam(), site.scam(), site.invoice("Rent"), site.scam()])
    assert [site.scam().action, site.invoice("Rent").action] == ["hold", "tag"]


def test_reports_on_spared_mail_extend_a_verdict_if_that_mail_is_of_one_kind(open_site):
    site, variant = open_site(), f"{words('another pitch', 24)} +1 (702) 555-0199"
    site.hold([site.scam() for _ in range(4)])
    site.report([site.invoice() for _ in range(3)])
    assert site.invoice().action == "tag"
    site.report([site.invoice(variant) for _ in range(4)])
    found = [site.invoice(variant), site.invoice(variant), site.scam(), site.invoice()]
    assert [each.action for each in found] == ["hold", "hold", "hold", "tag"]
    events = [each.event for _, each in AUDIT.scan(site.stream)]
    assert (events, site.alerts()) == (["set", "extended"], ["extended"])


def test_the_same_verdict_again_takes_in_a_variant_and_no_honest_mail(open_site):
    site, variant = open_site(), f"{words('another pitch', 24)} +1 (702) 555-0199"
    site.hold([site.scam() for _ in range(4)])
    site.hold([site.invoice() for _ in range(4)])
    assert [site.invoice().action, site.invoice(variant).action] == ["tag", "tag"]
    site.hold([site.invoice(variant) for _ in range(4)])
    assert [each.action for each in (site.invoice(variant), site.scam(), site.invoice())] == [
        "hold",
        "hold",
        "tag",
    ]


def parcel(number):
    return mail(
        f"{words('parcel', 60)} https://parcel.example/", From=f"{number}@fee.example", Subject="A parcel"
    )


@pytest.mark.parametrize("is_held_again", [False, True])
def test_a_merge_with_another_campaign_reaches_no_honest_mail_and_cannot_be_undone_by_halves(
    site, is_held_again
):
    site.hold(scams := [site.scam() for _ in range(4)])
    site.hold(parcels := [site.post(parcel(each)) for each in range(4)])
    merge(site.stream, stored_id(parcels[0].batch_id), target := stored_id(scams[0].batch_id), OPERATOR)
    with pytest.raises(InputError, match="merge"):
        undo(site.stream, target, OPERATOR)
    if is_held_again:
        site.hold(scams)
    assert [each.action for each in (site.scam(), site.post(parcel(9)), site.invoice())] == [
        "hold",
        "hold",
        "tag",
    ]


def test_a_merge_that_undoes_a_split_leaves_the_honest_mail_spared(site):
    site.hold(scams := [site.scam() for _ in range(4)])
    honest, batch = [stored_id(site.invoice().mail_id) for _ in range(4)], stored_id(scams[0].batch_id)
    merge(site.stream, split(site.stream, Wanted(batch, honest), OPERATOR).other_batch_id, batch, OPERATOR)
    assert [site.scam().action, site.invoice().action] == ["hold", "tag"]


def test_reports_on_one_issue_do_not_hold_the_next_of_a_sender_whose_links_are_always_new(site):
    def issue(number, ago=0):
        return site.invoice(f"{PITCH} https://{words(number, 1)}.example/", ago)

    for ago in (28, 21, 14, 7):
        issue(ago, ago)
    site.report([issue(1) for _ in range(4)])
    assert [issue(1).action, issue(2).action] == ["hold", "tag"]


def test_two_reports_of_not_spam_free_the_mail_that_is_like_theirs_and_raise_an_alert(site):
    site.report([site.scam() for _ in range(3)])
    other = [site.scam("+1 (702) 555-0199") for _ in range(2)]
    site.report(other[:1], "ham")
    assert (site.scam("+1 (702) 555-0199").action, site.alerts()) == ("hold", ["rule"])
    site.report(other[1:], "ham")
    assert [site.scam("+1 (702) 555-0199").action, site.scam().action] == ["tag", "hold"]
    assert "disputed" in site.alerts()


def test_users_cannot_free_the_very_mail_that_a_person_has_judged(site):
    site.hold(sent := [site.scam() for _ in range(4)])
    site.report(sent[:2], "ham")
    assert (site.scam().action, site.alerts()) == ("hold", ["disputed"])


def bounce(message_id, subject="Cheap watches for you"):
    returned = f"From: a@site.example\nSubject: {subject}\nMessage-ID: {message_id}"
    return mail(f"{FRAME[0]}\n\n{returned}", From="MAILER-DAEMON@far.example", Subject="Undelivered mail")


def test_a_bounce_is_exempt_only_if_its_recipient_sent_the_mail_that_it_returns(site):
    def reason(raw, to="a@site.example"):
        return site.post(raw, mail_from="", recipients=(to,)).reason

    site.post(mail(Message_ID="<own@site.example>"), user="a", mail_from="a@site.example")
    site.post(
        mail(Message_ID="<forged@site.example>"), mail_from="a@site.example", client_address="192.0.2.1"
    )
    site.hold([site.post(bounce(f"<{each}@site.example>"), mail_from="") for each in range(3)])
    assert reason(bounce("<own@site.example>")) == "exempt:bounce"
    assert reason(bounce("<own@site.example>"), to="b@site.example") == "verdict"
    assert reason(bounce("<forged@site.example>")) == "verdict"
    assert reason(bounce("<unseen@site.example>", "Minutes of the last meeting")) == "weak:verdict"


@pytest.mark.parametrize(
    ("envelope", "reason"),
    [
        ({"user": "a", "recipients": ("abuse@site.example",)}, "exempt:forward"),
        ({"client_address": "10.0.0.1", "recipients": ("Helpdesk+mail@site.example",)}, "exempt:forward"),
        ({"user": "a", "recipients": ("abuse@site.example", "victim@site.example")}, "verdict"),
        ({"client_address": "192.0.2.1", "recipients": ("abuse@site.example",)}, "verdict"),
    ],
)
def test_a_users_forward_to_the_abuse_desk_is_never_held_even_by_a_model_that_joins_it(
    open_site, envelope, reason
):
    site, text = open_site(strictness=-10), f"{PITCH} https://phish.example/"
    site.hold([site.post(mail(text, From=f"{each}@phish.example", Subject="Your mailbox")) for each in "abc"])
    assert (
        site.post(mail(text, From="a@site.example", Subject="Fwd: Your mailbox"), **envelope).reason == reason
    )


def test_without_excerpts_no_mark_is_readable_also_of_earlier_mail(open_site, tmp_path):
    for keep_excerpts in (True, False):
        site = open_site(store=f"sqlite:///{tmp_path}/w.db", keep_excerpts=keep_excerpts)
        site.hold(sent := [site.scam() for _ in range(3)])
        site.detector.sweep()
        stored = repr([*lines_of(site.stream), *site.stream.mails([stored_id(sent[0].mail_id)])])
        assert ("8085550142" in stored, site.scam().action) == (keep_excerpts, "hold")
        site.detector.close()


def test_without_text_marks_are_digests_and_erasure_reaches_them_and_the_sender(open_site):
    site = open_site(keep_text=False)
    site.get_to_know()
    site.hold([site.scam(f"{NUMBER} refunds@desk.example") for _ in range(3)])
    stored = repr(list(lines_of(site.stream)))
    assert ("phone:#" in stored, "8085550142" in stored, ".example" in stored) == (True, False, False)
    assert erase_address(site.stream, "refunds@desk.example", OPERATOR) == 3
    assert "phone:" not in repr(list(lines_of(site.stream)))
    erase_address(site.stream, "billing@till.example", OPERATOR)
    assert SENDERS.count(site.stream) == 0
