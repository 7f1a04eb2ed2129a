"""Says where each view sits in a fingerprint's bytes, and which index keys are made from the views.

Bodies are not stored, so a stored fingerprint can never be computed again. Once released, this
layout is append-only: a changed view gets a new name at the end, and an older, shorter fingerprint
reads as zeros there. All zeros always means "absent".
"""

from dataclasses import dataclass
from itertools import accumulate


@dataclass(frozen=True, slots=True)
class View:
    name: str
    """It has a dot if it refines another view. Training and explanations take the two as one."""
    size: int
    """This counts bytes, and a sketch has one slot in each. A sketch's size is a multiple of four."""
    gram: int = 1
    """A sketch takes this many neighbouring tokens as one. It is 0 for a view that is no sketch."""


@dataclass(frozen=True, slots=True)
class Band:
    """Makes an index key of the `width` least hashes in one of `parts` equal shares of some views' slots.

    Mails with a Jaccard similarity J there share the key with a probability of about J ** width.
    """

    views: str
    width: int
    part: int = 0
    parts: int = 1


VIEWS = (
    View("words", 48),
    View("phrases", 64, gram=3),
    View("letters", 48, gram=6),
    View("opening", 24, gram=2),
    View("closing", 24, gram=2),
    View("subject", 24, gram=4),
    View("layout", 24, gram=3),
    View("tags", 48, gram=3),
    View("styles", 32),
    View("header_order", 16, gram=2),
    View("header_shapes", 16),
    View("mime_tree", 8),
    View("mime_tree.heads", 16),
    View("link_domains", 8),
    View("link_paths", 16),
    View("link_shapes", 8),
    View("sender", 4),
    View("sender_domain", 4),
    View("sender_name", 4),
    View("attachments", 8),
    View("picture_size", 4),
    View("file_shapes", 16),
    View("verbatim", 4),
    View("word_counts", 48, gram=0),
    View("thumbnail", 36, gram=0),
    View("detail", 64, gram=0),
    View("sizes", 11, gram=0),
    View("flags", 1, gram=0),
    View("subject_tags", 1, gram=0),
    View("thread", 4),
    View("enclosed", 24, gram=2),
)
SKETCHES = tuple(view for view in VIEWS if view.gram)

BANDS = (
    *(Band("phrases", 1, part, parts=3) for part in range(3)),
    Band("words", 3),
    Band("letters", 1),
    Band("opening", 2),
    Band("subject", 4),
    Band("layout", 6),
    Band("tags", 2, part=0, parts=2),
    Band("tags", 8, part=1, parts=2),
    Band("styles", 4),
    Band("header_order mime_tree", 24),
    Band("link_domains", 1),
    Band("link_paths", 2),
    Band("sender_domain", 1),
    Band("attachments", 1),
    Band("picture_size", 1),
    Band("enclosed", 2),
)

# With 16 million keys in a window, 1 look-up in 70,000 finds a stranger, who is scored and dropped.
KEY_BYTES = 5

# One byte each in the "sizes" view, on a log scale with this many steps to a doubling.
SIZES = (
    *("words", "lines", "tags", "links", "subject", "attachments", "inline_pictures"),
    *("picture_width", "picture_height", "picture_bytes", "brand"),
)
STEPS_PER_DOUBLING = 12
# One bit each in the "flags" view.
FLAGS = ("in_thread", "reply_subject", "quotes", "list_mail", "html", "plain", "picture", "patch")

_ENDS = list(accumulate(view.size for view in VIEWS))
SPANS = {view.name: slice(end - view.size, end) for view, end in zip(VIEWS, _ENDS, strict=True)}
FINGERPRINT_BYTES = _ENDS[-1]
PLACES = {view.name: (SPANS[view.name].start, view.size, view.gram) for view in VIEWS}
