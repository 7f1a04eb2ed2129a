"""Fills templates. Every value that is not markup passes `inert`, and is then escaped."""

import shlex
from typing import Any

import jinja2
from markupsafe import Markup

from mailflock.console import wording
from mailflock.display import counted, inert
from mailflock.engine.reasons import SPARED, in_words


def _made_inert(value: object) -> object:
    return inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _with_line_ends(text: str) -> Markup:
    return Markup("\n").join(map(inert, text.split("\n")))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("mailflock.console"),
    autoescape=True,
    finalize=_made_inert,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(ACTIONS=wording.ACTIONS, SPARED=SPARED)
_TEMPLATES.filters.update(
    ago=wording.ago,
    as_typed=Markup.escape,
    counted=lambda number, one, many=None: counted(number, one, many or one + "s"),
    distinct=wording.distinct,
    duration=wording.duration,
    hex=bytes.hex,
    moment=wording.moment,
    number="{:,}".format,
    quoted=shlex.quote,
    reason=in_words,
    sentence=wording.sentence,
    signed=wording.signed,
    with_line_ends=_with_line_ends,
)


def render(template: str, /, **context: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(context)
