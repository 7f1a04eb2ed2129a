"""A whole mail site in a network of its own, set up as the docs say."""

import os
import re
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.milter import postfix as postfixes
from mail_site import dovecot as dovecots
from mail_site import rspamd as rspamds
from mail_site.ports import BOTH_MILTERS, OWN_RSPAMD, OWN_RSPAMDS_MILTER, PLUG_IN, PROXIED, SUBMISSION, TOKENS
from servers import RedisServer, SharedService, run, wait_for

PAGE = Path(__file__).parents[2] / "docs/postfix.md"
RULES = Path(__file__).parents[2] / "deploy/rules.toml"
SETTINGS = """
milter_spam_header = "X-Spam: Yes"
milter_deadline = "8s"
milter_relays = ["127.0.0.1"]
exempt_domains = ["bank.example", "shop.example"]
trusted_authserv_ids = ["mx.example.net"]
"""


@pytest.fixture(scope="session")
def _site(_redis_installed):
    if missing := postfixes.what_is_missing() or rspamds.what_is_missing() or dovecots.what_is_missing():
        pytest.skip(f"needs {missing}")
    blocks = re.findall(r"```ini\n(.*?)```", PAGE.read_text(), re.DOTALL)
    # There is no DKIM milter here, and Postfix passes over one that is down.
    documented = [blocks[0], next(each for each in blocks if "11332" in each)]
    main = "".join(documented).replace("smtpd_milters = inet:127.0.0.1:8424\n", "") + (
        "smtpd_authorized_xforward_hosts = 127.0.0.0/8\nrelay_domains = example.org\n"
        f"transport_maps = inline:{{example.org=lmtp:inet:127.0.0.1:{dovecots.LMTP}}}\n"
        "local_header_rewrite_clients =\nsmtpd_sasl_authenticated_header = yes\n"
        "header_checks = regexp:{ {/name=.*exe/ REJECT the site's own check} }\n"
    )
    servers = {
        BOTH_MILTERS: "",
        PROXIED: f"-o smtpd_milters= -o smtpd_proxy_filter=127.0.0.1:{BOTH_MILTERS}",
        PLUG_IN: f"-o smtpd_milters=inet:127.0.0.1:{rspamds.WITH_PLUG_IN}",
        SUBMISSION: f"-o smtpd_milters=inet:127.0.0.1:{rspamds.WITH_PLUG_IN}"
        " -o milter_macro_daemon_name=ORIGINATING -o smtpd_recipient_limit=2000",
        OWN_RSPAMD: f"-o smtpd_milters=inet:127.0.0.1:{OWN_RSPAMDS_MILTER}",
    }
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        postfix = running.enter_context(postfixes.private_postfix(main, servers, "lmtp unix - - n - - lmtp"))
        with postfix.network.entered(), pytest.MonkeyPatch.context() as patch:
            patch.setenv("MAIL_CONFIG", str(postfix.folder / "config"))
            postfix.run(
                "sh", "-e", stdin=re.search(r"```sh\n(for name in .*?)```", PAGE.read_text(), re.DOTALL)[1]
            )
            os.utime(postfix.folder / "config/main.cf", (0, 0))
            redis = RedisServer(folder)
            redis.start()
            running.callback(redis.kill)
            running.enter_context(rspamds.rspamd(folder / "plain", rspamds.MILTER, redis.port))
            plug_in = rspamds.shipped(TOKENS["submit_token"]) + rspamds.FOR_TRIALS
            running.enter_context(
                rspamds.rspamd(folder / "plug-in", rspamds.WITH_PLUG_IN, redis.port, plug_in)
            )
            dovecot = running.enter_context(
                dovecots.Dovecot(folder / "dovecot").running(TOKENS["report_token"])
            )
        rules = RULES.read_text().replace("observe = true", "").replace("recall = true", "")
        (folder / "settings.toml").write_text(SETTINGS + rules)
        site = SimpleNamespace(postfix=postfix, redis=redis, dovecot=dovecot, folder=folder, service=None)
        running.callback(lambda: site.service and site.service.stop())
        yield site


@pytest.fixture
def site(_site, monkeypatch):
    """With empty mailboxes, and mailflock running with the recommended rules, which act."""
    monkeypatch.setenv("MAIL_CONFIG", str(_site.postfix.folder / "config"))
    monkeypatch.setenv("MAILFLOCK_AGENT_LOCK_FOLDER", str(_site.folder))
    with _site.postfix.network.entered():
        # The last test's mail may still be on its way to a mailbox.
        wait_for(lambda: not re.search('"(incoming|active)"', _site.postfix.run("postqueue", "-j")))
        _site.postfix.run("postsuper", "-d", "ALL")
        for home in (_site.dovecot.folder / "homes").iterdir():
            shutil.rmtree(home)
        with _running_service(_site).lent() as service:
            service.headers["Authorization"] = f"Bearer {TOKENS['admin_token']}"
            yield SimpleNamespace(**vars(_site), command=_command)
        # pytest shows this only if the test has failed.
        print(_site.postfix.log[-3000:], *(each.read_text()[-3000:] for each in _site.folder.glob("*/log")))


def _running_service(site):
    """Starts mailflock for the first test, and again after one that has killed it."""
    if site.service and site.service.is_running:
        return site.service
    if site.service:
        site.service.stop()
    site.redis.client.flushall()
    flags = ["--milter", "127.0.0.1:8424", "--config", "settings.toml", "--port", "8425"]
    site.service = SharedService(site.folder, flags, TOKENS, site.redis.url)
    return site.service


def _command(*arguments, status=0):
    done = run(*arguments, **TOKENS)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr
