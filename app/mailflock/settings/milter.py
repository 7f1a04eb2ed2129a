"""The settings of the milter."""

from mailflock.settings.core import CoreSettings


class MilterSettings(CoreSettings):
    pass
