"""Reads opaque S/MIME, which has the whole mail inside its signature. The signature is not checked."""

from asn1crypto.cms import ContentInfo

from mailflock.reading.attachments.readers import FileContent, read_inner
from mailflock.reading.mail import Attachment


def read_signed(file: Attachment, depth: int) -> FileContent:
    inner = ContentInfo.load(file.content)["content"]["encap_content_info"]["content"].native
    # A signed file, such as offer.pdf.p7m, keeps its name. A signed body may have no header at all.
    if "." in (name := file.filename.rpartition(".")[0]):
        return read_inner([Attachment("", name, inner)], depth)
    is_headed = inner[:100].lower().startswith((b"content-", b"mime-"))
    return read_inner([Attachment("message/rfc822" if is_headed else "text/plain", "", inner)], depth)
