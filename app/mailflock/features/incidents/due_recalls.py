"""Notes what an automatic recall has to be tried on, in the commit that gives the reason.

A change of a verdict is noted by `Transaction.put_batch`. `unattended.py` then gives the orders.
"""

from collections.abc import Sequence

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.member import HOLDING_BACK, Member
from mailflock.settings.policy import Rule
from mailflock.store.tables import RECALLS_DUE, Due
from mailflock.store.transaction import Transaction

SETTLING_SECONDS = 1
"""A recall waits this long, as a mail that was decided just before its verdict may be committed after it."""


def note_latecomer(tx: Transaction, loaded: LoadedBatch, member: Member) -> None:
    """Has a standing recall tried on a mail that was delivered before it was recorded."""
    if loaded.verdict and loaded.verdict.recall and member.action not in HOLDING_BACK:
        RECALLS_DUE.put(tx, loaded.batch.id + member.id, Due(tx.now))


def note_reported(tx: Transaction, loaded: LoadedBatch, rules: Sequence[Rule]) -> None:
    """Has the rules that recall tried on a batch that a user has just reported as spam."""
    if not loaded.verdict and any(each.recall and not each.observe for each in rules):
        # Each report must not put the try off again.
        RECALLS_DUE.put(tx, loaded.batch.id, Due(tx.now - SETTLING_SECONDS))
