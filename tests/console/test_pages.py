import csv
import html
import io
import re
from datetime import UTC, datetime, timedelta

from made_up import copy, mbox, note
from mailflock.features.models.files import DEFAULT_MODEL
from servers import run, wait_for

SUBJECTS = {1: "Spring sale", 2: "Your invoice"}


def text_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.raise_for_status().text)).split())


def crawl(service):
    """The text of every page that links lead to."""
    pages, waiting = {}, ["/"]
    while waiting:
        if (path := waiting.pop()) not in pages and path != "/docs":
            response = service.get(path)
            pages[path] = text_of(response)
            waiting += map(html.unescape, re.findall(r'href="(/[^"#]*)', response.text))
    return pages


def fill(service, template, count, **envelope):
    mails = [copy(template, number, Subject=SUBJECTS[template]) for number in range(count)]
    return [service.submit(raw, queue_id=f"Q{template}N{at}", **envelope) for at, raw in enumerate(mails)]


def test_every_link_leads_to_a_page_on_either_store(console, store_kind):
    service = console(store_kind, streams="default,empty", alert_recipients=3)
    one, other = (fill(service, each, 3, user=f"desk{each}", server=f"mx{each}")[0] for each in (1, 2))
    service.submit(note(1))
    batch = f"/batches/{one['batch_id']}"
    service.post(f"{batch}/verdict", data={"action": "hold", "note": "Pushy", "expires_in": ""})
    service.post(f"/batches/{other['batch_id']}/confirm")
    service.submit(copy(1, 9, Subject="Spring sale"), queue_id="HELD1")
    pages = crawl(service)
    assert "The account desk1 sent one batch to 3 recipients" in pages["/"]
    assert "No mail in the stream “empty” yet" in pages["/?stream=empty"]
    assert "Pushy" in pages["/verdicts"]
    assert "Confirmed Your invoice" in pages["/model"]
    assert "boosted" in pages["/model"]
    assert pages[f"{batch}/queue-ids.txt"].split()[0] == "HELD1"
    assert "It was the first of its batch" in pages[f"/mails/{one['mail_id']}"]


def test_every_kind_of_change_is_put_in_words_and_its_links_lead_on(console):
    service = console(alert_recipients=3)
    mails = fill(service, 1, 4, user="desk", recipients="ann@example.org")
    one, other = mails[0]["batch_id"], fill(service, 2, 2)[0]["batch_id"]

    def post(path, **form):
        return service.post(path, data=form).raise_for_status()

    def tell(path, **body):
        return service.post(f"/v1/{path}", json=body).raise_for_status()

    tell(f"mails/{mails[0]['mail_id']}/reports", kind="spam", reporter="ann")
    post(f"/alerts/{service.read('/v1/alerts')['items'][0]['alert_id']}/dismiss")
    post("/account/verdict?user=desk", action="defer", expires_in="1d")
    post(f"/batches/{one}/verdict", action="hold", expires_in="1h")
    for number in range(5, 8):
        service.submit(copy(1, number, Subject=SUBJECTS[1]), queue_id=f"HELD{number}")
    for held, outcome in zip(service.read("/v1/held/mails")["items"], ("released", "deleted"), strict=False):
        tell("held/outcomes", held_ids=[held["held_id"]], outcome=outcome)
    moved = [
        {"mail_id": each["mail_id"], "user": "ann", "guid": f"g{at}", "mailbox": "INBOX", "junk": "Junk"}
        for at, each in enumerate(mails[:2])
    ]
    tell(f"batches/{one}/recalled", copies=moved)
    tell(f"batches/{one}/restored", copies=moved[1:])
    post("/common-blocks", kind="text", text="This mail comes from outside the company.")
    post(f"/common-blocks/{service.read('/v1/common-blocks')['items'][0]['block_id']}/strike")
    assert "Split out 1 mail?" in text_of(post(f"/batches/{one}/split/preview", mail=mails[3]["mail_id"]))
    post(f"/batches/{one}/split", mail=mails[3]["mail_id"])
    assert "would reach" in text_of(service.get(f"/batches/{one}?action=reject"))
    post(f"/batches/{other}/verdict", action="tag")
    assert "different verdicts" in text_of(service.get(f"/batches/{one}/merge?into={other}"))
    post(f"/batches/{one}/merge", into=other, keep_verdict="merged")

    pages = crawl(service)
    pages = {re.sub(r"&s=\w+", "", path): text for path, text in pages.items()}
    wanted = {
        "/audit": (
            *("Dismissed an alert", "Verdict on the account desk set to defer until 2", "Released 1 mail"),
            *("Deleted 1 mail", "Moved 2 copies", "back from Junk", "Struck a common block", "Split Spring"),
            *("Merged batch", "passed from"),
        ),
        f"/batches/{other}": ("1 reported as spam", "Reported by ann", "Held mail"),
        f"/batches/{other}/recipients": ("1 copy moved to Junk so far", "recalled", "released", "deleted"),
        f"/batches/{other}/incident": ("1 copy in Junk", "Deleted1from the hold queue", "ann@example.org"),
        f"/held?batch={other}": ("because", "Release or delete"),
        "/account?user=desk": ("Its further mail gets at least defer", "Batches that it has sent"),
        "/model": ("Merged Spring sale into Your invoice", "Split Spring sale out of Spring sale"),
    }
    assert [(path, text) for path in wanted for text in wanted[path] if text not in pages[path]] == []


