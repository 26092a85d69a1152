"""What a store records about itself."""

from sqlalchemy import Connection, delete, insert, select

from earmark.store.schema import properties


def embedder(connection: Connection) -> str | None:
    """The name of the embedder that made every vector in the store. None while it is new."""
    name: str | None = connection.scalar(
        select(properties.c.value).where(properties.c.name == "embedder")
    )
    return name


def set_embedder(connection: Connection, name: str) -> None:
    connection.execute(delete(properties).where(properties.c.name == "embedder"))
    connection.execute(insert(properties).values(name="embedder", value=name))
