"""A picture of a decoding: observations, states and confidence over time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from app.files.access import writing
from app.files.answers import joined, state_names
from app.files.source import Item, Reading, Source
from decoders import Model, Result
from decoders.errors import InvalidRequest
from decoders.model.observations.steps import steps_of

try:
    import matplotlib as mpl
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator
except ImportError:
    raise InvalidRequest("--plot needs Matplotlib: install statepath's plot extra") from None

BINS = 800  # Longer sequences are averaged down, so that each bin keeps a pixel.
MOST_LINES = 6
MOST_TICKS = 30


def draw(
    path: Path,
    data: Source,
    reading: Reading,
    sequences: Sequence[Item],
    model: Model,
    results: Sequence[Result],
) -> None:
    """Sequences follow one another on the time axis. The file's ending sets its format."""
    states, confidence = joined(results, "path"), joined(results, "confidence")
    if not len(states):
        raise InvalidRequest("there are no steps to plot")
    bins = np.arange(len(states)) * min(BINS, len(states)) // len(states)

    # Names from a model stay text: a pair of dollar signs would start a formula.
    with mpl.rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure((12, 7), layout="constrained")
        kind = path.suffix[1:].lower()
        if kind not in figure.canvas.get_supported_filetypes():
            raise InvalidRequest("--plot needs a name that ends in its format, as .png or .svg")
        top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=[3, 2, 1])
        top.set(title=Path(data.file.name).name, ylabel="observations")
        _observations(top, reading, [sequence["observations"] for sequence in sequences], bins)
        middle.set(ylabel="state")
        _shares(middle, states, state_names(model).to_list(), bins, "Blues")
        bottom.set(ylabel="confidence", ylim=(0, 1.05), xlim=(-0.5, len(states) - 0.5))
        _line(bottom, confidence, bins)
        bottom.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        if (clock := data.clock()) is not None:
            bottom.xaxis.set_major_formatter(
                lambda x, _: (0 <= x < len(clock) and clock[int(x)]) or ""
            )
        else:
            bottom.set(xlabel="step")
        with writing(path) as stream:
            figure.savefig(stream, format=kind)


def _observations(axes: Axes, reading: Reading, pieces: list[Any], bins: np.ndarray) -> None:
    """Lines for a few numbers, and otherwise a row of shades for each symbol or feature."""
    pieces = [x if isinstance(x, str) else steps_of(x, reading.features) for x in pieces]
    if reading.symbols:
        steps = pl.concat(
            pl.Series([x]).str.split("").explode()
            if isinstance(x, str)
            else pl.Series(x, strict=False).cast(str)
            for x in pieces
            if len(x)
        )
        # A step is a symbol's index, its name in the other case, or its name: the last prevails.
        spellings = range(len(reading.symbols)), map(str.swapcase, reading.symbols), reading.symbols
        index = {str(name): i for names in spellings for i, name in enumerate(names)}
        codes = steps.replace_strict(index, default=-1)
        return _shares(axes, codes.to_numpy(), reading.symbols, bins, "Greys")
    try:
        values = np.concatenate([np.array(x, float).reshape(len(x), -1) for x in pieces if len(x)])
    except (TypeError, ValueError):
        axes.set_yticks([])
        axes.text(0.5, 0.5, "not a table of numbers", ha="center", transform=axes.transAxes)
        return None
    values[~np.isfinite(values)] = np.nan
    names = reading.features or [str(i) for i in range(values.shape[1])]
    if len(names) > MOST_LINES or reading.type == "bernoulli":
        peaks = np.fmax.reduceat(values, np.flatnonzero(np.diff(bins, prepend=-1)))
        return _shades(axes, peaks.T, names, len(bins), "Greys")
    lines = [_line(axes, column, bins) for column in values.T]
    axes.legend(lines, names, loc="upper right")
    return None


def _line(axes: Axes, values: np.ndarray, bins: np.ndarray) -> Any:
    """Through each bin's lowest and highest value, which looks as all values would."""
    firsts = np.flatnonzero(np.diff(bins, prepend=-1))
    extremes = [extreme.reduceat(values, firsts) for extreme in (np.fmin, np.fmax)]
    return axes.plot(np.repeat(firsts, 2), np.column_stack(extremes).ravel(), linewidth=1)[0]


def _shares(
    axes: Axes, codes: np.ndarray, names: Sequence[str], bins: np.ndarray, colours: str
) -> None:
    """How much of each bin each name takes. Of very many names, only those that occur."""
    shown = np.arange(len(names)) if len(names) <= MOST_TICKS else np.unique(codes[codes >= 0])
    cells = np.searchsorted(shown, codes[codes >= 0]) * (bins[-1] + 1) + bins[codes >= 0]
    counts = np.bincount(cells, minlength=len(shown) * (bins[-1] + 1)).reshape(-1, bins[-1] + 1)
    _shades(
        axes, counts / np.bincount(bins), [names[i] for i in shown.tolist()], len(bins), colours
    )


def _shades(axes: Axes, rows: np.ndarray, names: Sequence[str], steps: int, colours: str) -> None:
    extent = (-0.5, steps - 0.5, -0.5, len(names) - 0.5)
    axes.imshow(
        rows, colours, aspect="auto", interpolation="nearest", origin="lower", extent=extent
    )
    ticks = range(0, len(names), -(-len(names) // MOST_TICKS))
    axes.set_yticks(ticks, [names[i][:30] for i in ticks])