def test_the_chart_of_the_last_hour_is_scaled_to_that_hour(console):
    service, earlier = console(), datetime.now(UTC) - timedelta(hours=3)
    for number in range(12):
        service.submit(copy(1, number), received_at=earlier.isoformat())
    for number in range(12, 15):
        service.submit(copy(1, number), received_at=(earlier + timedelta(minutes=178)).isoformat())
    assert re.findall(r"M\d+ 20h1v-([\d.]+)", service.get("/").text) == ["10.0"]


def test_one_box_finds_by_subject_sender_domain_and_ids_as_they_are_pasted(console):
    service = console()
    answer = fill(service, 1, 3)[1]
    fill(service, 2, 2)
    service.submit(note(1, Subject="Lunch", From="canteen@works.example"))
    facts = service.read(f"/v1/mails/{answer['mail_id']}")
    domain = facts["sender"].partition("@")[2]
    for wanted in (
        *("SPRING S", f"Offers <{facts['sender']}>", domain.replace(".", "[.]"), f"https://www.{domain}/x"),
        *(f"Message-ID: <{facts['message_id']}>", " Q1N1: ", answer["mail_id"]),
        f"X-Mailflock-Batch: {answer['batch_id']}; size=2",
    ):
        found = service.get("/search", params={"q": wanted})
        assert answer["batch_id"] in found.text, wanted
        assert found.history or "Your invoice" not in found.text, wanted
    assert "Lunch" in text_of(service.get("/search?q=works.example"))
    assert "It does not cover bodies" in text_of(service.get("/search?q=nothing"))


def test_a_verdict_is_lifted_and_undone_and_a_merged_id_leads_on(console):
    service = console()
    one, other = (fill(service, each, 2)[0]["batch_id"] for each in (1, 2))
    actions = []
    for path, form in (("verdict", {"action": "defer"}), ("lift", {}), ("undo", {})):
        service.post(f"/batches/{one}/{path}", data=form).raise_for_status()
        actions.append((service.read(f"/v1/batches/{one}")["verdict"] or {}).get("action"))
    assert actions == ["defer", None, "defer"]
    assert "The verdict defer will apply to both" in text_of(
        service.get(f"/batches/{one}/merge?into={other}")
    )
    service.post(f"/batches/{one}/merge", data={"into": other})
    assert service.get(f"/batches/{one}").url.path == f"/batches/{other}"
    (correction,) = service.read("/v1/corrections")["items"]
    service.post(f"/corrections/{correction['correction_id']}/withdraw").raise_for_status()
    assert service.read("/v1/corrections")["items"] == []


