"""Which settings can change while the service runs, and which should be the same on all its hosts."""

from pydantic import ValidationError

from mailflock.errors import InputError
from mailflock.settings.core import ROLES, CoreSettings
from mailflock.settings.loading import Settings
from mailflock.settings.mistakes import bad_setting
from mailflock.settings.policy import PolicySettings

_POLICY = PolicySettings.model_fields.keys() - CoreSettings.model_fields.keys()
_TOKENS = {"tokens", *(f"{role}_token" for role in ROLES)}
_MILTER = {"milter_clients", "milter_relays", "milter_spam_header", "milter_deadline", "milter_on_failure"}
_WINDOW = {"streams", "outbound_stream", "window_size", "window_age", "keep_text", "keep_excerpts"}
_OF_ONE_HOST = {"webhook_ca_file", "alert_smtp", "alert_from"}

RELOADED = _POLICY | _TOKENS | _MILTER
"""The service reads these each time that it needs one. The others shape what it opens at its start."""
COMMON = (_POLICY | _TOKENS | _WINDOW | {"strictness"}) - _OF_ONE_HOST
"""Hosts that share a store should agree on these."""


def changed(old: Settings, new: Settings) -> set[str]:
    return {name for name in Settings.model_fields if getattr(new, name) != getattr(old, name)}


def reloaded(running: Settings, new: Settings) -> Settings:
    """Returns the running settings with all of the new ones that need no restart."""
    kept = {name: getattr(running, name) for name in Settings.model_fields.keys() - RELOADED}
    try:
        return Settings.model_validate(new.model_copy(update=kept))
    except ValidationError as error:
        mistake = bad_setting(error, None, Settings.model_fields)
        raise InputError(
            f"the new settings do not fit those that only a restart changes ({mistake})"
        ) from None
