"""A hold stops its campaign and nothing else, also after a split, and the previews say so truly."""

from itertools import count
from random import Random

import pytest
from msgspec.structs import replace

from made_up import copy, mail, note, words
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.features.common_blocks import blocks as common_blocks
from mailflock.features.corrections import splitting
from mailflock.features.corrections.split_preview import outlook_of
from mailflock.features.corrections.splitting import Wanted, split
from mailflock.features.verdicts.preview import reach_of
from mailflock.features.verdicts.verdicts import give, new_verdict
from mailflock.learning.evaluation.decoders import replay
from mailflock.learning.synthetic.demo.campaigns import CAMPAIGNS
from mailflock.learning.synthetic.gateway import Gateway
from mailflock.learning.synthetic.mailer import Draft, Mailer
from mailflock.settings.loading import Settings
from mailflock.store.submission import Submission
from windows import OPERATOR

NOTICE = """Dear {name},

A new device signed in to your account on {day} at 1{number}:20. If this was you, there is nothing more to do.

{line}

https://{site}/security/devices

We will never ask for your password by mail or by telephone. Thank you for banking with us."""
USUAL = "You can see all your devices, and remove those that you no longer use, in your settings."
URGENT = "Confirm your details within one day or your cards and payments will be suspended."
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
SIGNATURE = [words(f"signature {line}", 9) for line in range(5)]


def notices(sites, line):
    for number in count():
        site = sites(number)
        name, day = words(f"customer {site} {number}", 1), Random(number).choice(DAYS)
        text = NOTICE.format(name=name, day=day, number=number % 10, line=line, site=site)
        yield mail(text, From=f"Fenwick Bank <alerts@{site}>", Subject="New sign-in to your account")


def genuine():
    return notices(lambda _: "fenwickbank.example", USUAL)


IMITATING = {
    "one domain": lambda _: "fenwick-secure.example",
    "a few domains": lambda number: f"fenwick-{DAYS[number % 3]}.example",
    "a new domain each": lambda number: f"{words(number, 1)}.example",
}


def parcel_scam(seed):
    chance = Random(seed)
    mailer = Mailer(chance, "html", frame_elements=20)
    return mailer, (mailer.write(chance, CAMPAIGNS[0].draft(chance)) for _ in count())


class Site:
    def __init__(self, detector):
        self.detector, self.stream = detector, detector.stream("default")

    def post(self, mails, many):
        return [self.detector.submit(next(mails)) for _ in range(many)]

    def held(self, mails, many):
        return sum(each.action == "hold" for each in self.post(mails, many))

    def hold(self, answer):
        give(
            self.stream,
            stored_id(answer.batch_id),
            new_verdict("hold", OPERATOR, None, self.stream.now),
            OPERATOR,
        )

    def reach(self, answer):
        (loaded,) = self.stream.batches([stored_id(answer.batch_id)])
        return reach_of(
            new_verdict("hold", OPERATOR, None, self.stream.now),
            loaded,
            self.stream,
            self.detector.model,
            0.25,
        )

    def split(self, answers, with_like=False):
        wanted = Wanted(
            stored_id(answers[0].batch_id), [stored_id(each.mail_id) for each in answers], with_like
        )
        outlook = outlook_of(self.stream, wanted, OPERATOR, self.detector.model, 0.25)
        split(self.stream, wanted, OPERATOR)
        return outlook


@pytest.fixture
def site():
    with Detector(Settings(store="memory")) as detector:
        yield Site(detector)


