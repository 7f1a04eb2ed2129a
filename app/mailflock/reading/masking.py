"""Masks one-time codes and the tokens of links in a mail's text, before any of it is kept.

A secret is known by its shape and never by the words around it, so this works alike in every language. An
order number has the same shape, and is masked too. Only what is plainly something else stays readable.
"""

import re

from xxhash import xxh3_64_intdigest

# Codes are written in digits of any script, and in Latin, Greek or Cyrillic letters. Other letters end a
# code, as their scripts may put no space around it.
_CHAR = r"[\dA-Za-zÀ-ÖØ-öø-ɏΆ-ӿＡ-Ｚａ-ｚ]"
_CAPITAL = r"[\dA-ZА-ЯＡ-Ｚ]"
_START, _END = f"(?<!{_CHAR})", f"(?!{_CHAR})"
_JOINER = r"[-_\xad\u200b-\u2015\u2060\u2212\ufeff－ー]"
_HOST = r"(?<![A-Za-z0-9.-])(?>[A-Za-z0-9-]{1,63}+\.){1,8}+[a-z]{2,24}+(?![A-Za-z0-9])"
_YEAR = r"(?:199|20[0-3])\d"
_DAY = r"[0-3]?\d"
_CURRENCY = "[$£¥\u20a0-\u20bf]"

# Of a link there remain its host, and a first folder that is a short word.
_LINK = re.compile(
    rf"((?:{_START}[A-Za-z]{{2,20}}+://[^\s/?#<>\"]*+|{_HOST}(?::\d++)?)"
    r"(?:/[a-z]{1,10}+(?=[/?#]\S))?[/?#])[^\s<>\"]*[^\s<>\".,;)\]]"
)
# Most places are within a word or before a plain one. This rules them out at once, and changes no match.
_WORTH_A_TRY = rf"(?:(?<![A-Za-z0-9])(?![A-Za-z]*+[ \n,])|(?={_CURRENCY}))"
_READABLE = re.compile(
    f"{_WORTH_A_TRY}(?:%s)"
    % "|".join(
        [
            rf"{_START}[A-Za-z0-9._+-]{{1,64}}+@[\w-]++\.",  # An address.
            rf"{_HOST}(?::\d{{2,5}}(?=[/?#]))?",
            rf"{_START}[A-Za-z]{{2,20}}+://",
            rf"{_START}(?:\d{{1,3}}(?:\.\d{{1,3}}){{3}}",  # An IP address.
            rf"{_YEAR}[-/.][01]?\d[-/.]{_DAY}|{_DAY}[-/.]{_DAY}[-/.]{_YEAR}",  # A date in digits.
            # A year alone may be a code, so it needs a day or a sign beside it.
            rf"{_DAY}(?:st|nd|rd|th|\.)?(?:,|(?: [^\W\d]++\.?){{1,3}},?) {_YEAR}(?! ?\d{{3}})",
            rf"(?<=© ){_YEAR}(?:[-–]{_YEAR})?|{_YEAR}(?=[年년])",
            r"[0-2]?\d(?::[0-5]\d){1,2}(?:[ap]m)?|\d\d?(?:st|nd|rd|th|[ap]m|-[a-z]{3,9})",  # A time.
            # An amount has separators, cents or a currency.
            r"(?<!\d[.,])(?:\d{1,3}(?>,\d{3})++(?:\.\d\d)?|\d{1,3}(?>\.\d{3})*+,\d\d|\d++\.\d\d)"
            rf"(?![.,]\d)){_END}",
            rf"{_CURRENCY} ?\d[\d.,]*+|{_START}\d[\d.,]{{0,15}}+ ?(?:{_CURRENCY}|[%円元원])",
            # A phone number, if it starts as no code does.
            rf"{_START}(?:\+\d|\(\d{{2,4}}\)|1[-. ]8\d\d(?=(?:[-. ]\d{{3}}){{2}}\d))"
            r"(?:[-. ()]{0,2}\d){7,12}(?!\d)",
        ]
    )
)
_CODES = tuple(
    map(
        re.compile,
        [
            # Four digits or more, even if each is in a table's cell of its own.
            rf"\d(?>(?>\s|{_JOINER}|[.·•](?!\s)){{0,12}}+\d){{3,}}+",
            # A word of four characters or more that has a digit, or whose case changes again and again.
            rf"{_START}(?![A-Z]?[a-z]*+[ \n,.])(?=(?>{_JOINER}?{_CHAR}){{4}})"
            rf"(?=(?>{_JOINER}?{_CHAR}){{0,64}}?{_JOINER}?\d|(?>[A-Z]*+[a-z]++(?=[A-Z])){{2}})"
            rf"(?>{_JOINER}?{_CHAR}++)++",
            # Groups of one length with a digit among them, such as X7K PQR.
            rf"{_START}(?=(?>[A-Z] ?){{0,9}}+\d)(?:{_CAPITAL}(?: {_CAPITAL}){{3,}}|"
            + "|".join(rf"{_CAPITAL}{{{size}}}(?: {_CAPITAL}{{{size}}})+" for size in (2, 3, 4))
            + f"){_END}",
            # By chance a code may have no digit. Then it is in even groups, cannot be spoken, or stands out.
            rf"{_START}(?:[A-Z]{{3}}(?:-[A-Z]{{3}})+|[A-Z]{{4}}(?:-[A-Z]{{4}})+"
            rf"|(?=[A-Z]{{0,6}}(?:[B-DF-HJ-NP-TV-XZ]{{4}}|Q[A-TV-Z]))[A-Z]{{5,10}}){_END}",
            r"(?:(?<=\n)|(?<=[^\WA-Z]{2}[:：]))[ \t]{0,40}+"
            r"(?:[A-Z]{4,10}+|(?=[a-z]*+[A-Z]?[a-z]*+[A-Z])[A-Za-z]{4,12}+|[a-z]{3,5}+(?>-[a-z]{3,5}+){2,}+)"
            r"(?=[ .\r]{0,9}+(?:\n|\Z))",
        ],
    )
)
# For each shape, what a text must have for it. These are found many times as fast.
_SIGNS = tuple(
    map(
        re.compile,
        [
            r"\d",
            r"\d|[a-z][A-Z]",
            r"\d",
            "[A-Z]{3}",
            r"[\n:：][ \t]*+[A-Za-z]{3}[A-Za-z-]++[ .\r]*+(?:\n|\Z)",
        ],
    )
)
# The runs to mask in a code. They do not include a plain word, as in Order-4821.
_RUN = re.compile(rf"{_START}(?!(?=[A-Za-z]{{5}})(?>[A-Z]?[a-z]{{3,}}+)++{_END}){_CHAR}+|\d+")
# A hint is shared by the 10,000 numbers that so many digits can make, so a search cannot test a guess.
_UNHINTED_DIGITS = 4
_MAX_HINTS = 20


