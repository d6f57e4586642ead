"""Processes that write to a registry: for ever, until they are killed, or once."""

from contextlib import suppress
from itertools import count

from app.registry import leases
from app.registry.registry import Registry
from decoders.common.service_errors import ModelNotFound
from tests.support import numbered

IDS = [f"model-{number}" for number in range(5)]
# Documents span many pages, so that a kill has a good chance to land inside one.
MODELS = [*(numbered.model(number, padding=200_000) for number in range(6)), None]


def write_at(step):
    """The id that is written at this step, and its new model; None deletes."""
    return IDS[step % len(IDS)], MODELS[step % len(MODELS)]


def contents_after(steps):
    latest = dict(map(write_at, range(steps)))
    return {model_id: (model.json, model.digest) for model_id, model in latest.items() if model}


def contents_of(registry):
    contents = {}
    for model_id in IDS:
        with suppress(ModelNotFound):
            contents[model_id] = registry.document(model_id)
    return contents


def write_from(first_step, url, acknowledgements):
    leases.SECONDS = 0  # Nobody reads meanwhile, and a kill during a wait would prove little.
    registry = Registry(url)
    for step in count(first_step):
        model_id, model = write_at(step)
        if model:
            registry.put(model_id, model)
        else:
            with suppress(ModelNotFound):
                registry.delete(model_id)
        acknowledgements.send(step + 1)


def start_together(barrier, url, model_id):
    registry = Registry(url)
    barrier.wait()
    registry.put(model_id, MODELS[0])
