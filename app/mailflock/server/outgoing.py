"""How mailflock itself reaches an HTTP server: the webhook, or from the command line, the service."""

import os
import ssl
import urllib.request
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mailflock.errors import InputError
from mailflock.settings.values import is_in


def client_options(url: str, ca_file: Path | None = None) -> dict[str, Any]:
    """Returns options for httpx, which alone fails on some proxies and skips the system's authorities."""
    parts, context = urlsplit(url), ssl.create_default_context()
    if parts.scheme == "https":
        for name, file in (("SSL_CERT_FILE", os.environ.get("SSL_CERT_FILE")), ("webhook_ca_file", ca_file)):
            try:
                if file:
                    context.load_verify_locations(file)
            except OSError as error:
                raise InputError(f"cannot use {file}, which {name} names: {error.strerror}") from error
    proxies, host = urllib.request.getproxies_environment(), parts.hostname or ""
    networks = []
    for each in proxies.get("no", "").split(","):
        with suppress(ValueError):
            networks.append(ip_network(each.strip(), strict=False))
    is_direct = is_in(host, networks) or urllib.request.proxy_bypass(host)
    proxy = None if is_direct else proxies.get(parts.scheme) or proxies.get("all")
    if proxy and urlsplit(proxy := proxy if "://" in proxy else f"http://{proxy}").scheme not in (
        "http",
        "https",
    ):
        raise InputError(
            f"the proxy for {host} in the environment is no HTTP proxy; add that host to NO_PROXY"
        )
    return {"verify": context, "proxy": proxy, "trust_env": False}