def masked(text: str) -> str:
    """Returns the text with `#` for each character of a code, and `…` for the end of each link."""
    return masked_with_hints(text)[0]


def masked_with_hints(text: str) -> tuple[str, tuple[str, ...]]:
    """Returns the masked text, and for each masked run a hint by which a search can narrow its results."""
    if "/" in text or "?" in text or "#" in text:
        text = _LINK.sub(r"\1…", text)
    if not (shapes := [shape for sign, shape in zip(_SIGNS, _CODES, strict=True) if sign.search(text)]):
        return text, ()
    doubtful = _READABLE.sub(lambda readable: "\0" * len(readable[0]), text)
    shown, hints, codes = list(text), dict[str, None](), list[re.Match[str]]()
    for pattern in shapes:
        codes += pattern.finditer(doubtful)
    for code in codes:
        for run in _RUN.finditer(doubtful, *code.span()):
            # Where shapes overlap, a second hint would give away more of one code.
            if "#" not in shown[run.start() : run.end()]:
                kinds = 10 ** min(max(len(run[0]) - _UNHINTED_DIGITS, 0), 9)
                hints[f"#{len(run[0])} {xxh3_64_intdigest(run[0].lower().encode()) % kinds}"] = None
            shown[run.start() : run.end()] = "#" * len(run[0])
    return "".join(shown), tuple(hints)[:_MAX_HINTS]
