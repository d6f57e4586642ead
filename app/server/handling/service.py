"""What the requests of one worker share."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import decoders
from app.registry.registry import Registry
from app.server.handling.access import Access
from app.server.handling.admission import Pool
from app.server.runtime.records import Records
from app.server.runtime.settings import Settings
from decoders.common.threads import available


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.access = Access(settings)
        names = [field.name for field in fields(decoders.Limits)]
        self.limits = decoders.Limits(**{name: getattr(settings, f"max_{name}") for name in names})
        self.registry = Registry(
            settings.database_url.get_secret_value(),
            cache_bytes=settings.cache_bytes,
            limits=self.limits,
        )
        self.records = Records(self.registry.cache)
        # With two threads at least, one long job never stands in the way of all others.
        self.threads = settings.threads or max(available() // settings.workers, 2)
        self.pool = Pool(settings, self.threads)
        # A small request may need the database, and does not wait for large jobs.
        self.store_threads = ThreadPoolExecutor(32, "store")

    def close(self) -> None:
        self.pool.interrupted = True
        for executor in (self.pool.executor, self.store_threads):
            executor.shutdown(cancel_futures=True)
        self.registry.close()
        self.records.publish()
