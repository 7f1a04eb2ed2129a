"""Reads the first pages of a PDF. This build of PDFium has no JavaScript, and follows no link."""

import ctypes
import math
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

import pypdfium2
from pypdfium2 import raw

from mailflock.reading.attachments.formats.codes import codes_in
from mailflock.reading.attachments.readers import FileContent, combined
from mailflock.reading.limits import MAX_LINKS, MAX_PDF_PAGES
from mailflock.reading.mail import Attachment
from mailflock.reading.text.words import unstyled

# An A4 page at 120 dots an inch, where a code of 2 cm can still be read.
_RENDERED_PIXELS = 1_400_000
_MAX_LINK_BYTES = 2048


def read_pdf(file: Attachment, depth: int) -> FileContent:
    with closing(pypdfium2.PdfDocument(file.content)) as document:
        pages = list(islice(document, MAX_PDF_PAGES))
        texts = [unstyled(page.get_textpage().get_text_bounded()) for page in pages]
        found = list(map(FileContent, texts, [list(_links(document, page)) for page in pages]))
        # A code may be a picture or be drawn, so only the finished page shows it.
        if any(each.type != raw.FPDF_PAGEOBJ_TEXT for each in pages[0].get_objects(max_depth=1)):
            scale = math.sqrt(_RENDERED_PIXELS / math.prod(pages[0].get_size()))
            found.append(codes_in(pages[0].render(scale, grayscale=True, may_draw_forms=False).to_pil()))
        return combined(found)


def _links(document: pypdfium2.PdfDocument, page: pypdfium2.PdfPage) -> Iterator[str]:
    place, link = ctypes.c_int(), raw.FPDF_LINK()
    for _ in range(MAX_LINKS):
        if not raw.FPDFLink_Enumerate(page, place, link):
            return
        target = ctypes.create_string_buffer(_MAX_LINK_BYTES)
        raw.FPDFAction_GetURIPath(document, raw.FPDFLink_GetAction(link), target, _MAX_LINK_BYTES)
        yield target.value.decode(errors="replace")
