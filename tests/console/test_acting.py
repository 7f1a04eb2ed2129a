"""In Chromium: what the forms do, and that each page says what is so."""

import pytest
from playwright.sync_api import expect

from made_up import copy, note
from mailflock.errors import InputError
from mailflock.features.common_blocks.blocks import block_typed


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.press("Enter")


def batch_of(service, template, **query):
    return [service.submit(copy(template, number), **query) for number in range(2)][-1]["batch_id"]


def test_a_double_click_withdraws_one_correction_and_a_stale_tab_says_that_it_is_gone(service, page):
    for template in range(4):
        service.post(f"/v1/batches/{batch_of(service, template)}/confirm").raise_for_status()
    stale = page.context.new_page()
    page.set_viewport_size({"width": 1200, "height": 2000})
    for each in (stale, page):
        each.goto(f"{service.base_url}/model")
    press(page, "Withdraw")
    expect(page.get_by_role("status")).to_have_text("The correction is withdrawn.")
    press(stale, "Withdraw")
    expect(stale.get_by_role("status")).to_contain_text("had already been done")

    # The page's animations stand still, so that the second click comes at a known time after the first.
    session = page.context.new_cdp_session(page)
    session.send("Animation.enable")
    session.send("Animation.setPlaybackRate", {"playbackRate": 0})
    button = page.get_by_role("button", name="Withdraw").first
    box = button.bounding_box()
    with page.expect_navigation():
        button.press("Enter")
    assert button.bounding_box() == box
    page.evaluate("document.getAnimations().forEach(each => each.currentTime = 300)")
    page.evaluate("addEventListener('submit', event => { event.preventDefault(); window.sent = true })")
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    assert not page.evaluate("window.sent")
    page.evaluate("document.getAnimations().forEach(each => each.finish())")
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    assert page.evaluate("window.sent")


def test_undo_says_where_it_leads_and_a_stale_tab_that_its_request_is_not_made_twice(service, page):
    batch, stale = batch_of(service, 1), page.context.new_page()
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"})
    for each in (stale, page):
        each.goto(f"{service.base_url}/batches/{batch}")
    expect(page.locator(".standing")).to_contain_text("Undo: back to no verdict")
    press(page, "Lift verdict")
    press(page, "Put it back")
    expect(page.get_by_role("status")).to_contain_text("undone")
    press(stale, "Lift verdict")
    expect(stale.get_by_role("status")).to_contain_text("is not made twice")
    expect(stale.locator(".standing")).to_contain_text("hold")
    service.post(f"/v1/batches/{batch_of(service, 2)}/merge", json={"into": batch}).raise_for_status()
    page.reload()
    expect(page.locator(".standing button")).to_have_text(["Lift verdict"])


def test_an_accounts_page_says_in_which_streams_it_is_stopped(shared_service, page):
    service = shared_service(streams="default,outbound")
    service.put("/v1/accounts/ann/verdict", json={"action": "hold"})
    service.delete("/v1/accounts/ann/verdict", params={"stream": "outbound"}).raise_for_status()
    page.goto(f"{service.base_url}/account?user=ann")
    expect(page.locator(".heading")).to_contain_text(
        "In the stream default, its further mail gets at least hold"
    )
    expect(page.locator(".heading")).to_contain_text("In the stream outbound, it can send")
    expect(page.locator("#trail tr")).to_contain_text(["lifted", "set to"])
    press(page, "Lift verdict")
    expect(page.locator(".heading")).to_contain_text("It can send.")


def test_the_common_blocks_form_keeps_a_text_that_it_refuses(service, page):
    page.goto(f"{service.base_url}/common-blocks")
    page.get_by_label("Kind").select_option("subject_tag")
    page.get_by_label("Text").fill("</textarea> is no tag")
    press(page, "Add")
    expect(page.get_by_role("alert")).to_contain_text("not a subject tag")
    expect(page.get_by_label("Text")).to_have_value("</textarea> is no tag")
    page.get_by_label("Text").fill("[Partner]")
    press(page, "Add")
    expect(page.locator("#blocks")).to_contain_text("subject tag")


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        (
            "subject_tag",
            ["[EXT]", "***SPAM***", "EXTERNAL", "Extern:"],
            ["Re:", "[a] [b]", "[a\nb]", "x" * 99],
        ),
        (
            "link_domain",
            ["https://www.a.example/x", "bücher.de", "192.0.2.1"],
            ["co.uk", "1.2", "<b>.x", "..."],
        ),
        ("text", ["Sent from my phone", "这是外部邮件"], ["€€€€€€€€", "1234567890"]),
    ],
)
def test_only_what_a_mail_can_have_is_taken_for_a_common_block(kind, good, bad):
    assert all(block_typed(kind, each) for each in good)
    for each in bad:
        with pytest.raises(InputError, match="this is not"):
            block_typed(kind, each)


def test_users_reports_are_listed_with_the_latest_first(service, page):
    mails = [service.submit(each) for each in (copy(1, 0, Subject="<b>Prize</b>"), note(1))]
    for mail, kind, who in zip(mails, ("spam", "ham"), ("ann", "bob"), strict=True):
        service.post(f"/v1/mails/{mail['mail_id']}/reports", json={"kind": kind, "reporter": who})
    page.goto(str(service.base_url))
    page.get_by_role("link", name="Reports").click()
    expect(page.locator("#reports tr")).to_contain_text(["as not spam", "ann reported <b>Prize</b> as spam"])
    page.get_by_role("link", name="Its batch").last.click()
    page.get_by_role("link", name="All reports").click()
    expect(page.locator("#reports tr")).to_have_count(1)


def test_the_overview_keeps_up_while_a_link_has_the_focus_and_says_when_it_does_not(service, page):
    batch_of(service, 1)
    page.clock.install()
    page.goto(str(service.base_url))
    (link := page.get_by_role("link", name="All by size")).focus()
    service.submit(note(1))
    page.clock.fast_forward(6000)
    expect(page.locator(".tiles dd").first).to_have_text("3")
    expect(link).to_be_focused()
    page.locator("h2").first.select_text()
    page.clock.fast_forward(6000)
    expect(page.locator("#refresh")).to_contain_text("Paused")


def test_a_phone_shows_the_figure_that_batches_are_sorted_by(service, page):
    batch_of(service, 1)
    page.set_viewport_size({"width": 360, "height": 700})
    for sort, figure in (("growth", "Per minute"), ("size", "Mails"), ("time", "Latest")):
        page.goto(f"{service.base_url}/batches?sort={sort}")
        expect(page.locator("#batches th:visible")).to_have_text(["Batch", figure])
        expect(page.locator("#batches td:visible")).to_have_count(2)


def test_back_brings_the_rows_that_were_loaded(service, page):
    batch = [service.submit(copy(1, number)) for number in range(45)][-1]["batch_id"]
    page.goto(f"{service.base_url}/batches/{batch}")
    rows = page.locator("#members tbody tr")
    for count in (40, 45):
        page.get_by_role("link", name="Show older mails").click()
        expect(rows).to_have_count(count)
    rows.last.get_by_role("link").click()
    expect(page.locator("#members")).to_have_count(0)
    page.go_back()
    expect(rows).to_have_count(45)
    expect(rows.last).to_be_in_viewport()
