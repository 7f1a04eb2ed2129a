import pytest

from mailflock.features.models import published
from mailflock.features.models.files import load_model


@pytest.fixture
def publish():
    """Publishes through a detector's store, with no checks: the default model made stricter, or any bytes."""

    def one(detector, what):
        content = what if isinstance(what, bytes) else load_model(None).stricter(what).to_json()
        detector.refresh_model()
        return published.publish(detector.models, content, detector.in_use, "test", "")

    return one
