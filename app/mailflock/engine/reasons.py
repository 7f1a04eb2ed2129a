"""The reasons for an action, in words."""

_REASONS = {
    "default": "no verdict or rule applied when it came",
    "verdict": "its batch had that verdict when it came",
    "weak:verdict": "its batch had a verdict, but it was too unlike the mails that the verdict was given on",
    "weak": "the rule {} applied, but it was too unlike the rest of its batch",
    "rule": "the rule {} applied",
    "observed": "the rule {} applied, but only observes",
    "account": "its account had that verdict",
    "filter": "the spam filter decided so",
    "unscanned": "it was not checked in time",
    "exempt": "the {} exemption spared it",
}


def in_words(reason: str) -> str:
    """Returns the reason as a clause that can follow "because"."""
    kind, _, name = reason.partition(":")
    return (_REASONS.get(reason) or _REASONS.get(kind, "{1}")).format(name, reason)
