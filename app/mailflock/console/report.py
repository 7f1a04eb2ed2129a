"""`scan --report` writes the console's view of a scan's window, as one file that loads nothing."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup
from msgspec.structs import replace

from mailflock.console.rendering import render
from mailflock.console.sample import Sample
from mailflock.console.timeline import timeline_of
from mailflock.display import inert
from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import public_id, split_id
from mailflock.engine.member import Member
from mailflock.errors import InputError
from mailflock.features.explanations.membership import Explanation, explain
from mailflock.features.explanations.subjects import Subjects
from mailflock.features.explanations.template import Template, template_of
from mailflock.scanning import Scan
from mailflock.settings import DEFAULT_STREAM

# Each takes about 15 KB of the file.
_MOST_BATCHES = 500
_ASSETS = ("console.css", "report.js")


@dataclass(frozen=True, slots=True)
class _Section:
    name: str
    loaded: LoadedBatch
    sample: Sample
    template: Template
    explanation: Explanation
    """It explains the last mail that joined."""


def write_report(scan: Scan, sources: Sequence[str], out: Path) -> None:
    members = _members_by_batch(scan)
    batches = sorted(
        (each for each in members if len(members[each]) > 1), key=lambda each: -len(members[each])
    )
    sections = [_section(scan, name, members[name]) for name in batches[:_MOST_BATCHES]]
    names = {section.loaded.batch.id: section.name for section in sections}
    unread = [each for each in scan.scanned if each.error]
    style, script = (files(__package__).joinpath("static", name).read_text("utf-8") for name in _ASSETS)
    page = render(
        "report",
        is_live=False,
        root="",
        settings=scan.settings,
        keep_text=scan.settings.keep_text,
        batch_url=lambda batch_id: f"#{names[batch_id]}",
        batch_name=names.get,
        file_of=lambda member: scan.rows[public_id(DEFAULT_STREAM, member.id)].mail,
        sources=[Path(each).name or each for each in sources],
        model_name=Path(scan.detector.model_name).name,
        scanned=len(scan.scanned) - len(unread),
        unread=unread,
        all_mails=_all_mails(scan, members, set(names.values())),
        mails=len(scan.rows),
        batches=len(batches),
        in_batches=sum(len(members[each]) for each in batches),
        timeline=timeline_of([each.time for batch in members.values() for each in batch]),
        sections=sections,
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; base-uri 'none'; form-action 'none';"
        f" style-src {_hash(style)}; script-src {_hash(script)}",
    )
    try:
        out.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write the report {out}: {error.strerror}") from error


def _all_mails(scan: Scan, members: dict[str, list[Member]], with_page: set[str]) -> list[list[object]]:
    """Returns a row a mail for the script: what it shows, what else finds it, and if its batch has a page."""
    kept = {
        scan.rows[public_id(DEFAULT_STREAM, each.id)].mail: each
        for batch in members.values()
        for each in batch
    }
    rows: list[list[object]] = []
    for row in (each for each in scan.scanned if not each.error):
        said = (row.subject, row.sender) if scan.settings.keep_text else ("", "")
        more = (each.sender_name, each.message_id, *each.link_domains) if (each := kept.get(row.mail)) else ()
        texts = (
            *said,
            row.mail,
            f"{row.time:%Y-%m-%d %H:%M}" if row.time else "",
            row.batch or "",
            " ".join(more),
        )
        rows.append([*map(inert, texts), row.batch in with_page])
    return rows


def _members_by_batch(scan: Scan) -> dict[str, list[Member]]:
    """Returns each batch's mails in order of arrival, with the times in their headers, or 0 for none."""
    window, members = scan.detector.stream(DEFAULT_STREAM).window, defaultdict(list)
    for member in window.mails([stored for _, stored in filter(None, map(split_id, scan.rows))]):
        row = scan.rows[public_id(DEFAULT_STREAM, member.id)]
        members[row.batch or ""].append(replace(member, time=row.time.timestamp() if row.time else 0.0))
    return members


def _section(scan: Scan, name: str, members: list[Member]) -> _Section:
    stream = scan.detector.stream(DEFAULT_STREAM)
    (loaded,) = stream.batches([members[0].batch_id])
    times = [each.time for each in members if each.time] or [0.0]
    return _Section(
        name,
        LoadedBatch(
            replace(loaded.batch, first_time=min(times), last_time=max(times), subjects={}),
            _typical(scan, members),
        ),
        Sample(members, len(members)),
        template_of(loaded, stream),
        explain(members[-1], stream, scan.detector.model),
    )


def _typical(scan: Scan, members: list[Member]) -> list[Member]:
    """Returns the mails with the commonest subject, which name the batch better than its exemplars do."""
    said, subjects = [scan.rows[public_id(DEFAULT_STREAM, each.id)].subject for each in members], Subjects()
    for subject in said:
        subjects.add(subject)
    commonest = subjects.commonest
    return [each for each, subject in zip(members, said, strict=True) if subject == commonest]


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
