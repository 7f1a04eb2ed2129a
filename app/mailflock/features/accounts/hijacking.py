"""Telling a hijacked account from one that sends a mail merge or a newsletter.

Volume alone cannot, as each has a first time. But the owner sends from a usual network, under a usual
domain. So a rule counts only the strangers that an account writes to in other mail, or in flagged mail.
"""

from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from mailflock.engine.distinct import hashed
from mailflock.engine.member import HOLDING_BACK, Member, bare
from mailflock.engine.pin import Verdict
from mailflock.features.accounts.verdicts import ACCOUNT_VERDICTS, AccountVerdict, account_key, verdict_on
from mailflock.features.accounts.volume import ACCOUNTS, DAY, KEPT_DAYS, Account, Burst, is_watched, tallied
from mailflock.features.audit.trail import Author
from mailflock.features.senders.known import count_written_to
from mailflock.reading.digests import concealed
from mailflock.reading.envelope import Envelope, plain_ip
from mailflock.reading.links import registered_domain
from mailflock.settings import Settings
from mailflock.settings.policy import AccountRule
from mailflock.settings.values import is_in
from mailflock.store.transaction import Transaction

# A thief often tries a password with a mail or two, some days before the flood.
_USUAL_AFTER_DAYS = 7
_MOST_ORIGINS = 64
# So many recipients of one mail are looked up. Any more count as strangers.
_MOST_LOOKED_UP = 2000


class Hijack(NamedTuple):
    """An account rule that has just come to apply."""

    rule: AccountRule
    burst: Burst
    why: str

    def verdict(self, now: float) -> Verdict | None:
        """Returns a hold without an end, as only a person knows when the password has been changed."""
        note, name = f"{self.burst.recipients:,} recipients; {self.why}", self.rule.name
        return None if self.rule.observe else Verdict("hold", now, f"rule {name}", note, rule=name)


def verdict_for(tx: Transaction, member: Member, envelope: Envelope, settings: Settings) -> Verdict | None:
    """Returns the verdict that a rule would give with this mail, which is thus the first to be held."""
    if not is_watched(envelope, tx.name, settings):
        return None
    account = ACCOUNTS.get(tx, account_key(member.user)) or Account(member.user)
    hijack = _weighed(tx, account, member, envelope, settings)[1]
    return hijack.verdict(tx.now) if hijack else None


def apply_account_rules(
    tx: Transaction, account: Account, member: Member, envelope: Envelope, settings: Settings
) -> tuple[Account, Hijack | None]:
    """Returns the account with what a mail teaches, and any rule that now applies. It gives that verdict."""
    account, hijack = _weighed(tx, account, member, envelope, settings)
    day, origins = int(member.time // DAY), dict(account.origins)
    if hijack and verdict_on(tx, member.user):
        return account, None
    if hijack and (verdict := hijack.verdict(tx.now)):
        ACCOUNT_VERDICTS.put(tx, account_key(member.user), AccountVerdict(member.user, verdict))
        Author(verdict.by, verdict.note).sign(tx, "set", after=verdict, user=member.user)
        # The thief's origins must not become usual.
        origins = {each: origins[each] for each in _usual_origins(account, member)}
    elif member.action not in HOLDING_BACK and not member.is_flagged:
        for each in (_network_of(envelope), hashed(member.marks.domain)):
            origins[each] = (origins.get(each, (day,))[0], day)
    # Those that it has had longest stay, or a thief with many networks would push the owner's out.
    kept = sorted((each for each in origins.items() if each[1][1] > day - KEPT_DAYS), key=_days_in_use)
    return replace(account, origins=dict(kept[-_MOST_ORIGINS:])), hijack


def _weighed(
    tx: Transaction, account: Account, member: Member, envelope: Envelope, settings: Settings
) -> tuple[Account, Hijack | None]:
    """Counts a mail for each rule. A rule applies once in a run of mail, so a person's lift stands."""
    if member.exemption or not settings.account_rules:
        return account, None
    origins, usual = _usual_origins(account, member), account.usual(member.time)
    signs = _signs(origins, member, envelope, settings)
    strangers = _strangers(tx, origins, envelope, member.time) if signs else 0
    tallies, found = {}, []
    for rule in settings.account_rules:
        # A rule that stops observing counts afresh, so that it holds a flood that is under way.
        name = f"{rule.name}?" if rule.observe else rule.name
        added = strangers if rule.only_suspect else len(member.recipients)
        limit = max(rule.min_recipients, round(rule.min_factor * usual))
        before = account.tallies.get(name, ())
        tallies[name], burst = tallied(before, member.time, added, limit, settings.alert_within)
        if burst:
            found.append(Hijack(rule, burst, "; ".join([*signs, usual_in_words(usual)])))
    return replace(account, tallies=tallies), min(found, key=lambda each: each.rule.observe, default=None)


def usual_in_words(usual: int) -> str:
    return f"usually at most {usual:,}" if usual else "no earlier mail is known"


def _usual_origins(account: Account, member: Member) -> set[int]:
    latest = member.time // DAY - _USUAL_AFTER_DAYS
    return {each for each, (first, _) in account.origins.items() if first <= latest}


def _days_in_use(origin: tuple[int, tuple[int, int]]) -> tuple[int, int]:
    first, last = origin[1]
    return last - first, last


def _signs(origins: set[int], member: Member, envelope: Envelope, settings: Settings) -> list[str]:
    """Returns what suggests that someone else is using the account, in words."""
    is_outside = envelope.client_address and not is_in(envelope.client_address, settings.alert_networks)
    signs = {
        "from a network that is new to it": is_outside and _network_of(envelope) not in origins,
        "under a From domain that is new to it": origins and hashed(member.marks.domain) not in origins,
        "flagged by the filter": member.is_flagged,
    }
    return [sign for sign, is_there in signs.items() if is_there]


def _strangers(tx: Transaction, origins: set[int], envelope: Envelope, now: float) -> int:
    """Counts the recipients who are no colleagues, and to whom no user has written before."""
    own = registered_domain(bare(envelope.user).lower().partition("@")[2])
    domains = {each: registered_domain(bare(each).lower().rpartition("@")[2]) for each in envelope.recipients}
    outside = [each for each, at in domains.items() if at != own and hashed(concealed(at)) not in origins]
    return len(outside) - count_written_to(tx, outside[:_MOST_LOOKED_UP], now)


def _network_of(envelope: Envelope) -> int:
    """Returns a hash of the client's /16, or /32 in IPv6, within which a provider moves its customers."""
    with suppress(ValueError):
        address = plain_ip(envelope.client_address or "")
        return hashed(address.packed[: 2 if address.version == 4 else 4].hex())
    return 0
