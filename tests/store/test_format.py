import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from earmark import Memory, Turn
from earmark.errors import Invalid, Unavailable
from earmark.store.database import FILE_NAME, Database
from earmark.store.schema import metadata


def test_the_migrations_build_the_schema_that_the_code_uses(tmp_path):
    with closing(Database(str(tmp_path))) as database, database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_store_from_a_newer_release_is_refused_untouched(tmp_path):
    Database(str(tmp_path)).close()
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '99'")
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(Invalid, match=r"format 99.*upgrade Earmark"):
        Memory(tmp_path)
    assert (tmp_path / FILE_NAME).read_bytes() == before


def test_a_url_and_a_folder_name_the_same_store(tmp_path):
    folder = tmp_path / "a folder, 100% #1"
    with Memory(folder) as memory:
        memory.remember("dana", [Turn(text="I keep bees.")], session_id="s1")
    folder.rename(tmp_path / "moved")
    with Memory(f"sqlite:///{tmp_path}/moved/{FILE_NAME}") as memory:
        assert memory.items("dana")[0].text == "I keep bees."


def test_a_path_that_is_no_store_gets_a_clear_error(tmp_path):
    (tmp_path / FILE_NAME).write_text("These are my notes, not a database. " * 10)
    with pytest.raises(Unavailable, match="not a database"):
        Memory(tmp_path)
    with pytest.raises(Invalid, match=r"cannot use .* as the data folder"):
        Memory(tmp_path / FILE_NAME)
    with pytest.raises(Invalid, match="must be a folder"):
        Memory("mysql://localhost/earmark")
