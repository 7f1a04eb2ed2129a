"""`python -m mailflock.made_up FOLDER`: writes a stream that `mailflock train` can read."""

from pathlib import Path

import typer

from mailflock.made_up.traffic import traffic


def write_stream(folder: Path, mails: int = 9000, seed: int = 0) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = ["mail\tbatch\n"]
    for number, (raw, batch) in enumerate(traffic(mails, seed)):
        (folder / f"made-up-{number}.eml").write_bytes(raw)
        rows.append(f"made-up-{number}.eml\t{batch}\n")
    (folder / "labels.tsv").write_text("".join(rows), encoding="utf-8")


typer.run(write_stream)
