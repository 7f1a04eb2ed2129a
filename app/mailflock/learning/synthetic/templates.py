"""Mail from templates. One provider or spammer sends several, which must not be taken for one."""

from collections.abc import Callable, Iterator
from itertools import repeat
from random import Random

from mailflock.learning.synthetic import pictures
from mailflock.learning.synthetic.language import Language, between, cut, domain, filled, name, token_pattern
from mailflock.learning.synthetic.mailer import Draft, File, Mailer, markup, text_file
from mailflock.learning.synthetic.people import Office, as_reply, document

Template = Iterator[bytes]


def provider(chance: Random, language: Language) -> Iterator[Template]:
    """Yields receipts, codes and newsletters of unrelated firms, in one provider's frame and footer."""
    mailer = Mailer(chance, chance.choice(["both", "both", "html"]), between(chance, 2, 200))
    greeting = language.phrase(chance, 1) if chance.random() < 0.5 else None
    footer = language.paragraphs(chance, between(chance, 3, 140)) if chance.random() < 0.6 else []
    masthead = language.paragraphs(chance, chance.choice([0, 0, 6, 15]))
    tracker = chance.choice([domain(chance), domain(chance), None])
    path = chance.choice(["", "go/", "account/view/"]) + chance.choice([token_pattern(chance), "index"])
    topic, own_markup = language.topic(chance), chance.choice([0, 0, 0, 10, 40])
    subject_frame = language.words(chance, chance.choice([0, 0, 1, 3]))
    with_logo, attached = chance.random() < 0.2, chance.choice(["terms", "invoice", "invoice", *[None] * 6])
    # Some providers have a form to fill in, so that all their mails come out in one shape.
    form = _shape(chance) if chance.random() < 0.6 else None
    if form and chance.random() < 0.5:  # "Your ... receipt"
        form, subject_frame = (1, *form[1:]), language.words(chance, chance.randint(2, 5))

    def customer() -> Template:
        site, layout = domain(chance), markup(chance, own_markup)
        brand = site.partition(".")[0] if chance.random() < 0.85 else name(chance)
        sender = f"{brand.title()} <{chance.choice(['news', 'noreply', 'info'])}@{site}>"
        subject_words, sizes, links = form or _shape(chance)
        subject = _wording(chance, language, [subject_words], topic, slots=chance.choice([0, 0.15, 0.4]))
        text = _wording(chance, language, sizes, topic, slots=chance.uniform(0.02, 0.2))
        personal, answers = chance.choice([0, 0, 15]), chance.random() < 0.1
        logo, terms = [pictures.logo(chance)] * with_logo, [document(chance)] * (attached == "terms")
        invoices = _invoices(chance, language)
        while True:
            own = masthead + ([f"{greeting} {name(chance)},"] if greeting else [])
            own += text() + language.paragraphs(chance, chance.randint(personal // 2, personal))
            own += [f"https://{tracker or site}/{filled(chance, path)}" for _ in range(links)]
            draft = Draft(sender, " ".join(subject_frame + subject()), own + footer, markup=layout)
            draft.files = logo + terms + ([next(invoices)] if attached == "invoice" else [])
            draft.inline = len(logo)
            yield mailer.write(chance, as_reply(chance, draft) if answers else draft)

    while True:
        yield customer()


def _invoices(chance: Random, language: Language) -> Iterator[File]:
    """Yields a file for each recipient: a form with slots, a text of its own, or one that cannot be read."""
    kind = chance.choice(["form", "form", "free", "unreadable"])
    form = _wording(
        chance, language, cut(chance, between(chance, 8, 100)), [], slots=chance.uniform(0.05, 0.5)
    )
    while True:
        text = form() if kind == "form" else language.paragraphs(chance, 30)
        yield document(chance) if kind == "unreadable" else text_file(text)


def enclosures(chance: Random, language: Language) -> Iterator[Template]:
    """Yields lures in an attached file, under a few words or none. All share senders and subjects."""
    mailers = [Mailer(chance, chance.choice(["plain", "html"]), 2) for _ in range(chance.choice([1, 2, 4]))]
    frame = chance.choice([None, markup(chance, between(chance, 2, 30))])
    subjects = [language.phrase(chance, chance.randint(1, 4)) for _ in range(8)]
    notes = (
        [[language.phrase(chance, chance.randint(2, 6))] for _ in range(6)] if chance.random() < 0.3 else [[]]
    )

    def enclosure() -> Template:
        text = _wording(chance, language, cut(chance, between(chance, 15, 120)), [], slots=0.04)
        sites, senders = [domain(chance) for _ in range(chance.choice([1, 5]))], _senders(chance, [])
        # Signed mail, which is all inside its attachment, comes from one address.
        senders = repeat(next(senders)) if chance.random() < 0.25 else senders
        is_same = notes == [[]] and chance.random() < 0.4
        same = chance.choice([document(chance), text_file(text(), frame)]) if is_same else None
        while True:
            file = same or text_file([*text(), f"https://{chance.choice(sites)}/{name(chance)}"], frame)
            draft = Draft(next(senders), chance.choice(subjects), [*chance.choice(notes)], [file])
            yield chance.choice(mailers).write(chance, draft)

    while True:
        yield enclosure()


def circulars(chance: Random, language: Language) -> Iterator[Template]:
    """Yields mail merges and hijacked accounts, which send one text again and again as personal mail."""
    office = Office(chance, language)

    def circular() -> Template:
        senders = chance.choice([[chance.choice(office.staff)]] * 3 + [office.staff])
        wordings, kept = chance.choice([1, 1, 5, 5]), chance.choice([0, 0.5])
        subjects = _rewordings(chance, language, chance.randint(2, 7), wordings, kept)
        sizes, slots = cut(chance, between(chance, 10, 200)), chance.choice([0, 0.03, 0.1])
        text, greetings = _wording(chance, language, sizes, office.topic, slots), language.words(chance, 2)
        sites = [domain(chance) for _ in range(chance.choice([1, 5]))]
        path, links, greets = token_pattern(chance), chance.randint(0, 1), chance.randint(0, 1)
        while True:
            own = [f"{chance.choice(greetings)} {name(chance)},"] * greets + text()
            own += [f"https://{chance.choice(sites)}/{filled(chance, path)}"] * links
            yield office.send(chance, Draft(chance.choice(senders), chance.choice(subjects), own))

    while True:
        yield circular()


def _shape(chance: Random) -> tuple[int, list[int], int]:
    """Returns how many words the subject and each paragraph have, and how many links there are."""
    return chance.randint(1, 7), cut(chance, between(chance, 8, 300)), chance.choice([0, 1, 1, 1, 3, 3, 8])


def spam_tool(chance: Random, language: Language) -> Iterator[Template]:
    """Yields campaigns with forged senders, whose text is reworded in each copy."""
    has_pools, parts = chance.random() < 0.5, chance.choice(["plain", "both", "html"])
    # Some tools pose as another mail client in each copy.
    mailers = [Mailer(chance, parts, between(chance, 1, 60)) for _ in range(chance.choice([1, 1, 1, 4]))]
    path, padding, names = token_pattern(chance), language.topic(chance), _names(chance)
    filler = chance.choice([0, 0, 0, 10] if has_pools else [0, 10, 60])
    swapped, broken = chance.choice([0, 0.1, 0.25, 0.45]), chance.choice([0, 0, 0, 0.03, 0.08])
    # As with providers, some tools give all their campaigns one shape.
    form, subject_frame = (_shape(chance), language.words(chance, 2)) if chance.random() < 0.6 else (None, [])
    own_folder = name(chance) if form else None
    topic = language.topic(chance) if chance.random() < 0.3 else []

    def campaign() -> Template:
        subject_words, sizes, links = form or _shape(chance)
        subjects = _rewordings(
            chance, language, subject_words + 1, between(chance, 1, 40), chance.choice([0, 0.6])
        )
        subjects = [" ".join([*subject_frame, each]) for each in subjects]
        sites, folder = [domain(chance) for _ in range(between(chance, 1, 30))], own_folder or name(chance)
        text = _wording(chance, language, sizes, topic, slots=0.03, swapped=swapped)
        wordings, kept = between(chance, 3, 20), chance.uniform(0.5, 0.8)
        pools = [
            _rewordings(chance, language, between(chance, 4, 20), wordings, kept)
            for _ in range(chance.randint(3, 7) * has_pools)
        ]
        senders = _senders(chance, names)
        while True:
            site = chance.choice(sites)
            own = [_broken_up(chance, each, broken) for each in list(map(chance.choice, pools)) or text()]
            own += [f"http://{site}/{folder}?{filled(chance, path)}" for _ in range(links)]
            own += language.paragraphs(chance, chance.randint(filler // 2, filler), padding)
            yield chance.choice(mailers).write(chance, Draft(next(senders), chance.choice(subjects), own))

    while True:
        yield campaign()


def pitches(chance: Random, language: Language) -> Iterator[Template]:
    """Yields campaigns of a fixed pitch and its link, above or below random filler."""
    parts, names = chance.choice(["plain", "both", "both", "html"]), _names(chance)
    mailers = [Mailer(chance, parts, between(chance, 1, 30)) for _ in range(chance.choice([1, 1, 4]))]
    filler, is_below, path = between(chance, 30, 150), chance.random() < 0.7, token_pattern(chance)

    def pitch() -> Template:
        text, site = language.paragraphs(chance, between(chance, 25, 80)), domain(chance)
        subjects = [language.phrase(chance, chance.randint(2, 6)) for _ in range(between(chance, 2, 20))]
        senders = _senders(chance, names)
        while True:
            own = [*text, f"https://{site}/{filled(chance, path)}"]
            padding = language.paragraphs(chance, chance.randint(filler * 2 // 3, filler))
            draft = Draft(
                next(senders), chance.choice(subjects), padding + own if is_below else own + padding
            )
            yield chance.choice(mailers).write(chance, draft)

    while True:
        yield pitch()


def adverts(chance: Random, language: Language) -> Iterator[Template]:
    """Yields campaigns that say all in a picture, under a few random words. One mail program sends them."""
    mailer = Mailer(chance, chance.choice(["plain", "both", "both", "html"]), between(chance, 1, 30))
    size, kind = (chance.randint(300, 700), chance.randint(200, 500)), chance.choice(["png", "gif", "jpeg"])
    is_speckled, is_inline, most_words = chance.random() < 0.5, chance.random() < 0.5, between(chance, 3, 40)
    # Some are sent from accounts at one webmail service, which adds a link to itself.
    webmail = [domain(chance)] * (chance.random() < 0.5)

    def advert() -> Template:
        picture = pictures.drawing(chance, *size)
        while True:
            file = pictures.saved(pictures.speckled(chance, picture) if is_speckled else picture, kind)
            sender = f"{name(chance).title()} <{name(chance)}@{webmail[0] if webmail else domain(chance)}>"
            own = language.paragraphs(chance, chance.randint(1, most_words))
            own += [f"https://{each}/" for each in webmail]
            subject = language.phrase(chance, chance.randint(1, 5))
            yield mailer.write(chance, Draft(sender, subject, own, [file], inline=is_inline))

    while True:
        yield advert()


def lures(chance: Random, language: Language) -> Iterator[Template]:
    """Yields campaigns of a few words and a link from forged senders. Copies share a subject or a site."""
    parts = chance.choice(["plain", "both", "html"])
    mailers = [Mailer(chance, parts, between(chance, 1, 30)) for _ in range(chance.choice([1, 4]))]
    names = _names(chance)

    topic, stock = language.topic(chance), chance.choice([0, 0, 1, 2])
    greeting, closing = ([language.phrase(chance, chance.randint(1, 3))] * (stock > at) for at in range(2))

    stock_subjects = [language.phrase(chance, chance.randint(1, 3)) for _ in range(chance.choice([0, 0, 3]))]

    def lure() -> Template:
        words = between(chance, *chance.choice([(2, 12), (13, 70), (13, 70)]))
        is_long = words > 12 and chance.random() < 0.7
        subjects = [language.phrase(chance, between(chance, 2, 5)) for _ in range(8 if is_long else 1)]
        subjects = stock_subjects if is_long and stock_subjects else subjects
        slots, swapped = chance.choice([(0, 0), (0.05, 0.15)]) if words > 12 else (0, 0)
        wording = _wording(chance, language, cut(chance, words), topic, slots, swapped)
        sites = [domain(chance) for _ in range(1 if is_long else between(chance, 1, 30))]
        invoices = _invoices(chance, language) if words > 20 and chance.random() < 0.2 else None
        is_bare = words > 12 and chance.random() < 0.3
        senders, path = _senders(chance, names), chance.choice(["", f"{name(chance)}/zzzzzzzz"])
        while True:
            link = f"http://{name(chance)}.{chance.choice(sites)}/{filled(chance, path)}"
            text = wording()
            own = text if is_bare else [*text, link]
            draft = Draft(next(senders), chance.choice(subjects), greeting + own + closing)
            if invoices:
                draft.paragraphs, draft.files = greeting + text + closing, [next(invoices)]
            yield chance.choice(mailers).write(chance, draft)

    while True:
        yield lure()


def _names(chance: Random) -> list[str]:
    """Returns senders' names. Some tools take those of all their campaigns from a short list."""
    return [name(chance) for _ in range(chance.choice([0, 0, 0, 1, 3]))]


def _senders(chance: Random, names: list[str]) -> Iterator[str]:
    """Yields forged addresses. A campaign may keep the name that it poses as."""
    names = names or [name(chance)] * (chance.random() < 0.4)
    while True:
        yield f"{(chance.choice(names) if names else name(chance)).title()} <{name(chance)}@{domain(chance)}>"


def _broken_up(chance: Random, text: str, share: float) -> str:
    return "".join(char + " " * (chance.random() < share) for char in text) if share else text


def _rewordings(chance: Random, language: Language, words: int, count: int, kept: float) -> list[str]:
    """Returns texts that say the same, and so share some words, in any order."""
    gist, wordings = language.words(chance, words, language.topic(chance)), []
    for _ in range(count):
        chosen = [each if chance.random() < kept else language.words(chance, 1)[0] for each in gist]
        start = chance.randrange(words)
        wordings.append(
            language.join((chosen[start:] + chosen[:start])[: words - chance.randint(0, words // 3)])
        )
    return wordings


def _wording(
    chance: Random, language: Language, sizes: list[int], topic: list[str], slots: float, swapped: float = 0
) -> Callable[[], list[str]]:
    """Makes a copy's paragraphs. Shares of the words are free slots, or have a few synonyms."""

    def choices(word: str) -> list[str]:
        if chance.random() < slots:
            return []
        return [word, *language.words(chance, chance.randint(1, 4) if chance.random() < swapped else 0)]

    def slot() -> str:
        return chance.choice([name(chance), filled(chance, "99999"), language.phrase(chance, 2)])

    paragraphs = [list(map(choices, language.words(chance, size, topic))) for size in sizes]
    return lambda: [
        language.join([chance.choice(each) if each else slot() for each in p]) for p in paragraphs
    ]
