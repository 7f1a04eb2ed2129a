"""What follows from a mail besides its action: tallies, a rule's verdict, alerts and an excerpt."""

from mailflock.policy.alerts import Burst, accounted, is_watched, tallied
from mailflock.policy.ruling import Decision
from mailflock.reading.reading import Reading
from mailflock.settings import Settings
from mailflock.settings.policy import Rule
from mailflock.window.arriving.entering import Consequences, Placement
from mailflock.window.member import Member
from mailflock.window.pin import Verdict
from mailflock.window.records.alerting.accounts import ACCOUNTS, Accounted, account_key
from mailflock.window.records.alerting.alerts import Alert, Kind, RaisedAlert
from mailflock.window.records.alerting.tallies import Tallied, read_tally
from mailflock.window.records.alerting.volume import Account
from mailflock.window.records.excerpts import Excerpt
from mailflock.window.records.records import new_key
from mailflock.window.stored import Window
from mailflock.window.stream import Stream


def consequences_of(
    decision: Decision, reading: Reading, placement: Placement, stream: Stream, settings: Settings
) -> Consequences:
    member, alerts = placement.member, list[Alert | None]()
    tally = account = verdict = excerpt = None
    # While an operator has a claim on the batch, a later mail gives the verdict.
    if (
        decision.giving
        and stream.has_room_for_verdicts
        and not (placement.is_retry or placement.target.claim)
    ):
        verdict, alert = _by_rule(decision.giving, placement)
        alerts.append(alert)
    if not placement.is_retry and is_watched(reading.submission.envelope, stream.name, settings):
        tally, burst = _for_batch(placement, stream.window, settings)
        account, crossing = _for_account(member, stream.window, settings, has_burst=bool(burst))
        alerts += [burst, crossing]
    if settings.keep_text and settings.keep_excerpts and placement.takes_excerpt:
        excerpt = Excerpt(member.fingerprint.subject, reading.opening, member.link_domains)
    for_webhook = bool(settings.webhook_url)
    raised = tuple([RaisedAlert(new_key(each.time), each, for_webhook) for each in alerts if each])
    return Consequences(decision.ruling, tally, account, verdict, raised, excerpt, settings.record_age)


def _by_rule(rule: Rule, placement: Placement) -> tuple[Verdict, Alert]:
    member, batch = placement.member, placement.batch
    now, evidence = member.arrival / 1e6, batch.evidence.in_words(batch.size)
    ends = now + (rule.verdict_for or 0)
    verdict = Verdict(rule.action, now, f"rule {rule.name}", evidence, ends, rule=rule.name)
    so_far = Burst(batch.recipients, batch.first_time)
    return verdict, _alert("rule", member, so_far, rule.name, f"{rule.action} after {evidence}")


def _for_batch(
    placement: Placement, window: Window, settings: Settings
) -> tuple[Tallied | None, Alert | None]:
    if not settings.alert_recipients:
        return None, None
    member, within = placement.member, settings.alert_within
    before = read_tally(window, member, placement.target)
    spans, burst = tallied(before.spans, member, settings.alert_recipients, within)
    tally = before._replace(spans=spans, lasts=within) if spans != before.spans else None
    return tally, _alert("burst", member, burst) if burst else None


def _for_account(
    member: Member, window: Window, settings: Settings, *, has_burst: bool
) -> tuple[Accounted | None, Alert | None]:
    if not (member.user and settings.account_alert_recipients):
        return None, None
    before = ACCOUNTS.get(window, account_key(member.user))
    after, crossing = accounted(before or Account(member.user), member, settings, has_burst=has_burst)
    usual = f"usually at most {most:,}" if (most := after.usual(member.time)) else "no earlier mail is known"
    alert = _alert("account", member, crossing, detail=usual) if crossing else None
    return Accounted(before, after) if after != before else None, alert


def _alert(kind: Kind, member: Member, burst: Burst, rule: str = "", detail: str = "") -> Alert:
    who, what = (member.user, member.client_address), (member.fingerprint.subject, member.sender)
    return Alert(member.arrival / 1e6, member.batch_id, *who, *burst, *what, kind, rule, detail)
