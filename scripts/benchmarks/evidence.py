"""What pooling a filter's findings and users' reports stops, and whether a forward finds its batch."""

import email.policy
import tomllib
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from email.message import EmailMessage
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.corpus import Corpus
from benchmarks.gateways import GATEWAYS, passed
from benchmarks.targets import Targets, heading, row
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.features.evidence.finding import by_id, by_mail
from mailflock.features.evidence.reports import file_report
from mailflock.reading.envelope import Envelope
from mailflock.reading.mime.parse import parse_mail
from mailflock.reading.text.html import read_html
from mailflock.settings.loading import Settings

_LEAST_STOPPED = {"dev-trec": 0.45, "dev-list-2022": 0.82}
_RECOMMENDED = tomllib.loads((Path(__file__).parents[2] / "deploy/rules.toml").read_text())["rules"]
_RULES: dict[str, list[Any]] = {
    "None": [],
    "Blunt": [
        {"name": "filter", "action": "hold", "min_flagged": 2, "min_flagged_share": 0.3},
        {"name": "users", "action": "hold", "min_spam_reports": 2},
    ],
    "Recommended": [each | {"observe": False} for each in _RECOMMENDED],
}
# The share of delivered mail that is reported as spam, by whether it is, and how many mails later.
_REPORTED, _DELAY = {True: 0.1, False: 0.005}, 20


def run(corpus: Corpus, targets: Targets) -> None:
    heading("Stream", "Gateway", "Rules", "Spam stopped", "Other mail stopped")
    found = {}
    for stream in _LEAST_STOPPED:
        plain, is_spam = corpus.mails(stream), [label.kind == "spam" for label in corpus.labels(stream)]
        names = set((corpus.folder / "flagged" / f"{stream}.txt").read_text().split())
        flagged = [Path(path).name in names for path in corpus.paths(stream)]
        for gateway, mails in {
            "None": plain,
            "English": [passed(GATEWAYS["English"], raw) for raw in plain],
        }.items():
            for name, rules in _RULES.items():
                found[stream, gateway, name] = shares = _stopped(mails, is_spam, flagged, rules)
                row(stream, gateway, name, *(f"{each:.1%}" for each in shares))
    heading("Stream", "Reported as", "Its own batch", "Another", "None")
    for stream in _LEAST_STOPPED:
        for style, counts in _found(corpus.mails(stream)).items():
            row(stream, style, *(f"{counts[each] / counts.total():.1%}" for each in (True, False, None)))
    for stream, least in _LEAST_STOPPED.items():
        (_, before), (spam, other) = found[stream, "None", "None"], found[stream, "None", "Recommended"]
        targets.at_least(f"the spam stopped on {stream}", spam, least)
        targets.at_most(f"the other mail that this adds on {stream}", other - before, 0)


def _stopped(
    mails: Sequence[bytes], is_spam: Sequence[bool], flagged: Sequence[bool], rules: list[Any]
) -> tuple[float, float]:
    """Returns the shares of spam and of other mail that the filter or a rule stops."""
    chance, due, stopped = Random(1), defaultdict[int, list[bytes]](list), Counter[bool]()
    with Detector(settings := Settings(store="memory", rules=tuple(rules))) as detector:
        stream = detector.stream("default")
        for at, raw in enumerate(mails):
            for mail_id in due.pop(at, ()):
                file_report(stream, by_id(stream, mail_id), "spam", f"user{at}", settings)
            answer = detector.submit(raw, Envelope(spam=flagged[at]))
            is_stopped = flagged[at] or answer.action == "hold"
            stopped[is_spam[at]] += is_stopped
            if chance.random() < _REPORTED[is_spam[at]] and not is_stopped:
                due[at + _DELAY].append(stored_id(answer.mail_id))
    return stopped[True] / sum(is_spam), stopped[False] / (len(mails) - sum(is_spam))


def _found(mails: Sequence[bytes]) -> dict[str, Counter[bool | None]]:
    """Reports each fifth mail that joined a batch, in each way, and counts which batch is found."""
    found: dict[str, Counter[bool | None]] = defaultdict(Counter)
    with Detector(settings := Settings(store="memory")) as detector:
        streams, model = [detector.stream("default")], detector.model
        for at, raw in enumerate(mails):
            answer = detector.submit(raw)
            for style, body in _ways(raw).items() if at % 5 == 0 and not answer.new_batch else ():
                match = by_mail(streams, body, "user@example.org", model, settings, may_be_forward=True)
                found[style][match and match[1].batch_id == stored_id(answer.batch_id)] += 1
    return found


def _ways(raw: bytes) -> dict[str, bytes]:
    mail, ways = parse_mail(raw), {"The mail itself": raw}
    head = f"From: user@example.org\nSubject: Fwd: {mail.subject}\n".encode(errors="replace")
    ways["An attachment"] = head + b"Content-Type: message/rfc822\n\n" + raw
    text = "\n".join(mail.plain) or read_html("\n".join(mail.html), is_reply=False).text
    block = f"Is this real?\n\nFrom: {mail.sender}\nDate: Monday\nTo: user@example.org\n\n"
    inline = EmailMessage(email.policy.default)
    with suppress(ValueError):
        inline.set_content(block + text)
        if mail.html:
            inline.add_alternative(block.replace("\n", "<br>") + "\n".join(mail.html), subtype="html")
        for each in mail.attachments:
            inline.add_attachment(each.content, "application", "octet-stream")
        ways["An inline forward"] = head + inline.as_bytes()
    return ways
