"""Plays a scenario: a folder with mails, `steps.tsv` and `settings.toml`.

The steps have the columns do, mail, with and expect:

    post     Posts the mail. `with` is its envelope as a query string, in which days_ago=N gives its time.
             `expect` is `free` if it must be delivered, and `held` if it should be stopped.
    hold     Gives the batch of that mail the verdict hold.
    split    Splits that mail out of its batch, if it has company there.
    report   Reports that mail. `with` is kind=spam&reporter=ADDRESS, or the same with kind=ham.
"""

import csv
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import parse_qs

from mailflock import Envelope
from mailflock.engine.ids import public_id, stored_id
from mailflock.features.corrections.splitting import Wanted, split
from mailflock.features.evidence.finding import by_id
from mailflock.features.evidence.reports import file_report
from windows import OPERATOR, give

SCENARIOS = Path(__file__).with_name("scenarios")


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=float(days))


def played(folder, detector):
    """Returns, for `free` and for `held`, whether each such mail was stopped."""
    stream, ids, stopped = detector.stream("default"), {}, {"": [], "free": [], "held": []}
    for step in csv.DictReader((folder / "steps.tsv").read_text().splitlines(), delimiter="\t", restval=""):
        query = parse_qs(step["with"], keep_blank_values=True)
        fields = {name: tuple(each) if name == "recipients" else each[0] for name, each in query.items()}
        if step["do"] == "post":
            raw, at = (folder / step["mail"]).read_bytes(), days_ago(fields.pop("days_ago", 0))
            answer = detector.submit(raw, Envelope(**fields), received_at=at)
            ids[step["mail"]] = stored_id(answer.mail_id)
            stopped[step["expect"]].append(answer.action in ("hold", "defer", "reject"))
            continue
        about = by_id(stream, ids[step["mail"]])
        if step["do"] == "hold":
            give(detector, public_id("default", about.batch_id), "hold")
        elif step["do"] == "report":
            file_report(stream, about, fields["kind"], fields["reporter"], detector.settings)
        elif stream.batches([about.batch_id])[0].batch.size > 1:
            split(stream, Wanted(about.batch_id, [about.mail.id]), OPERATOR, detector.settings.rules)
    return stopped
