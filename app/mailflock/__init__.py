"""Says which mails were made from one template. The names below are the whole public API."""

from mailflock.admission import Assignment
from mailflock.detector import Detector
from mailflock.errors import InputError, MailflockError, StoreError
from mailflock.mail.message import Envelope
from mailflock.scanning import ScannedMail, scan
from mailflock.settings import Settings

__all__ = [
    "Assignment",
    "Detector",
    "Envelope",
    "InputError",
    "MailflockError",
    "ScannedMail",
    "Settings",
    "StoreError",
    "scan",
]
