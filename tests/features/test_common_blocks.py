"""A stream learns what its mails have in common, and that is then no evidence of a template."""

from itertools import count, islice
from random import Random

import pytest

from made_up import copy, mail, note, picture, words
from mailflock.engine.ids import stored_id
from mailflock.features.common_blocks import blocks as common_blocks
from mailflock.features.privacy.erasure import erase_address, erase_mail
from mailflock.features.verdicts.verdicts import give, new_verdict
from mailflock.learning.synthetic import people
from mailflock.learning.synthetic.gateway import Gateway
from mailflock.learning.synthetic.language import Language
from mailflock.learning.synthetic.mailer import Draft, Mailer
from mailflock.reading.blocks import kind_of
from windows import OPERATOR

DAY = 86400
BANNER, FOOTER = words("banner", 40), words("footer", 50)
GATEWAY = Gateway("[INBOUND]", (BANNER,), (FOOTER,), "https://go.wrapper.example/s/{token}")
WARNING = "Caution: external mail. Open links and attachments only if you know the sender."


def letters(seed=0):
    """Short notes with a link, from all kinds of mail programs."""
    chance = Random(seed)
    for number in count(seed * 1000):
        name, site, subject = words(f"letter {number}", 3).split()
        text = [words(f"own {number}", 14), f"https://{site}.example/{name}"]
        yield people.mail_client(chance).write(chance, Draft(f"{name}@{site}.example", subject, text))


def blocks_of(detector):
    return dict(common_blocks.COMMON_BLOCKS.scan(detector.stream("default")))


def taught(detector, gateway=GATEWAY):
    return [detector.submit(gateway.passed(raw)) for raw in islice(letters(), 20)]


def stay_apart(detector, mails):
    return all(detector.submit(raw).new_batch for raw in mails)


def hold(detector, answer):
    stream = detector.stream("default")
    give(stream, stored_id(answer.batch_id), new_verdict("hold", OPERATOR, None, stream.now), OPERATOR)


def test_a_gateways_banner_footer_tag_and_wrapper_are_learned_and_then_join_nothing(open_detector):
    taught(detector := open_detector())
    learned = {(kind_of(key), block.text) for key, block in blocks_of(detector).items()}
    texts = {("text", BANNER), ("text", FOOTER)}
    assert learned == {*texts, ("subject_tag", "[INBOUND]"), ("link_domain", "wrapper.example")}
    assert stay_apart(detector, map(GATEWAY.passed, islice(letters(1), 100)))


@pytest.mark.parametrize("store", ["sqlite", "redis"], indirect=True)
def test_another_worker_and_a_restart_go_by_what_was_learned(open_detector):
    other = open_detector()
    taught(first := open_detector())
    plain = first.submit(mail(words("text", 20), From="a@b.example", Subject="Minutes"))
    for detector in (other, open_detector()):
        passed = detector.submit(
            GATEWAY.passed(mail(words("text", 20), From="a@b.example", Subject="Minutes"))
        )
        (one, two) = detector.stream("default").mails([stored_id(each.mail_id) for each in (plain, passed)])
        assert (two.batch_id, two.fingerprint.views[:48]) == (one.batch_id, one.fingerprint.views[:48])


def test_common_blocks_leave_no_keys_in_the_index(open_detector):
    taught(detector := open_detector())
    raws = [note(1), GATEWAY.passed(note(1))]
    ids = [stored_id(detector.submit(raw).mail_id) for raw in raws]
    plain, passed = (set(each.fingerprint.keys) for each in detector.stream("default").mails(ids))
    # The gateway has also changed how the text is encoded.
    assert len(plain ^ passed) <= 2


def test_a_logo_is_learned(open_detector):
    detector, chance, logo = open_detector(), Random(0), ("image/png", picture(1))
    for number in range(8):
        draft = Draft(
            f"{number}@firm.example", words(number, 3), [words(-number, 60)], files=[logo], inline=1
        )
        detector.submit(people.mail_client(chance).write(chance, draft))
    assert [kind_of(key) for key in blocks_of(detector)] == ["picture"]


def test_a_usual_warning_is_left_out_from_the_first_mail_unless_it_is_struck(open_detector):
    detector, gateway = open_detector(), Gateway("[EXTERNAL]", (WARNING,))

    def own_words(raw):
        (member,) = detector.stream("default").mails([stored_id(detector.submit(raw).mail_id)])
        return member.fingerprint.views[:48], member.fingerprint.own_subject

    assert own_words(gateway.passed(note(1))) == own_words(note(1))
    taught(detector, gateway)
    for key in blocks_of(detector):
        common_blocks.strike(detector.stream("default"), key, OPERATOR)
    assert set(own_words(gateway.passed(note(2)))).isdisjoint(own_words(note(2)))


@pytest.mark.parametrize(("tools", "pitch_first"), [(1, True), (3, True), (1, False)])
def test_a_fixed_pitch_over_random_filler_stays_one_batch(open_detector, tools, pitch_first):
    detector, chance, language = open_detector(), Random(tools), Language("english")
    mailers, pitch = [Mailer(chance, "both", 8) for _ in range(tools)], language.paragraphs(chance, 40)
    subjects, batches = [language.phrase(chance, 4) for _ in range(5)], []
    for number in range(300):
        own, filler = [*pitch, f"https://offer.example/{number}"], language.paragraphs(chance, 50)
        sender = "{}@{}.example".format(*words(number, 2).split())
        draft = Draft(sender, chance.choice(subjects), own + filler if pitch_first else filler + own)
        batches.append(detector.submit(chance.choice(mailers).write(chance, draft)).batch_id)
    assert max(map(batches.count, batches)) >= (300 if pitch_first and tools == 1 else 285)
    assert blocks_of(detector) == {}


