"""Accuracy behind a company's mail gateway, and what holding batches early would hold."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from email.errors import MessageError

from benchmarks.corpus import DEV_STREAMS, Corpus
from benchmarks.targets import Targets, heading, row
from mailflock.admission.arrival import Assignment
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.features.audit.trail import Author
from mailflock.features.verdicts.verdicts import give, new_verdict
from mailflock.learning.synthetic.gateway import Gateway
from mailflock.settings.loading import Settings
from mailflock.store.submission import Submission

GATEWAYS = {
    "English": Gateway(
        "[EXTERNAL]",
        ("Warning: this mail is from an external sender. Think before you open a link or an attachment.",),
        ("Harbour Works Ltd, registered in Scotland. Scanned for viruses. Please do not print this mail.",),
        "https://links.gateway.example/?url={escaped}&data={token}",
    ),
    # None of its words is known beforehand, and its wrapper hides the link for good.
    "German": Gateway(
        "*FREMD*",
        (
            "Bitte beachten",
            "Diese Nachricht stammt nicht aus unserem Haus. Geben Sie niemals Ihr Kennwort preis.",
        ),
        ("Sitz der Gesellschaft ist Bremen. Hinweise zum Datenschutz finden Sie auf unserer Webseite.",),
        "https://schutz.gateway.example/s/{token}",
        '<div style="border:1px solid #c00"><hr>',
    ),
    "Japanese": Gateway(
        "【注意】",
        (
            "このメールは当社の外から届きました。心当たりのない場合は、開かずに情報システム部へご連絡ください。",
        ),
        (),
        "https://defense.gateway.example/v3/__{link}__;!!{token}$",
    ),
}
_HELD_STREAMS = ("dev-trec", "dev-list-2022", "dev-site-2022")
_OPERATOR = Author("benchmark")


def run(corpus: Corpus, targets: Targets) -> None:
    heading("Stream", "Gateway", "B³ F1", "Caught", "Personal joined", "Spam held", "Other mail held")
    losses, joins, wrong = [], [], 0
    for stream in DEV_STREAMS:
        plain, found = corpus.mails(stream), {}
        for name, gateway in {"None": None, **GATEWAYS}.items():
            mails = [passed(gateway, raw) for raw in plain] if gateway else plain
            with Detector(Settings(store="memory")) as detector:
                found[name] = each = corpus.accuracy(
                    stream, [one.batch_id for one in _posted(detector, mails)]
                )
            cells = [f"{each.b3_f1:.3f}", f"{each.caught:.1%}", f"{each.personal_joined:.2%}", "", ""]
            if stream in _HELD_STREAMS:
                held = _held(mails, [label.kind == "spam" for label in corpus.labels(stream)])
                cells[-2:], wrong = (f"{held[True]:,}", str(held[False])), wrong + held[False]
            row(stream, name, *cells)
            losses.append(found["None"].b3_f1 - each.b3_f1)
            joins.append(each.personal_joined - found["None"].personal_joined)
    targets.at_most("B³ F1 lost to a gateway", max(losses), 0.005)
    targets.at_most("the share of personal mail that a gateway joins", max(joins), 0.005)
    targets.at_most("other mail held", wrong, 0)


def passed(gateway: Gateway, raw: bytes) -> bytes:
    with suppress(LookupError, ValueError, MessageError):  # A gateway passes on what it cannot rewrite.
        return gateway.passed(raw)
    return raw


def _posted(detector: Detector, mails: Sequence[bytes]) -> Iterator[Assignment]:
    for _, outcome in detector.submit_all(map(Submission, mails)):
        if not isinstance(outcome, Assignment):
            raise outcome
        yield outcome


def _held(mails: Sequence[bytes], is_spam: Sequence[bool]) -> Counter[bool]:
    """Counts held mail by whether it is spam. A batch is held at its third mail, if all three are spam."""
    held, batches = Counter[bool](), defaultdict(list)
    with Detector(Settings(store="memory")) as detector:
        stream = detector.stream("default")
        for answer, spam in zip(_posted(detector, mails), is_spam, strict=True):
            held[spam] += answer.action == "hold"
            batches[answer.batch_id].append(spam)
            if batches[answer.batch_id] == [True] * 3:
                verdict = new_verdict("hold", _OPERATOR, None, stream.now)
                give(stream, stored_id(answer.batch_id), verdict, _OPERATOR)
    return held
