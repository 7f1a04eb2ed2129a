"""Every setting, with its default and meaning. docs/settings.md is generated from this package."""

from mailflock.settings.core import DEFAULT_STREAM
from mailflock.settings.loading import Settings, load_settings, unknown_variables

__all__ = ["DEFAULT_STREAM", "Settings", "load_settings", "unknown_variables"]
