"""A mail is read once, however often it is sketched, and a file once, however many mails carry it."""

import gc
import subprocess
import sys
import threading
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from random import Random

import pytest
import turbohtml

from attached import KINDS, with_file
from made_up import copy, mail, picture, words
from mailflock.errors import InputError, TooLargeError
from mailflock.reading import limits
from mailflock.reading.attachments import pictures, sandbox
from mailflock.reading.attachments.cache import Cache
from mailflock.reading.blocks import LeftOut, kind_of, paragraph_block
from mailflock.reading.layout import SPANS
from mailflock.reading.mime import parts
from mailflock.reading.reading import read

BANNER = "External mail: trust no link or attachment unless you know the sender."
FORWARD = "From: Desk <desk@example.org>\nDate: Monday\nSubject: Notice\n\nThe notice itself"


def links_of(reading):
    return tuple(each[5:] for each in reading.marks.values if each.startswith("link:"))


def reading_of(raw):
    return read(raw, limits.MAX_MAIL_BYTES)


@pytest.fixture
def new_pdf(request):
    """Gives a file that no other test has left in the cache."""
    return KINDS["a.pdf"](words(request.node.name, 40), "https://lure.example/")


@pytest.fixture
def calls(monkeypatch):
    counts = Counter()

    def count(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args, **how: counts.update([name]) or real(*args, **how))

    count(parts, "parse_email_tree")
    count(turbohtml, "parse")
    count(sandbox, "open_file")
    count(pictures, "_decoded")
    return counts


def test_each_parser_sees_a_mail_once_whatever_is_left_out(calls, new_pdf):
    html = f'<p>{BANNER}</p><div class="gmail_quote">{words(1, 30)}</div>'
    reading = reading_of(with_file(new_pdf, "a.pdf", html=html, attachment=picture(1, size=(240, 90))))
    reading.sketch()
    reading.open_files()
    reading.open_files()
    assert reading.sketch().opening == words(1, 30)
    keys = frozenset(block.key for block in reading.sketch().blocks)
    for left_out in (LeftOut(keys), LeftOut(quoted=keys), LeftOut(struck=keys), LeftOut(nothing=True)):
        reading.sketch(left_out)
    reading.forwarded()
    assert calls == {"parse_email_tree": 1, "parse": 1, "open_file": 1, "_decoded": 1}


def test_a_file_is_a_plain_one_until_it_is_opened_and_when_nothing_is_left_out(new_pdf):
    reading = reading_of(with_file(new_pdf, "a.pdf"))
    before = reading.sketch()
    assert (reading.has_unopened_files, links_of(reading)) == (True, ())
    reading.open_files()
    assert (reading.has_unopened_files, links_of(reading)) == (False, ("lure.example",))
    assert reading.sketch(LeftOut(nothing=True)) == before
    assert reading.files == (sha256(new_pdf).digest(),)


def test_mails_that_come_at_once_with_one_file_have_it_opened_once(calls, new_pdf):
    readings = [reading_of(with_file(new_pdf, f"{number}.pdf")) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda reading: reading.open_files(), readings))
    later = reading_of(with_file(new_pdf, "later.pdf"))
    assert (calls["open_file"], later.has_unopened_files) == (1, False)
    assert {links_of(each) for each in (*readings, later)} == {("lure.example",)}


def test_one_file_in_two_charsets_is_read_in_each():
    raw = with_file("Привет".encode("koi8-r"), "a.txt", "text/plain")
    labelled = [
        raw.replace(b"text/plain\n", b"text/plain; charset=%b\n" % each) for each in (b"koi8-r", b"l1")
    ]
    texts = []
    for reading in map(reading_of, labelled):
        reading.open_files()
        texts.append(reading.sketch().opening)
    assert texts == ["Привет", "ðÒÉ×ÅÔ"]


def test_a_file_is_tried_again_if_the_sandbox_could_not_start(monkeypatch, new_pdf):
    raw = with_file(new_pdf, "a.pdf")
    sandbox.end_sandboxes()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", "/no/such/python")
        (first := reading_of(raw)).open_files()
    (second := reading_of(raw)).open_files()
    assert (first.has_unopened_files, links_of(first)) == (False, ())
    assert links_of(second) == ("lure.example",)


def test_a_damaged_file_is_not_tried_again(calls):
    for _ in range(2):
        reading_of(with_file(b"PK\x03\x04 is damaged", "a.zip")).open_files()
    assert calls["open_file"] == 1


