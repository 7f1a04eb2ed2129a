import time

import pytest

from mailflock.reading.masking import masked, masked_with_hints

MASKED = {
    "4821 is your code": "#### is your code",
    "Code: 2019": "Code: ####",
    "Your code is 4821937465.": "Your code is ##########.",
    "Use 482 193 or 48-21-93 or 48.21.93": "Use ### ### or ##-##-## or ##.##.##",
    "Use 482-193-7465": "Use ###-###-####",
    "4\n\n8\n\n2\n\n1": "#\n\n#\n\n#\n\n#",
    "48\u200b21": "##\u200b##",
    "Order-4821 and PasswordChangeRequired": "Order-#### and PasswordChangeRequired",
    "G-482193 is it": "#-###### is it",
    "Use X7K-PQR, X7K PQR, x7kpqr or A B 7 K": "Use ###-###, ### ###, ###### or # # # #",
    "Use QWE-RTY, KXBZPT or aBcDeFgH now": "Use ###-###, ###### or ######## now",
    "Your code: KOBATU": "Your code: ######",
    "Enter\n  KOBATU\nsoon": "Enter\n  ######\nsoon",
    "您的验证码是482193，请勿泄露": "您的验证码是######，请勿泄露",
    "認証コードは４８２１９３です": "認証コードは######です",
    "인증번호는 482193입니다": "인증번호는 ######입니다",
    "رمزك هو ٤٨٢١٩٣": "رمزك هو ######",
    "आपका कोड ४८२१९३ है": "आपका कोड ###### है",
    "Ваш код: Ж7К9": "Ваш код: ####",
    "At 10:30 482193 was sent": "At 10:30 ###### was sent",
    "Open https://id.example/reset/abcdefgh.": "Open https://id.example/reset/….",
    "(https://id.example/abcdefgh)": "(https://id.example/…)",
    "<HTTPS://id.example?t=abc&u=d>": "<HTTPS://id.example?…>",
    "https://id.example:8443/#/abc": "https://id.example:8443/…",
    "id.example/r/abc and app://login?t=abc": "id.example/r/… and app://login?…",
}
READABLE = [
    "On 7 October 2025, October 7, 2025, 2025-10-07, 07.10.2025 or 2025年10月7日, © 2025",
    "At 10:30, 08:10:15 or 11am on the 21st, for a 24-hour pass",
    "Pay $1299, 1,299.00, 1.299,00 €, 4999円 or 49.99",
    "Call +44 20 7946 0958, (202) 555-0142 or 1-800-555-0199",
    "From ann1984@shop24.example at 192.0.2.125 by https://shop24.example/",
    "[EXTERNAL] URGENT: SAVE 50% on 3 PayPal items",
    "Re: [PATCH v2 3/12] Größe prüfen",
]


@pytest.mark.parametrize(("text", "shown"), [*MASKED.items(), *zip(READABLE, READABLE, strict=True)])
def test_a_secret_leaves_its_shape_and_other_text_stays(text, shown):
    assert masked(text) == shown == masked(shown)


def test_a_hint_leaves_thousands_of_codes_to_guess_from():
    assert len({masked_with_hints(f"Code {number:04}") for number in range(0, 10**4, 7)}) == 1
    assert len({masked_with_hints(f"Code G{number:05}") for number in range(0, 10**5, 7)}) == 10
    assert len({masked_with_hints(f"Code {number:06}") for number in range(0, 10**6, 71)}) == 100


@pytest.mark.parametrize("piece", ["a", "1", "a-", "a.", "1 ", "A ", "1,", "aB", "a://", "a.bc/.", " ", "\n"])
def test_no_text_takes_long(piece):
    start = time.process_time()
    masked(piece * 4000 + "/")
    assert time.process_time() - start < 0.5
