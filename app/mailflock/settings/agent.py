"""The settings of a mail host, which its agent and the commands `release` and `recall` go by."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from mailflock.settings.core import CoreSettings
from mailflock.settings.names import Host
from mailflock.settings.values import AnyCase, Listed, NotEmpty

Program = Literal["postfix", "dovecot"]


class AgentSettings(CoreSettings):
    agent_name: Host | None = Field(
        None, description="What this host's [agent](agent.md) is called. If not set, the host's name."
    )
    agent_programs: Annotated[Listed[Annotated[Program, AnyCase]], NotEmpty] | None = Field(
        None, description="What it works on: `postfix`, `dovecot` or both. If not set, those installed."
    )
    agent_lock_folder: str = Field(
        "/run/mailflock-agent", description="Where it and the commands on its host take turns."
    )
    doveadm: str = Field("doveadm", min_length=1, description="That command, with any options of its own.")
    recall_junk: str | None = Field(
        None,
        description="[Where recalled mail goes](dovecot.md#where-they-go). If not set, each user's Junk.",
    )
    recall_shared_junk: str | None = Field(None, description="The same for public and shared folders.")
    recall_all_users: bool = Field(
        False, description="Every recall searches every mailbox, for mail that went through aliases."
    )
    recall_users: Path | None = Field(
        None, description="A file of logins, whose mailboxes every recall searches too."
    )
