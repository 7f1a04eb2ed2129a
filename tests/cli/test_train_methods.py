import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from made_up import copy, note, partition
from mailflock.cli.main import app
from mailflock.learning.labelled import streams
from mailflock.learning.labelled.labels import MailFolder, read_labels
from mailflock.learning.training import trainer
from mailflock.learning.training.options import ExpLinkLoss, Method, Options
from servers import run

METHODS = {
    "ssvm-integrated": Options(Method.SSVM_INTEGRATED, seed=3),
    "ssvm-cutting-plane": Options(Method.SSVM_CUTTING_PLANE, seed=3),
    "pairwise": Options(Method.PAIRWISE, seed=3),
    "explink": Options(Method.EXPLINK, seed=3),
    "explink --explink-loss slides": Options(Method.EXPLINK, seed=3, explink_loss=ExpLinkLoss.SLIDES),
    "ssvm-sequential": Options(Method.SSVM_SEQUENTIAL, seed=3),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("labelled"), ["mail,batch"]
    for number in range(80):
        batch = f"t{number % 6}" if number % 4 else f"alone{number}"
        (folder / f"{number}.eml").write_bytes(copy(batch, number) if number % 4 else note(number))
        rows.append(f"{number}.eml,{batch}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def examples(folder):
    labels = read_labels(folder / "labels.csv", MailFolder(folder))
    found = trainer.examples_in([streams.read_stream(labels, lambda: None)], seed=3)
    return replace(found, feature_map=replace(found.feature_map, trees=found.feature_map.trees[:20]))


@pytest.mark.parametrize("method", METHODS)
def test_a_methods_model_scans_unseen_batches_and_is_repeatable(
    folder, examples, tmp_path, monkeypatch, method
):
    # The trees are the same for every method. A few of them are enough, and the solvers are then far quicker.
    monkeypatch.setattr(trainer, "boosted_trees", lambda *_: examples.feature_map.trees)
    flags = ["--labels", f"{folder}/labels.csv", "--out", f"{tmp_path}/model.json", "--seed", "3"]
    done = CliRunner().invoke(app, ["train", *flags, "--method", *method.split()], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    assert "Replaying the streams" in done.stderr
    assert ("It trains on 5 sets of up to 50 mails" in done.stderr) == (method != "ssvm-sequential")

    written = (tmp_path / "model.json").read_bytes()
    assert written == trainer.model_from(examples, METHODS[method]).to_json()
    assert json.loads(written)["trained"]["method"] == method.split()[0]
    assert (json.loads(written)["linkage"]["cap"] == 1) == method.startswith("explink")

    (tmp_path / "new").mkdir()
    unseen = (copy("x", 1), note(1001), copy("y", 2), copy("x", 3), note(1002), copy("y", 4))
    for number, raw in enumerate(unseen):
        (tmp_path / f"new/{number}.eml").write_bytes(raw)
    scanned = run("scan", "new", "--model", "model.json", "--format", "jsonl", cwd=tmp_path)
    assert partition(json.loads(line)["batch"] for line in scanned.stdout.splitlines()) == [0, 1, 2, 0, 3, 2]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--explink-loss slides", "--explink-loss is for --method explink"),
        ("--method explink --explink-loss slides --c 1", "has no regulariser"),
        ("--sets 3", "trains on whole streams"),
        ("--method pairwise --sets 100000", "would not fit in memory"),
        ("--labels nowhere/labels.csv", "nowhere/labels.csv"),
    ],
)
def test_options_that_cannot_work_say_why(folder, tmp_path, flags, cause):
    done = run("train", "--labels", folder / "labels.csv", "--out", "m.json", *flags.split(), cwd=tmp_path)
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