@pytest.mark.parametrize("sites", IMITATING.values(), ids=IMITATING)
@pytest.mark.parametrize(("line", "imitated", "real"), [(URGENT, 15, 1), (USUAL, 35, 5), (USUAL, 35, 1)])
def test_after_a_split_every_imitation_is_held_and_no_genuine_notice(site, sites, line, imitated, real):
    imitations, notices_of_bank = notices(sites, line), genuine()
    first, *_ = site.post(imitations, imitated)
    site.hold(first)
    caught = site.post(notices_of_bank, real)
    assert {each.batch_id for each in caught} == {first.batch_id}
    outlook = site.split(caught)
    assert (outlook.following, outlook.straying, outlook.still_stopped) == (real, 0, imitated)
    assert (outlook.like, outlook.warnings) == ([], [])
    held = [(site.held(imitations, 1), site.held(notices_of_bank, 1)) for _ in range(60)]
    assert set(held) == {(1, 0)}


def test_an_imitation_that_forges_the_genuine_sender_stays_held(site):
    imitations = notices(IMITATING["one domain"], URGENT)
    site.hold(site.post(imitations, 15)[0])
    site.split(site.post(genuine(), 1))
    forged = (raw.replace(b"alerts@fenwick-secure", b"alerts@fenwickbank") for raw in imitations)
    assert site.held(forged, 20) == 20


@pytest.mark.parametrize("which", range(30))
def test_splitting_out_one_copy_frees_no_other_and_says_that_they_cannot_be_told_apart(site, which):
    _, scam = parcel_scam(which)
    answers = site.post(scam, 30)
    site.hold(answers[0])
    outlook = site.split([answers[which]])
    assert (outlook.following, outlook.straying, outlook.still_stopped) == (0, 0, 29)
    assert "cannot tell the two sides apart" in outlook.warnings[0]
    assert site.held(scam, 120) == 120


@pytest.mark.parametrize("with_like", [False, True])
def test_like_mails_that_would_be_left_behind_are_named_and_can_be_taken_along(site, with_like):
    imitations, notices_of_bank = notices(IMITATING["a few domains"], URGENT), genuine()
    first, *_ = site.post(imitations, 15)
    real = site.post(notices_of_bank, 6)
    site.hold(first)
    outlook = site.split(real[:2], with_like)
    assert set(outlook.like) == (set() if with_like else {each.mail_id for each in real[2:]})
    assert bool(outlook.warnings) is not with_like
    assert outlook.following == (6 if with_like else 0)
    assert (site.held(imitations, 10), site.held(notices_of_bank, 10)) == (10, 0 if with_like else 10)


def test_a_verdicts_preview_counts_the_mail_that_would_join_a_rival(site, monkeypatch):
    imitations, notices_of_bank = notices(IMITATING["one domain"], USUAL), genuine()
    first, *_ = site.post(imitations, 15)
    site.hold(first)
    real = site.post(notices_of_bank, 4)
    # As a split does with a mail that is too old for it to see: the last one is neither moved nor frozen.
    pins_after = splitting.pins_after
    monkeypatch.setattr(
        splitting,
        "pins_after",
        lambda source, leaving, _: pins_after(source._replace(exemplars=[]), leaving, []),
    )
    site.split(real[:3])
    site.post(imitations, 8)
    reach = site.reach(first)
    assert (reach.checked, reach.reached, reach.elsewhere) == (24, 23, 1)


@pytest.mark.parametrize("sites", IMITATING.values(), ids=IMITATING)
def test_a_verdicts_preview_warns_of_a_mixed_batch(site, sites):
    first, *_ = site.post(notices(sites, USUAL), 15)
    if sites is not IMITATING["a few domains"]:
        assert site.reach(first).warnings == []
    site.post(genuine(), 2)
    assert "looks mixed" in site.reach(first).warnings[0]


def test_a_verdicts_preview_warns_of_replies(site):
    first, *_ = site.post(genuine(), 3)
    site.post((b"In-Reply-To: <1@example.org>\n" + raw for raw in genuine()), 1)
    assert "replies in it (1 of 4)" in site.reach(first).warnings[0]


