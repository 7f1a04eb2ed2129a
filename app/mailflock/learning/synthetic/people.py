"""Mail that people write. No two are of one batch, however much they share."""

from collections.abc import Iterator
from itertools import repeat
from random import Random
from typing import NamedTuple, Self

from mailflock.learning.synthetic import pictures
from mailflock.learning.synthetic.language import Language, between, domain, filled, name, token_pattern
from mailflock.learning.synthetic.mailer import Draft, File, Mailer, text_file


def mail_client(chance: Random) -> Mailer:
    """Makes up a program that writes HTML. The real streams have enough of people's plain text."""
    return Mailer(chance, chance.choice(["both", "both", "both", "html"]), between(chance, 1, 30))


class Office:
    """Holds one firm's client, domain and topics, and perhaps its disclaimer, logo and much-sent document."""

    def __init__(self, chance: Random, language: Language) -> None:
        self._client, site, self.topic = mail_client(chance), domain(chance), language.topic(chance)
        self.staff = [_address(chance, site) for _ in range(chance.randint(1, 8))]
        self._footer = language.paragraphs(chance, between(chance, 20, 150)) if chance.random() < 0.6 else []
        self._footer[:0] = [site.partition(".")[0].title()] * (chance.random() < 0.6)
        self._footer += [f"https://www.{site}/"] * (chance.random() < 0.4)
        self._logo = [pictures.logo(chance)] * (chance.random() < 0.4)
        self._document = [_paper(chance, language, self.topic)] * (chance.random() < 0.25)

    def send(self, chance: Random, draft: Draft) -> bytes:
        draft.paragraphs += self._footer
        draft.files += self._logo + self._document
        draft.inline += len(self._logo)
        return self._client.write(chance, draft)


def colleagues(chance: Random, language: Language) -> Iterator[bytes]:
    office, habits = Office(chance, language), _Habits.of(chance, language)
    while True:
        draft = _note(chance, language, chance.choice(office.staff), office.topic, habits)
        yield office.send(chance, draft)


def strangers(chance: Random, language: Language, client: Mailer | None = None) -> Iterator[bytes]:
    """Yields mail from users of one popular client, which may add a line of its own."""
    client, provider = client or mail_client(chance), domain(chance)
    tagline = [language.phrase(chance, chance.randint(3, 9))] * (chance.random() < 0.5)
    habits = _Habits.of(chance, language)
    while True:
        sender = _address(chance, chance.choice([provider, domain(chance)]))
        draft = _note(chance, language, sender, language.topic(chance), habits)
        draft.paragraphs += tagline
        yield client.write(chance, draft)


def author(chance: Random, language: Language) -> Iterator[bytes]:
    """Yields one person's notes on one topic, above a signature that no rule sets off."""
    client, site, topic = mail_client(chance), domain(chance), language.topic(chance)
    sender, longest = _address(chance, site), chance.choice([15, 25, 60, 200])
    lines = [language.phrase(chance, between(chance, 3, 14)) for _ in range(chance.randint(2, 9))]
    lines[:0] = [site.partition(".")[0].title()] * (chance.random() < 0.7)
    signature = chance.choice([lines, [" ".join(lines)], [" ".join(lines)]])
    signature += [f"https://{site}/{chance.choice(['', 'logo.png'])}"] * chance.randint(0, 1)
    for draft in _greeting_notes(chance, language, repeat(sender), topic, longest):
        draft.paragraphs += signature
        yield client.write(chance, draft)


def reporters(chance: Random, language: Language) -> Iterator[bytes]:
    """Yields long mails from people with one problem, who paste much the same error or settings."""
    topic, clients = language.topic(chance), [mail_client(chance) for _ in range(chance.randint(1, 3))]
    senders = [_address(chance, domain(chance)) for _ in range(chance.choice([1, 2, 8]))]
    pasted = [language.phrase(chance, between(chance, 4, 14), topic) for _ in range(between(chance, 4, 20))]
    for draft in _greeting_notes(chance, language, iter(lambda: chance.choice(senders), None), topic, 200):
        own = language.phrase(chance, 6, topic)
        lines = [line if chance.random() < 0.7 else language.phrase(chance, 8, topic) for line in pasted]
        draft.paragraphs.insert(chance.randint(2, len(draft.paragraphs)), " ".join([own, *lines]))
        yield chance.choice(clients).write(chance, draft)


def letters(chance: Random, language: Language) -> Iterator[bytes]:
    """Yields short notes from people of many firms, who use the same few clients."""
    clients = [mail_client(chance) for _ in range(chance.randint(1, 2))]
    provider = [domain(chance)] * (chance.random() < 0.4)
    senders = iter(lambda: _address(chance, chance.choice([domain(chance), *provider])), None)
    passed_on = [_paper(chance, language, [])] * (chance.random() < 0.25)
    # Lists strip files, so plain text with a file is rare in the real streams too.
    clients += [Mailer(chance, "plain", 0) for _ in range(2 * len(passed_on))]
    is_curt, link = chance.random() < 0.3, chance.choice(["", "", token_pattern(chance)])
    for draft in _greeting_notes(chance, language, senders, [], chance.choice([12, 20, 50])):
        if is_curt:
            draft.paragraphs = [language.phrase(chance, chance.randint(1, 6))]
        draft.paragraphs += [f"https://{domain(chance)}/{filled(chance, link)}"] * bool(link)
        draft.files += passed_on
        yield chance.choice(clients).write(chance, draft)


