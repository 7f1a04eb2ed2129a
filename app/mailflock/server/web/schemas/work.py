"""Orders, the work that they become, and what an agent says and is told."""

from datetime import datetime
from typing import Annotated, Self

from msgspec.structs import replace
from pydantic import BaseModel, Field, model_validator

from mailflock.engine.ids import ID_BYTES, public_id
from mailflock.features.customers.routing import domains_of, is_anothers
from mailflock.features.incidents.agents import Agent
from mailflock.features.incidents.claiming import Event, Job
from mailflock.features.incidents.ordering import Order
from mailflock.features.incidents.work import State, Task, Work, mail_of
from mailflock.server.web.json_body import Noted
from mailflock.server.web.schemas.facts import moment
from mailflock.server.web.schemas.incidents import Copy, HeldIds, Recallable
from mailflock.settings import Settings
from mailflock.settings.agent import Program
from mailflock.settings.names import Host

ORDER_ID = "^[0-9a-f]{16}$"
_OrderId = Annotated[str, Field(pattern=ORDER_ID)]


class MailHost(BaseModel):
    host: Host
    programs: list[Program] = Field(max_length=2)
    server: str = Field("", max_length=320, description="Postfix's `myhostname`.")

    def agent(self, *, is_home: bool = True) -> Agent:
        return Agent(self.host, tuple(self.programs), self.server.lower(), is_home=is_home)


class WantedWork(Noted):
    task: Task
    batch_id: str | None = None
    held_ids: HeldIds = Field([], description="For `release` or `delete`, in place of a batch.")
    force: bool = Field(False, description="Also release or restore mail that may be spam.")
    all_users: bool = Field(False, description="A recall searches every mailbox.")
    order_id: _OrderId | None = Field(None, description="Makes this a further part of that order.")
    command: MailHost | None = Field(None, description="A host whose share the caller does itself.")

    @model_validator(mode="after")
    def _names_its_mail(self) -> Self:
        if bool(self.batch_id) == bool(self.held_ids):
            raise ValueError("give either `batch_id` or `held_ids`")
        if self.held_ids and self.task not in ("release", "delete"):
            raise ValueError(f"to {self.task} mail, give its `batch_id`")
        return self


class Ordered(BaseModel):
    order_id: str
    mails: int = Field(description="For how many mails there is now work.")
    staying: dict[str, int] = Field(description="By the reason, the held mails or copies that it leaves.")

    @classmethod
    def of(cls, order: Order) -> Self:
        return cls(order_id=order.id.hex(), mails=order.mails, staying=order.staying)


class WorkFacts(BaseModel):
    mail_id: str
    batch_id: str
    host: str
    task: Task
    state: State = Field(description="`gone` if the host has nothing of the mail, `not_found` if a recipient"
        " there has no copy, and `dropped` if the work was no longer wanted.")  # fmt: skip
    detail: str
    found: int = Field(description="How many copies the last try found to move.")
    moved: int
    ordered_at: datetime
    by: str
    next_try: datetime | None = Field(description="Null once the work has ended.")

    @classmethod
    def of(cls, key: bytes, work: Work, stream: str) -> Self:
        return cls(
            mail_id=public_id(stream, mail_of(key)),
            batch_id=public_id(stream, key[:ID_BYTES]),
            ordered_at=moment(work.time),
            next_try=moment(work.due) if work.due else None,
            **{name: getattr(work, name) for name in cls.model_fields.keys() & work.__struct_fields__},
        )


class AgentFacts(MailHost):
    heard_at: datetime
    missing: bool = Field(description="It has not asked for work for a minute.")
    open_work: int
    failure: str | None = Field(description="Why some of that has failed, if it has.")


class Claim(MailHost):
    order_id: _OrderId | None = Field(None, description="A command gives its order's, and an agent none.")
    was_cut_off: bool = Field(False, description="The agent has just started, or its last request failed.")
    caught_up: dict[str, float] = Field({}, description="The `outages` that it has dealt with.")


class Queued(BaseModel):
    queue_id: str
    held_at: datetime
    message_id: str = Field(description="A digest of it. It is empty if it is not known.")
    body_digest: str | None


class JobFacts(BaseModel):
    work_id: str
    mail_id: str
    task: Task
    held: Queued | None
    mail: Recallable | None
    is_begun: bool = Field(description="An earlier try has begun to act, and has not reported its end.")
    all_users: bool
    domains: dict[str, bool] = Field(
        description="If any, a search for aliases keeps to the logins whose nearest domain here is true."
    )
    copies: list[Copy]

    @classmethod
    def of(cls, job: Job, stream: str, settings: Settings) -> Self:
        key, work, held, mail, copies = job
        kept = held.mail if held and held.mail and held.mail.body_digest else None
        if mail:  # A customer can post mail with any recipients.
            own = tuple(each for each in mail.recipients if not is_anothers(each, stream, settings))
            mail = replace(mail, recipients=own)
        return cls(
            work_id=public_id(stream, work.order_id + key),
            mail_id=public_id(stream, mail_of(key)),
            task=work.task,
            held=Queued(
                queue_id=held.queue_id,
                held_at=moment(held.time),
                message_id=kept.message_id if kept else "",
                body_digest=f"{kept.body_digest:016x}" if kept else None,
            )
            if held
            else None,
            mail=Recallable.of(mail, stream) if mail else None,
            is_begun=work.is_begun,
            all_users=work.all_users,
            domains=domains_of(stream, settings),
            copies=[Copy.of(each, stream, None) for each in copies],
        )


class Claimed(BaseModel):
    jobs: list[JobFacts]
    outages: dict[str, float] = Field(description="By stream, from when mail may have passed unscanned.")


class WorkReport(BaseModel):
    work_id: str = Field(pattern="^.+-[0-9a-f]{64}$")
    event: Event
    moving: Copy | None = None
    detail: str = Field("", max_length=1000)
    found: int = Field(0, ge=0, lt=2**32)
    moved: int = Field(0, ge=0, lt=2**32)


class WorkReports(BaseModel):
    host: Host
    reports: list[WorkReport] = Field(max_length=100)


class Standing(BaseModel):
    work_ids: list[str] = Field(description="The work whose order still stands. Only that may be done.")
