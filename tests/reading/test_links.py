import base64

import pytest

from mailflock.reading.links import unwrapped

LINK = "https://shop.example/a/b?c=1"
ESCAPED = "https%3A%2F%2Fshop.example%2Fa%2Fb%3Fc%3D1"


@pytest.mark.parametrize(
    "wrapped",
    [
        LINK,
        f"https://eur01.safelinks.example/?url={ESCAPED}&data=05%7C02&reserved=0",
        "https://urldefense.example/v2/url?u=https-3A__shop.example_a_b-3Fc-3D1&d=DwMF&c=x",
        f"https://urldefense.example/v3/__{LINK}__;!!Abc!def$",
        "https://urldefense.example/v3/__https:/shop.example/a/b?c=1__;!!Abc$",
        f"https://secure-web.example/1AbC-dEf/{ESCAPED}",
        f"https://protect.example/?d=shop.example&u={base64.urlsafe_b64encode(LINK.encode()).decode()}&i=1",
        f"https://outer.example/?url=https%3A%2F%2Finner.example%2F%3Fu%3D{ESCAPED.replace('%', '%25')}&x=1",
    ],
)
def test_a_wrapped_link_is_read_as_its_author_wrote_it(wrapped):
    assert unwrapped(wrapped) == LINK
