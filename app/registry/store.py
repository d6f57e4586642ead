"""The queries, the same on both databases. Each write is one statement, so it is whole or not."""

from typing import NamedTuple

import sqlalchemy as sa

from app.registry.database import Database
from app.registry.schema import models
from decoders import Model
from decoders.common.service_errors import ModelNotFound

SIZE = sa.func.coalesce(sa.func.length(models.c.document), 0)


class Head(NamedTuple):
    """What an id holds, if anything, and how many times that has changed."""

    digest: str | None = None
    revision: int = 0
    bytes: int = 0  # of the document


class StoredModel(NamedTuple):
    id: str
    digest: str
    kind: str
    n_states: int
    bytes: int


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database

    def head(self, model_id: str) -> Head:
        query = sa.select(models.c.digest, models.c.revision, SIZE).where(models.c.id == model_id)
        with self._database.connect() as connection:
            return Head(*connection.execute(query).first() or ())

    def document(self, model_id: str) -> tuple[bytes, str]:
        query = sa.select(models.c.document, models.c.digest).where(models.c.id == model_id)
        with self._database.connect(transfer=True) as connection:
            row = connection.execute(query).first()
        if row is None or row.digest is None:
            raise ModelNotFound.under(model_id)
        return row.document, row.digest

    def summaries(self, after: str, limit: int) -> list[StoredModel]:
        query = (
            sa.select(models.c.id, models.c.digest, models.c.kind, models.c.n_states, SIZE)
            .where(models.c.id > after, models.c.digest.is_not(None))
            .order_by(models.c.id)
            .limit(limit)
        )
        with self._database.connect() as connection:
            return [StoredModel(*row) for row in connection.execute(query)]

    def swap(self, model_id: str, seen: Head, model: Model | None) -> bool:
        """Store the model (None deletes), unless the id has changed since it was `seen`."""
        statement: sa.Insert | sa.Update
        if seen.revision:
            statement = models.update().filter_by(id=model_id, revision=seen.revision)
        else:
            statement = models.insert().values(id=model_id)
        statement = statement.values(
            revision=seen.revision + 1,
            digest=model and model.digest,
            kind=model and model.kind,
            n_states=model and model.n_states,
            document=model and model.json,
        )
        with self._database.connect(transfer=True) as connection:
            try:
                result = connection.execute(statement.execution_options(preserve_rowcount=True))
            except sa.exc.IntegrityError:
                return False
            return result.rowcount == 1
