"""Invented mail with attachments, and mail as programs save it."""

import email.policy
import io
import struct
import tarfile
from email.message import EmailMessage

import compressed_rtf
from asn1crypto import cms

from benchmarks import files
from compound_file import compound_file
from made_up import mail


def with_file(content, name, content_type="application/octet-stream", text="", **headers):
    message = email.message_from_bytes(mail(text, **headers), EmailMessage, policy=email.policy.default)
    message.add_attachment(content, *content_type.split("/"), filename=name)
    return message.as_bytes()


def doc(text):
    """One piece of narrow text, and one of wide."""
    narrow, wide, start = text[:10].encode("cp1252"), text[10:].encode("utf-16-le"), 0x800
    table = struct.pack("<BI3I2xI2x2xI2x", 2, 28, 0, 10, len(text), 2 * start | 1 << 30, start + 10)
    return compound_file({"WordDocument": bytes(start) + narrow + wide, "0Table": table})


def packed_property(name, kind, value):
    return struct.pack("<HHII", kind, name, 1, len(value)) + value + bytes(-len(value) % 4)


def winmail(name, value):
    """With a named property before the one that matters."""
    named = struct.pack("<HH16xII8s", 0x40, 0x8001, 1, 6, "ab\0".encode("utf-16-le")) + bytes(8)
    return files.tnef({0x9003: struct.pack("<I", 2) + named + packed_property(name, 0x102, value)})


def html_in_rtf(text, link):
    only_rtf = r"\htmlrtf {\field ignored}\htmlrtf0 "
    tags = rf'{{\*\htmltag84 <a href="{link}">}}{only_rtf}{text}{{\*\htmltag92 </a>}}'
    return compressed_rtf.compress(
        rf"{{\rtf1\ansi\ansicpg1252\fromhtml1 {{\fonttbl{{\f0 Arial;}}}}{tags}}}".encode()
    )


def signed(inner):
    content = {"content_type": "data", "content": inner}
    data = {"version": "v1", "digest_algorithms": [], "encap_content_info": content, "signer_infos": []}
    return cms.ContentInfo({"content_type": "signed_data", "content": data}).dump()


def enveloped(secret):
    cipher = {"algorithm": "aes128_cbc", "parameters": bytes(16)}
    content = {"content_type": "data", "content_encryption_algorithm": cipher, "encrypted_content": secret}
    data = {"version": "v0", "recipient_infos": [], "encrypted_content_info": content}
    return cms.ContentInfo({"content_type": "enveloped_data", "content": data}).dump()


def invite(text, link, method="REQUEST"):
    lines = [
        "BEGIN:VCALENDAR",
        f"METHOD:{method}",
        "BEGIN:VEVENT",
        f"DESCRIPTION:{text[:50]}",
        f" {text[50:]}",
    ]
    return "\r\n".join([*lines, f"URL:{link}", "END:VEVENT", "END:VCALENDAR", ""]).encode()


def tar(names):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        for name in names:
            archive.addfile(tarfile.TarInfo(name))
    return file.getvalue()


# Each makes a file that has the text and the link.
KINDS = {
    "a.html": lambda text, link: f'<p>{text}</p><a href="{link}"></a>'.encode(),
    "a.svg": lambda text, link: f'<svg><a href="{link}"><text>{text}</text></a></svg>'.encode(),
    "a.txt": lambda text, link: f"{text} {link}".encode("utf-16"),
    "a.pdf": lambda text, link: files.pdf(files.typed(text), link),
    "code.pdf": lambda text, link: files.pdf(files.typed(text) + files.drawn_code(link)),
    "a.docx": lambda text, link: files.docx(f"<w:p><w:t>{text[:9]}</w:t><w:t>{text[9:]}</w:t></w:p>", link),
    "code.docx": lambda text, link: files.docx(f"<w:t>{text}</w:t>", picture=files.saved(files.code(link))),
    "a.doc": lambda text, link: doc(f'{text}\x13 HYPERLINK "{link}" \x14\x15\r'),
    "a.rtf": lambda text, link: rf"{{\rtf1\ansi {{\b {text}}} {link}}}".encode(),
    "a.ics": invite,
    "html.dat": lambda text, link: winmail(0x1013, KINDS["a.html"](text, link)),
    "rtf.dat": lambda text, link: winmail(0x1009, html_in_rtf(text, link)),
    "file.dat": lambda text, link: files.tnef({0x8010: b"A.PDF\0", 0x800F: KINDS["a.pdf"](text, link)}),
    "smime.p7m": lambda text, link: signed(f"Content-Type: text/plain\n\n{text} {link}".encode()),
    "a.eml": lambda text, link: with_file(KINDS["a.pdf"](text, link), "inner.pdf"),
    "a.msg": lambda text, link: msg(mail(f"{text} {link}")),
}


def msg(raw, *, was_received=True):
    """As Outlook saves a mail."""
    parsed = email.message_from_bytes(raw, policy=email.policy.default)

    def texts(values):
        return {f"__substg1.0_{name:04X}001F": value.encode("utf-16-le") for name, value in values.items()}

    plain, page = (parsed.get_body([kind]) for kind in ("plain", "html"))
    tree = texts({0x37: parsed["subject"], 0x5D01: parsed["from"], 0x1000: plain.get_content()})
    tree |= texts({0x7D: raw.partition(b"\n\n")[0].decode().replace("\n", "\r\n")} if was_received else {})
    tree |= {"__substg1.0_10130102": page.get_content().encode()} if page else {}
    tree["__properties_version1.0"] = bytes(32) + struct.pack("<HH4xQ", 3, 0x3FDE, 65001)
    for number, file in enumerate(parsed.iter_attachments()):
        named = texts({0x3707: file.get_filename(), 0x370E: file.get_content_type()})
        tree[f"__attach_version1.0_#{number:08X}"] = named | {"__substg1.0_37010102": file.get_content()}
    return compound_file(tree)


def emlx(raw):
    return b"%-10d\n%b" % (len(raw), raw) + b'<?xml version="1.0"?>\n<plist><dict/></plist>\n'