def test_making_a_held_campaigns_text_common_does_not_free_it(open_detector):
    detector, paragraphs = open_detector(), [words(f"1 {line}", 12 + line) for line in range(6)]
    hold(detector, [detector.submit(copy(1, number)) for number in range(5)][-1])
    # One at a time, each under mails that have nothing else of the campaign.
    for seed, paragraph in enumerate(paragraphs, 1):
        for raw in islice(letters(seed), 20):
            assert detector.submit(Gateway(banner=(paragraph,)).passed(raw)).action == "tag"
    assert {block.text for block in blocks_of(detector).values()} == set(paragraphs)
    assert {detector.submit(copy(1, number)).action for number in range(5, 15)} == {"hold"}


def test_a_gateway_is_learned_though_its_first_mail_is_all_of_one_program_and_has_links(open_detector):
    detector, chance = open_detector(), Random(0)
    mailer = Mailer(chance, "both", 8)

    def advert(number):
        name, site = words(f"advert {number}", 2).split()
        text = [words(f"own {number}", 14), f"https://{site}.example/{name}"]
        return mailer.write(chance, Draft(f"{name}@{site}.example", words(f"about {number}", 6), text))

    for number in range(6):
        detector.submit(GATEWAY.passed(advert(number)))
    assert {BANNER, FOOTER, "[INBOUND]"} <= {block.text for block in blocks_of(detector).values()}


def test_a_verdict_given_before_a_banner_was_known_holds_its_campaign_and_nothing_else(open_detector):
    detector = open_detector()
    hold(detector, [detector.submit(GATEWAY.passed(copy(1, number))) for number in range(3)][-1])
    assert {each.action for each in taught(detector)} == {"tag"}
    assert BANNER in {block.text for block in blocks_of(detector).values()}
    assert {detector.submit(GATEWAY.passed(copy(1, number))).action for number in range(3, 9)} == {"hold"}
    assert {detector.submit(GATEWAY.passed(raw)).action for raw in islice(letters(1), 30)} == {"tag"}


def test_an_unmarked_quote_of_a_known_parent_joins_nothing_unless_the_parent_is_held(open_detector):
    detector, said = open_detector(), [words(f"parent {line}", 40) for line in range(4)]

    def reply(number):
        text = "\n\n".join([words(f"answer {number}", 6), *said])
        return mail(text, Subject="Plans", In_Reply_To="<parent@example.org>")

    parent = detector.submit(mail("\n\n".join(said), Subject="Plans", Message_ID="<parent@example.org>"))
    assert stay_apart(detector, map(reply, range(3)))
    hold(detector, parent)
    (member,) = detector.stream("default").mails([stored_id(detector.submit(reply(4)).mail_id)])
    assert len(member.blocks) == 5


def test_without_keep_text_blocks_are_learned_as_hashes_alone(open_detector):
    taught(detector := open_detector(keep_text=False))
    assert [block.text for block in blocks_of(detector).values()] == [""] * 4
    assert stay_apart(detector, map(GATEWAY.passed, islice(letters(1), 30)))


@pytest.mark.parametrize("by", ["mail", "address"])
def test_erasing_the_mail_that_taught_a_block_erases_its_text(open_detector, by):
    taught(detector := open_detector())
    stream = detector.stream("default")
    for member in stream.mails(list({block.mail_id for block in blocks_of(detector).values()})):
        erase_mail(stream, member.id, OPERATOR) if by == "mail" else erase_address(
            stream, member.sender, OPERATOR
        )
    assert [(each.text, each.addresses) for each in blocks_of(detector).values()] == [("", ())] * 4
    assert stay_apart(detector, map(GATEWAY.passed, islice(letters(1), 30)))


def test_a_learned_block_goes_when_no_mail_has_had_it_for_a_month(open_detector, pass_time):
    taught(detector := open_detector())
    added = common_blocks.block_typed("subject_tag", "[LIST]")
    common_blocks.add(detector.stream("default"), added, OPERATOR, keep_text=True)
    pass_time(detector.stream("default"), (common_blocks.UNSEEN_DAYS + 1) * DAY + 1)
    detector.submit(Gateway(banner=(BANNER,)).passed(note(1)))
    detector.sweep()
    assert {block.text for block in blocks_of(detector).values()} == {BANNER, "[LIST]"}


def test_the_blocks_seen_longest_ago_make_room(open_detector):
    def learn_too_many(tx):
        for number in range(common_blocks.MAX_LEARNED + 150):
            block = common_blocks.CommonBlock("learned", 0, int(tx.now // DAY) - (number < 150))
            common_blocks.COMMON_BLOCKS.add(tx, number.to_bytes(5), block)

    (detector := open_detector()).stream("default").transact(learn_too_many)
    detector.sweep()
    assert sorted(map(int.from_bytes, blocks_of(detector))) == list(
        range(150, common_blocks.MAX_LEARNED + 150)
    )
