"""What one feature says that two mails have in common, in words."""

import math
from collections.abc import Mapping

_SKETCHES = {
    "words": "the words",
    "phrases": "phrases",
    "letters": "runs of letters",
    "opening": "the opening",
    "closing": "the closing",
    "subject": "the subject's letters",
    "layout": "the shapes of lines",
    "tags": "the order of tags",
    "styles": "how tags are written",
    "header_order": "the order of headers",
    "header_shapes": "the form of headers",
    "mime_tree": "the kinds of parts",
    "mime_tree.heads": "the parts' headers",
    "link_domains": "the domains",
    "link_paths": "the links' paths",
    "link_shapes": "the links' shapes",
    "sender": "the address",
    "sender_domain": "the domain",
    "sender_name": "the name",
    "attachments": "the files",
    "picture_size": "width and height",
    "file_shapes": "the form of the files",
    "enclosed": "their text and links",
    "thread": "the mail that began it",
}
_SIZES = {
    "words": "number of words",
    "lines": "number of lines",
    "tags": "number of tags",
    "links": "number of links",
    "subject": "length",
    "attachments": "number of files",
    "inline_pictures": "number of inline pictures",
    "picture_width": "width",
    "picture_height": "height",
    "picture_bytes": "file size",
}
_OTHERS = {
    "brand": "each names its own domain",
    "thumbnail": "some likeness in light and dark areas",
    "detail": "some likeness in detail",
}
ALIKE = 0.35
"""The least Jaccard similarity that is more than a small overlap."""


def agreement_in(feature: str, values: Mapping[str, float]) -> str:
    """Returns in words what the two mails share, for a feature that is above 0."""
    view, _, measure = feature.rpartition(".")
    if view in _OTHERS:
        return _OTHERS[view]
    if measure == "ratio":
        size, ratio = _SIZES.get(view, "size"), values[feature]
        if ratio < 0.7:
            return f"{size} within a factor of {math.ceil(1 / ratio)}"
        return f"the same {size}" if ratio >= 0.98 else f"a similar {size}"
    degree = "alike" if values.get(f"{view}.jaccard", 0) >= ALIKE else "a small overlap"
    return f"{degree} in {_SKETCHES.get(view, 'this')}"
