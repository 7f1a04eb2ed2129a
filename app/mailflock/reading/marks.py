"""Says what counts as a mark. `kernel/marks.c` finds a mail's marks, and asks here about what may be one."""

import re
import unicodedata
from functools import lru_cache
from operator import attrgetter
from typing import Literal

from mailflock.reading.attachments.files import Files
from mailflock.reading.digests import concealed
from mailflock.reading.masking import masked

Kind = Literal["link", "page", "phone", "address", "reply", "account", "file", "picture", "returned"]

# Until files this small are opened, their words read as missing. Larger ones are not worth the wait.
_ALWAYS_OPENED_BYTES = 1024 * 1024

# Anyone can have a page at these hosts, so the page and not the domain says whose it is.
SHARED_HOST = re.compile(
    r"(?:docs|drive|forms?|sites|storage|script|s3)\.|.*\.(?:sharepoint|typeform|myshopify|weebly)\.com$"
    r"|(?:bit\.ly|cutt\.ly|ow\.ly|is\.gd|goo\.gl|t\.co|t\.me|wa\.me|tinyurl\.com|telegra\.ph|1drv\.ms)$"
)
_INVISIBLE = re.compile("[\xad\u200b-\u200f\u2060-\u2064\ufeff]")
_NO_PHONE = re.compile(
    r"\d++$|\D*+(?>\d\D*+){0,2}+$|(?:\d{1,3}\.){3}"
    r"|.*?(?:\d{4}[-/.]\d\d?[-/.]\d\d?\b|\b\d\d?[-/.]\d\d?[-/.]\d{4})"
)
_AS_DIGITS, _NO_DIGIT = str.maketrans("OolI", "0011"), re.compile(r"\D")
# An IBAN, or the address of a Bitcoin, Ethereum or Tron wallet.
_ACCOUNT = re.compile(
    r"[A-Z013b](?<!\w.)(?:(?<=[A-Z])[A-Z]\d\d(?> ?[A-Z\d]{4}){3,7}+(?: ?[A-Z\d]{1,3})?"
    r"|(?<=b)c1[a-z\d]{25,60}+|(?<=0)x[a-fA-F\d]{40}|(?<=[13T])[a-km-zA-HJ-NP-Z1-9]{25,34}+)\b"
)


def normalised(text: str) -> str:
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))


@lru_cache(maxsize=1024)
def phone_in(number: str) -> str:
    """Returns the mark of a run of digits and their look-alikes, which is empty if it is no phone number."""
    if (
        _NO_PHONE.match(number)
        or not 9 <= len(digits := _NO_DIGIT.sub("", number.translate(_AS_DIGITS))) <= 15
    ):
        return ""
    return digits[-10:] if masked(number) == number else concealed(digits[-10:])


def accounts_in(text: str) -> list[str]:
    return [concealed(each.replace(" ", "")) for each in _ACCOUNT.findall(text)]


def file_marks(files: Files) -> list[tuple[Kind, list[str]]]:
    found: dict[Kind, list[str]] = {}
    for file in files.without_codes:
        if not file.is_formality:
            found.setdefault("picture" if file.is_picture else "file", []).append(file.digest[:6].hex())
    return list(found.items())


def are_awaited(files: Files) -> bool:
    return sum(map(attrgetter("size"), files.all)) <= _ALWAYS_OPENED_BYTES
