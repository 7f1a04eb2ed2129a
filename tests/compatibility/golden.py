"""What a dozen invented mails come to. Stored fingerprints cannot be made again, so a change costs users.

If you mean to change a view, an index key or the default model, write the values anew:

    PYTHONPATH=tests .venv/bin/python -m compatibility.golden
"""

import json
from pathlib import Path

from made_up import fingerprints
from mailflock.features.models.files import load_model
from mailflock.reading.layout import SPANS

VALUES = Path(__file__).with_name("golden.json")
_CASES = Path(__file__).parents[1] / "cases"
_NAMES = (
    *("join_newsletter", "join_picture", "join_remote_image", "join_chinese", "join_thai", "join_obfuscated"),
    *("join_hidden_filler", "join_spintax", "apart_disclaimer", "apart_same_pdf", "apart_mailing_list"),
    "apart_thread_outlook",
)


def values():
    return {name: _of_last_mail(_CASES / name) for name in _NAMES}


def _of_last_mail(case):
    *earlier, last = fingerprints(path.read_bytes() for path in sorted(case.glob("*.eml")))
    return {
        "views": {name: last.views[span].hex() for name, span in SPANS.items()},
        "keys": " ".join(key.hex() for key in last.keys),
        "scores": [round(score, 4) for score in load_model(None).scores(last, earlier).tolist()],
    }


if __name__ == "__main__":
    VALUES.write_text(json.dumps(values(), indent=1) + "\n")
