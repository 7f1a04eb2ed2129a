"""Reads the summary, description, place and links of a calendar invite."""

import icalendar

from mailflock.reading.attachments.formats.texts import read_markup
from mailflock.reading.attachments.readers import FileContent, combined
from mailflock.reading.limits import MAX_TEXT_BYTES
from mailflock.reading.mail import Attachment
from mailflock.reading.text.charsets import decoded
from mailflock.reading.text.words import unstyled


def read_calendar(file: Attachment, depth: int) -> FileContent:
    calendar = icalendar.Calendar.from_ical(decoded(file.content[:MAX_TEXT_BYTES], file.charset).encode())
    # An answer repeats the invite, whoever gives it.
    if str(calendar.get("method")).upper() in ("REPLY", "COUNTER"):
        return FileContent()
    found = []
    for event in (each for each in calendar.subcomponents if each.name != "VTIMEZONE"):
        said = [str(event.get(name, "")) for name in ("summary", "description", "location")]
        links = [str(event.get(name)) for name in ("url", "attach")]
        found.append(FileContent(unstyled("\n\n".join(said)), links))
        if not said[1] and (markup := str(event.get("x-alt-desc", ""))):
            found.append(read_markup(Attachment("text/html", "", markup.encode(), "utf-8"), depth))
    return combined(found)
