"""Says which mails were made from one template. The names below are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mailflock.admission.arrival import Assignment as Assignment
    from mailflock.detector import Detector as Detector
    from mailflock.errors import InputError as InputError
    from mailflock.errors import MailflockError as MailflockError
    from mailflock.errors import StoreError as StoreError
    from mailflock.reading.envelope import Envelope as Envelope
    from mailflock.scanning import ScannedMail as ScannedMail
    from mailflock.scanning import scan as scan
    from mailflock.settings import Settings as Settings

_MODULES = {
    "Assignment": "admission.arrival",
    "Detector": "detector",
    "Envelope": "reading.envelope",
    "InputError": "errors",
    "MailflockError": "errors",
    "ScannedMail": "scanning",
    "Settings": "settings",
    "StoreError": "errors",
    "scan": "scanning",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    """Loads a name on first use, so that the command can set numpy up before anything imports it."""
    if name not in _MODULES:
        raise AttributeError(f"module 'mailflock' has no attribute {name!r}")
    return getattr(import_module(f"mailflock.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
