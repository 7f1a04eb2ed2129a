import pytest

from mailflock.settings import load_settings


@pytest.fixture
def load(tmp_path):
    def load_text(text, **flags):
        (tmp_path / "settings.toml").write_bytes(text.encode())
        return load_settings(tmp_path / "settings.toml", **flags)

    return load_text
