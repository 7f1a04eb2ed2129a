import re
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from benchmarks.milter.postfix import private_postfix, what_is_missing
from milter import smtp
from milter.mta import Mta
from servers import RedisServer, Service, run

PAGE = Path(__file__).parents[2] / "docs/postfix.md"
SHARED_SETTINGS = """
streams = ["default", "outbound"]
outbound_stream = "outbound"
max_mail_bytes = "1MB"
alert_recipients = 20
trap_addresses = ["trap@many.example"]
# A busy test machine must not look like a frozen store.
milter_deadline = "8s"
store_timeout = "8s"
rules = [{name = "burst", action = "defer", min_client_addresses = 4}]
"""


@pytest.fixture(scope="session")
def _postfix():
    if missing := what_is_missing():
        pytest.skip(f"needs {missing}")
    blocks = re.findall(r"```ini\n(.*?)```", PAGE.read_text(), re.DOTALL)
    documented = [blocks[0], next(each for each in blocks if each.startswith("non_smtpd_milters"))]
    checks = [f"header_checks = {re.search(r'regexp:{.*}', PAGE.read_text())[0]}", "nested_header_checks ="]
    own = f"-o smtpd_milters=inet:{smtp.OWN_MILTER}"
    servers = {
        smtp.USUAL: "-o local_header_rewrite_clients=",
        smtp.LOCAL: "",
        smtp.FILTERED: f"-o content_filter=smtp:[127.0.0.1]:{smtp.AFTER_FILTER}",
        smtp.AFTER_FILTER: "",
        smtp.OWN: f"{own} -o local_header_rewrite_clients=",
        smtp.OWN_BY_SOCKET: "-o smtpd_milters=unix:milter.sock",
        smtp.OWN_CHECKED: f"{own} -o cleanup_service_name=checking",
        smtp.FILTERED_ONCE: f"-o content_filter=smtp:[127.0.0.1]:{smtp.WAY_BACK}",
        smtp.FILTERED_FIRST: f"-o smtpd_milters= -o content_filter=smtp:[127.0.0.1]:{smtp.AFTER_FILTER}",
        smtp.WAY_BACK: re.search(r"10025 inet .* smtpd (.*)", PAGE.read_text())[1] + " -o mail_name=Filtered",
    }
    checking = "checking unix n - n - 0 cleanup " + " ".join(f"-o {{ {line} }}" for line in checks)
    local = "local unix - n n - - local -o alias_maps=hash:$config_directory/aliases"
    rest = (
        f"transport_maps = inline:{{{smtp.UNREACHABLE}=smtp:[127.0.0.1]:1, {smtp.WITH_ALIASES}=local:}}\n"
        "smtpd_recipient_limit = 2000\nbounce_queue_lifetime = 0\n"
        # Mail from the sendmail command has a content filter, which comes earlier in its queue file.
        "content_filter = ${{$process_name} == {pickup} ? {smtp:[127.0.0.1]:10025} : {}}\n"
    )
    with private_postfix("".join(documented) + rest, servers, f"{checking}\n{local}") as postfix:
        yield postfix


@pytest.fixture(scope="session")
def _shared_service(_postfix, _redis_installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("milter")
    (folder / "settings.toml").write_text(SHARED_SETTINGS)
    with ExitStack() as running:
        with _postfix.network.entered():
            redis = RedisServer(folder)
            redis.start()
            running.callback(redis.kill)
            flags = ["--store", redis.url, "--milter", smtp.SHARED_MILTER, "--config", "settings.toml"]
            service = Service(folder, [*flags, "--workers", "2"], {})
            running.callback(service.stop)
            service.read("/readyz")
        yield service


@pytest.fixture
def postfix(_postfix):
    """Puts the test in Postfix's network, so it must come before fixtures that start a server."""
    with _postfix.network.entered():
        yield _postfix


@pytest.fixture
def service(postfix, _shared_service):
    return _shared_service


@pytest.fixture
def command(postfix, service):
    """Runs mailflock as a postmaster does on Postfix's host, and returns what it said."""

    def said(*arguments, status=0):
        variables = {"MAIL_CONFIG": postfix.folder / "config", "agent_lock_folder": postfix.folder}
        done = run(*arguments, url=service.base_url, **variables)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return said


@pytest.fixture
def mta():
    """Opens connections to a milter."""
    with ExitStack() as links:
        yield lambda *address: links.enter_context(closing(Mta(*address)))
