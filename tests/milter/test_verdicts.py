"""A verdict reaches the mail that is easiest to miss: the one that it was given on, and large ones."""

import io
import random
from base64 import encodebytes

import psutil
import pytest
from PIL import Image

from attached import with_file
from benchmarks.files import zipped
from made_up import copy, words
from mailflock.reading.limits import MAX_RECIPIENTS
from milter.mta import END, content, packet
from servers import wait_for

# A busy test machine must not look like a frozen store.
MILTER = {"milter": "127.0.0.1:0", "milter_deadline": "60s", "store_timeout": "60s"}
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


@pytest.mark.parametrize("later_copies", [0, 20])
@pytest.mark.parametrize(("action", "status"), [("reject", "550"), ("defer", "451")])
def test_the_very_same_mail_meets_the_verdict_that_its_batch_got_since(
    shared_service, store_kind, mta, action, status, later_copies
):
    service = shared_service(store_kind, **MILTER)
    link = mta(service.milter_port).greet()
    batch = link.send(copy(1, 0)).header["batch"]
    for number in range(later_copies):
        link.send(copy(1, number + 1))
    service.put(f"/v1/batches/{batch}/verdict", json={"action": action}).raise_for_status()
    assert [link.send(copy(1, 0), queue_id=each).status for each in ("Q2", "Q3")] == [status] * 2
    assert service.read(f"/v1/batches/{batch}")["size"] == 1 + later_copies


@pytest.fixture(scope="module")
def photos():
    made = {}
    for number in range(3):
        noise = Image.frombytes("RGB", (1840, 1350), random.Random(number).randbytes(1840 * 1350 * 3))
        noise.save(file := io.BytesIO(), "JPEG", quality=90)
        made[f"word/media/image{number}.jpeg"] = file.getvalue()
    return made


def brochure(photos, edition, text):
    """Returns a mail of 9 MB, with a Word file that differs from edition to edition."""
    page = f'<w:document xmlns:w="urn:word"><w:t>{words("brochure", 200)} {edition}</w:t></w:document>'
    file = zipped({"[Content_Types].xml": b"<Types/>", "word/document.xml": page.encode(), **photos}, 0)
    # The standard library would take half a second to put in the file itself.
    frame = with_file(b"the file", "brochure.docx", DOCX, text, Subject="Our new brochure")
    return frame.replace(encodebytes(b"the file"), encodebytes(file))


@pytest.mark.parametrize("has_text", [True, False], ids=["text and a file each", "the same file alone"])
def test_twenty_large_mails_at_once_are_held_without_opening_a_file(serve, mta, photos, has_text):
    service, text = serve(**MILTER), words("letter", 120) if has_text else ""
    first = brochure(photos, 0, text)
    assert 9e6 < len(first) < 10e6
    batch = service.submit(first)["batch_id"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()
    # Files are opened by another process. With this one gone, the next file would start a new one.
    worker = psutil.Process(service.process.pid)
    for opener in (openers := worker.children()):  # On a slow machine, its time limit has ended it already.
        opener.kill()

    links = [mta(service.milter_port).greet() for _ in range(20)]
    for number, link in enumerate(links):
        link.begin(queue_id=f"Q{number}", recipient=f"user{number}@example.net")
        link.link.sendall(content(brochure(photos, number + 1, text) if has_text else first))
    for link in links:
        link.link.sendall(END)
    headers = [link.result().header for link in links]
    assert [(each["batch"], each["action"]) for each in headers] == [(batch, "hold")] * 20
    assert set(worker.children()) <= set(openers)


def test_a_mail_with_more_recipients_than_are_kept_meets_its_verdict_and_the_log_says_so(shared_service, mta):
    service = shared_service(**MILTER)
    link = mta(service.milter_port).greet()
    batch = link.send(copy(1, 0)).header["batch"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "reject"}).raise_for_status()
    link.begin("Q2")
    more = b"".join(packet(b"R", b"<%d@example.net>\0" % each) for each in range(MAX_RECIPIENTS + 1))
    link.link.sendall(more + content(copy(1, 1)) + END)
    assert link.result().status == "550"
    assert service.read(f"/v1/batches/{batch}")["recipients"] == 1 + MAX_RECIPIENTS
    wait_for(lambda: f"queue_id=Q2 has too many recipients: kept={MAX_RECIPIENTS} left_out=2" in service.log)
