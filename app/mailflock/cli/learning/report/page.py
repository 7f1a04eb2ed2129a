"""Fills the page. All text from mails and file names passes `inert`, and is then escaped."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jinja2

from mailflock.cli.learning import evaluate_output
from mailflock.cli.learning.report.chart import chart_of, signed
from mailflock.display import counted, inert
from mailflock.errors import InputError
from mailflock.learning.evaluation.mistakes import misses, wrong_joins
from mailflock.learning.evaluation.run import DecodedMail, Evaluation
from mailflock.learning.labelled.label_folder import single_mail
from mailflock.reading.digests import concealed
from mailflock.reading.masking import masked
from mailflock.reading.mime.parse import parse_mail
from mailflock.reading.text.content import own_content
from mailflock.settings import Settings

_MISTAKES_SHOWN = 10
_EXCERPT_CHARS = 320
_HEADER_CHARS = 140


class ShownMail(NamedTuple):
    sender: str
    subject: str
    excerpt: str
    file: str
    path: str
    batch: str


def write_report(result: Evaluation, labels: Sequence[Path], settings: Settings, out: Path) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        shown=partial(_shown, settings=settings),
        signed=signed,
        counted=counted,
        part=evaluate_output.part,
        percent=evaluate_output.percent,
    )
    model = result.decoding.model.stricter(result.strictness)
    page = pages.get_template("page.html").render(
        result=result,
        labels=inert(", ".join(path.resolve().name for path in labels)),
        model=inert(settings.model.name) if settings.model else "default",
        decoder=evaluate_output.described(result.decoding),
        figures={each.name: each for each in evaluate_output.figures(result)},
        chart=chart_of(result.curve, result.strictness),
        wrong_joins=wrong_joins(result.decoded, model),
        misses=misses(result.decoded, model),
        top=_MISTAKES_SHOWN,
    )
    try:
        out.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write the report {out}: {error.strerror}") from error


def _shown(decoded: DecodedMail, settings: Settings) -> ShownMail:
    """Reads the mail again, which is cheaper than keeping every mail's text for the few that are shown."""
    label = decoded.label
    try:
        mail = parse_mail(single_mail(label.path))
    except InputError as error:
        raise InputError(f"{label.path}: {error}") from error
    has_excerpt = settings.keep_text and settings.keep_excerpts
    return ShownMail(
        sender=_short(mail.sender if settings.keep_text else concealed(mail.sender), _HEADER_CHARS),
        subject=_short(mail.masked_subject, _HEADER_CHARS) if settings.keep_text else "(subject not kept)",
        excerpt=_short(masked(own_content(mail).text), _EXCERPT_CHARS) if has_excerpt else "(text not kept)",
        file=inert(Path(label.path).name),
        path=inert(label.path),
        batch=_short(label.batch, _HEADER_CHARS),
    )


def _short(text: str, limit: int) -> str:
    text = inert(" ".join(text.split()))
    return text if len(text) <= limit else text[:limit].rstrip() + "…"
