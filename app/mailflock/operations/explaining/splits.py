"""Whether an operator split a mail out, as far as the audit trail still says."""

from mailflock.window.batch import LoadedBatch
from mailflock.window.member import Member
from mailflock.window.records import audit
from mailflock.window.stored import Window

# The split that made a batch is its oldest entry, and few batches have more than a handful.
_MOST_ENTRIES = 200


def split_of(member: Member, loaded: LoadedBatch, window: Window) -> audit.Entry | None:
    """The split that put the mail into `loaded`, its batch."""
    pin, batch_id = loaded.pin, loaded.batch.id
    if not pin or not pin.corrected:
        return None
    # A merge may have brought other mails that are older than the split. The first group is the split's own.
    if pin.merged and not any(each.id == member.id for group in pin.groups[:1] for each in group):
        return None
    for entry in audit.trail(window, [batch_id], _MOST_ENTRIES, None).items:
        if entry.event == "split" and entry.other_batch_id == batch_id and member.arrival / 1e6 < entry.time:
            return entry
    return None
