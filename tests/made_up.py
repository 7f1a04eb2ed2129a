"""Invented mail: copies of a template, and notes that belong with nothing."""

import io
import random
from email.message import EmailMessage
from functools import cache

from PIL import Image

from mailflock.kernel import native
from mailflock.reading.attachments.files import files_in, with_all_opened
from mailflock.reading.blocks import LeftOut
from mailflock.reading.layout import SPANS
from mailflock.reading.limits import MAX_MAIL_BYTES
from mailflock.reading.mime.parse import parse_mail
from mailflock.reading.reading import read
from mailflock.reading.text.body import body_of, without_armour
from mailflock.reading.text.stand_ins import with_a_stand_in, with_enclosed

CALL = "Call +1 808 555 0142"
_SYLLABLES = [consonant + vowel for consonant in "bdfgkmnprstvz" for vowel in "aeou"]


@cache
def words(seed, count):
    chance = random.Random(seed)
    return " ".join("".join(chance.choices(_SYLLABLES, k=chance.randint(2, 4))) for _ in range(count))


def mail(text="Hello", *, html=None, attachment=None, cte=None, charset="utf-8", **headers):
    message = EmailMessage()
    for name, value in (
        {"From": "a@example.org", "To": "b@example.net", "Subject": "Hello"} | headers
    ).items():
        message[name.replace("_", "-")] = value
    message.set_content(text, cte=cte, charset=charset)
    if html:
        message.add_alternative(html, subtype="html", cte=cte, charset=charset)
    if attachment:
        message.add_attachment(attachment, "application", "octet-stream", filename="file.bin")
    for depth, part in enumerate(message.walk()):
        if part.is_multipart():
            part.set_boundary(f"part-{depth}")
    return message.as_bytes()


@cache
def copy(template, number, **headers):
    """Mails of one template differ in their greeting, a number and a link."""
    name, site = words(f"name {number}", 1), words(f"site {template}", 1)
    paragraphs = [words(f"{template} {line}", 12 + line) for line in range(6)]
    text = "\n\n".join([f"Dear {name},", *paragraphs, f"Order {number}: https://{site}.example/o/{name}"])
    usual = {
        "From": f"offers@{site}.example",
        "To": f"{name}@example.net",
        "Subject": f"{words(f'subject {template}', 4)} {number}",
        "Message_ID": f"<{template}.{number}@{site}.example>",
    }
    return mail(text, **usual | headers)


def notice(number, line=""):
    """A service's notice, in which a customer can put one line."""
    text = f"{words('notice', 60)}\n\n{line}\n\n{words('footer', 40)}\n\nhttps://pay.example/i/{number}"
    headers = {"From": "billing@pay.example", "Message_ID": f"<{number}@pay.example>"}
    return mail(text, Subject=f"Your invoice {number}", To=f"user{number}@example.net", **headers)


@cache
def note(number, **headers):
    chance = random.Random(number)
    lines = [words(f"note {number} {line}", chance.randint(3, 11)) for line in range(chance.randint(2, 12))]
    name, site, subject = words(f"writer {number}", 3).split()
    usual = {
        "From": f"{name}@{site}.example",
        "Subject": subject,
        "Message_ID": f"<note.{number}@example.org>",
    }
    return mail("\n".join(lines), **usual | headers)


def picture(seed, noise=0, size=(240, 180), kind="PNG"):
    blocks = Image.frombytes("L", (8, 6), random.Random(seed).randbytes(48))
    image, chance = blocks.resize(size, Image.Resampling.NEAREST), random.Random(noise)
    for _ in range(20 if noise else 0):
        image.putpixel((chance.randrange(size[0]), chance.randrange(size[1])), chance.randrange(256))
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()


def mbox(mails):
    return b"".join(b"From sender@example.org Mon Mar  2 10:00:00 2026\n%b\n" % raw for raw in mails)


def fingerprints(raws):
    return list(map(fingerprint, raws))


def fingerprint(raw):
    reading = read(raw, MAX_MAIL_BYTES)
    reading.open_files()
    return reading.sketch().fingerprint


def sketched_words(text):
    views = fingerprint(mail(text)).views
    return views[SPANS["words"]] + views[SPANS["phrases"]]


def partition(batches):
    """Numbers batches in order of first appearance, so that two runs can be compared."""
    numbers = {}
    return [numbers.setdefault(batch, len(numbers)) for batch in batches]


def content_of(raw):
    parsed = parse_mail(raw)
    body, armoured = without_armour(body_of(parsed))
    files = files_in([*parsed.attachments, *armoured, *body.drawn])
    files = with_all_opened(files) if files.unopened else files
    found = native.remainder_of(parsed, body, files.without_codes, LeftOut())
    if not native.has_letters(found.content.text):
        found = with_a_stand_in(parsed, body, files.without_codes, files.content, found, LeftOut())
    return with_enclosed(found, files.content).content
