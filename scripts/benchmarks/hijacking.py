"""What the recommended account rule holds of made-up outbound mail, beside a rule on volume alone.

    PYTHONPATH=scripts .venv/bin/python -m benchmarks.hijacking

Each account first sends its usual mail for five weeks, while the rule observes. Then it acts for one day.
"""

import time
import tomllib
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from statistics import median
from typing import Any, NamedTuple

from mailflock import Detector, Envelope, Settings

ACCOUNTS_A_CASE = 10
_DAY = 86400
_FILE = Path(__file__).parents[2] / "deploy/rules.toml"
(RECOMMENDED,) = tomllib.loads(_FILE.read_text())["account_rules"]
_OFFICE, _WEBMAIL, _HOME, _CLOUD, _HOTEL, _THIEF = "10.1", "10.2", "100.65", "100.66", "100.67", "100.68"
_BOTNET = tuple(f"100.{each}" for each in range(70, 120))


class Run(NamedTuple):
    """Mail of one account, spread evenly over some time."""

    days_ago: int
    recipients: int
    networks: tuple[str, ...]
    per_mail: int = 1
    minutes: float = 30
    to: str = ""
    """It names a group of recipients. Without it, they are all new."""
    domain: str = "example.org"
    is_flagged: bool = False


class Result(NamedTuple):
    is_held: bool
    has_alert: bool
    delivered: int
    """The recipients that its mail reached on the day in question."""


def _person(chance: Random) -> list[Run]:
    places = [_OFFICE, _OFFICE, _HOME, _WEBMAIL]
    return [Run(day, chance.randint(2, 12), (places[day % 4],), 3, 480) for day in range(35, 0, -1)]


def _letters(*days: int) -> Callable[[Random], list[Run]]:
    return lambda chance: [Run(day, chance.randint(2000, 2400), (_CLOUD,), 100, to="readers") for day in days]


def _application(chance: Random) -> list[Run]:
    return [Run(day, chance.randint(150, 300), (_CLOUD,), 50, 60) for day in range(35, 0, -3)]


def _adviser(chance: Random) -> list[Run]:
    return [Run(30, 600, (_OFFICE,), 20, 14 * 1440, "clients"), *_person(chance)[-14:]]


def _unused(_: Random) -> list[Run]:
    return []


def _tried(chance: Random) -> list[Run]:
    return [*_person(chance), Run(1, 2, (_THIEF,))]


Case = tuple[Callable[[Random], list[Run]], Run]
HONEST: dict[str, Case] = {
    "A monthly newsletter from a hosted service": (_letters(31), Run(0, 3000, (_CLOUD,), 100, to="readers")),
    "A quarterly one, to a new list": (_letters(91), Run(0, 3000, (_CLOUD,), 100)),
    "A first mail merge, from the office": (_person, Run(0, 600, (_OFFICE,))),
    "A first mail merge, from home": (_person, Run(0, 600, (_HOME,))),
    "A mail to all staff, from a hotel": (_person, Run(0, 900, (_HOTEL,), 900, to="staff")),
    "A mail merge to one's own clients, from a hotel": (_adviser, Run(0, 400, (_HOTEL,), to="clients")),
    "An application at ten times its usual volume": (_application, Run(0, 3000, (_CLOUD,), 50)),
    "An application that has moved to another network": (_application, Run(0, 300, (_HOTEL,), 50, 60)),
    "A new application in your own network": (_unused, Run(0, 3000, (_OFFICE,), 50)),
    "A first mail merge to strangers, from a hotel": (_person, Run(0, 600, (_HOTEL,))),
    "A new, unlisted account at a hosted service": (_unused, Run(0, 3000, (_CLOUD,), 100)),
}
HIJACKED: dict[str, Case] = {
    "From another network": (_person, Run(0, 600, (_THIEF,))),
    "From a botnet, to 50 at a time": (_person, Run(0, 5000, _BOTNET, 50)),
    "After trying the password the day before": (_tried, Run(0, 5000, (_THIEF,), 50)),
    "An account that nobody uses": (_unused, Run(0, 5000, (_THIEF,), 50)),
    "The newsletter's account": (_letters(31), Run(0, 5000, (_THIEF,), 50)),
    "Through your webmail, with a forged From": (
        _person,
        Run(0, 5000, (_WEBMAIL,), 50, domain="bank.example"),
    ),
    "Through your webmail, and flagged": (_person, Run(0, 5000, (_WEBMAIL,), 50, is_flagged=True)),
    "Through your webmail, with neither": (_person, Run(0, 5000, (_WEBMAIL,), 50)),
    "Slowly, to 100 an hour": (_person, Run(0, 1000, (_THIEF,), 10, 600)),
}


def play(case: Case, seed: int, rule: dict[str, Any]) -> Result:
    """Sends one account's mail through a detector of its own."""
    chance, (history, run) = Random(seed), case
    with Detector(Settings(store="memory", account_rules=[rule | {"observe": True}])) as detector:
        for earlier in history(chance):
            for raw, envelope, then in _mails(earlier, chance):
                detector.submit(raw, envelope, received_at=then)
        detector.admission.settings = Settings(account_rules=[rule | {"observe": False}])
        run = run._replace(recipients=round(run.recipients * chance.uniform(0.7, 1.3)))
        answers = [
            (detector.submit(raw, envelope, received_at=then), len(envelope.recipients))
            for raw, envelope, then in _mails(run, chance)
        ]
    delivered = sum(count for answer, count in answers if answer.action != "hold")
    return Result(delivered < run.recipients, any(answer.alert_id for answer, _ in answers), delivered)


def _mails(run: Run, chance: Random) -> Iterator[tuple[bytes, Envelope, datetime]]:
    start, group = (
        (time.time() // _DAY - 1 - run.days_ago) * _DAY + 8 * 3600,
        run.to or chance.getrandbits(32),
    )
    domain, sender = "example.org" if run.to == "staff" else "example.net", f"user@{run.domain}"
    text = " ".join("".join(chance.choices("aeioulmnrst", k=6)) for _ in range(40))
    for first in range(0, run.recipients, run.per_mail):
        numbers = range(first, min(first + run.per_mail, run.recipients))
        envelope = Envelope(
            mail_from=sender,
            recipients=tuple(f"{group}.{each}@{domain}" for each in numbers),
            client_address=".".join([chance.choice(run.networks), *map(str, chance.randbytes(2))]),
            user="user@example.org",
            spam=run.is_flagged,
        )
        raw = f"From: {sender}\nSubject: {text[:27]}\n\nDear {first},\n\n{text}\n".encode()
        yield raw, envelope, datetime.fromtimestamp(start + 60 * run.minutes * first / run.recipients, UTC)


def main() -> None:
    for title, cases in (("Honest", HONEST), ("Hijacked", HIJACKED)):
        print(
            f"\n| {title} | Held | Alerted | Recipients reached | Volume alone holds |\n|---|---|---|---|---|"
        )
        for name, case in cases.items():
            ours, plain = (
                [play(case, seed, rule) for seed in range(ACCOUNTS_A_CASE)]
                for rule in (RECOMMENDED, RECOMMENDED | {"only_suspect": False})
            )
            held, alerted, delivered = zip(*ours, strict=True)
            figures = (sum(held), sum(alerted), round(median(delivered)), sum(each.is_held for each in plain))
            print(f"| {name} | " + " | ".join(f"{each:,}" for each in figures) + " |", flush=True)


if __name__ == "__main__":
    main()
