"""Checks Postfix's main.cf against docs/postfix.md. It does not read what master.cf overrides."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mailflock.cli.checking.finding import Finding
from mailflock.cli.programs.postfix import setting
from mailflock.cli.programs.running import CommandError, output_of
from mailflock.reading.limits import MAX_RECIPIENTS
from mailflock.settings import Settings
from mailflock.settings.milter import milter_address

_ENTRY = re.compile(r"\{[^{}]*\}|[^\s,{}]+")
_TABLE = re.compile(r"[\w:]+\{(?>[^{}]|\{[^{}]*\})*\}|[^\s,]+")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_MACROS = {
    "milter_connect_macros": "j",
    "milter_mail_macros": "{auth_authen}",
    "milter_end_of_data_macros": "i",
}


def check_postfix(settings: Settings) -> Iterator[Finding]:
    try:
        milters = [
            re.split(r"[\s,]+", re.sub(r"\s*=\s*", "=", each.strip("{} ")))
            for each in _ENTRY.findall(setting("smtpd_milters"))
        ]
    except CommandError:
        yield Finding("skip", "its settings cannot be read on this host")
        return
    findings = list(_check_queue())
    if settings.milter:
        findings += _check_milter(settings, milters, milter_address(settings.milter))
    yield from findings or [Finding("ok", "main.cf is as it should be")]


def _check_queue() -> Iterator[Finding]:
    if setting("enable_long_queue_ids") != "yes":
        yield Finding("FAIL", "it uses queue ids again for other mail; set enable_long_queue_ids = yes")
    if int(setting("smtpd_recipient_limit")) > MAX_RECIPIENTS:
        yield Finding(
            "warn", f"mailflock keeps {MAX_RECIPIENTS:,} recipients of a mail; lower smtpd_recipient_limit"
        )


def _check_milter(
    settings: Settings, milters: list[list[str]], address: Path | tuple[str, int]
) -> Iterator[Finding]:
    ending = address.name if isinstance(address, Path) else f":{address[1]}"
    if not (ours := next((each for each in milters if each[0].endswith(ending)), None)):
        yield Finding(
            "FAIL", f"smtpd_milters does not name mailflock's milter, {settings.milter}; add it last"
        )
        return
    if not isinstance(address, Path) and address[0] not in ("0.0.0.0", "::"):
        named = ours[0].rpartition(":")[0].removeprefix("inet:").strip("[]").replace("localhost", "127.0.0.1")
        if named != address[0].replace("localhost", "127.0.0.1"):
            yield Finding("FAIL", f"smtpd_milters has {ours[0]}, but the milter listens on {settings.milter}")
    options = dict(each.partition("=")[::2] for each in ours[1:])
    if ours is not milters[-1]:
        yield Finding(
            "FAIL", f"{milters[-1][0]} would never see mail that mailflock holds; put mailflock last"
        )
    if (options.get("default_action") or setting("milter_default_action")) != "accept":
        yield Finding("FAIL", "no mail flows while mailflock is down; set milter_default_action = accept")
    timeout = options.get("content_timeout") or setting("milter_content_timeout")
    if int(timeout.rstrip("smhdw")) * _SECONDS.get(timeout[-1], 1) <= settings.milter_deadline:
        yield Finding("FAIL", "it gives up before milter_deadline; raise milter_content_timeout")
    for name, macro in _MACROS.items():
        if macro not in setting(name).replace(",", " ").split():
            yield Finding("FAIL", f"add {macro} to {name}")
    if settings.milter_spam_header and not _is_removed(settings.milter_spam_header):
        yield Finding("FAIL", "a sender can forge milter_spam_header; remove that header with header_checks")
    if setting("smtpd_proxy_filter"):
        yield Finding(
            "warn",
            "milters see no mail before smtpd_proxy_filter; put mailflock after it, and set milter_relays",
        )


def _is_removed(header: str) -> bool:
    """Says whether `header_checks` stops this header. The first table that matches it decides."""
    for table in _TABLE.findall(setting("header_checks")):
        with suppress(CommandError):
            return (
                output_of(["postmap", "-q", header, table])
                .upper()
                .startswith((b"IGNORE", b"STRIP", b"REJECT"))
            )
    return False
