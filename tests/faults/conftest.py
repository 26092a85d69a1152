import pytest

from tests.faults.served import serving


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """One process for the tests that leave it running. Its log is checked after the last."""
    folder = tmp_path_factory.mktemp("served")
    with serving(folder / "data", folder / "log") as served:
        served.data = folder / "data"
        yield served
