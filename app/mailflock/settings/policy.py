"""The settings that decide what is done with a mail: rules, exemptions and alerts."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, HttpUrl, model_validator

from mailflock.settings.core import CoreSettings, Streams
from mailflock.settings.names import Desks, Domain, Label, Mailbox, MailServer, Name, Traps
from mailflock.settings.quantities import AsShare, AsWhole, Lifetime, Number, Time, Whole
from mailflock.settings.values import AnyCase, File, Listed, Network, NotEmpty, Secret, Section, Tables

# What a batch keeps count of, and so the most that a rule can ask for.
COUNTED_MINUTES = 60
COUNTED_MAILBOXES = 20
RECENT_KEPT = 100

_Count = Annotated[int, Field(ge=1), AsWhole]
_RecentCount = Annotated[int, Field(ge=1, le=RECENT_KEPT), AsWhole]
_Share = Annotated[float, Field(gt=0, le=1), AsShare]
_Period = Annotated[float, Time("1m", f"{COUNTED_MINUTES}m", bare_from=COUNTED_MINUTES + 1)]
_WITHIN = 600
_PRIVATE = ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1/128", "fc00::/7")
_DESKS = (
    *("abuse", "postmaster", "security", "cert", "soc", "spam", "report-spam", "phishing", "phish"),
    *("helpdesk", "servicedesk", "support", "it"),
)


class Rule(Section):
    """Applies to a mail whose batch, with it, reaches every minimum that is given."""

    name: Label
    action: Annotated[Literal["tag", "hold", "defer", "reject"], AnyCase]
    observe: bool = False
    streams: Streams | None = None
    # A dump leaves the default out, as it would otherwise count as given when it is read again.
    within: _Period = Field(_WITHIN, exclude_if=lambda within: within == _WITHIN)
    min_mails: _Count | None = None
    min_senders: _RecentCount | None = None
    min_client_addresses: _RecentCount | None = None
    min_size: _Count | None = None
    min_recipients: _Count | None = None
    min_flagged: _Count | None = None
    min_flagged_share: _Share | None = None
    min_flagged_mailboxes: Annotated[int, Field(ge=1, le=COUNTED_MAILBOXES), AsWhole] | None = None
    min_traps: _Count | None = None
    min_spam_reports: _Count | None = None
    min_reported_share: _Share | None = None
    max_ham_reports: Annotated[int, Field(ge=0), AsWhole] | None = None
    max_trap_share: Annotated[float, Field(ge=0, le=1), AsShare] | None = None
    only_strangers: bool = False
    verdict_for: Lifetime | None = None
    recall: bool = False

    @cached_property
    def asks_for_evidence(self) -> bool:
        counts = (self.min_flagged, self.min_flagged_mailboxes, self.min_traps, self.min_spam_reports)
        return any((*counts, self.min_flagged_share, self.min_reported_share))

    def is_disputed_by(self, ham_reports: int) -> bool:
        return self.max_ham_reports is not None and ham_reports > self.max_ham_reports

    @model_validator(mode="after")
    def _spares_lone_mail(self) -> Self:
        minimums = [value for name, value in self if name.startswith("min_")]
        if max(filter(None, minimums), default=0) < 2 and not self.asks_for_evidence:
            raise ValueError("the rule would apply to every mail; give a minimum above 1, such as min_mails")
        return self

    @model_validator(mode="after")
    def _has_a_verdict_to_recall_by(self) -> Self:
        if self.recall and (self.action == "tag" or not self.verdict_for):
            raise ValueError("`recall` needs `verdict_for`, and the action hold, defer or reject")
        return self

    @model_validator(mode="after")
    def _uses_its_period(self) -> Self:
        counts_recent_mail = self.min_mails or self.min_senders or self.min_client_addresses
        if "within" in self.model_fields_set and not counts_recent_mail:
            raise ValueError(
                "`within` would do nothing, as only min_mails, min_senders and min_client_addresses use it"
            )
        return self


class AccountRule(Section):
    """Holds all mail of an account that sends to so many recipients within `alert_within`."""

    name: Label
    observe: bool = False
    min_recipients: Annotated[int, Field(ge=2), AsWhole]
    min_factor: Number = Field(3, ge=0, le=1000)
    """They must also be this many times the account's usual volume."""
    only_suspect: bool = True
    """Only strangers count, and only in mail with a sign that someone else is using the account."""


class Customer(Section):
    stream: Label
    domains: Annotated[Listed[Domain], NotEmpty]


def _named_apart(rules: tuple[Rule | AccountRule, ...]) -> tuple[Rule | AccountRule, ...]:
    names = [rule.name for rule in rules]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two rules have the same name, {twice[0]}")
    return rules


Rules = Annotated[Tables[Rule], AfterValidator(_named_apart)]