def test_a_split_from_under_a_verdict_is_warned_of_before_and_after(console):
    service = console()
    mails = fill(service, 1, 4)
    batch = f"/batches/{mails[0]['batch_id']}"
    for action, each in zip(("tag", "hold"), mails[1:], strict=False):
        service.post(f"{batch}/verdict", data={"action": action})
        before = [text_of(service.get(path)) for path in (batch, f"/mails/{each['mail_id']}")]
        after = text_of(service.post(f"{batch}/split", data={"mail": each["mail_id"]}))
        warned = [*("will go free" in page for page in before), "goes free" in after]
        assert warned == [action == "hold"] * 3
        assert "fills from the next mails" in after


def test_only_near_batches_are_offered_and_the_smaller_one_moves(console):
    service = console()
    mails = fill(service, 1, 4)
    # The subject gives it an index key in common, so that it has a runner-up.
    stranger = service.submit(note(1, Subject=SUBJECTS[1]))
    large = mails[0]["batch_id"]
    small = service.post(f"/v1/batches/{large}/split", json={"mail_ids": [mails[3]["mail_id"]]}).json()

    def offered(path):
        return re.findall(r'/batches/([^/"]+)/merge\?into=([^"]+)', service.get(path).text)

    for path in (f"/batches/{large}", f"/batches/{small['batch_id']}", f"/mails/{mails[1]['mail_id']}"):
        assert offered(path) == [(small["batch_id"], large)], path
    assert service.read(f"/v1/mails/{stranger['mail_id']}/explanation")["runner_up"]["batch_score"] < -2
    assert offered(f"/batches/{stranger['batch_id']}") == offered(f"/mails/{stranger['mail_id']}") == []
    other = fill(service, 2, 2)[0]["batch_id"]
    assert (other, large) in offered(f"/batches/{large}/merge")


def test_the_model_page_lists_the_published_models(own_console, tmp_path):
    store = f"sqlite:///{tmp_path}/published.db"
    service = own_console(store=store)
    assert "Model 0 in use" in text_of(service.get("/model"))
    for remark in ("First", "<b>Second</b>"):
        assert run("models", "publish", str(DEFAULT_MODEL), "--note", remark, store=store).returncode == 0
    assert re.search(
        "Model 2 in use <b>Second</b>.*Model 1 First.*Model 0 default", text_of(service.get("/model"))
    )


def test_a_pinned_batch_keeps_its_page_after_its_mails_have_left(console):
    service = console(window_size=3)
    batch = f"/batches/{fill(service, 1, 3)[0]['batch_id']}"
    service.post(f"{batch}/verdict", data={"action": "reject"})
    for number in range(3):
        service.submit(note(number))
    assert "All its mails have left the window" in crawl(service)[batch]
    assert "No mail of this batch is left" in text_of(service.get(f"{batch}?action=hold"))


def test_without_text_pages_say_so_and_a_whole_address_is_still_found(console):
    service = console(keep_text=False)
    batch = fill(service, 1, 3, mail_from="bulk@sender.example")[0]["batch_id"]
    pages = crawl(service)
    assert "No text is kept, as keep_text is off" in pages[f"/batches/{batch}"]
    assert f"Batch {batch[8:14]}" in pages["/batches"]
    assert batch in service.get("/search?q=Bulk@sender.example").text
    assert batch not in service.get("/search?q=%23").text


def test_timelines_go_by_the_mails_own_times(console):
    service = console()
    start = datetime(2020, 3, 2, 10, tzinfo=UTC)
    for number, hours in enumerate((0, 0, 0, 5)):
        answer = service.submit(copy(1, number), received_at=(start + timedelta(hours=hours)).isoformat())
    for path in ("/", f"/batches/{answer['batch_id']}"):
        bars = re.findall(r"<title>(\d.*?)</title>", service.get(path).text)
        assert bars == ["2020-03-02 10:00: 3", "2020-03-02 15:00: 1"]


