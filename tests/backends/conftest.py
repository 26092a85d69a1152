import importlib
from contextlib import closing
from pathlib import Path

import pytest

from earmark import Settings
from earmark.backends import open_backend
from earmark.language.embedder import load_embedder


def _rig(name):
    return importlib.import_module(f"tests.backends.rig_{name}").Rig


def pytest_generate_tests(metafunc):
    """A test runs on every real rig. `stand_in` adds the fake one, and "only" leaves it alone."""
    if "rig_name" not in metafunc.fixturenames:
        return
    names = [path.stem.removeprefix("rig_") for path in Path(__file__).parent.glob("rig_*.py")]
    stand_in = metafunc.definition.get_closest_marker("stand_in")
    if stand_in is None:
        names.remove("remote")
    elif stand_in.args == ("only",):
        names = ["remote"]
    metafunc.parametrize(
        "rig_name",
        [
            pytest.param(name, marks=[pytest.mark.extras] * getattr(_rig(name), "extra", False))
            for name in sorted(names)
        ],
    )


@pytest.fixture
def rig(rig_name, tmp_path):
    (tmp_path / "backend").mkdir()
    with closing(_rig(rig_name)(tmp_path / "backend")) as made:
        yield made


@pytest.fixture
def connect(rig, tmp_path):
    """Opens the rig's backend. The caller closes it."""
    settings = Settings.load(data=str(tmp_path / "data"), **rig.settings)
    return lambda: open_backend(settings, load_embedder()) if rig.settings else rig.backend
