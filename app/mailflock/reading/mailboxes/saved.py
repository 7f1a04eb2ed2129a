"""Takes one mail out of the file that a mail program saved it in."""

import re

from mailflock.errors import InputError
from mailflock.reading.attachments.sandbox import converted_msg
from mailflock.reading.mail import OLE, ZIP

# Apple Mail's .emlx has the mail's length on its first line, and the mail's flags after the mail.
_EMLX = re.compile(rb"(\d{1,10}) *+(?:\r?\n|\r)")
_NO_SINGLE_MAIL = {
    b"!BDN": "this is an Outlook data file (.pst or .ost). Turn it into mboxes with"
    " `readpst -o FOLDER FILE.pst`, from the package pst-utils, and give mailflock that folder",
    ZIP: "this is a zip file, and not one mail. Give the zip itself to `mailflock scan`, or unpack it",
}


def refuse_containers(head: bytes) -> None:
    if cause := _NO_SINGLE_MAIL.get(head[:4]):
        raise InputError(cause)


def as_mail(saved: bytes) -> bytes:
    refuse_containers(saved)
    if saved.startswith(OLE):
        if not (raw := converted_msg(saved)):
            raise InputError("this is a damaged Outlook .msg file, or another Office file")
        return raw
    if length := _EMLX.match(saved):
        end = length.end() + int(length[1])
        # A copy whose line ends were changed has another length.
        flags = saved.rfind(b"<?xml", length.end()) if saved.rstrip().endswith(b"</plist>") else -1
        return saved[length.end() : flags if flags > 0 else end]
    return saved
