"""Models that can be told apart by what they decode."""

import decoders


def document(number, padding=0):
    """A CRF whose every path is `[str(number)]`, in a document of at least `padding` bytes."""
    return {
        "kind": "crf",
        "description": str(number % 10) * padding,
        "states": [str(number)],
        "emission": {"type": "log_scores"},
    }


def model(number, padding=0):
    return decoders.load(document(number, padding))


def number_of(model):
    return int(model.states[0])


def number_served(client, model_id):
    """The number of the model that a service decodes with, or None if it has no such id."""
    reply = client.post("/decode", json={"model_id": model_id, "observations": [[0.0]]})
    if reply.status_code == 404:
        return None
    return int(reply.raise_for_status().json()["path"][0])
