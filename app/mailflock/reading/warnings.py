"""A gateway's warning that mail comes from outside, as it can be guessed before the stream has shown it."""

import re

_MAX_CHARS = 500
_OUTSIDE = "extern|outside|außerhalb|ausserhalb|extérieur|estern|fuera de|fora da|buiten|внешн|外部|社外"
_LINKS = re.compile("link|attach|anh[aä]ng|lien|enlace|ссылк|リンク|添付|链接|附件")
_FROM_OUTSIDE = re.compile(_OUTSIDE)
_SENDER = re.compile("sender|expéditeur|remitente|remetente|mittente|afzender|отправител|送信[者元]|发件人")
# A phish asks its reader to click.
_ADVICE = re.compile(r"(?:do not|don.t|never|before you|before|avoid)\s+(?:click|open|follow)")
_FIRST_CONTACT = re.compile(r"often get (?:e-?)?mail from")
_TAG = re.compile(rf"\W++(?:ext\b|{_OUTSIDE})", re.IGNORECASE)


def is_warning(paragraph: str) -> bool:
    said = paragraph.lower() if len(paragraph) <= _MAX_CHARS else ""
    if not _LINKS.search(said):
        return bool(_FIRST_CONTACT.search(said))
    return bool(_ADVICE.search(said) or (_FROM_OUTSIDE.search(said) and _SENDER.search(said)))


def is_warning_tag(tag: str) -> bool:
    return _TAG.match(tag) is not None
