"""Alembic's entry point. `Database` passes in a connection that no other writer runs beside."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
