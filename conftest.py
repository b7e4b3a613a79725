"""Settings that the tests and the notebooks share."""

import os
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A notebook's saved outputs are those of a new learner on the default model.
_progress = tempfile.TemporaryDirectory()
os.environ["REFMEM_PROGRESS"] = str(Path(_progress.name) / "progress.json")
os.environ.pop("REFMEM_MODEL", None)


def pytest_unconfigure():
    _progress.cleanup()