def test_a_large_picture_is_decoded_late_and_once(calls):
    raw = mail(attachment=picture("large", size=(2000, 600)))
    reading = reading_of(raw)
    assert reading.has_unopened_files
    assert not any(reading.sketch().fingerprint.views[SPANS["thumbnail"]])
    reading.open_files()
    assert any(reading.sketch().fingerprint.views[SPANS["thumbnail"]])
    assert (reading_of(raw).sketch(), calls["_decoded"]) == (reading.sketch(), 1)


def test_without_a_common_logo_the_next_picture_counts_and_is_already_decoded(calls):
    logo, photo = picture(1, size=(900, 300)), picture(2, size=(90, 30))
    reading = reading_of(with_file(logo, "logo.png", "image/png", attachment=photo))
    (key,) = [block.key for block in reading.sketch().blocks if kind_of(block.key) == "picture"]
    thumbnail = reading.sketch(LeftOut({key})).fingerprint.views[SPANS["thumbnail"]]
    assert (calls["_decoded"], thumbnail) == (2, pictures.picture_of(photo).thumbnail)


def test_a_sketch_is_remembered_by_which_of_the_mails_own_blocks_are_common():
    whole = (reading := reading_of(copy(1, 1))).sketch()
    assert reading.sketch(LeftOut(frozenset([b"other"]))) is whole
    assert reading.sketch(LeftOut(frozenset([b"other", key := whole.blocks[1].key]))).common_blocks == {key}
    assert reading.sketch() is whole


def test_a_warning_is_no_text_of_its_own_and_counts_only_if_struck_or_nothing_is_left_out():
    reading, key = reading_of(mail(BANNER)), paragraph_block(BANNER).key
    assert (reading.has_own_text, reading_of(mail(f"{BANNER}\n\nHello")).has_own_text) == (False, True)
    ways = (LeftOut(), LeftOut(struck={key}), LeftOut({key}, nothing=True))
    assert [reading.sketch(each).opening for each in ways] == ["", BANNER, BANNER]


def test_a_sketch_does_not_wait_for_files_that_are_being_opened(monkeypatch, new_pdf):
    reading, began, may_end = reading_of(with_file(new_pdf, "a.pdf")), threading.Event(), threading.Event()
    real, before = sandbox.open_file, reading_of(with_file(new_pdf, "a.pdf")).sketch().opening
    monkeypatch.setattr(sandbox, "open_file", lambda file: began.set() or (may_end.wait(10) and real(file)))
    with ThreadPoolExecutor() as pool:
        opening = pool.submit(reading.open_files)
        assert began.wait(10)
        assert (reading.sketch().opening, opening.done()) == (before, False)
        may_end.set()
    assert links_of(reading) == ("lure.example",)


@pytest.mark.parametrize(("text", "is_kept"), [("Here it is.", False), (FORWARD, True)])
def test_opening_lets_go_of_the_files_unless_a_forward_needs_them(text, is_kept):
    raw = with_file(b"PK\x03\x04" + Random(text).randbytes(2_000_000), "a.zip", text=text)
    reading_of(mail(text)).sketch()
    tracemalloc.start()
    reading = reading_of(raw)
    reading.sketch()
    reading.open_files()
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert (held > 2_000_000, len(reading.forwarded()[1] or b"") > 2_000_000) == (is_kept, is_kept)


def test_the_cache_forgets_what_was_used_longest_ago():
    cache = Cache(4, len)
    for key in "abac":
        cache.get_or_make(key, lambda: b"xx")
    assert list(map(cache.get, "abc")) == [b"xx", None, b"xx"]


def test_a_mail_past_the_limit_is_refused_and_a_parsers_fault_is_an_input_error(monkeypatch):
    with pytest.raises(TooLargeError):
        read(mail(), 10)
    monkeypatch.setattr(turbohtml, "parse", None)
    with pytest.raises(InputError, match="the mail could not be read: TypeError"):
        reading_of(mail(html="<p>Hello"))


def test_what_commands_and_settings_import_loads_nothing_heavy():
    light = "fingerprint layout blocks limits envelope identity links text.words mime.parse mailboxes.files"
    program = f"""
import importlib, sys
for name in {light.split()}:
    importlib.import_module("mailflock.reading." + name)
assert not {{"numpy", "PIL", "turbohtml"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
