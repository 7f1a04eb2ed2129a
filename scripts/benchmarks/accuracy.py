"""The default model beside rspamd, MinHash and TLSH, on streams that it was not trained on."""

from benchmarks import hashes, rspamd
from benchmarks.corpus import DEV_STREAMS, Corpus, decoded_by_reference, scanned
from benchmarks.targets import Targets, heading, row
from mailflock.engine.clustering.accuracy import Accuracy

_IN_TREC_LONG = "dev-trec, as the end of trec-long"
# B³ F1, the share caught, and the number of personal mails joined.
_GOALS = {
    "dev-trec": (0.987, 0.985, 4),
    _IN_TREC_LONG: (0.985, 0.985, 4),
    "dev-list-2022": (0.993, 0.99, 1),
    "dev-site-2022": (0.96, 0.91, 16),
    "dev-people": (0, 0, 6),
}


def run(corpus: Corpus, targets: Targets) -> None:
    heading("Stream", "Detector", "B³ F1", "Caught", "Personal joined")
    ours = {}
    for stream in DEV_STREAMS:
        ours[stream] = corpus.accuracy(stream, scanned(corpus.paths(stream)))
        show(stream, "mailflock", ours[stream])
        _others(corpus, stream)
    paths = corpus.paths("dev-trec")
    ours[_IN_TREC_LONG] = corpus.accuracy("dev-trec", scanned(corpus.paths("trec-long"))[-len(paths) :])
    show(_IN_TREC_LONG, "mailflock", ours[_IN_TREC_LONG])
    reference = corpus.accuracy("dev-trec", decoded_by_reference(paths))
    show("dev-trec", "mailflock's model with Algorithm 1", reference)

    targets.at_most("B³ F1 lost to the index", reference.b3_f1 - ours["dev-trec"].b3_f1, 0.005)
    for stream, (b3_f1, caught, joined) in _GOALS.items():
        targets.at_least(f"B³ F1 on {stream}", ours[stream].b3_f1, b3_f1)
        targets.at_least(f"the share caught on {stream}", ours[stream].caught, caught)
        targets.at_most(f"personal mail joined on {stream}", _joined(ours[stream]), joined)


def show(stream: str, detector: str, found: Accuracy) -> None:
    joined = f"{_joined(found)} of {found.personal} ({found.personal_joined:.1%})"
    row(stream, detector, f"{found.b3_f1:.3f}", f"{found.caught:.1%}", joined)


def _others(corpus: Corpus, stream: str) -> None:
    mails = corpus.mails(stream)
    if missing := rspamd.what_is_missing():
        row(stream, f"rspamd was not measured: it needs {missing}")
    else:
        show(stream, "rspamd", corpus.accuracy(stream, rspamd.batches(mails)))
    texts = hashes.own_texts(mails)
    for name, nearest, distances in (
        ("MinHash", list(hashes.nearest_by_minhash(texts)), hashes.MINHASH_DISTANCES),
        ("TLSH", list(hashes.nearest_by_tlsh(texts)), hashes.TLSH_DISTANCES),
    ):
        tried = {each: corpus.accuracy(stream, hashes.batches(nearest, each)) for each in distances}
        best, found = max(tried.items(), key=lambda item: item[1].b3_f1)
        show(stream, f"{name}, distance up to {best:g}", found)


def _joined(found: Accuracy) -> int:
    return round(found.personal_joined * found.personal)
