# mypy reads this in place of the compiled module. What is in C imports from the modules named here.

from collections.abc import Iterable, Sequence

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.features import Floats
from mailflock.engine.matching import Match
from mailflock.engine.model import Model, PackedMap
from mailflock.reading.attachments.files import File, Files
from mailflock.reading.blocks import LeftOut
from mailflock.reading.bounces import Returned
from mailflock.reading.fingerprint import Fingerprint, Marks
from mailflock.reading.mail import Mail
from mailflock.reading.reading import Sketch
from mailflock.reading.text.body import Body
from mailflock.reading.text.content import Remainder
from mailflock.store.change import Posting

# The two stages. Each is called once for an ordinary mail.

def read(
    mail: Mail, body: Body, files: Files, returned: Returned | None, left_out: LeftOut, /
) -> tuple[Sketch, Marks]:
    """Returns a mail's blocks and fingerprint, and its marks."""

def best_matches(model: Model, mail: Fingerprint, candidates: Sequence[LoadedBatch], /) -> list[Match]:
    """Returns the best of the batches, and then the others that have frozen mails."""

# Their parts, for rare mail, training and explanations.

def remainder_of(mail: Mail, body: Body, files: tuple[File, ...], left_out: LeftOut, /) -> Remainder: ...
def has_letters(text: str, /) -> bool: ...
def paragraph_key(text: str, /) -> bytes | None: ...
def domain_of(link: str, /) -> str:
    """Returns the registered domain of a link's host, which is empty if it has none."""

def pair_features(mail: Fingerprint, others: Sequence[Fingerprint], idf: Floats, /) -> bytearray: ...
def phi(feature_map: PackedMap, named: Floats, out: Floats, /) -> None: ...
def scores(model: Model, mail: Fingerprint, others: Sequence[Fingerprint], /) -> bytearray: ...

# Loops over raw mail's line ends, and over the index's keys and ids.

def blank_line_in(raw: bytes, start: int, end: int, /) -> int: ...
def with_bare_line_ends(raw: bytes, /) -> bytes: ...
def pieces_of(size: int, packed: bytes, /) -> list[bytes]: ...
def best_voted(postings: Iterable[bytes], most: int, least_share: float, /) -> list[bytes]: ...
def apply_postings(known: dict[bytes, bytes], postings: Iterable[Posting], /) -> None: ...
