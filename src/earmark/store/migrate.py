"""Brings a store to the current format."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from earmark.errors import Invalid

FORMAT = "2"
"""The newest revision in `migrations/versions`."""


def stored_format(connection: Connection) -> str | None:
    """The store's format, or None for an empty database."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()


def upgrade(connection: Connection) -> None:
    """Run every migration that the store lacks, inside the caller's transaction."""
    # Imported here because Alembic is slow to import, and most starts need no migration.
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    location = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(location).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    found = stored_format(connection)
    if found is not None and found not in known:
        raise Invalid(
            f"the store has format {found}, and this Earmark reads up to format {FORMAT}; "
            "upgrade Earmark to open it"
        )
    command.upgrade(config, FORMAT)
