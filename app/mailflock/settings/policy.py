"""The settings that decide what is done with a mail: rules, exemptions and alerts."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, HttpUrl, model_validator

from mailflock.settings.core import CoreSettings
from mailflock.settings.values import Listed, Network, Seconds, Secret, Section, StreamName
from mailflock.window.batch import COUNTED_MINUTES
from mailflock.window.distinct import RECENT_KEPT

_Lowered = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_Name = Annotated[str, Field(min_length=1), _Lowered]
_Count = Annotated[int, Field(ge=1, strict=True)]
_PRIVATE = ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1/128", "fc00::/7")


def _domain(text: str) -> str:
    domain = text.strip("@.").encode("idna").decode()
    if "." not in domain or not domain.replace(".", "").replace("-", "").isalnum():
        raise ValueError(f"{text!r} is not a domain such as bank.example, which covers its subdomains too")
    return domain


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

    @model_validator(mode="after")
    def _spares_lone_mail(self) -> Self:
        minimums = [value for name, value in self if name.startswith("min_")]
        if max(filter(None, minimums), default=0) < 2:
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
    exempt_users: Listed[_Name] = Field((), description="Authenticated users that nothing holds back.")
    exempt_networks: Listed[Network] = Field((), description="Client networks that nothing holds back.")
    exempt_domains: Listed[Annotated[_Name, AfterValidator(_domain)]] = Field(
        (), description="From domains that nothing holds back, if one of `trusted_authserv_ids` vouches."
    )
    trusted_authserv_ids: Listed[_Name] = Field(
        (), description="The names with which your own servers start an Authentication-Results header."
    )
    exempt_bounces: bool = Field(True, description="Rules spare mail with an empty envelope sender.")
    exempt_postmaster: bool = Field(True, description="Rules spare mail that is only to postmasters.")
    alert_recipients: int = Field(
        200,
        ge=0,
        description="Alert when one sender's outbound batch has this many recipients. 0 for never.",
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
    record_age: Seconds = Field(
        90 * 86400, description="How long alerts, the audit trail and the queue ids of held mail are kept."
    )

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
