"""What an attachment says is read, and a hostile one costs nothing but itself."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random

import msgspec
import psutil
import pytest
from PIL import Image, ImageOps

from attached import KINDS, enveloped, invite, tar, with_file
from benchmarks import files
from benchmarks.hostile_mails import HOSTILE_FILES
from made_up import content_of, mail, partition, picture, words
from mailflock.detector import Detector
from mailflock.learning.synthetic.gateway import Gateway
from mailflock.reading.attachments import sandbox
from mailflock.reading.limits import MAX_FILE_BYTES
from mailflock.reading.mail import Attachment
from mailflock.settings.loading import Settings

TEXT, LINK = words("lure", 40), "https://lure.example/sign/in"
PDF = Attachment("", "a.pdf", KINDS["a.pdf"](TEXT, LINK))


def batches(raws):
    with Detector(Settings(store="memory")) as detector:
        return partition(detector.submit(raw).batch_id for raw in raws)


def forged(number):
    name, site, *subject = words(f"forged {number}", 5).split()
    return {"From": f"{name}@{site}.example", "Subject": " ".join(subject)}


@pytest.mark.parametrize("name", KINDS)
def test_the_text_and_link_of_a_file_stand_in_for_an_empty_body(name):
    content = content_of(with_file(KINDS[name](TEXT, LINK), name))
    assert (content.text.split(), content.links) == (TEXT.split(), [LINK])


@pytest.mark.parametrize("name", KINDS)
def test_two_lures_in_files_made_for_each_recipient_are_two_batches(name):
    def lure(number):
        text = f"{words(f'name {number}', 1)} {words(f'lure {number % 2}', 45)}"
        return with_file(
            KINDS[name](text, f"https://site{number % 2}.example/{number}"), name, **forged(number)
        )

    assert batches(map(lure, range(8))) == [0, 1] * 4


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.ics"])
def test_a_file_is_known_by_its_bytes_whatever_its_name_and_type(name):
    assert content_of(with_file(KINDS[name](TEXT, LINK), "a.txt", "text/plain")).links == [LINK]


def test_a_banner_does_not_make_a_body_of_an_empty_one():
    banner = Gateway(
        banner=("External mail: trust no link or attachment unless you know the sender.",), footer=()
    )
    with_banner = content_of(banner.passed(with_file(PDF.content, "a.pdf")))
    assert with_banner.text.split() == TEXT.split()


def test_under_a_note_a_file_is_only_enclosed():
    content = content_of(with_file(PDF.content, "a.pdf", text="Here it is."))
    assert (content.text, content.links) == ("Here it is.", [])
    assert content.enclosed.split() == [*TEXT.split(), "lure.example"]


def test_people_who_pass_on_one_file_stay_apart_and_without_a_note_it_is_a_batch():
    noted = [with_file(PDF.content, "a.pdf", text=words(each, 12), **forged(each)) for each in range(6)]
    assert batches(noted) == list(range(6))
    bare = [
        with_file(Random(each % 2).randbytes(500), f"{words(each, 1)}.bin", **forged(each))
        for each in range(8)
    ]
    assert batches(bare) == [0, 1] * 4


@pytest.mark.parametrize(
    ("name", "pack"), [("a.zip", lambda names: files.zipped(dict.fromkeys(names, b"x"))), ("a.tgz", tar)]
)
def test_an_archive_says_its_names_but_those_of_photos(name, pack):
    content = content_of(with_file(pack(["Invoice.pdf.js", "IMG_0001.JPG", "read me.txt"]), name))
    assert content.text == "Invoice.pdf.js\nread me.txt"


def test_an_answer_to_an_invite_says_nothing():
    assert content_of(with_file(invite(TEXT, LINK, "REPLY"), "a.ics")).text == ""


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF"])
@pytest.mark.parametrize("scale", [2, 5, 12])
def test_a_qr_code_is_its_link_and_no_picture(kind, scale):
    code = files.saved(ImageOps.colorize(files.code(LINK, scale), "navy", "white"), kind)
    content = content_of(with_file(code, "code", f"image/{kind.lower()}", text="Scan this."))
    assert (content.links, content.attachments) == ([LINK], ())


def test_a_flyer_with_a_code_keeps_its_picture_and_a_code_beside_a_larger_picture_is_found():
    (flyer := Image.new("L", (500, 600), 255)).paste(files.code(LINK, 6), (150, 300))
    content = content_of(with_file(files.saved(flyer), "flyer.png", "image/png", text="See this."))
    assert (content.links, len(content.attachments)) == ([LINK], 1)
    both = with_file(
        files.saved(files.code(LINK, 3)), "code.png", "image/png", attachment=picture(1, 1, (900, 600))
    )
    assert content_of(both).links == [LINK]


@pytest.mark.parametrize("form", ["S/MIME", "inline PGP"])
def test_encrypted_mail_stays_alone_but_for_an_exact_copy(form):
    def sealed(number):
        if form == "S/MIME":
            return with_file(enveloped(Random(number).randbytes(320)), "smime.p7m", "application/pkcs7-mime")
        return mail(
            f"-----BEGIN PGP MESSAGE-----\n\n{Random(number).randbytes(30).hex()}\n-----END PGP MESSAGE-----"
        )

    assert batches(map(sealed, [0, 1, 2, 3, 4, 5, 2])) == [0, 1, 2, 3, 4, 5, 2]


@pytest.mark.parametrize(
    "content",
    [PDF.content[:40], b"PK\x03\x04 no zip", PDF.content + bytes(MAX_FILE_BYTES)],
    ids=["cut", "no zip", "too large"],
)
def test_a_damaged_or_oversized_file_is_a_plain_one(content):
    found = content_of(with_file(content, "a.pdf"))
    assert (found.text, found.enclosed, len(found.attachments)) == ("", "", 1)


@pytest.mark.parametrize("name", HOSTILE_FILES)
def test_a_hostile_file_gets_its_mail_a_batch_and_the_next_file_is_read(name):
    assert batches([HOSTILE_FILES[name](1)]) == [0]
    assert content_of(with_file(PDF.content, "a.pdf")).links == [LINK]


@pytest.mark.parametrize("fault", [signal.SIGSEGV, signal.SIGSTOP], ids=["crash", "hang"])
def test_a_parser_that_crashes_or_hangs_costs_only_that_file(fault):
    sandbox.end_sandboxes()
    assert sandbox.open_file(PDF)
    (process,) = [each for each in psutil.Process().children() if "serving" in each.cmdline()[-1]]
    process.suspend()
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(sandbox.open_file, PDF)
        while sandbox._idle:
            os.sched_yield()
        assert msgspec.msgpack.decode(sandbox.open_file(PDF))["links"] == [LINK]
        process.send_signal(fault)
        if fault == signal.SIGSEGV:
            process.resume()
        assert stuck.result() is None
    assert not process.is_running()


def test_mail_without_such_files_loads_no_reader_and_starts_no_process():
    program = f"""
import sys, psutil, mailflock
mailflock.Detector(mailflock.Settings(store="memory")).submit({mail(attachment=picture(1, size=(240, 90)))!r})
assert not psutil.Process().children()
assert not {{"pypdfium2", "zxingcpp", "icalendar", "olefile", "asn1crypto"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
