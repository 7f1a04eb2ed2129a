"""A gateway's warning that mail comes from outside, as it can be guessed before the stream has shown it."""

import re

_MAX_CHARS = 500
_OUTSIDE = "extern|outside|außerhalb|ausserhalb|extérieur|estern|fuera de|fora da|buiten|внешн|外部|社外"
# It has to speak of the sender too, and of links or attachments.
_WORDINGS = (
    re.compile(_OUTSIDE),
    re.compile("sender|expéditeur|remitente|remetente|mittente|afzender|отправител|送信[者元]|发件人"),
    re.compile("link|attach|anh[aä]ng|lien|enlace|ссылк|リンク|添付|链接|附件"),
)
_TAG = re.compile(rf"\W++(?:ext\b|{_OUTSIDE})", re.IGNORECASE)


def is_warning(paragraph: str) -> bool:
    said = paragraph.lower() if len(paragraph) <= _MAX_CHARS else ""
    return all(each.search(said) for each in _WORDINGS)


def is_warning_tag(tag: str) -> bool:
    return _TAG.match(tag) is not None