def test_csv_has_every_row_and_no_formula(console):
    service = console()
    for number in range(3):
        answer = service.submit(copy(1, number, Subject='=cmd("é");@sum(1)\u202e'), queue_id="-1+1")
    for path, count in (
        ("/batches.csv", 1),
        ("/mails.csv", 3),
        (f"/batches/{answer['batch_id']}/mails.csv", 3),
    ):
        content = service.get(path).content
        rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
        assert content.startswith(b"\xef\xbb\xbf")
        assert [row["subject"] for row in rows] == ["'=cmd(\"é\");'@sum(1)\ufffd"] * count
    assert rows[0]["queue_id"] == "'-1+1"


def test_alerts_and_the_audit_trail_are_exported_without_formulas(console):
    service = console(streams="default,empty", alert_recipients=3)
    batch = fill(service, 1, 3, user="=desk")[0]["batch_id"]
    service.post(f"/batches/{batch}/verdict", data={"action": "hold", "note": "@sum(1)"})
    for path, wanted in (("/alerts", {"user": "'=desk"}), ("/audit", {"note": "'@sum(1)", "after": "hold"})):
        assert f'href="{path}.csv"' in service.get(path).text
        (row,) = csv.DictReader(io.StringIO(service.get(f"{path}.csv").content.decode("utf-8-sig")))
        assert row.items() >= (wanted | {"batch_id": batch}).items()


def test_a_pasted_mail_is_explained_and_not_stored(console):
    service = console()
    batch = fill(service, 1, 2)[0]["batch_id"]
    assert "It would join a batch of 2 mails" in text_of(
        service.post("/drop", data={"message": copy(1, 5).decode()})
    )
    assert "It would open a new batch" in text_of(service.post("/drop", content=note(1)))
    assert service.read(f"/v1/batches/{batch}")["size"] == 2


def test_a_slip_gets_a_page_that_names_it(console):
    service = console(max_mail_bytes="5KB")
    answers = fill(service, 1, 2)
    batch = f"/batches/{answers[0]['batch_id']}"
    for response, status, said in (
        (service.get("/batches/nowhere"), 404, "There is no batch"),
        (service.get("/?stream=nowhere"), 404, "There is no stream"),
        (service.get("/batches?cursor=zz"), 422, "cursor"),
        (service.post(f"{batch}/verdict", data={"action": "burn"}), 422, "Action"),
        (service.post(f"{batch}/split"), 422, "Tick the mails"),
        (
            service.post(f"{batch}/split", data={"mail": [each["mail_id"] for each in answers]}),
            422,
            "leave at",
        ),
        (service.post("/drop", content=b"x" * 6000), 413, "limit"),
    ):
        assert (response.status_code, said in response.text, "<h1>" in response.text) == (status, True, True)


def test_while_the_store_is_down_pages_say_so_and_then_recover(own_console, redis_server):
    service = own_console(store=redis_server.url)
    redis_server.kill()
    for path in ("/", "/batches.csv"):
        response = service.get(path)
        assert (response.status_code, "The store is not answering" in response.text) == (503, True)
    redis_server.start()
    assert "No mail in the stream" in text_of(
        wait_for(lambda: (page := service.get("/")).is_success and page)
    )


def test_a_scan_names_a_batch_alike_in_the_terminal_and_in_the_report(tmp_path):
    subjects = ["Early bird"] * 3 + ["Spring sale"] * 9
    mails = [copy(1, 0, Subject=each, Message_ID=f"<{at}@example.org>") for at, each in enumerate(subjects)]
    (tmp_path / "box").write_bytes(mbox(mails))
    assert "Spring sale" in run("scan", "box", "--report", "box.html", cwd=tmp_path).stdout
    assert re.findall("<h1><bdi>(.*?)</bdi>", (tmp_path / "box.html").read_text()) == ["Spring sale"]


def test_a_mistyped_address_gets_a_page_in_a_browser_and_a_problem_elsewhere(console):
    service, as_browser = console(), {"Accept": "text/html"}
    page = service.get("/nope", headers=as_browser)
    assert (page.status_code, "no page at this address" in page.text) == (404, True)
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert (
        service.get("/nope").json()["status"] == service.get("/v1/nope", headers=as_browser).json()["status"]
    )
