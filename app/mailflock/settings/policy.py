"""The settings that decide what is done with a mail: rules, exemptions and alerts."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, HttpUrl, model_validator

from mailflock.settings.core import CoreSettings
from mailflock.settings.values import Listed, Network, Seconds, Secret, Section, StreamName

# What a batch keeps count of, and so the most that a rule can ask for.
COUNTED_MINUTES = 60
COUNTED_MAILBOXES = 20
RECENT_KEPT = 100

_Lowered = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_Name = Annotated[str, Field(min_length=1), _Lowered]
_Count = Annotated[int, Field(ge=1, strict=True)]
_Share = Annotated[float, Field(gt=0, le=1)]
_PRIVATE = ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1/128", "fc00::/7")
_DESKS = (
    *("abuse", "postmaster", "security", "cert", "soc", "spam", "report-spam", "phishing", "phish"),
    *("helpdesk", "servicedesk", "support", "it"),
)


def _domain(text: str) -> str:
    domain = text.strip("@.").encode("idna").decode()
    if "." not in domain or not domain.replace(".", "").replace("-", "").isalnum():
        raise ValueError(f"{text!r} is not a domain such as bank.example, which covers its subdomains too")
    return domain


def _trap(text: str) -> str:
    if not re.fullmatch(r"[^\s@<>]*@[^\s@<>]+", text):
        raise ValueError(f"{text!r} is neither an address nor a whole domain, such as @old.example")
    return text


class Rule(Section):
    """Applies to a mail whose batch, with it, reaches every minimum that is given."""

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$")
    action: Annotated[Literal["tag", "hold", "defer", "reject"], _Lowered]
    observe: bool = False
    streams: Listed[StreamName] | None = None
    within: Seconds = Field(600, ge=60, le=COUNTED_MINUTES * 60)
    min_mails: _Count | None = None
    min_senders: _Count | None = Field(None, le=RECENT_KEPT)
    min_client_addresses: _Count | None = Field(None, le=RECENT_KEPT)
    min_size: _Count | None = None
    min_recipients: _Count | None = None
    min_flagged: _Count | None = None
    min_flagged_share: _Share | None = None
    min_flagged_mailboxes: _Count | None = Field(None, le=COUNTED_MAILBOXES)
    min_traps: _Count | None = None
    min_spam_reports: _Count | None = None
    min_reported_share: _Share | None = None
    max_ham_reports: int | None = Field(None, ge=0, strict=True)
    max_trap_share: float | None = Field(None, ge=0, le=1)
    only_strangers: bool = False
    verdict_for: Seconds | None = None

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


class PolicySettings(CoreSettings):
    rules: tuple[Rule, ...] = Field((), description="[Rules](policy.md#rules) on a batch's facts.")
    margin: float = Field(
        0.25,
        ge=0,
        allow_inf_nan=False,
        description="The score that a mail needs to be held, deferred or rejected. A weaker match is tagged.",
    )
    trap_addresses: Listed[Annotated[_Name, AfterValidator(_trap)]] = Field(
        (),
        description="[Addresses that only spam is sent to](evidence.md#traps), or `@domain`.",
    )
    exempt_users: Listed[_Name] = Field((), description="Authenticated users that nothing holds back.")
    exempt_networks: Listed[Network] = Field((), description="Client networks that nothing holds back.")
    exempt_domains: Listed[Annotated[_Name, AfterValidator(_domain)]] = Field(
        (), description="From domains that nothing holds back, if one of `trusted_authserv_ids` vouches."
    )
    trusted_authserv_ids: Listed[_Name] = Field(
        (), description="The names with which your own servers start an Authentication-Results header."
    )
    exempt_bounces: bool = Field(
        True, description="Nothing holds back a bounce of mail that the site has sent."
    )
    abuse_desks: Listed[_Name] = Field(
        _DESKS, description="Nothing holds back a user's forward to these addresses, or names before an @."
    )
    exempt_postmaster: bool = Field(True, description="Rules spare mail that is only to postmasters.")
    alert_recipients: int = Field(
        200, ge=0, description="Alert when one sender's outbound batch has this many recipients. 0 for never."
    )
    account_alert_recipients: int = Field(
        500, ge=0, description="Alert when an account's mail, of any batches, has this many. 0 for never."
    )
    account_alert_factor: float = Field(
        3, ge=1, le=1000, description="It must also have this many times the account's usual volume."
    )
    alert_within: Seconds = Field(3600, description="The time over which those recipients are counted.")
    alert_networks: Listed[Network] = Field(
        _PRIVATE,  # type: ignore[arg-type]
        description="Client networks whose mail is outbound, even if it is not authenticated.",
    )
    alert_exempt_users: Listed[_Name] = Field((), description="Accounts that raise no alert.")
    alert_exempt_networks: Listed[Network] = Field((), description="Client networks that raise no alert.")
    webhook_url: HttpUrl | None = Field(None, repr=False, description="Where each alert is posted.")
    webhook_secret: Secret | None = Field(None, description="Signs those posts.")
    webhook_ca_file: Path | None = Field(None, description="A further authority to trust for it, in PEM.")
    record_age: Seconds = Field(
        90 * 86400,
        description="How long alerts, reports, the audit trail, and held and recalled mail are listed.",
    )

    max_records: int | None = Field(
        None,
        ge=100,
        description="[The most of each](capacity.md#beside-the-window) that a stream keeps."
        " If not set, `window_size`, and at least 1,000.",
    )

    @property
    def most_records(self) -> int:
        return self.max_records or max(self.window_size, 1000)

    @model_validator(mode="after")
    def _check_policy(self) -> Self:
        if self.exempt_domains and not self.trusted_authserv_ids:
            raise ValueError("`exempt_domains` needs `trusted_authserv_ids`, as anyone can forge a From")
        if self.webhook_url and not self.webhook_secret:
            raise ValueError("`webhook_url` needs `webhook_secret`")
        if len({rule.name for rule in self.rules}) < len(self.rules):
            raise ValueError("two rules have the same name")
        for rule in self.rules:
            if unknown := set(rule.streams or ()) - set(self.streams):
                raise ValueError(f"the rule {rule.name} names {min(unknown)!r}, which is not in `streams`")
        return self
