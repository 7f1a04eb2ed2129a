import hashlib

import pytest

from attached import with_file
from made_up import copy, fingerprint, fingerprints, mail, note, picture, sketched_words, words
from mailflock.reading.attachments.pictures import picture_of
from mailflock.reading.layout import SPANS
from mailflock.reading.limits import MAX_PIXELS
from mailflock.reading.mime.parse import parse_mail
from reference.shapes import part_tokens

# A two-colour GIF, written out so that no encoder's choices can change it.
GIF = bytes.fromhex("47494638396102000200800000000000ffffff2c000000000200020000020344021005003b")
FULL = mail(
    f"{words(1, 40)}\n\n{words(2, 5)}",
    html=f'<p style="color:red">{words(1, 40)}</p><a href="https://www.shop.example/a/now">Привет 你好</a>',
    attachment=GIF,
    From="The Shop <news@mail.shop.example>",
    Message_ID="<123.abc@shop.example>",
)
GOLDEN_VIEWS = {
    "words": "a3307701",
    "phrases": "60e97552",
    "letters": "5e7f2d6d",
    "opening": "edf81ac0",
    "closing": "2e8a0497",
    "subject": "7d5fab52",
    "layout": "b384bd76",
    "tags": "2864f836",
    "styles": "4b410722",
    "header_order": "038b462c",
    "header_shapes": "2093256a",
    "mime_tree": "137f70ef",
    "mime_tree.heads": "b604910f",
    "link_domains": "a76b8475",
    "link_paths": "281c1cd0",
    "link_shapes": "c14c3c0d",
    "sender": "ba16c2eb",
    "sender_domain": "c600e79c",
    "sender_name": "0e85a20f",
    "attachments": "01f629f0",
    "picture_size": "e890f350",
    "file_shapes": "80d68d2d",
    "verbatim": "26dbddc3",
    "word_counts": "324d6212",
    "thumbnail": "8b365b9d",
    "detail": "3699c15b",
    "sizes": "43aa40c0",
    "flags": "148de9c5",
    "thread": "d361365a",
}
GOLDEN_KEYS = "b3f4f20dc40bbb08"


def test_views_and_keys_keep_their_hashes():
    """Stored fingerprints cannot be computed again. If this fails, add a view instead of changing one."""
    made = fingerprint(FULL)
    assert [name for name, span in SPANS.items() if not any(made.views[span])] == ["subject_tags", "enclosed"]
    digests = {name: hashlib.sha256(made.views[span]).hexdigest()[:8] for name, span in SPANS.items()}
    assert {name: digests[name] for name in digests if any(made.views[SPANS[name]])} == GOLDEN_VIEWS
    assert hashlib.sha256(made.packed_keys).hexdigest()[:16] == GOLDEN_KEYS


@pytest.mark.parametrize(
    "in_transit",
    [
        lambda raw: raw.replace(b"\n", b"\r\n"),
        lambda raw: b"From a@example.org Mon Mar  2 10:00:00 2026\n" + raw,
        lambda raw: b"\xef\xbb\xbf" + raw,
        lambda raw: raw.replace(b"Subject:", b"SUBJECT:").replace(b"Content-Type:", b"content-type:"),
        lambda raw: b"Return-Path: <x@example.org>\nReceived: from a by b\nX-Mailflock-Batch: x\n" + raw,
        lambda raw: raw.replace(b"Subject:", b"X-Spam-Flag: YES\nStatus: RO\nLines: 3\nSubject:"),
        lambda raw: raw + b"\n\n",
    ],
    ids=[
        "crlf",
        "mbox line",
        "byte-order mark",
        "header case",
        "trace headers",
        "store headers",
        "blank end",
    ],
)
@pytest.mark.parametrize("raw", [FULL, copy(1, 1)], ids=["multipart", "plain"])
def test_nothing_added_in_transit_changes_a_fingerprint(raw, in_transit):
    assert fingerprint(in_transit(raw)) == fingerprint(raw)


def test_a_fingerprint_does_not_depend_on_the_mails_read_with_it():
    mails = [b"Subject:\n\n", FULL, mail("a"), note(1), b"To: x\n\n", copy(1, 1)]
    assert fingerprints(mails) == list(map(fingerprint, mails))


@pytest.mark.parametrize(
    "disguised",
    [
        "CHEAP Offer",
        "ch\u200beap of\u00adfer",
        "сhеар оffеr",
        "ｃｈｅａｐ óffér",
        "cheap 123 offer a@b.example",
    ],
)
def test_disguises_and_details_fall_away(disguised):
    assert sketched_words(disguised) == sketched_words("cheap offer") != sketched_words("cheap order")


def test_scripts_without_spaces_are_cut_into_overlapping_words():
    assert sketched_words("包裹已到") == sketched_words("包裹 裹已 已到") != sketched_words("包裹 已到")


@pytest.mark.parametrize("kind", ["PNG", "GIF", "JPEG"])
def test_the_largest_picture_is_found_whatever_its_declared_type(kind):
    found = picture_of(largest := picture(1, kind=kind))
    assert (found.width, found.height, any(found.thumbnail)) == (240, 180, True)
    views = fingerprint(with_file(largest, "a", "text/x", attachment=GIF)).views
    assert views[SPANS["thumbnail"]] == found.thumbnail


@pytest.mark.parametrize(
    "content", [picture(1)[:100], picture(1, size=(MAX_PIXELS // 1000, 1001))], ids=["cut", "huge"]
)
def test_a_picture_that_is_broken_or_too_large_keeps_its_size_only(content):
    found = picture_of(content)
    assert (found.width > 0, any(found.thumbnail)) == (True, False)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_damaged_picture_is_read_as_far_as_it_goes(kind):
    whole = picture(1, kind=kind)
    first, second = (picture_of(each) for each in (whole, whole[: len(whole) * 3 // 4]))
    assert first.thumbnail[:6] == second.thumbnail[:6] != bytes(6)


def test_tags_count_as_they_are_written_but_without_their_links():
    def styles(html):
        return fingerprint(mail(html=html)).views[SPANS["styles"]]

    usual = styles('<p align="left"><a href="https://a.example/ann">Hi</a>')
    assert styles('<p align="left"><a href="https://b.example/bob">Bye</a>') == usual
    assert styles('<P align=left><a href="https://a.example/ann">Hi</a>') != usual


def test_the_form_of_a_parts_headers_counts_but_not_the_names_in_them():
    def heads(raw):
        return part_tokens(parse_mail(raw))["mime_tree.heads"]

    assert heads(FULL.replace(b'"file.bin"', b'"other.doc"')) == heads(FULL)
    assert heads(FULL.replace(b'"file.bin"', b"file.bin")) != heads(FULL)