def _greeting_notes(
    chance: Random, language: Language, senders: Iterator[str], topic: list[str], longest: int
) -> Iterator[Draft]:
    greetings, thanks = (language.words(chance, 2) for _ in range(2))
    for sender in senders:
        words = chance.randint(longest // 3, longest)
        # Short notes are all laid out alike.
        own = (
            language.paragraphs(chance, words, topic)
            if longest > 25
            else [f"{language.phrase(chance, words)}."]
        )
        own = [f"{chance.choice(greetings)} {name(chance)},", *own, f"{chance.choice(thanks)},"]
        yield Draft(sender, language.phrase(chance, chance.randint(1, 6), topic), own)


def thread(chance: Random, language: Language) -> Iterator[bytes]:
    """Yields replies under one subject. Each quotes an earlier one, with marks or without."""
    topic, site = language.topic(chance), domain(chance)
    clients = [Mailer(chance, chance.choice(["plain", "both"]), 9) for _ in range(chance.randint(1, 3))]
    writers = [
        (_address(chance, chance.choice([site, domain(chance)])), chance.choice(clients))
        for _ in range(chance.randint(2, 4))
    ]
    signatures = {sender: _signature(chance, language) for sender, _ in writers}
    # What they discuss may have an address, which several of them give.
    link = [f"https://{domain(chance)}/{name(chance)}/{name(chance)}"] * (chance.random() < 0.3)
    subject, marks = language.phrase(chance, chance.randint(2, 7), topic), chance.random() < 0.6
    root = filled(chance, "<FFFFFFFFFFFF@example.org>")
    # The mail that began it may be older than the window.
    earlier = {root: language.paragraphs(chance, between(chance, 10, 200))} if chance.random() < 0.5 else {}
    while True:
        sender, client = chance.choice(writers)
        own = language.paragraphs(chance, between(chance, 1, 150), topic) + link + signatures[sender]
        message_id = filled(chance, "<FFFFFFFFFFFF@example.org>") if earlier else root
        draft, quoted = Draft(sender, subject, own, headers={"Message-ID": message_id}), list[str]()
        if earlier:
            parent, quoted = chance.choice(list(earlier.items()))
            as_reply(chance, draft).headers |= {"In-Reply-To": parent, "References": f"{root} {parent}"}
            draft.paragraphs, draft.quoted = (own, quoted) if marks else (own + quoted, [])
        yield client.write(chance, draft)
        earlier[message_id] = own + quoted


def _signature(chance: Random, language: Language) -> list[str]:
    words = chance.randint(0, chance.choice([10, 25, 100]))
    return language.paragraphs(chance, words) + [f"https://www.{domain(chance)}/"] * (chance.random() < 0.3)


class _Habits(NamedTuple):
    """In a full window, some unrelated mails agree by chance. These make that happen in a small group."""

    longest: int
    stock_subject: str
    stock_share: float
    file_share: float
    camera: tuple[int, int] | None
    """The size of their photos, if that is what they attach."""

    @classmethod
    def of(cls, chance: Random, language: Language) -> Self:
        subject = language.phrase(chance, chance.randint(0, 3))
        shares = chance.choice([0, 0, 0.8]), chance.choice([0, 0.1, 0.1, 0.9])
        camera = chance.choice([None, None, (320, 240), (640, 480), (1024, 768)])
        return cls(chance.choice([10, 20, 40, 300]), subject, *shares, camera)


def _note(chance: Random, language: Language, sender: str, topic: list[str], habits: _Habits) -> Draft:
    draft = Draft(sender, language.phrase(chance, chance.randint(1, 7), topic), [])
    if chance.random() < habits.stock_share:
        draft.subject = habits.stock_subject
    if chance.random() < habits.file_share:
        draft.files.append(_file(chance, language, topic, habits.camera))
        if chance.random() < 0.6:
            return draft
    # Everyone draws on the same few greetings, and the same few one-word answers.
    greeting, thanks = (language.phrase(Random(chance.randrange(3) + at), 1) for at in (0, 3))
    if chance.random() < 0.1:
        draft.paragraphs = [f"{thanks}!"]
        return as_reply(chance, draft)
    draft.paragraphs = language.paragraphs(chance, between(chance, 4, habits.longest), topic)
    if chance.random() < 0.6:
        draft.paragraphs = [f"{greeting} {name(chance)},", *draft.paragraphs, f"{thanks},", sender.split()[0]]
    return as_reply(chance, draft) if chance.random() < 0.3 else draft


def as_reply(chance: Random, draft: Draft) -> Draft:
    draft.subject = f"Re: {draft.subject}"
    draft.headers["In-Reply-To"] = filled(chance, "<FFFFFFFF@example.org>")
    return draft


def _address(chance: Random, site: str) -> str:
    return f"{name(chance).title()} <{name(chance)}@{site}>"


def _file(chance: Random, language: Language, topic: list[str], camera: tuple[int, int] | None) -> File:
    if camera:
        return pictures.photo(chance, *camera)
    return _paper(chance, language, topic)


def _paper(chance: Random, language: Language, topic: list[str]) -> File:
    text = language.paragraphs(chance, between(chance, 5, 300), topic)
    return chance.choice([document(chance), text_file(text)])


def document(chance: Random) -> File:
    return "application/pdf", chance.randbytes(300)
