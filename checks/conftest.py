from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def root(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Where the models are kept for the whole run."""
    return tmp_path_factory.mktemp("models")
