"""Errors whose message names the cause and is fit to show to a user as it is."""


class MailflockError(Exception):
    """Base of every error that mailflock raises on purpose."""


class InputError(MailflockError):
    """A mail, file, model or setting is wrong. Trying again will not help."""


class TooLargeError(InputError):
    """Input is past a stated limit."""


class LeftOutError(InputError):
    """An mbox has this in the place of a mail: one that was deleted, or the folder's own data."""


class NotFoundError(InputError):
    """No such mail, batch or stream."""


class StaleError(InputError):
    """A change was asked for on a state that has since been changed."""


class StoreError(MailflockError):
    """The store is unreachable, full or busy. Trying again later may help."""


class WrongStoreError(StoreError):
    """The store cannot be used as it is named or set up, and waiting will not put that right."""


class OverloadError(StoreError):
    """A worker has more in hand than it can answer in time."""
