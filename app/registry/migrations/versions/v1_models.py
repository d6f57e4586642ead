"""Create the table of models."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    bytewise_text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "statepath_models",
        sa.Column("id", bytewise_text, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("digest", sa.Text),
        sa.Column("kind", sa.Text),
        sa.Column("n_states", sa.Integer),
        sa.Column("document", sa.LargeBinary),
    )
