"""Pictures: of a decoding over time, and of a fitted model beside its data."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np

from app.files.access import writing
from app.files.sources.answers import joined, state_names
from app.files.sources.source import BY_STATE, Column, Item, Source, columns_of
from decoders import Model, Result
from decoders.errors import InvalidRequest

try:
    import matplotlib as mpl
    from matplotlib.axes import Axes
    from matplotlib.backend_bases import FigureCanvasBase
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator
except ImportError:
    raise InvalidRequest("--plot needs Matplotlib: install statepath's plot extra") from None

BINS = 800  # Longer sequences are averaged down, so that each bin keeps a pixel.
MOST_LINES = 6
MOST_TICKS = 30


def draw(
    path: Path, data: Source, sequences: Sequence[Item], model: Model, results: Sequence[Result]
) -> None:
    """Sequences follow one another on the time axis. The file's ending sets its format."""
    states, confidence = joined(results, "path"), joined(results, "confidence")
    if not len(states):
        raise InvalidRequest("there are no steps to plot")
    bins = np.arange(len(states)) * min(BINS, len(states)) // len(states)

    with _figure(path, 12, 7) as figure:
        top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=[3, 2, 1])
        top.set(title=Path(data.file.name).name, ylabel="observations")
        _observations(top, model, list(columns_of(model.emission, sequences)), bins)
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


def draw_fit(
    path: Path, model: Model, laws: Sequence[dict[str, Any]], residuals: dict[str, np.ndarray]
) -> None:
    """A row for each column: the states' laws over its histogram, and how its residuals behave."""
    if not laws:
        raise InvalidRequest("--plot: this emission has no laws to draw")
    with _figure(path, 13 if residuals else 6, 3.2 * len(laws)) as figure:
        grid = figure.subplots(len(laws), 3 if residuals else 1, squeeze=False)
        for (first, *others), law in zip(grid, laws, strict=True):
            _laws(first, law, state_names(model).to_list())
            if np.isfinite(values := residuals.get(law["name"], np.zeros(0))).sum() > 2:
                _quantiles(others[0], values[np.isfinite(values)])
                _autocorrelation(others[1], values)
            else:
                for axes in others:
                    axes.set_axis_off()


def check_name(path: Path) -> None:
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InvalidRequest("--plot needs a name that ends in its format, as .png or .svg")


@contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """A figure that is saved when the block ends."""
    check_name(path)
    # Names from a model stay text: a pair of dollar signs would start a formula.
    with mpl.rc_context({"text.parse_math": False, "font.size": 9}):
        yield (figure := Figure((width, height), layout="constrained"))
        with writing(path) as stream:
            figure.savefig(stream, format=path.suffix[1:].lower())


def _laws(axes: Axes, law: dict[str, Any], states: list[str]) -> None:
    edges = np.array(law.get("edges") or np.arange(len(law["data"]) + 1) - 0.5)
    middles, style = (edges[1:] + edges[:-1]) / 2, "o" if "levels" in law else "-"
    data = axes.bar(middles, law["data"], 0.95 * np.diff(edges), color="0.85")
    lines = [axes.plot(middles, state, style)[0] for state in law["states"]]
    [total] = axes.plot(middles, np.sum(law["states"], axis=0), "k_" if "levels" in law else "k:")
    if len(states) <= 2 * MOST_LINES:
        axes.legend([data, *lines, total], ["data", *states, "all states"])
    if "levels" in law:
        axes.set_xticks(middles, [str(level)[:20] for level in law["levels"]])
    title = law["name"] + ", with the covariates at their centres" * law["centred"]
    axes.set(xlabel=title, ylabel="share" if "levels" in law else "density")


def _quantiles(axes: Axes, residuals: np.ndarray) -> None:
    """Under the right model the points follow the line."""
    ranks = np.unique(np.linspace(0, len(residuals) - 1, BINS).round().astype(int))
    normal = [NormalDist().inv_cdf((rank + 0.5) / len(residuals)) for rank in ranks]
    axes.axline((0, 0), slope=1, color="0.6", linewidth=1)
    axes.plot(normal, np.sort(residuals)[ranks], ".", markersize=3)
    axes.set(xlabel="standard normal quantile", ylabel="residual")


def _autocorrelation(axes: Axes, residuals: np.ndarray) -> None:
    """Under the right model, nineteen bars of twenty end inside the band."""
    known = np.isfinite(residuals)
    centred = np.where(known, residuals - residuals[known].mean(), 0)
    lags = np.arange(1, min(MOST_TICKS, len(centred) - 1) + 1)
    products = np.array([centred[lag:] @ centred[:-lag] for lag in lags])
    band = 1.96 / np.sqrt(known.sum())
    axes.axhspan(-band, band, color="0.9")
    axes.bar(lags, products / (centred @ centred or 1), 0.4)
    axes.set(xlabel="lag", ylabel="autocorrelation of the residuals")


def _observations(axes: Axes, model: Model, columns: list[Column], bins: np.ndarray) -> None:
    """Lines for a few numbers, and otherwise a row of shades for each feature or symbol."""
    numeric = [column for column in columns if not column.scorer.alphabet]
    names = [column.name for column in numeric]
    if model.emission.type in BY_STATE:
        names = state_names(model).to_list()
    rows = [np.where(np.isfinite(column.values), column.values, np.nan) for column in numeric]
    if len(rows) > MOST_LINES or model.emission.type == "bernoulli":
        peaks = np.fmax.reduceat(rows, np.flatnonzero(np.diff(bins, prepend=-1)), axis=1)
        _shades(axes, peaks, names, len(bins), "Greys")
    elif rows:
        axes.legend([_line(axes, row, bins) for row in rows], names, loc="upper right")
    elif columns and (alphabet := columns[0].scorer.alphabet):
        codes = np.where(columns[0].values < alphabet.size, columns[0].values, -1)
        symbols = columns[0].scorer.symbols or list(map(str, range(alphabet.size)))
        _shares(axes, codes, symbols, bins, "Greys")
    else:
        axes.set_yticks([])
        axes.text(0.5, 0.5, "not a table of numbers", ha="center", transform=axes.transAxes)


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
