"""A program that follows the docs keeps working, so these tests follow them.

Each page's commands run in order against a real service. A block or command that cannot run here must be
named below with the reason, and is still checked against the command's options.
"""

import ast
import gzip
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from compatibility.examples import (
    PAGES,
    ROOT,
    blocks_in,
    calls_in,
    commands_in,
    has_shape,
    named_command,
    own_words,
)
from forking import write_stand_in
from made_up import copy, mbox, note
from mailflock.features.models.files import DEFAULT_MODEL
from mailflock.settings import load_settings
from servers import forking_parent

# The only programs that an example finds on its PATH.
PROGRAMS = ("bash", "cp", "curl", "find", "jq", "openssl", "rm", "sqlite3", "tee")
# Each pattern matches from the start of a command.
COMMANDS_NOT_RUN = {
    r"(\w+=\S+ )*mailflock serve": "It takes a fixed port, and never ends.",
    r"mailflock train": "Training takes long; tests/cli runs it.",
    r".*mailflock (release|recall|check --probe)": "It needs Postfix or Dovecot; tests/mail_site runs it.",
    r"postconf|postfix|for name in mime_header_checks": "It changes Postfix's configuration.",
    r"sendmail|mailq": "It needs Sendmail.",
    r"useradd|systemctl|install|editor|doveadm|/etc/dovecot/": "It needs root.",
    r"(cp|mv|cat|echo) .*/etc/": "It changes the system's configuration.",
    r"python3 -m venv|pip install": "It downloads packages.",
    r"docker": "It needs Docker.",
    r"redis-cli|redis-check-rdb|.*appendonlydir": "It works on a Redis server's own files.",
    r"cp mailflock.db.format-1": "It needs an upgrade's backup; test_upgrade.py runs it.",
    r"scripts/|PYTHONPATH=scripts|schemathesis": "It takes minutes or hours, and most need the corpus.",
}
# Each pattern matches from the start of a block's language, a colon and its text.
BLOCKS_NOT_RUN = {
    r"ini:(smtpd|non_smtpd)_milters": "tests/milter and tests/mail_site give these lines to Postfix.",
    r"ini:apply \{ actions": "tests/mail_site gives it to rspamd.",
    r"nginx:location /mailflock/": "tests/console gives it to nginx.",
    r":user mailflock on": "tests/store gives it to Redis.",
    r"perl:header|sieve:require|m4:INPUT_MAIL_FILTER": "It configures another program.",
    r":(appendonly|report-spam:|127.0.0.1:10025 inet)": "It configures another program.",
    r":(X-Mailflock-Batch:|INFO|WARNING|set  none|Judged on|sorted-mail/)": "It shows output or files.",
    r"text:": "It shows a part of some output.",
    r"python:from mailflock.learning": "Training takes long, so only its imports run.",
}


