"""`scan --report` writes the console's view of a scan, as one file that loads nothing."""

import base64
import hashlib
from collections import Counter, defaultdict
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
from mailflock.engine.batch import Batch, LoadedBatch, join_of
from mailflock.engine.member import Member
from mailflock.errors import InputError
from mailflock.features.explanations.membership import Explanation, explain
from mailflock.features.explanations.template import Piece, Template, template_of
from mailflock.reading.limits import MAX_LINK_DOMAINS
from mailflock.scanning import Scan, ScannedMail
from mailflock.settings import DEFAULT_STREAM
from mailflock.store.queries import find_batch

# Each takes about 15 KB of the file.
_MOST_BATCHES = 500
_ASSETS = ("console.css", "report.js")


@dataclass(frozen=True, slots=True)
class _Section:
    name: str
    loaded: LoadedBatch
    sample: Sample
    template: Template
    explanation: Explanation | None
    """It explains the last mail that joined, unless that has left the window."""


def write_report(scan: Scan, sources: Sequence[str], out: Path) -> None:
    members, file_names = defaultdict[str, list[Member]](list), dict[bytes, str]()
    for row, member in scan.mails:
        members[row.batch or ""].append(member)
        file_names[member.id] = row.mail
    batches = sorted(
        (each for each in members if len(members[each]) > 1), key=lambda each: -len(members[each])
    )
    sections = [_section(scan, name, members[name]) for name in batches[:_MOST_BATCHES]]
    names = {section.loaded.batch.id: section.name for section in sections}
    style, script = (files(__package__).joinpath("static", name).read_text("utf-8") for name in _ASSETS)
    page = render(
        "report",
        is_live=False,
        root="",
        settings=scan.settings,
        keep_text=scan.settings.keep_text,
        batch_url=lambda batch_id: f"#{names[batch_id]}",
        batch_name=names.get,
        file_of=lambda member: file_names[member.id],
        sources=[Path(each).name or each for each in sources],
        model_name=Path(scan.detector.model_name).name,
        unread=scan.unread,
        all_mails=[_row(row, member, member.batch_id in names) for row, member in scan.mails],
        mails=len(scan.mails),
        batches=len(batches),
        in_batches=sum(len(members[each]) for each in batches),
        timeline=timeline_of([member.time for _, member in scan.mails]),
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


def _row(row: ScannedMail, member: Member, has_page: bool) -> list[object]:
    """Returns a mail for the script: what it shows, what else finds it, and whether its batch has a page."""
    time, more = f"{row.time:%Y-%m-%d %H:%M}" if row.time else "", f"{member.sender_name} {member.message_id}"
    texts = (
        member.subject,
        member.sender,
        row.mail,
        time,
        row.batch or "",
        more,
        " ".join(member.link_domains),
    )
    return [*map(inert, texts), has_page]


def _section(scan: Scan, name: str, members: list[Member]) -> _Section:
    """Counts all of a batch's mails. Only its text and its explanation need some of them in the window."""
    stream, times = (
        scan.detector.stream(DEFAULT_STREAM),
        [each.time for each in members if each.time] or [0.0],
    )
    kept, last = find_batch(stream, members[-1].batch_id), stream.mails([members[-1].id])
    domains = Counter(domain for each in members for domain in each.link_domains).most_common(
        MAX_LINK_DOMAINS
    )
    counted = replace(
        Batch(members[0].batch_id).joined_by(map(join_of, members)),
        first_time=min(times),
        last_time=max(times),
        link_domains=tuple(dict(domains)),
        excerpted=kept.batch.excerpted if kept else (),
    )
    # As its exemplars, all its mails have a say in its name.
    loaded = LoadedBatch(counted, members)
    explanation = explain(last[0], stream, scan.detector.model) if last else None
    template = template_of(kept, stream) if kept else Template(0, [Piece(loaded.subject)], [], is_cut=False)
    return _Section(name, loaded, Sample(members, len(members)), template, explanation)


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
