"""Writes today's formats as test data:

    PYTHONPATH=tests .venv/bin/python -m compatibility.write_samples

The folder is named for the stores' format version. Once that version is released, never make it again.
"""

import json
import shutil
import tempfile
from pathlib import Path

from compatibility import sample
from made_up import copy, fingerprint
from mailflock.cli.backup import export
from mailflock.detector import Detector
from mailflock.features.models import published
from mailflock.features.models.files import DEFAULT_MODEL
from mailflock.store.interface import FORMAT_VERSION
from servers import RedisServer


def write_samples(folder, scratch):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    shutil.copyfile(DEFAULT_MODEL, folder / "model.json")
    (folder / "retried.eml").write_bytes(copy(sample.HELD_TEMPLATE, 0))
    (folder / "next.eml").write_bytes(copy(sample.HELD_TEMPLATE, 9))

    sqlite = f"sqlite:///{scratch}/sqlite.db"
    _fill(sqlite, folder, "sqlite")
    (scratch / "settings.toml").write_text(f"streams = {list(sample.STREAMS)}")
    export(folder / "export.jsonl", sqlite, scratch / "settings.toml")
    shutil.copyfile(scratch / "sqlite.db", folder / "sqlite.db")

    server = RedisServer(scratch)
    server.start()
    try:
        _fill(server.url, folder, "redis")
        server.client.save()
    finally:
        server.kill()
    shutil.copyfile(scratch / "dump.rdb", folder / "redis.rdb")


def _fill(store, folder, kind):
    # One that is small, as each store and the export hold a copy. It is published but not in use.
    small = json.loads(DEFAULT_MODEL.read_bytes()) | {"hidden": []}
    sample.publish(
        store, json.dumps(small | {"idf": [1] * len(small["idf"])}, separators=(",", ":")).encode()
    )
    with Detector(sample.settings_for(store)) as detector:
        published.roll_back(detector.models, None)
        detector.refresh_model()
        sample.fill(detector)
        streams = list(map(detector.stream, sample.STREAMS))
        others = [each.fingerprint for each in sample.members_of(streams[0])]
        facts = {
            "lasting": list(map(sample.lasting_facts, streams)),
            "window": list(map(sample.window_facts, streams)),
            "scores": detector.model.scores(fingerprint((folder / "next.eml").read_bytes()), others).tolist(),
        }
    (folder / f"{kind}-facts.json").write_text(json.dumps(facts) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write_samples(Path(__file__).with_name(f"format-{FORMAT_VERSION}"), Path(temporary))
