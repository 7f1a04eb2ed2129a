"""The names that settings hold. Each is brought to the form in which it is compared, or else refused."""

import re
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from mailflock.settings.values import AnyCase, Listed

_HOST = re.compile(r"[a-z0-9_-]++(?>\.[a-z0-9_-]++)*+")
# Wildcards, brackets and quotes, and how comments, patterns, files and Postfix's tables and variables start.
_NO_NAME = re.compile(r"""[*?\[\]{}<>"“”„‘’]|^[#!$^/']|:/""")


def _label(text: str) -> str:
    # It stands in ids, headers, URLs and metrics.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}", text):
        raise ValueError(
            f"{text!r} cannot be a name; use up to 40 letters without accents, digits, _ . and -,"
            " and start with a letter or digit"
        )
    return text


def _name(text: str) -> str:
    if not text.isprintable() or _NO_NAME.search(text):
        raise ValueError(
            f"{text!r} would match nothing; write out each name, without wildcards, brackets or comments"
        )
    if text.startswith("@") or text.endswith("@"):
        raise ValueError(f"{text!r} would match nothing; an @ needs a name before it and a domain after it")
    return text


def in_ascii(host: str) -> str | None:
    """Returns a host's name as DNS has it, or None if it cannot be one."""
    host = host.lower().removesuffix(".")
    if not host.isascii():
        import idna  # Here, as few sites need its tables. Python's own codec would make straße strasse.

        with suppress(idna.IDNAError):
            host = idna.encode(host, uts46=True).decode()
    return host if _HOST.fullmatch(host) else None


def _domain(text: str) -> str:
    domain = in_ascii(text.lstrip("@."))
    if not domain or "." not in domain:
        raise ValueError(f"{text!r} is not a domain such as bank.example, which covers its subdomains too")
    return domain


def _host(text: str) -> str:
    with suppress(ValueError):
        return str(ip_address(text.removeprefix("[").removesuffix("]")))
    if not (host := in_ascii(text)):
        raise ValueError(f"{text!r} is neither an IP address nor a host's name; give no port or wildcard")
    return host


def _site(text: str) -> str:
    """Returns the host of a site, which may be given with its port, or as a URL."""
    with suppress(ValueError):
        return _host(text)
    return _host(urlsplit(text if "://" in text else f"//{text}").hostname or text)


def _address(text: str) -> str:
    mailbox, at, domain = text.rpartition("@")
    if not at or not in_ascii(domain) or "@" in mailbox or ":" in mailbox:
        raise ValueError(f"{text!r} is neither an address nor a whole domain, such as @old.example")
    if mailbox in ("", "*"):
        return "@" + domain.removesuffix(".")
    return _name(text).removesuffix(".")


def _mailbox(text: str) -> str:
    name, _, domain = text.removeprefix("<").removesuffix(">").rpartition("@")
    if not re.fullmatch(r"[A-Za-z0-9_.+=%&'-]+", name) or not (host := in_ascii(domain)):
        raise ValueError(f"{text!r} is not a bare address, such as postmaster@example.org")
    return f"{name}@{host}"


def host_and_port(text: str) -> tuple[str, int]:
    """Reads where a mail server listens, also as Postfix writes it, with the host in brackets."""
    found = re.fullmatch(r"(\[.+\]|[^:]+)(?::([0-9]{1,5}))?", text)
    if not found or not 0 < (port := int(found[2] or 25)) < 65536:
        raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:25")
    return _host(found[1].strip("[]")), port


def _desk(text: str) -> str:
    if "+" in text:
        raise ValueError(f"{text!r} would match nothing, as addresses are compared without their +tag")
    return _address(text) if "@" in _name(text) else text


def _also_in_ascii(addresses: tuple[str, ...]) -> tuple[str, ...]:
    """Adds the other spelling of each domain with accents, as an envelope can have either."""
    parts = (each.rpartition("@") for each in addresses)
    spelt = [f"{mailbox}@{in_ascii(domain)}" for mailbox, at, domain in parts if at]
    return tuple(dict.fromkeys((*addresses, *spelt)))


Label = Annotated[str, AfterValidator(_label)]
"""The name of a stream or a rule."""
Name = Annotated[str, AnyCase, AfterValidator(_name)]
Domain = Annotated[str, AfterValidator(_domain)]
Mailbox = Annotated[str, AfterValidator(_mailbox)]
MailServer = Annotated[str, AfterValidator(lambda text: host_and_port(text) and text)]
Host = Annotated[str, AfterValidator(_host)]
Site = Annotated[str, AfterValidator(_site)]
Traps = Annotated[Listed[Annotated[str, AnyCase, AfterValidator(_address)]], AfterValidator(_also_in_ascii)]
Desks = Annotated[Listed[Annotated[str, AnyCase, AfterValidator(_desk)]], AfterValidator(_also_in_ascii)]
