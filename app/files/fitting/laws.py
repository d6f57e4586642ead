"""Each state's law beside the data that a model was fitted to, column by column."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from app.files.decoding import FileDecoder
from app.files.fitting.training import Examples
from app.files.sources.answers import joined
from app.files.sources.source import Item, columns_of
from decoders import Fit, Model
from decoders.common.arrays import Floats
from decoders.model.emissions.base import Scorer

MOST_COLUMNS, MOST_LEVELS = 12, 60
COUNTS = ("poisson", "negative_binomial", "bernoulli")
LAWLESS = ("linear", "log_scores", "probabilities", "multinomial")
POINTS = 16  # in each bin, at which a law's density is taken


def laws(fit: Fit, sequences: Sequence[Item]) -> list[dict[str, Any]]:
    """For each column, its `name`, its `levels` or the `edges` of its bins, and densities there.

    `data` has the data's, and `states` each state's times its share of the steps. With covariates
    (`centred`), a law is that at their centres. A mass at zero lies in the first bin.
    """
    if (shares := fit.report.shares) is None or fit.model.emission.type in LAWLESS:
        return []
    found = []
    columns = islice(columns_of(fit.model.emission, sequences), MOST_COLUMNS)
    for name, values, scorer, feature, centred in columns:
        if scorer.type not in LAWLESS and (law := _law(scorer, feature, values)):
            states = (law.pop("states") * shares).T.tolist()
            found.append({"name": name, **law, "states": states, "centred": centred})
    return found


def _law(scorer: Scorer, index: int, values: Floats) -> dict[str, Any] | None:
    if scorer.alphabet:
        counts = np.bincount(values, minlength=scorer.alphabet.size + 1)[:-1]
        shown = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS]).tolist()
        levels = [scorer.symbols[i] for i in shown] if scorer.symbols else shown
        data = counts[shown] / max(counts.sum(), 1)
        return {"levels": levels, "data": data.tolist(), "states": scorer.density(index, levels)}
    if not len(values := values[np.isfinite(values)]):
        return None
    if scorer.type == "von_mises":
        values = (values + np.pi) % (2 * np.pi) - np.pi
    edges = _edges(values, scorer.type in COUNTS)
    widths = np.diff(edges)
    # The mean over each bin, so that a law and the histogram are on one scale.
    count = int(min(widths[0], POINTS)) if scorer.type in COUNTS else POINTS
    grid = edges[:-1, None] + widths[:, None] * (np.arange(count) + 0.5) / count
    grid = np.rint(grid) if scorer.type in COUNTS else grid
    states = scorer.density(index, grid.ravel()).reshape(*grid.shape, -1).mean(axis=1)
    if scorer.type in ("gamma", "lognormal", "beta") and edges[0] == 0:
        states[0] += scorer.density(index, [0.0])[0] / widths[0]
    data = np.histogram(values, edges)[0] / (len(values) * widths)
    return {"edges": edges.tolist(), "data": data.tolist(), "states": np.nan_to_num(states)}


def _edges(values: Floats, whole: bool) -> Floats:
    """Of bins that hold all values but the far outliers."""
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    reach = (high - low) / 2
    low, high = max(values.min(), low - reach), min(values.max(), high + reach)
    bins = int(np.clip(2 * np.sqrt(len(values)), 10, MOST_LEVELS))
    if whole:
        low = np.floor(low)
        width = np.ceil((high - low + 1) / bins)
        count = int(np.ceil((high - low + 1) / width))
        return np.linspace(low - 0.5, low - 0.5 + width * count, count + 1, dtype=np.float64)
    return np.linspace(low, max(high, low + 1e-6 * (abs(low) or 1)), bins + 1)


def residuals(model: Model, examples: Examples) -> dict[str, Floats]:
    """Those of each numeric column, for all sequences end to end."""
    if not model.emission.predicts or model.kind.endswith("crf"):
        return {}
    results = FileDecoder(model).decode(examples.data, examples.sequences, ["residuals"])
    table = joined(results, "residuals")
    names = model.emission.numeric_features or [f"feature {i}" for i in range(table.shape[1])]
    return dict(zip(names, table.T, strict=True))
