"""Viterbi and forward-backward over a transcript, in memory that grows with T + L.

The forward pass keeps a few rows of α as checkpoints. Going back, each stretch between two of them
is computed again, but only for the pairs that lead to where the path, or the posterior, is known
to be at its end. That is a narrow triangle, so the whole takes little more than one pass.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Cost
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.factors.transcript import Transcript
from decoders.inference.alignment import kernels
from decoders.inference.alignment.kernels import (
    BLOCK_STEPS,
    ENTER,
    ENTRY,
    LEAVE,
    SKIP,
    STAY,
    Band,
    Moves,
    Smoothing,
)
from decoders.inference.outliers import holds_huge
from decoders.inference.paths import Spans
from decoders.inference.unrolled import PathPosterior, Unrolled, running_totals
from decoders.simd.memory import padded
from decoders.simd.vector import LANES

BAND_BYTES = 2**23  # a stretch whose backpointers or shares take more than this is divided
STRETCH_STEPS = 256
MOST_CHECKPOINTS = 32  # in one stretch; its parts may be divided again
FEW_TOKENS = 64  # up to so many states, it is quicker to read whole rows than to pick from them
BLOCK_PAIRS = 2**24  # for one call of the kernel
MAX_COST, SUM_COST = 20, 55  # operations for one pair of `Split` scores
# Each term of a pair is a move between its own entry, the entry before it and its blank.
OWN, EARLIER, OF_BLANK = range(3)
SOURCES = np.array([EARLIER, OF_BLANK, OWN, EARLIER, OF_BLANK])
TARGETS = np.array([OWN, OWN, OWN, OF_BLANK, OF_BLANK])
NO_BACKPOINTERS, NO_SHARES, ONE_ROW = np.empty(0, np.int16), np.empty(0), np.zeros(1, np.int64)


class Forward:
    """α over a transcript, by sums or by maxima. Row T + 1 is a step into the end."""

    def __init__(self, moves: Moves, emissions: EmissionScores, sums: bool) -> None:
        self.moves, self.emissions, self.sums = moves, emissions, sums
        self.edges = np.empty((4, BLOCK_STEPS))
        self.ordinary: Floats | None = None  # the last table in which no score was huge

    def start(self) -> Floats:
        """Row 0. Scores are `Split`, and take six rows, only from the first huge factor on."""
        exact = holds_huge(self.moves.weights)
        alpha = np.zeros((6 if exact else 2, len(self.moves.labels)))
        alpha[:2], alpha[ENTRY, 0] = -math.inf, 0.0
        return alpha

    def advance(self, alpha: Floats, band: Band) -> float:
        """Carry `alpha` over a band, in place. Returns its value at the top pair's entry."""
        top, span = -math.inf, min(BLOCK_PAIRS // (band.top + 1 - band.origin) + 1, BLOCK_STEPS)
        for step, table, rows in self._blocks(band.first, band.last, span):
            if table is not self.ordinary and holds_huge(table):
                alpha.resize((6, alpha.shape[1]), refcheck=False)  # the huge parts start at 0
            else:
                self.ordinary = table
            advance = kernels.advancing(len(alpha) > 2)
            top = advance(self.moves, band, self.sums, alpha, self.edges, table, rows, step)
        return top

    def backward(
        self, alpha: Floats, first: int, last: int, window: Callable[[int], tuple[int, int]]
    ) -> Iterator[tuple[Band, float]]:
        """Filled bands for the rows after `first`, the latest first, with what `advance` returned.

        `alpha` is row `first`. `window(row)` gives the lowest and highest pair that matter at that
        row, and is asked once the later bands have been used.
        """
        band, steps = band_to(first, last, *window(last)), last - first
        places = steps * ((band.top - band.origin) // LANES + 1)
        if steps == 1 or places * (40 * LANES if self.sums else 6) <= BAND_BYTES:
            backpointers = NO_BACKPOINTERS if self.sums else np.empty(3 * places, np.int16)
            shares = np.empty(5 * LANES * places) if self.sums else NO_SHARES
            band = Band(*band[:-2], backpointers, shares)
            yield band, self.advance(alpha, band)
            return
        count = min(max(steps // STRETCH_STEPS, 2), MOST_CHECKPOINTS)
        cuts, checkpoints = [first + steps * n // count for n in range(count + 1)], [alpha]
        for n in range(1, count):
            checkpoints.append(checkpoints[-1].copy())
            self.advance(checkpoints[-1], band._replace(first=cuts[n - 1], last=cuts[n]))
        for n in reversed(range(count)):
            yield from self.backward(checkpoints.pop(), cuts[n], cuts[n + 1], window)

    def _blocks(self, first: int, stop: int, span: int) -> Iterator[tuple[int, Floats, Ints]]:
        steps = self.emissions.steps
        for begin in range(first, min(stop, steps), span):
            yield from self.emissions.blocks(begin, min(begin + span, stop, steps))
        if stop > steps:
            yield steps, np.zeros((1, self.emissions.n_states)), ONE_ROW


def band_to(first: int, last: int, low: int, high: int) -> Band:
    """The band that leads to the pairs from `low` to `high` of row `last`."""
    origin = max(low - (last - first), 0) // LANES * LANES
    return Band(first, last, last - low, origin, high, NO_BACKPOINTERS, NO_SHARES)


class Aligner(Unrolled):
    """One sequence and its transcript. Paths are over the transcript's positions."""

    def __init__(self, factors: Factors, transcript: Transcript, emissions: EmissionScores) -> None:
        self.factors, self.transcript = factors, transcript
        self.steps, self.labels = emissions.steps, transcript.labels
        self.moves = _moves(factors, transcript)
        self.scored, self.emissions = _narrowed(self.moves, emissions)
        self.last, self.end = emissions.steps + 1, len(transcript.entries) + 1  # a row and a pair

    def best_path(self) -> tuple[Ints, float]:
        forward, score = Forward(self.scored, self.emissions, sums=False), -math.inf
        cells = np.empty(self.last + 1, np.int64)
        cells[-1] = 2 * self.end + ENTRY

        def window(row: int) -> tuple[int, int]:
            return cells.item(row) >> 1, cells.item(row) >> 1

        for band, top in forward.backward(forward.start(), 0, self.last, window):
            score = top if band.last == self.last else score
            if score == -math.inf:
                break
            kernels.trace(band, cells)
        return (cells[1:-1] - 2) >> int(self.transcript.blank is None), score

    def step_scores(self, path: Ints) -> Floats:
        states, factors, terms = self.labels[path], self.factors, np.empty((self.steps, 2))
        terms[0, 0] = factors.start[states[0]]
        terms[1:, 0] = factors.transitions.between(states[:-1], states[1:])
        cells = self._cells(path)
        columns = np.where(cells & ENTRY, self.scored.labels[cells >> 1], self.scored.blank)
        terms[:, 1] = self.emissions.at(np.arange(self.steps), columns)
        return running_totals(terms, factors.end[states[-1]])

    def segments(self, path: Ints) -> Spans:
        bounds = path.searchsorted(np.arange(len(self.labels) + 1))
        if self.transcript.blank is None:
            return Spans(self.transcript.entries, bounds[:-1], bounds[1:].copy())
        return Spans(self.transcript.entries, bounds[1:-1:2].copy(), bounds[2::2].copy())

    def log_likelihood(self) -> float:
        forward = Forward(self.scored, self.emissions, sums=True)
        return forward.advance(forward.start(), band_to(0, self.last, self.end, self.end))

    def smoothed(self, path: Ints, marginals: bool) -> PathPosterior:
        forward, steps = Forward(self.scored, self.emissions, sums=True), self.steps
        out = Smoothing(
            np.zeros(2 * self.end + 2),
            np.array([self.end, self.end]),
            np.concatenate([[ENTRY], self._cells(path), [2 * self.end + ENTRY]]),
            np.zeros((steps * marginals, self.factors.n_states)),
            np.zeros(steps),
            np.zeros(self.end + 1),
        )
        out.gamma[-1], total, whole = 1.0, -math.inf, 1.0
        bands = forward.backward(
            forward.start(), 0, self.last, lambda _: tuple(out.window.tolist())
        )
        for band, top in bands:
            total = top if band.last == self.last else total
            whole *= kernels.smooth(self.moves, band, out)
        for table in (out.marginals, out.confidence, out.bounds):
            np.minimum(table, 1.0, out=table)
        by_state = out.marginals if marginals else None
        return PathPosterior(total, by_state, out.confidence, whole, out.bounds[1:-1])

    def first_unreachable(self) -> int:
        """Bisects. Each probe resumes from the last row that had a path, so all take one pass."""
        forward = Forward(self.scored, self.emissions, sums=False)
        alpha, reached, lost = forward.start(), 0, self.last
        while lost - reached > 1:
            middle, probe = (reached + lost) // 2, alpha.copy()
            forward.advance(probe, band_to(reached, middle, 0, self.end))
            probe[ENTRY, self.end] = -math.inf
            if probe[:2].max() > -math.inf:
                alpha, reached = probe, middle
            else:
                lost = middle
        return reached

    def _cells(self, path: Ints) -> Ints:
        return 2 * path + 3 if self.transcript.blank is None else path + 2


def _narrowed(moves: Moves, emissions: EmissionScores) -> tuple[Moves, EmissionScores]:
    """The same over only the states that the transcript uses, if that spares scoring the others."""
    if emissions.narrowed is None or emissions.n_states <= FEW_TOKENS:
        return moves, emissions
    used = np.zeros(emissions.n_states, bool)
    used[moves.labels] = True
    states = used.nonzero()[0]
    labels = states.searchsorted(moves.labels)
    return Moves(moves.weights, labels, labels.item(0)), emissions.narrowed(states)


def _moves(factors: Factors, transcript: Transcript) -> Moves:
    """Pairs that hold no entry have the blank's label, or without a blank that of the first."""
    entries, end = transcript.entries, len(transcript.entries) + 1
    blank = entries.item(0) if transcript.blank is None else transcript.blank
    states = np.full((3, padded(end + 1) + LANES), blank)
    states[OWN, 1:end] = states[EARLIER, 2 : end + 1] = entries
    weights = factors.transitions.between(states.take(SOURCES, 0), states.take(TARGETS, 0))
    weights[:, 0] = weights[:, end + 1 :] = weights[STAY, end] = -math.inf
    weights[SKIP, 1] = factors.start[states[OWN, 1]]
    weights[SKIP, end] = factors.end[entries[-1]] if len(entries) else -math.inf
    if transcript.blank is None:
        weights[LEAVE] = -math.inf
    else:
        weights[SKIP, 2:end][transcript.repeats] = -math.inf
        weights[LEAVE, 1], weights[ENTER, end] = factors.start[blank], factors.end[blank]
    return Moves(weights, states[OWN], blank)


def entry_segments(transcript: Transcript, by_position: Spans) -> Spans:
    """The segments of the entries, from those of all positions."""
    kept = transcript.is_entry(by_position.state)
    rated = None if by_position.probability is None else by_position.probability[kept]
    return Spans(transcript.entries, by_position.start[kept], by_position.end[kept], rated)


def cost(steps: int, entries: int, sums: bool, smooths: bool) -> Cost:
    """At worst the scores are `Split`, and the posterior is so wide that no band is narrow."""
    pairs = entries + 3 * LANES
    cells = (steps - entries + 3 * LANES) * pairs
    # The levels of checkpoints that bring a band of shares within its bound.
    levels = math.ceil(math.log(1 + 40 * steps * pairs / BAND_BYTES, MOST_CHECKPOINTS))
    rows = min(steps // STRETCH_STEPS, MOST_CHECKPOINTS) * levels + 16
    band = min((40 if smooths else 1) * (steps + 1) * pairs, BAND_BYTES + 40 * pairs)
    each = MAX_COST + SUM_COST * (2 if smooths else sums)
    return Cost(each * cells, 48 * pairs * rows + 2 * band + 32 * BLOCK_STEPS)
