"""Hiding views from a trained model, to see how much it needs them.

Training again without them would take several times as long, and would show a smaller loss.
"""

from dataclasses import replace

from mailflock.learning.labelled.streams import LabelledMail, LabelledStream
from mailflock.reading.layout import SPANS

# Views that say much the same stand in for one another, so they are hidden together.
GROUPS = {
    "Text": ("words", "phrases", "letters", "opening", "closing", "word_counts"),
    "Subject": ("subject", "subject_tags"),
    "Markup and layout": ("layout", "tags", "styles"),
    "Headers": ("header_order", "header_shapes", "mime_tree", "mime_tree.heads", "thread"),
    "Links": ("link_domains", "link_paths", "link_shapes"),
    "Sender": ("sender", "sender_domain", "sender_name"),
    "Files and pictures": ("attachments", "enclosed", "picture_size", "file_shapes", "thumbnail", "detail"),
}


def without(views: tuple[str, ...], mails: LabelledStream) -> LabelledStream:
    """Returns the mails with these views absent. The index keys stay, so only the scores lose them."""
    return [_without(views, mail) for mail in mails]


def _without(views: tuple[str, ...], mail: LabelledMail) -> LabelledMail:
    kept = bytearray(mail.fingerprint.views)
    for view in views:
        kept[SPANS[view]] = bytes(len(kept[SPANS[view]]))
    subject = "" if "subject" in views else mail.fingerprint.subject
    return replace(mail, fingerprint=mail.fingerprint._replace(views=bytes(kept), subject=subject))