class PolicySettings(CoreSettings):
    rules: Rules = Field((), description="[Rules](policy.md#rules) on a batch's facts.")
    account_rules: Annotated[Tables[AccountRule], AfterValidator(_named_apart)] = Field(
        (), description="[Rules that hold a hijacked account's mail](policy.md#hijacked-accounts)."
    )
    customers: Tables[Customer] = Field(
        (), description="[The stream for each recipient's domain](milter.md#several-customers)."
    )
    margin: Number = Field(
        0.25,
        ge=0,
        description="The score that a mail needs to be held, deferred or rejected. A weaker match is tagged.",
    )
    trap_addresses: Traps = Field(
        (),
        description="[Addresses that only spam is sent to](evidence.md#traps), or `@domain`.",
    )
    exempt_users: Listed[Name] = Field((), description="Authenticated users that nothing holds back.")
    exempt_networks: Listed[Network] = Field((), description="Client networks that nothing holds back.")
    exempt_domains: Listed[Domain] = Field(
        (), description="From domains that nothing holds back, if the mail is authenticated."
    )
    trusted_authserv_ids: Listed[Name] = Field(
        (),
        description="The names with which your own servers start an Authentication-Results header."
        " The rspamd plug-in needs none.",
    )
    exempt_bounces: bool = Field(
        True, description="Nothing holds back a bounce of mail that the site has sent."
    )
    abuse_desks: Desks = Field(
        _DESKS, description="Nothing holds back a user's forward to these addresses, or names before an @."
    )
    exempt_postmaster: bool = Field(True, description="Rules spare mail that is only to postmasters.")
    alert_recipients: Whole = Field(
        200, ge=0, description="Alert when one sender's outbound batch has this many recipients. 0 for never."
    )
    account_alert_recipients: Whole = Field(
        500, ge=0, description="Alert when an account's mail, of any batches, has this many. 0 for never."
    )
    account_alert_factor: Number = Field(
        3, ge=1, le=1000, description="It must also have this many times the account's usual volume."
    )
    alert_within: Annotated[float, Time("1m", bare_from=300)] = Field(
        3600, description="The time over which those recipients are counted."
    )
    alert_networks: Listed[Network] = Field(
        _PRIVATE,  # type: ignore[arg-type]
        description="Client networks whose mail is outbound, even if it is not authenticated.",
    )
    alert_exempt_users: Listed[Name] = Field(
        (), description="Your bulk senders: accounts that raise no alert, and that no account rule holds."
    )
    alert_exempt_networks: Listed[Network] = Field((), description="The same for client networks.")
    alert_reports: Whole = Field(
        4, ge=0, le=100, description="Alert when this many users report one and the same mail. 0 for never."
    )
    alert_to: Listed[Mailbox] = Field((), description="Who gets [alerts by mail](policy.md#alerts-by-mail).")
    alert_from: Mailbox | None = Field(
        None, description="The sender of those mails. If not set, `mailflock` at this host's name."
    )
    alert_smtp: MailServer = Field("127.0.0.1:25", description="The mail server that takes them.")
    alert_mail_pause: Annotated[float, Time("1m", "1d", bare_from=300)] = Field(
        900, description="After a mail, further alerts are gathered for this long."
    )
    weekly_summary: bool = Field(True, description="Also mail a summary of each week to `alert_to`.")
    webhook_url: HttpUrl | None = Field(None, repr=False, description="Where each alert is posted.")
    webhook_secret: Secret | None = Field(None, description="Signs those posts.")
    webhook_ca_file: File | None = Field(None, description="A further authority to trust for it, in PEM.")
    hold_time: Annotated[float, Time("1h")] = Field(
        5 * 86400, description="When held mail has [grown old](incidents.md#held-mail-has-an-end)."
    )
    after_hold_time: Annotated[Literal["alert", "release", "delete"], AnyCase] = Field(
        "alert", description="What happens to it then: `alert`, `release` or `delete`."
    )
    agent_patience: Annotated[float, Time("1m", bare_from=300)] = Field(
        300, description="Alert when an [agent](agent.md) has been missing or failing for this long."
    )
    record_age: Annotated[float, Time("1d")] = Field(
        90 * 86400,
        description="How long alerts, reports, the audit trail, and held and recalled mail are listed.",
    )
    max_records: Whole | None = Field(
        None,
        ge=100,
        description="[The most of each](capacity.md#beside-the-window) that a stream keeps."
        " If not set, `window_size`, and at least 1,000.",
    )

    @property
    def most_records(self) -> int:
        return self.max_records or max(self.window_size, 1000)

    @cached_property
    def streams_by_domain(self) -> dict[str, str]:
        return {domain: each.stream for each in self.customers for domain in each.domains}

    @cached_property
    def customer_streams(self) -> frozenset[str]:
        return frozenset(each.stream for each in self.customers)

    @model_validator(mode="after")
    def _check_customers(self) -> Self:
        for each in self.customers:
            if each.stream not in self.streams:
                raise ValueError(f"a customer has the stream {each.stream!r}, which is not in `streams`")
            if each.stream == self.outbound_stream:
                raise ValueError(f"a customer has the stream {each.stream!r}, which is `outbound_stream`")
            for domain in each.domains:
                if (other := self.streams_by_domain[domain]) != each.stream:
                    raise ValueError(f"the customers {each.stream} and {other} both have the domain {domain}")
        return self

    @model_validator(mode="after")
    def _check_policy(self) -> Self:
        if self.webhook_url and not self.webhook_secret:
            raise ValueError("`webhook_url` needs `webhook_secret`")
        for rule in self.rules:
            if unknown := set(rule.streams or ()) - set(self.streams):
                raise ValueError(f"the rule {rule.name} names {min(unknown)!r}, which is not in `streams`")
        return self
