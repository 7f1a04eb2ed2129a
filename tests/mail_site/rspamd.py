"""The rspamd that is installed, with the files from deploy/ and a configuration of its own."""

import base64
import shutil
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import dkim

from benchmarks.servers import running

# The ports of milters. The next two after each are those of its scanner and its web interface.
MILTER, WITH_PLUG_IN = 11332, 11342
_SHIPPED = Path(__file__).parents[2] / "deploy/rspamd"

_COMMON = """
options {{
  filters = "dkim";
  url_tld = "{folder}/domains";
  control_socket = "{folder}/control mode=0600";
  pidfile = "{folder}/pid";
  hs_cache_dir = "{folder}";
  disable_hyperscan = true;
  disable_monitoring = true;
  dns {{
    nameserver = ["127.0.0.1"];
    timeout = 50ms;
    retransmits = 1;
    fake_records = [{records}];
  }}
}}
logging {{ type = "file"; filename = "{folder}/log"; level = "info"; }}
.include "/etc/rspamd/actions.conf"
lua = "{folder}/score.lua";
worker "rspamd_proxy" {{
  count = 1;
  bind_socket = "127.0.0.1:{port}";
  milter = yes;
  upstream "local" {{ default = yes; self_scan = yes; }}
  {proxy}
}}
modules {{ path = "{folder}/plugins.d/"; }}
greylist {{ servers = "127.0.0.1:{redis}"; timeout = 1s; check_local = true; }}
dkim {{ check_local = false; }}
spf {{ check_local = false; }}
dmarc {{ check_local = false; }}
settings {{
  no_reject {{ rcpt = "/[+]no-reject@/"; apply {{ actions {{ reject = null; }} }} }}
  no_hold {{ rcpt = "/[+]no-hold@/"; apply {{ actions {{ quarantine = null; }} }} }}
  few_symbols {{ id = "few"; rcpt = "/[+]few-symbols@/"; apply {{ symbols_enabled = ["SCORE"]; }} }}
  left_out {{ rcpt = "/[+]left-out@/"; apply {{ symbols_disabled = ["MAILFLOCK"]; }} }}
  unfiltered {{
    rcpt = "/[+]unfiltered@/";
    apply {{ actions {{ reject = null; greylist = null; "add header" = null; }} }}
  }}
  want_spam {{ rcpt = "/[+]want-spam@/"; want_spam = yes; }}
}}
"""
FOR_TRIALS = f"""
worker "normal" {{ count = 1; bind_socket = "127.0.0.1:{WITH_PLUG_IN + 1}"; }}
worker "controller" {{ count = 1; bind_socket = "127.0.0.1:{WITH_PLUG_IN + 2}"; secure_ip = "127.0.0.1"; }}
"""
# The rules of a filter are not what is tested, so a mail says what it scores.
_SCORE = """
rspamd_config.SCORE = { score = 1.0, one_shot = true, callback = function(task)
  if task:has_header('X-Quarantine') then task:set_pre_result('quarantine', 'A rule of the site') end
  local score = tonumber(task:get_header('X-Score') or '0')
  return score > 0, score
end }
"""


def what_is_missing():
    return next((name for name in ("rspamd", "rspamc", "openssl") if not shutil.which(name)), None)


def shipped(token, options=""):
    """The plug-in's settings, filled in."""
    local = (_SHIPPED / "rspamd.conf.local").read_text()
    return local.replace('# token = "your submit token";', f'token = "{token}"; {options}')


@contextmanager
def rspamd(folder, port, redis_port, plug_in="", *, proxy="", declares_quarantine=True):
    """It has the plug-in if `plug_in` has settings for it."""
    for each in ("plugins.d", "local.d"):
        (folder / each).mkdir(parents=True)
    for each in ("greylist", "settings", "spf", "dmarc"):
        shutil.copy(f"/usr/share/rspamd/plugins/{each}.lua", folder / "plugins.d")
    if plug_in:
        shutil.copy(_SHIPPED / "mailflock.lua", folder / "plugins.d")
    if plug_in and declares_quarantine:
        shutil.copy(_SHIPPED / "actions.conf", folder / "local.d")
    common = _COMMON.format(folder=folder, port=port, redis=redis_port, proxy=proxy, records=_dns_records())
    (folder / "rspamd.conf").write_text(common + plug_in)
    # rspamd takes twenty seconds to compile the whole list of top-level domains.
    (folder / "domains").write_text("com\norg\nexample\n")
    (folder / "score.lua").write_text(_SCORE)
    variables = [f"--var={name}={folder}" for name in ("RUNDIR", "DBDIR", "LOGDIR", "LOCAL_CONFDIR")]
    with running(["rspamd", "--no-fork", "--insecure", f"--config={folder}/rspamd.conf", *variables], port):
        yield


def signed(raw, domain):
    return dkim.sign(raw, b"test", domain.encode(), _private_key(), linesep=b"\n") + raw


@cache
def _private_key():
    return subprocess.check_output(["openssl", "genrsa", "-traditional", "1024"])


def _dns_records():
    """Of these domains, only bank.example has DMARC, which asks for a signature of that very name."""
    public = subprocess.check_output(["openssl", "rsa", "-pubout", "-outform", "DER"], input=_private_key())
    key = f"v=DKIM1; k=rsa; p={base64.b64encode(public).decode()}"
    signers = ("bank.example", "news.bank.example", "shop.example", "other.example")
    records = {f"test._domainkey.{each}": key for each in signers} | {
        "_dmarc.bank.example": "v=DMARC1; p=none; adkim=s",
        "bank.example": "v=spf1 ip4:192.0.2.25 -all",
        "example.com": "v=spf1 -all",
    }
    return ", ".join(
        f'{{ name = "{name}"; type = "txt"; replies = ["{text}"]; }}' for name, text in records.items()
    )
