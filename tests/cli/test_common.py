"""`mailflock common`, and the routes behind it."""

import pytest

from made_up import mail, words
from servers import run

FOOTER = words("footer", 120)


def test_an_operator_adds_lists_strikes_and_forgets_a_block(shared_service, store_kind):
    service = shared_service(store_kind)

    def common(*arguments):
        return run("common", *arguments, url=service.base_url)

    def scores(first):
        raws = [mail(f"{words(each, 8)}\n\n{FOOTER}", Subject=words(each, 2)) for each in (first, first + 1)]
        return [service.post("/v1/mails", content=raw).json()["score"] or -99 for raw in raws]

    assert common("list").stderr.strip() == "No common blocks."
    # As it is pasted from a mail: wrapped otherwise, and with Windows' line ends.
    block = common("add", FOOTER.replace(" ", "\r\n", 3).upper()).stdout.splitlines()[1].split()[0]
    without = scores(1)[1]
    assert common("strike", block).stdout.splitlines()[1].split()[:3] == [block, "text", "struck"]
    assert without < 0
    assert scores(3)[1] > without
    common("add", "https://www.wrapper.example/s/1", "--kind", "link_domain")
    assert common("forget", block).returncode == 0
    listed = service.get("/v1/common-blocks").json()["items"]
    assert [(each["kind"], each["state"], each["text"]) for each in listed] == [
        ("link_domain", "added", "wrapper.example")
    ]
    assert "no such common block" in common("strike", block).stderr


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"text": "12 !"}, "8 to 4,000 letters"),
        ({"text": "One paragraph.\r\n \r\nAnd another."}, "each paragraph on its own"),
        ({"kind": "link_domain", "text": "not a domain"}, "such as example.org"),
        ({"kind": "subject_tag", "text": " "}, "such as [EXTERNAL]"),
        ({"kind": "picture", "text": "logo.png"}, "kind"),
    ],
)
def test_what_is_no_block_is_refused_with_the_cause(service, body, cause):
    answer = service.post("/v1/common-blocks", json=body)
    assert (answer.status_code, cause in answer.json()["detail"]) == (422, True)
