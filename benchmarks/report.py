"""python -m benchmarks.report FOLDER: write the saved results into the docs' tables and chart.

A table stands in the page between `<!-- name -->` and `<!-- end -->`. Its name is a suite's, or
that of a Markdown file in the folder.
"""

import json
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks.peak import cells_per_nanosecond
from benchmarks.race import Outcome

DOCS = Path(__file__).parents[1] / "docs"
CHARTED = "Viterbi, bare path"
COLOURS = {"hmmlearn": "#E69F00", "librosa": "#CC79A7", "dynamax": "#009E73"}


def saved(file: Path) -> list[Outcome]:
    return [Outcome(**row) for row in json.loads(file.read_text())] if file.exists() else []


def duration(nanoseconds: float) -> str:
    scale = sum(nanoseconds >= 999.5 * 1000**power for power in range(3))
    return f"{nanoseconds / 1000**scale:.3g} {['ns', 'µs', 'ms', 's'][scale]}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.{(ratio < 10) + (ratio < 1)}f}×"


def table(header: list[str], rows: list[list[str]]) -> str:
    """In Markdown, without the columns that are empty."""
    columns = [
        (name, "---", *cells) for name, *cells in zip(header, *rows, strict=True) if any(cells)
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def races_table(outcomes: list[Outcome], on_avx2: list[Outcome]) -> str:
    narrow = {(outcome.job, outcome.size): outcome.ratio for outcome in on_avx2}
    rows, job = [], None
    for one in outcomes:
        missed = one.target and one.ratio and one.ratio < one.target
        rows.append([
            one.job if one.job != job else "",
            one.size,
            f"{duration(one.nanoseconds['statepath'])} per {one.unit}",
            f"{one.peer}, {duration(one.nanoseconds[one.peer])}" if one.peer else "",
            f"**{times(one.ratio)}**" if one.peer else "",
            f"{one.target:.2g}×{', missed' if missed else ''}" if one.target else "",
            times(narrow.get((one.job, one.size))),
        ])  # fmt: skip
        job = one.job
    return table(["job", "size", "statepath", "fastest peer", "ratio", "target", "AVX2"], rows)


def states_of(outcome: Outcome) -> int:
    return int(re.sub(r"\D", "", outcome.size))


def peak_table(outcomes: list[Outcome]) -> str:
    peak, shares = cells_per_nanosecond(), {}
    for one in outcomes:
        rate = states_of(one) ** 2 / one.nanoseconds["statepath"]
        shares.setdefault(one.job, {})[states_of(one)] = f"{rate / peak:.0%}"
    flat, sampled = shares["Viterbi, flat input"], shares[CHARTED]
    rows = [["flat input", *flat.values()], ["sampled input", *(sampled[q] for q in flat)]]
    return table([f"share of {peak:.0f} cells per ns, at Q =", *(f"{q:,}" for q in flat)], rows)


def chart(outcomes: list[Outcome]) -> None:
    outcomes = [outcome for outcome in outcomes if outcome.job == CHARTED]
    states = [states_of(outcome) for outcome in outcomes]
    figure, axes = plt.subplots(figsize=(7.5, 4), layout="constrained")
    for name in outcomes[0].nanoseconds:
        line = [outcome.nanoseconds[name] for outcome in outcomes]
        colour, width = COLOURS.get(name, "#0072B2"), 1.3 if name in COLOURS else 2.6
        axes.loglog(states, line, "o-", color=colour, linewidth=width, markersize=4, label=name)
    for count, outcome in zip(states, outcomes, strict=True):
        point = count, outcome.nanoseconds["statepath"]
        axes.annotate(times(outcome.ratio), point, (3, -13), textcoords="offset points", size=8)
    axes.set(xlabel="states", ylabel="nanoseconds per step (less is better)")
    axes.set_title("Viterbi on one thread, and the ratio over the fastest peer", loc="left")
    axes.set_xticks([2, 4, 16, 64, 256, 1024], ["2", "4", "16", "64", "256", "1,024"])
    axes.minorticks_off()
    axes.margins(y=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(DOCS / "images" / "viterbi.svg", metadata={"Date": None, "Creator": None})


def main(folder: Path) -> None:
    tables = {file.stem: file.read_text().strip() for file in folder.glob("*.md")}
    for file in folder.glob("native/*.json"):
        tables[file.stem] = races_table(saved(file), saved(folder / "avx2" / file.name))
    if viterbi := saved(folder / "native" / "viterbi.json"):
        tables["peak"] = peak_table(viterbi)
        chart(viterbi)
    page = DOCS / "performance.md"
    text = re.sub(
        r"<!-- (\w+) -->\n(.*?)\n?<!-- end -->",
        lambda old: f"<!-- {old[1]} -->\n{tables.get(old[1], old[2])}\n<!-- end -->",
        page.read_text(),
        flags=re.DOTALL,
    )
    page.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