def each_page_with(*languages):
    pages = [page for page in PAGES if any(each.language in languages for each in blocks_in(page))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def is_run(block):
    return not any(re.match(each, f"{block.language}:{block.text}") for each in BLOCKS_NOT_RUN)


def runnable(block):
    commands = commands_in(block) if block.language in ("sh", "console") else []
    return [each for each in commands if not any(re.match(start, each.line) for start in COMMANDS_NOT_RUN)]


@pytest.fixture
def folder(tmp_path):
    """Holds the files that the examples name."""
    mails = {f"t{number % 2}/{number}.eml": copy(number % 2, number) for number in range(8)}
    labels = "".join(f"{Path(name).name},{Path(name).parent}\n" for name in mails)
    files = {
        **{
            f"{above}/{name}": raw
            for above in ("mail", "sorted-mail", "spool")
            for name, raw in mails.items()
        },
        **{f"Maildir/cur/{number}": copy(1, number) for number in range(3)},
        **{f"{name}.eml": copy(1, 50 + number) for number, name in enumerate(("mail", "one", "a", "b"))},
        "archive.mbox": mbox(mails.values()),
        "archive.mbox.gz": gzip.compress(mbox(mails.values())),
        "labels.csv": f"mail,batch\n{labels}".encode(),
        "mine.json": DEFAULT_MODEL.read_bytes(),
        "deploy/rules.toml": (ROOT / "deploy/rules.toml").read_bytes(),
        "mailflock.toml": b'streams = ["default", "outbound", "tenant-b"]\n',
        "stamp": b"",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    os.utime(tmp_path / "stamp", (0, 0))
    return tmp_path


@pytest.fixture
def service(shared_service):
    """Has a campaign that raised an alert and is held, a lone mail and a common block."""
    service = shared_service(streams="default,outbound,tenant-b", alert_recipients=3)
    service.submit(note(1))
    for number in range(6):
        queue_id = f"4Q{number}" if number else "4Xy1Zq"
        service.last = service.submit(copy(1, number), queue_id=queue_id, user="sales@example.org")
    service.put(f"/v1/batches/{service.last['batch_id']}/verdict", json={"action": "hold"}).raise_for_status()
    service.submit(copy(1, 6), queue_id="4Held")
    service.post("/v1/common-blocks", json={"kind": "subject_tag", "text": "[EXTERNAL]"}).raise_for_status()
    return service


@pytest.fixture
def shell(page, service, folder, store_of_kind):
    """Runs one of the docs' commands, with their placeholders and addresses replaced by ours."""
    (programs := folder / ".bin").mkdir()
    parent = forking_parent(os.environ)
    if page == ROOT / "README.md":  # One page shows that the installed command works.
        (programs / "mailflock").symlink_to(Path(sys.executable).with_name("mailflock"))
    else:
        write_stand_in(programs / "mailflock", parent)
    for name in PROGRAMS:
        (programs / name).symlink_to(shutil.which(name) or pytest.skip(f"needs {name} on the PATH"))
    (folder / ".curlrc").write_text("fail\nsilent\nshow-error\n")
    with (
        closing(sqlite3.connect(service.store.removeprefix("sqlite:///"))) as live,
        closing(sqlite3.connect(folder / "mailflock.db")) as own,
    ):
        live.backup(own)
    batch, url, redis = service.last["batch_id"], f"http://127.0.0.1:{service.port}", store_of_kind("redis")
    variables = {"PATH": programs, "HOME": folder, "MAILFLOCK_URL": url, "BATCH": batch, "LANG": "C.UTF-8"}
    variables |= {"MAILFLOCK_CONFIG": "mailflock.toml", "MAILFLOCK_ADMIN_TOKEN": service.token}
    ours = {
        r"(?<![$\w])(BATCH(?!=)|\[BATCH\])": batch,
        r"\bMAIL_ID\b": service.last["mail_id"],
        r"\bUSER\b": "sales@example.org",
        r"http://127.0.0.1:8425": url,
        r"redis://127.0.0.1:6379/0": redis,
        r"/etc/mailflock/settings.toml": "mailflock.toml",
        # Only the part before the mail server's own command runs.
        r"\| +(postsuper|while read .* sendmail) .*": "",
        # Retraining takes long, and the commands after it only need a published model.
        r"mailflock retrain": "mailflock models publish mine.json",
    }

    def run(line):
        for theirs, replacement in ours.items():
            line = re.sub(theirs, replacement, line)
        elsewhere = re.search(
            r"[\s>=]/|\.\./|(?<!sqlite)://|:////", line.replace(url, "_").replace(redis, "_")
        )
        assert not elsewhere, f"this would reach outside the test: {line}"
        command = [programs / "bash", "-e", "-o", "pipefail", "-c", line]
        options = {"cwd": folder, "env": variables, "pass_fds": [parent.fileno()], "timeout": 120}
        done = subprocess.run(command, input="", capture_output=True, text=True, **options)
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
        assert '{"error"' not in done.stdout, line
        return done.stdout

    return run


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(runnable(each) or each.language == "json" for each in blocks_in(page))],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_the_commands_succeed_and_answer_as_shown(page, shell, service):
    output = ""
    for block in blocks_in(page):
        for line, shown in runnable(block):
            output = shell(line)
            assert [each for each in own_words(shown) if each not in own_words(output)] == [], output
        if block.language == "json":
            shown = json.loads(block.text)
            # An alert is shown as the webhook posts it, which is how the API lists it.
            answer = service.read("/v1/alerts")["items"][0] if "raised_at" in shown else json.loads(output)
            assert has_shape(answer, shown), answer


@each_page_with("python")
def test_the_python_examples_run(page, folder):
    for block in (each for each in blocks_in(page) if each.language == "python"):
        imports = [each for each in ast.parse(block.text).body if isinstance(each, ast.ImportFrom)]
        code = block.text if is_run(block) else "\n".join(map(ast.unparse, imports))
        done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
        assert (done.returncode, bool(done.stdout)) == (0, "print(" in code), done.stderr


@each_page_with("toml")
def test_the_settings_are_valid_and_take_effect(page, tmp_path):
    for block in (each for each in blocks_in(page) if each.language == "toml"):
        (tmp_path / "settings.toml").write_text(block.text)
        assert load_settings(tmp_path / "settings.toml") != load_settings(None)


@each_page_with("sh", "console", "")
def test_every_command_has_valid_arguments_also_if_it_is_not_run(page):
    for line, _ in (command for block in blocks_in(page) for command in commands_in(block)):
        for script in re.findall(r"^scripts/\S+", line):
            assert os.access(ROOT / script, os.X_OK), line
        for words in calls_in(line):
            command, arguments = named_command(words)
            assert command.make_context("mailflock", arguments).args == [], line


def test_commands_and_options_that_the_text_names_exist():
    spans = [span for page in PAGES for span in re.findall(r"(?<!`)`(mailflock [^`]+)`", page.read_text())]
    assert spans
    for words in (words for span in spans for words in calls_in(span) if words[0] != "COMMAND"):
        command, arguments = named_command(words)
        options = {name for each in command.params for name in each.opts}
        assert {each for each in arguments if each.startswith("--")} <= options | {"--help"}, words


def test_every_block_is_run_or_named_with_a_reason_and_every_reason_is_needed():
    blocks = [block for page in PAGES for block in blocks_in(page)]
    known = ("sh", "console", "json", "python", "toml")
    assert [each for each in blocks if each.language not in known and is_run(each)] == []
    texts = [f"{each.language}:{each.text}" for each in blocks]
    lines = [command.line for each in blocks if each.language in known[:2] for command in commands_in(each)]
    for reasons, among in ((BLOCKS_NOT_RUN, texts), (COMMANDS_NOT_RUN, lines)):
        assert [start for start in reasons if not any(re.match(start, each) for each in among)] == []
