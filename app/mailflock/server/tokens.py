"""The tokens that a service takes: those of its settings, and its own if they name none for an admin.

Its own token is in a file that only its user can read. A refusal names the file, so that a command on the
same host finds it from any folder. Whoever answers can name any file, so the token says which port it is for,
and a command sends nothing else.
"""

import ipaddress
import logging
import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from pydantic import SecretStr

from mailflock.settings import Settings
from mailflock.settings.core import Role, Token

log = logging.getLogger("mailflock")

FILE_HEADER = "Mailflock-Token-File"
_POSTING: tuple[Role, ...] = ("submit", "report")


@dataclass(frozen=True, slots=True)
class Access:
    tokens: tuple[Token, ...]
    without_token: tuple[Role, ...] = ()
    """The roles that every user of this host has."""
    file: Path | None = None
    """Where the service's own token is, if it has one."""


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def configured_access(settings: Settings) -> Access:
    """Returns what the settings allow. Posting on loopback is open until they name a token that can post."""
    tokens = tuple(settings.all_tokens)
    is_open = is_loopback(settings.host) and not any(each.role in (*_POSTING, "admin") for each in tokens)
    return Access(tokens, _POSTING if is_open else ())


def access_of(settings: Settings, *, is_demo: bool = False) -> Access:
    """Returns who may use a service, and makes its own token if it needs one."""
    access, port = configured_access(settings), settings.port
    if any(each.role == "admin" for each in access.tokens):
        return access
    if is_demo and not access.tokens:
        return Access((), ("admin",))
    try:
        file = Path(f"mailflock-{port}.token").absolute()
        secret = _kept_token(file, port) or _new_token(file, port)
    except OSError as error:
        # Mail matters more than the console, so this does not stop the service.
        log.error("cannot write a token into the current folder (%s); set admin_token", error.strerror)
        return access
    log.info("the admin token is in %s", file)
    return replace(access, tokens=(*access.tokens, Token(token=SecretStr(secret), role="admin")), file=file)


def token_in(file: Path, port: int) -> str | None:
    """Returns the token in a file, if that can be read and holds the token of the service on this port."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as content:
                found = re.fullmatch(rb"(mailflock-%d-[0-9a-f]{32})\s*" % port, content.read(100))
            return found[1].decode() if found else None
    return None


def _kept_token(file: Path, port: int) -> str | None:
    """Returns the token of an earlier start, unless another user could have read or written it."""
    with suppress(FileNotFoundError):
        status = file.lstat()
        if status.st_uid == os.geteuid() and not status.st_mode & 0o077:
            return token_in(file, port)
    return None


def _new_token(file: Path, port: int) -> str:
    secret = f"mailflock-{port}-{secrets.token_hex(16)}"
    file.unlink(missing_ok=True)
    with open(file, "x", opener=partial(os.open, mode=0o600)) as new:
        print(secret, file=new)
    return secret
