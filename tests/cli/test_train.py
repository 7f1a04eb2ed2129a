import pytest

import mailflock
from made_up import copy, note, partition
from servers import run


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mail/deep").mkdir(parents=True)
    rows = ["mail,batch"]
    for number in range(80):
        batch = f"t{number % 6}" if number % 4 else f"alone{number}"
        (tmp_path / f"mail/deep/{number}.eml").write_bytes(
            copy(batch, number) if number % 4 else note(number)
        )
        rows.append(f"{number}.eml,{batch}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    return tmp_path


def train(folder, *flags, **variables):
    return run(
        "train",
        "--mails",
        "mail",
        "--labels",
        "labels.csv",
        "--out",
        "model.json",
        *flags,
        cwd=folder,
        **variables,
    )


def test_a_trained_model_finds_unseen_batches_and_is_repeatable(folder):
    done = train(folder, PYTHONHASHSEED=1)
    assert done.returncode == 0
    assert "Boosting trees" in done.stderr
    with mailflock.Detector(
        mailflock.Settings(store="sqlite:///:memory:", model=folder / "model.json")
    ) as detector:
        unseen = (copy("x", 1), note(1001), copy("y", 2), copy("x", 3), note(1002), copy("y", 4))
        assert partition(detector.submit(raw).batch_id for raw in unseen) == [0, 1, 2, 0, 3, 2]
    train(folder, "--out", "again.json", PYTHONHASHSEED=2)
    assert (folder / "again.json").read_bytes() == (folder / "model.json").read_bytes()


@pytest.mark.parametrize(
    ("labels", "flags", "cause"),
    [
        ("1.eml,a\n2.eml,b", [], "no two mails have the same batch"),
        ("1.eml,a\n2.eml,a", [], "all mails are of one family"),
        ("1.eml,a\njunk,a", [], "labels.csv, row 3"),
        ("1.eml,a", ["--out", "no/folder.json"], "cannot write the model"),
        ("1.eml,a", ["--c", "0"], "--c must be a positive number"),
    ],
)
def test_training_that_cannot_work_says_why(folder, labels, flags, cause):
    (folder / "mail/junk").write_text("just some words")
    (folder / "labels.csv").write_text(f"mail,batch\n{labels}")
    done = train(folder, *flags)
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
    assert not (folder / "model.json").exists()
