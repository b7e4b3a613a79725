import os
from pathlib import Path

import pytest

import refmem

DATA = Path(os.environ.get("REFMEM_DATA") or Path(__file__).parents[2] / "shared" / "data")


@pytest.fixture(autouse=True)
def own_progress(tmp_path, monkeypatch):
    monkeypatch.setenv("REFMEM_PROGRESS", str(tmp_path / "progress.json"))


@pytest.fixture(scope="session")
def model():
    return refmem.load_model("360m")


@pytest.fixture
def public_data(monkeypatch):
    """Finds a file of public data, or skips. docs/benchmarks.md says where to get each."""
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(DATA / "tiktoken-cache"))

    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is public data that is not in the repository: set REFMEM_DATA")
        return DATA / name

    return find


@pytest.fixture
def memory(tmp_path):
    with refmem.LongTermMemory(tmp_path / "memory.db") as memory:
        yield memory
