"""Equation 15 of Haider, Brefeld and Scheffer."""


def normalised_loss(true_batch: int | None, chosen_batch: int | None) -> int:
    """Δ_N for a mail j put in `chosen_batch` when all other mails are right. None is a batch of its own.

    Each mail k wrongly parted from j or joined with it costs 1 / (the size of k's batch without j).
    The mails of a batch are parted or joined all together, so their costs add up to exactly 1.
    """
    if true_batch == chosen_batch:
        return 0
    return (true_batch is not None) + (chosen_batch is not None)
