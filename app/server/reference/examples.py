"""The requests that the reference shows."""

import json
from typing import Any

from app.server.routes.documentation import ROOT


def _example(name: str) -> Any:
    return json.loads((ROOT / "examples" / f"{name}.json").read_bytes())


WEATHER, ACTIVITY, ENTITIES, PHRASES = map(_example, ("weather", "activity", "entities", "phrases"))
WEEK = "day,seaweed\nMon,soggy\nTue,\nWed,dry\n"

KINDS = {"hmm": WEATHER, "hsmm": ACTIVITY, "crf": ENTITIES, "semi_crf": PHRASES}
SAMPLES = {
    "weather": {"model": WEATHER["model"], "length": 10, "seed": 1},
    "activity": {"model": ACTIVITY["model"], "length": 10, "seed": 1},
}
BATCHES = {
    "ragged": {
        "model": WEATHER["model"],
        "sequences": [
            {"id": "last week", "observations": ["soggy", "dry", "dryish"]},
            {"id": "this week", "observations": ["damp", "soggy"]},
        ],
        "include": [],
    },
    "padded": {
        "model": ENTITIES["model"],
        "observations": [ENTITIES["observations"]] * 2,
        "mask": [[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]],
        "include": ["entities"],
    },
}
FITS = {
    "from labels": {
        "kind": "hmm",
        "emission": {"type": "categorical"},
        "sequences": [
            {
                "observations": ["dry", "dry", "damp", "soggy", "damp", "dry"],
                "labels": ["sunny", "sunny", "rainy", "rainy", "rainy", "sunny"],
            }
        ],
    },
    "without labels": {
        "kind": "hmm",
        "emission": {"type": "poisson"},
        "n_states": 2,
        "sequences": [{"observations": [2, 1, 3, 2, 14, 11, 16, 12, 1, 2, 0, 3]}],
    },
    "a table of mixed columns": {
        "kind": "hmm",
        "n_states": [1, 2],
        "emission": {
            "type": "independent",
            "parts": [
                {"type": "gamma", "features": ["step"]},
                {"type": "von_mises", "features": ["angle"]},
            ],
        },
        "sequences": [
            {
                "observations": {
                    "columns": {
                        "step": [0.2, 0.4, 0.1, 0.3, 5.1, 6.4, 4.2, 7.0, 0.3, 0.2, None, 0.5],
                        "angle": [2.9, -2.4, 1.8, 3.0, 0.1, -0.2, 0.3, 0.0, -2.8, 2.2, 2.6, -3.1],
                    }
                }
            }
        ],
    },
}
