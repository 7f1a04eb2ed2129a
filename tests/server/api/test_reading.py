from datetime import UTC, datetime, timedelta

import pytest

from made_up import copy, note, words


@pytest.fixture
def service(shared_service, store_kind):
    return shared_service(store_kind)


def all_pages(service, path, **query):
    page = service.read(path, **query)
    following = (
        all_pages(service, path, **query | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
    )
    return [page["items"], *following]


def test_batches_are_sorted_filtered_and_paged(service):
    now, ids = datetime.now(UTC), {}
    for name, size, minutes_ago in (("large", 6, 600), ("fast", 4, 2), ("late", 2, 1)):
        for number in range(size):
            raw = copy(name, number, Subject=f"The {name} offer", From=f"shop@{name}.example")
            answer = service.submit(raw, received_at=(now - timedelta(minutes=minutes_ago)).isoformat())
        ids[answer["batch_id"]] = name
    service.submit(note(1))

    def names(**query):
        return [
            [ids[each["batch_id"]] for each in page] for page in all_pages(service, "/v1/batches", **query)
        ]

    assert names() == [["large", "fast", "late"]]
    assert names(sort="growth", limit=2) == [["fast", "late"], ["large"]]
    assert names(sort="time", limit=1) == [["late"], ["fast"], ["large"]]
    assert names(min_size=4) == [["large", "fast"]]
    assert names(since=(now - timedelta(hours=1)).isoformat()) == [["fast", "late"]]
    assert names(subject="FAST off") == names(sender="fast.example") == [["fast"]]
    for query in ({"sort": "colour"}, {"cursor": "x"}, {"limit": 0}):
        assert service.get("/v1/batches", params=query).status_code == 422


def test_a_batch_shows_its_facts_and_members(service):
    posted = [
        service.submit(
            copy(1, n, Subject="Sale"),
            client_address=f"192.0.2.{n % 2}",
            received_at=f"2026-03-02T10:0{n}:00Z",
        )
        for n in range(5)
    ]
    path = f"/v1/batches/{posted[0]['batch_id']}"
    assert service.read(path) == {
        "batch_id": posted[0]["batch_id"],
        "stream": "default",
        "subject": "Sale",
        "size": 5,
        "in_window": 5,
        "recipients": 5,
        "first_seen": "2026-03-02T10:00:00Z",
        "last_seen": "2026-03-02T10:04:00Z",
        "rate": 0,
        "last_hour": 0,
        "senders": 1,
        "client_addresses": 2,
        "link_domains": [f"{words('site 1', 1)}.example"],
        "verdict": None,
        "corrected": False,
        "evidence": dict.fromkeys(
            ["flagged", "traps", "spam_reports", "ham_reports", "taste_reports", "familiar"], 0
        ),
        "state": f"{posted[0]['batch_id'][-16:]}.0",
    }
    ids = [each["mail_id"] for each in posted]
    pages = all_pages(service, f"{path}/mails", limit=2)
    assert [[each["mail_id"] for each in page] for page in pages] == [ids[:2], ids[2:4], ids[4:]]
    lone = service.submit(note(1))
    assert service.read(f"/v1/batches/{lone['batch_id']}/mails")["items"][0]["mail_id"] == lone["mail_id"]


def test_mails_are_found_by_the_ids_that_an_operator_has(service):
    queued = ((1, "4A"), (1, "4B"), (2, "4B"))
    ids = [service.submit(note(n), queue_id=queue)["mail_id"] for n, queue in queued]

    def found(text):
        return [each["mail_id"] for each in service.read("/v1/mails", q=text)["items"]][::-1]

    assert found("<note.1@example.org>") == found("note.1@example.org") == ids[:2]
    assert found("4B") == ids[1:]
    assert found("4C") == []
    assert service.get("/v1/mails").status_code == 422
    for path in ("/v1/mails/nonsense", "/v1/mails/default-0123456789abcdef", f"/v1/batches/{ids[0]}"):
        assert service.get(path).status_code == 404


def test_erasure_by_mail_and_by_address(service):
    posted = [service.submit(copy(1, n, To=f"{to}@example.net"), queue_id="Q") for n, to in enumerate("abbc")]
    mail, batch = f"/v1/mails/{posted[0]['mail_id']}", f"/v1/batches/{posted[0]['batch_id']}"
    assert [service.delete(mail).status_code for _ in range(2)] == [204, 404]
    assert service.delete("/v1/mails", params={"address": "B@example.net"}).json() == {"erased": 2}
    assert [each["mail_id"] for each in service.read("/v1/mails", q="Q")["items"]] == [posted[3]["mail_id"]]
    assert (service.read(batch)["size"], service.read(batch)["in_window"]) == (4, 1)
    assert service.submit(copy(1, 9))["batch_id"] == posted[0]["batch_id"]


def test_erased_text_leaves_the_sqlite_files(serve, tmp_path):
    def on_disk():
        return b"".join(file.read_bytes() for file in tmp_path.glob("mailflock.db*"))

    service = serve()
    answer = service.submit(note(1, Subject="Diagnosis"))
    assert b"Diagnosis" in on_disk()
    service.delete(f"/v1/mails/{answer['mail_id']}")
    assert b"Diagnosis" not in on_disk()