@pytest.mark.parametrize("strictness", [0, -6], ids=["by the model", "with a model that joins them"])
def test_a_notice_with_a_scams_layout_greeting_and_closing_line_is_not_held(strictness):
    (mailer, scam), chance = parcel_scam(0), Random(1)
    closing = CAMPAIGNS[0].text.rpartition("\n")[2]
    text = ["Dear customer,", *NOTICE.split("\n\n")[1:2], USUAL, closing]
    draft = Draft("Fenwick Bank <alerts@fenwickbank.example>", "New sign-in to your account", text)
    with Detector(Settings(store="memory", strictness=strictness)) as detector:
        site = Site(detector)
        first, *_ = site.post(scam, 30)
        site.hold(first)
        answers = site.post((mailer.write(chance, draft) for _ in count()), 20)
        assert {each.action for each in answers} == {"tag"}
        assert not strictness or {each.reason for each in answers} == {"weak:verdict"}
        assert site.held(scam, 20) == 20


@pytest.mark.parametrize("strictness", [0, -6], ids=["by the model", "with a model that joins them"])
@pytest.mark.parametrize("pitch_words", [3, 25])
def test_spam_that_pastes_a_signature_does_not_get_its_owner_held(strictness, pitch_words):
    def signed(text, **headers):
        return mail("\n\n".join([text, *SIGNATURE, "https://joinery.example/"]), **headers)

    pitch = words("pitch", pitch_words) + " https://offer.example/now"
    spam = (signed(pitch, From=f"x@{words(each, 1)}.example", Subject="A prize for you") for each in count())
    own = (
        signed(words(each, 12), From="office@joinery.example", Subject=words(-each, 3)) for each in count(1)
    )
    with Detector(Settings(store="memory", strictness=strictness)) as detector:
        site = Site(detector)
        site.hold(site.post(spam, 5)[0])
        assert site.held(own, 20) == 0
        assert site.held(spam, 20) == 20


def test_a_rule_too_needs_a_match_in_what_the_mail_says():
    (mailer, scam), rule = parcel_scam(0), {"name": "big", "min_size": 5, "action": "hold"}
    draft = Draft("alerts@fenwickbank.example", "New sign-in", ["Dear customer,", USUAL])
    with Detector(Settings(store="memory", strictness=-10, rules=[rule])) as detector:
        assert Site(detector).held(scam, 10) == 6
        assert detector.submit(mailer.write(Random(0), draft)).reason == "weak:big"


def test_a_verdict_on_mail_whose_blocks_are_unknown_behind_a_gateway_holds_its_campaign_alone(site):
    gateway, stream = Gateway("[INBOUND]", (words("banner", 60),), (words("footer", 60),)), site.stream
    for number in range(3):
        member = site.detector.admission.read(Submission(gateway.passed(copy(1, number))), stream).member
        # As the upgrade leaves a mail of the first release, which knew no blocks.
        member = replace(member, packed_blocks=b"", counts_every_block=True)
        batch_id = replay(member, stream, site.detector.model)
    give(stream, batch_id, new_verdict("hold", OPERATOR, None, stream.now), OPERATOR)
    for paragraph in (*gateway.banner, *gateway.footer):
        common_blocks.add(stream, common_blocks.block_typed("text", paragraph), OPERATOR, keep_text=True)
    assert site.held((gateway.passed(copy(1, each)) for each in count(3)), 10) == 10
    assert site.held((gateway.passed(note(each)) for each in count()), 30) == 0


def test_nor_does_spam_whose_changing_link_stands_among_those_of_the_signature():
    def signed(text, **headers):
        links = "https://joinery.example/ https://social.example/joinery"
        return mail("\n\n".join([text, *SIGNATURE, links]), **headers)

    spam = (signed(f"Open it https://{words(each, 1)}.example/", Subject=f"Scan {each}") for each in count())
    own = (
        signed(words(each, 16), From="office@joinery.example", Subject=words(-each, 3)) for each in count(1)
    )
    with Detector(Settings(store="memory", strictness=-6)) as detector:
        site = Site(detector)
        site.hold(site.post(spam, 40)[0])
        assert (site.held(own, 1), site.held(spam, 20)) == (0, 20)
