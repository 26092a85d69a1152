"""Format 1: users, sessions, turns, what is drawn from them, the change log and the jobs."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "properties",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_properties")),
    )
    op.create_table(
        "users",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("pk", name=op.f("pk_users")),
        sa.UniqueConstraint("tenant", "user_id", name=op.f("uq_users_tenant_user_id")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "changes",
        sa.Column("user_pk", KEY, nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("turn_pk", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["user_pk"], ["users.pk"], name=op.f("fk_changes_user_pk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("user_pk", "version", "turn_pk", name=op.f("pk_changes")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "entities",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("user_pk", KEY, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("schema", sa.Text(), nullable=False),
        sa.Column("emerged", sa.Text(), nullable=True),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["user_pk"], ["users.pk"], name=op.f("fk_entities_user_pk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("pk", name=op.f("pk_entities")),
        sa.UniqueConstraint("user_pk", "key", name=op.f("uq_entities_user_pk_key")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "jobs",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("user_pk", KEY, nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("ref", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due", sa.Double(), nullable=False),
        sa.Column("lease", sa.Text(), nullable=True),
        sa.Column("leased_until", sa.Double(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["user_pk"], ["users.pk"], name=op.f("fk_jobs_user_pk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("pk", name=op.f("pk_jobs")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_jobs_lease"), "jobs", ["lease"], unique=False)
    op.create_index(op.f("ix_jobs_leased_until"), "jobs", ["leased_until"], unique=False)
    op.create_index(
        op.f("ix_jobs_user_pk_lane_kind"), "jobs", ["user_pk", "lane", "kind"], unique=False
    )
    op.create_table(
        "rejections",
        sa.Column("user_pk", KEY, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["user_pk"], ["users.pk"], name=op.f("fk_rejections_user_pk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("user_pk", "digest", name=op.f("pk_rejections")),
    )
    op.create_table(
        "sessions",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("user_pk", KEY, nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("open_since", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["user_pk"], ["users.pk"], name=op.f("fk_sessions_user_pk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("pk", name=op.f("pk_sessions")),
        sa.UniqueConstraint("user_pk", "session_id", name=op.f("uq_sessions_user_pk_session_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_sessions_open_since"), "sessions", ["open_since"], unique=False)
    op.create_table(
        "tombstones",
        sa.Column("user_pk", KEY, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["user_pk"], ["users.pk"], name=op.f("fk_tombstones_user_pk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("user_pk", "digest", name=op.f("pk_tombstones")),
    )
    op.create_table(
        "turns",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("user_pk", KEY, nullable=False),
        sa.Column("session_pk", KEY, nullable=False),
        sa.Column("turn_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("speaker", sa.Text(), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("at", sa.Text(), nullable=False),
        sa.Column("at_epoch", sa.Double(), nullable=False),
        sa.Column("tokens", sa.Integer(), nullable=False),
        sa.Column("delivery", sa.Text(), nullable=True),
        sa.Column("style", sa.Text(), nullable=True),
        sa.Column("language", sa.Text(), nullable=True),
        sa.Column("audio_ref", sa.Text(), nullable=True),
        sa.Column("metadata", sa.Text(), nullable=True),
        sa.Column("outline", sa.Text(), nullable=True),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["session_pk"], ["sessions.pk"], name=op.f("fk_turns_session_pk"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["user_pk"], ["users.pk"], name=op.f("fk_turns_user_pk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("pk", name=op.f("pk_turns")),
        sa.UniqueConstraint("session_pk", "turn_id", name=op.f("uq_turns_session_pk_turn_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_turns_at_epoch"), "turns", ["at_epoch"], unique=False)
    op.create_index(op.f("ix_turns_user_pk"), "turns", ["user_pk"], unique=False)
    op.create_table(
        "callups",
        sa.Column("turn_pk", KEY, nullable=False),
        sa.Column("entity_pk", KEY, nullable=False),
        sa.ForeignKeyConstraint(
            ["entity_pk"], ["entities.pk"], name=op.f("fk_callups_entity_pk"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["turn_pk"], ["turns.pk"], name=op.f("fk_callups_turn_pk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("turn_pk", "entity_pk", name=op.f("pk_callups")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_callups_entity_pk"), "callups", ["entity_pk"], unique=False)
    op.create_table(
        "voices",
        sa.Column("turn_pk", KEY, nullable=False),
        sa.Column("measures", sa.Text(), nullable=False),
        sa.Column("voiceprint", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["turn_pk"], ["turns.pk"], name=op.f("fk_voices_turn_pk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("turn_pk", name=op.f("pk_voices")),
    )
    op.create_table(
        "claims",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("turn_pk", KEY, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("tokens", sa.Integer(), nullable=False),
        sa.Column("consolidated", sa.Boolean(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["turn_pk"], ["turns.pk"], name=op.f("fk_claims_turn_pk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("pk", name=op.f("pk_claims")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_claims_turn_pk"), "claims", ["turn_pk"], unique=False)
    op.create_table(
        "mentions",
        sa.Column("turn_pk", KEY, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("entity_pk", KEY, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("proper", sa.Boolean(), nullable=False),
        sa.Column("alias_of", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["entity_pk"], ["entities.pk"], name=op.f("fk_mentions_entity_pk"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["turn_pk"], ["turns.pk"], name=op.f("fk_mentions_turn_pk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("turn_pk", "position", name=op.f("pk_mentions")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_mentions_entity_pk"), "mentions", ["entity_pk"], unique=False)
    op.create_table(
        "further_sources",
        sa.Column("claim_pk", KEY, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("turn_pk", KEY, nullable=False),
        sa.ForeignKeyConstraint(
            ["claim_pk"],
            ["claims.pk"],
            name=op.f("fk_further_sources_claim_pk"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["turn_pk"], ["turns.pk"], name=op.f("fk_further_sources_turn_pk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("claim_pk", "position", name=op.f("pk_further_sources")),
    )
    op.create_index(
        op.f("ix_further_sources_turn_pk"), "further_sources", ["turn_pk"], unique=False
    )
    op.create_table(
        "relations",
        sa.Column("claim_pk", KEY, nullable=False),
        sa.Column("other_pk", KEY, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["claim_pk"], ["claims.pk"], name=op.f("fk_relations_claim_pk"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["other_pk"], ["claims.pk"], name=op.f("fk_relations_other_pk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("claim_pk", "other_pk", name=op.f("pk_relations")),
    )
    op.create_index(op.f("ix_relations_other_pk"), "relations", ["other_pk"], unique=False)
    if op.get_bind().dialect.name == "postgresql":
        op.drop_constraint("uq_entities_user_pk_key", "entities")
        op.create_index(
            "ix_entities_user_pk_digest", "entities", ["user_pk", sa.text("md5(key)")], unique=True
        )
        op.create_index(
            "ix_jobs_lane_due_pk",
            "jobs",
            ["lane", "due", "pk"],
            postgresql_where=sa.text("due >= 0"),
        )
