"""Decodes bytes to text, by the labels that mail programs write."""

import codecs
from email.errors import HeaderParseError
from email.header import decode_header
from functools import lru_cache

import webencodings

# The web's list of labels, which also says that Latin-1 means Windows-1252, lacks these or bans them.
_OF_MAIL_ONLY = {
    "cp949": ("cp949", "ms949", "x-windows-949", "uhc"),
    "cp932": ("cp932",),
    "gb18030": ("cp936", "ms936", "windows-936", "x-mswin-936", "euc-cn"),
    "cp950": ("cp950", "ms950", "windows-950", "x-windows-950"),
    "cp874": ("cp874", "ms874", "x-windows-874"),
    "iso2022_kr": ("iso-2022-kr", "csiso2022kr"),
    "iso2022_jp_ext": ("cp50220", "cp50221", "iso-2022-jp-1", "iso-2022-jp-ms"),
    "iso2022_jp_2": ("iso-2022-jp-2",),
    "iso2022_jp_3": ("iso-2022-jp-3",),
    "hz": ("hz-gb-2312",),
    "utf-7": ("utf-7", "utf7", "unicode-1-1-utf-7", "csunicode11utf7"),
    **{f"cp{page}": (f"cp{page}", f"ibm{page}") for page in (437, 850, 852, 855, 857, 862)},
}
_LABELS = {
    label: webencodings.Encoding(codec, codecs.lookup(codec))
    for codec, labels in _OF_MAIL_ONLY.items()
    for label in labels
}
_UNENCODED = "raw-unicode-escape"


def decoded(content: bytes, label: str = "") -> str:
    """Returns the text with LF line ends. Without a known label, a meta tag or the bytes tell the charset."""
    if not (encoding := encoding_named(label)):
        from turbohtml.detect import detect  # Commands that read no text start faster without it.

        encoding = encoding_named(detect(content).encoding or "") or webencodings.UTF8
    text: str = webencodings.decode(content, encoding)[0]
    if encoding.name == "utf-7":  # It can spell half of a surrogate pair.
        text = text.encode(errors="replace").decode()
    # One character is found several times as fast as two.
    return text.replace("\r\n", "\n") if "\r" in text else text


def decoded_header(value: str) -> str:
    """Decodes the encoded words that the parser has left because it does not know their charsets."""
    if "=?" not in value:
        return value
    try:
        words = decode_header(value)
    except HeaderParseError:
        return value
    if not any(label and encoding_named(label) for _, label in words):
        return value
    texts = [decoded(word, label) if label else word.decode(_UNENCODED, "replace") for word, label in words]
    return "".join(texts)


@lru_cache(maxsize=256)
def encoding_named(label: str) -> webencodings.Encoding | None:
    """Returns the encoding that a mail means by a label, if any."""
    return _LABELS.get(label.lower()) or webencodings.lookup(label)
