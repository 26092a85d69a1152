import os

import pytest
from hypothesis import settings as hypothesis_settings

from earmark import Memory, Settings
from earmark.engine import Engine

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_settings_from_the_shell(monkeypatch):
    for name in list(os.environ):
        if name.startswith("EARMARK_") and name != "EARMARK_MODELS":
            monkeypatch.delenv(name)


@pytest.fixture
def settings(tmp_path):
    return Settings.load(data=str(tmp_path / "data"))


@pytest.fixture
def engine(settings):
    with Engine(settings) as opened:
        yield opened


@pytest.fixture
def memory(settings):
    with Memory(settings=settings) as opened:
        yield opened
