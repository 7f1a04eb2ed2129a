import os
import signal
import subprocess
import sys

import pytest

from made_up import copy
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.errors import InputError
from mailflock.features.audit.trail import trail
from mailflock.features.corrections.corrections import confirm
from mailflock.features.models import published
from mailflock.features.models.files import DEFAULT_MODEL, load_model, save_model
from mailflock.learning.retraining.live_store import live_store
from mailflock.learning.synthetic.traffic import traffic
from mailflock.settings.loading import Settings
from mailflock.store.tables import ONLY
from servers import MAILFLOCK, run
from windows import OPERATOR


def confirm_batches(detector, templates, stream="default"):
    for template in templates:
        answers = [detector.submit(copy(template, number), stream=stream) for number in range(3)]
        confirm(detector.stream(stream), stored_id(answers[0].batch_id), OPERATOR)


@pytest.fixture
def detector(tmp_path):
    """On the store that commands find by default in `tmp_path`."""
    with Detector(Settings(store=f"sqlite:///{tmp_path}/mailflock.db")) as opened:
        yield opened


def name_now(detector):
    detector.refresh_model()
    return detector.model_name


def test_retraining_publishes_from_all_streams_and_can_be_rolled_back(store, open_detector):
    detector = open_detector(streams=["a", "b"])
    confirm_batches(detector, "xy", "a")
    confirm_batches(detector, "z", "b")
    done = run("retrain", store=store)
    assert done.returncode == 0, done.stderr
    assert "Held-out corrections" in done.stdout
    assert "Regression set" in done.stdout
    assert name_now(detector) == "published 1"
    newest = run("models", "list", store=store).stdout.splitlines()[1]
    assert newest.split()[:3] == ["1", "in", "use"]
    assert newest.endswith("retrained on 3 corrections")
    assert run("models", "rollback", store=store).returncode == 0
    assert name_now(detector) == "default"
    for name in "ab":
        assert [(each.event, each.note) for each in trail(detector.stream(name), None, 2, None).items] == [
            ("model_changed", "the model in the settings"),
            ("model_changed", "model 1"),
        ]


def test_too_few_corrections_say_what_is_needed(detector, tmp_path):
    confirm_batches(detector, "x")
    done = run("retrain", cwd=tmp_path)
    assert done.returncode == 1
    assert "make 2 more" in done.stderr


def test_a_dry_run_and_a_file_publish_nothing_until_the_file_is_published(detector, tmp_path):
    confirm_batches(detector, "xyz")
    assert "passes" in run("retrain", "--dry-run", cwd=tmp_path).stdout
    run("retrain", "--out", "new.json", cwd=tmp_path)
    assert name_now(detector) == "default"
    run("models", "publish", "new.json", cwd=tmp_path)
    assert name_now(detector) == "published 1"
    run("models", "export", "again.json", cwd=tmp_path)
    assert (tmp_path / "again.json").read_bytes() == (tmp_path / "new.json").read_bytes()


def test_a_model_that_wrong_labels_made_worse_is_published_only_by_force(detector, tmp_path):
    for number, (raw, _) in enumerate(traffic(300, seed=1)):
        (tmp_path / f"{number}.eml").write_bytes(raw)
    rows = [f"{number}.eml\t{number % 2}\n" for number in range(300)]
    (tmp_path / "labels.tsv").write_text("".join(["mail\tbatch\n", *rows]))
    refused = run("retrain", "--labels", "labels.tsv", cwd=tmp_path)
    assert (refused.returncode, name_now(detector)) == (1, "default")
    assert "Held-out labelled mail" in refused.stdout
    assert "worse" in refused.stderr
    assert run("retrain", "--labels", "labels.tsv", "--force", cwd=tmp_path).returncode == 0
    assert name_now(detector) == "published 1"


def test_a_corrupt_or_worse_file_is_not_published(detector, tmp_path):
    (tmp_path / "cut.json").write_bytes(DEFAULT_MODEL.read_bytes()[:999])
    save_model(load_model(None).stricter(5), tmp_path / "worse.json")
    assert "not a usable model" in run("models", "publish", "cut.json", "--force", cwd=tmp_path).stderr
    assert "is worse" in run("models", "publish", "worse.json", cwd=tmp_path).stderr
    assert name_now(detector) == "default"


def test_a_killed_retraining_changes_nothing(store, open_detector, tmp_path):
    detector = open_detector()
    confirm_batches(detector, "xyz")
    before = detector.models.window.page(b"", b"\xff", 100)
    # The command reads its labels with the store open, and waits there for as long as the pipe is.
    os.mkfifo(pipe := tmp_path / "labels.tsv")
    process = subprocess.Popen([*MAILFLOCK, "retrain", "--store", store, "--labels", pipe])
    with pipe.open("w"):
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert detector.models.window.page(b"", b"\xff", 100) == before
    assert not detector.submit(copy("x", 9)).new_batch


def test_a_store_that_was_never_used_is_not_made(store, tmp_path):
    for _ in range(2):
        with pytest.raises(InputError, match="give the service's --store"), live_store(Settings(store=store)):
            pass
    assert list(tmp_path.iterdir()) == []


def test_another_users_file_is_left_alone(tmp_path, monkeypatch):
    settings = Settings(store=f"sqlite:///{tmp_path}/window.db")
    Detector(settings).close()
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(InputError, match="sudo -u"), live_store(settings):
        pass
    assert [each.name for each in tmp_path.iterdir()] == ["window.db"]


def test_settings_other_than_the_services_are_refused(store, open_detector):
    served = published.configuration_of(DEFAULT_MODEL, load_model(None), 0.5)
    open_detector().models.transact(lambda tx: published.CONFIGURATION.put(tx, ONLY, served))
    for given, advice in (({"strictness": 0.5}, "--model"), ({"model": DEFAULT_MODEL}, "--strictness 0.5")):
        with live_store(Settings(store=store, **given)) as live, pytest.raises(InputError, match=advice):
            live.as_served()
    with live_store(Settings(store=store, model=DEFAULT_MODEL, strictness=0.5)) as live:
        assert live.as_served().number == 0


def test_neither_the_command_line_nor_the_server_loads_what_retraining_needs():
    code = "import sys, mailflock.cli.main, mailflock.cli.server; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"scipy", "cvxpy", "mailflock.learning.retraining"}.isdisjoint(loaded.split())
