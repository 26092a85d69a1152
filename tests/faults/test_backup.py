import re
import shutil
import subprocess
from pathlib import Path

import pytest

from earmark import Memory, Turn
from tests.faults.served import USER, said, serving, stored

pytestmark = pytest.mark.extras

MANUAL = Path(__file__).parents[2] / "docs" / "operations.md"


def test_the_manuals_backup_of_a_live_store_restores_it(tmp_path):
    if not shutil.which("sqlite3"):
        pytest.skip("the sqlite3 program is not installed")

    def run(script):
        return subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, text=True)

    section = MANUAL.read_text().partition("### SQLite")[2].partition("###")[0]
    backup, restore = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    data = tmp_path / "earmark-data"
    with serving(data, tmp_path / "log") as server:
        assert server.remember(said("before")).is_success
        assert run(backup) == "ok\n"
        assert server.remember(said("after")).is_success
    assert (data / "earmark.db-wal").stat().st_size  # It was killed, as before most restores.
    run(restore)
    assert stored(data) == {"before"}
    with Memory(str(data)) as memory:
        memory.remember(USER, [Turn(text="I live in Oslo.")], session_id="s")
        memory.end_session(USER, "s")
        assert "called before" in memory.recall(USER, "What did I feed?").context
