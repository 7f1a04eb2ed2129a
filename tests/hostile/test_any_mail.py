"""What holds for the fingerprint of any mail, and for the service under the worst."""

import resource

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.hostile import MEMORY_CAP
from benchmarks.hostile_mails import HOSTILE
from made_up import copy, fingerprint, fingerprints
from mailflock.engine.member import Member
from mailflock.features.models.files import load_model
from mailflock.reading.fingerprint import MAX_SUBJECT_CHARS
from mailflock.reading.layout import BANDS, FINGERPRINT_BYTES
from mailflock.store.interface import pack, unpack_mail

MODEL = load_model(None)
_PIECES = [
    "\n",
    "\n\n",
    " word ",
    "> ",
    "-- \n",
    "<p>",
    "</b>",
    "<a href=http://a.example/b>",
    "&#xd800;",
    "漢字",
]
_letters = st.characters(codec="utf-8", exclude_characters="\r\n")
_texts = st.lists(st.text(_letters, max_size=8) | st.sampled_from(_PIECES), max_size=30).map("".join)
mails = st.builds(
    "From: {}\nSubject: {}\nContent-Type: text/{}; charset=utf-8\n\n{}\n".format,
    st.text(_letters, max_size=20),
    st.text(_letters, max_size=200),
    st.sampled_from(["plain", "html"]),
    _texts,
).map(str.encode)


@given(mails)
def test_a_fingerprint_is_bounded_and_can_be_stored(raw):
    made = fingerprint(raw)
    assert len(made.views) == FINGERPRINT_BYTES
    assert len(made.keys) <= len(BANDS)
    assert len(made.subject) <= MAX_SUBJECT_CHARS
    assert unpack_mail(pack(Member(b"", 0, 0, made))).fingerprint == made


@given(st.lists(mails, min_size=2, max_size=4))
def test_a_fingerprint_is_the_same_alone_in_company_and_after_transit(raws):
    relayed = [(b"Received: by mx.example.net\n" + raw).replace(b"\n", b"\r\n") for raw in raws]
    assert fingerprints(relayed) == list(map(fingerprint, raws))


@given(mails, mails)
def test_a_score_is_a_number_and_the_same_both_ways(one, other):
    one, other = fingerprint(one), fingerprint(other)
    there, back = MODEL.scores(one, [other]), MODEL.scores(other, [one])
    assert np.isfinite(there).all()
    np.testing.assert_allclose(there, back, atol=1e-3)


def test_a_service_with_capped_memory_gives_each_hostile_mail_a_batch(serve):
    service = serve("--store", "memory")
    service.submit(copy(1, 1))
    resource.prlimit(service.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    # Large enough for 100,000 parts, and for more headers.
    statuses = {
        name: service.post("/v1/mails", content=make(2**20)).status_code for name, make in HOSTILE.items()
    }
    assert statuses == dict.fromkeys(HOSTILE, 200)
    assert service.submit(copy(1, 2))["batch_size"] == 2
