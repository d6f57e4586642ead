"""Viterbi, the n best paths and forward-backward over a lattice."""

import heapq
import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Array, Floats, Ints
from decoders.common.stopping import may_stop
from decoders.factors.lattice import Lattice, Nodes, ranges
from decoders.inference.candidates import kernels
from decoders.inference.outliers import rounded
from decoders.inference.paths import Alternative, Spans, segments
from decoders.inference.unrolled import PathPosterior, Unrolled, running_totals

BLOCK_NODES = 2**16


class LatticePass(NamedTuple):
    alpha: Floats  # for each node, the parts of a `Split`
    backpointers: Ints  # for each node, its best arc
    gaps: Floats  # for each arc

    def values(self, nodes: slice = slice(None)) -> Floats:
        ordinary, high, low = self.alpha[nodes].T
        return rounded(ordinary, high + low)

    @property
    def total(self) -> float:
        return self.values(slice(-1, None)).item()


class Candidates(Unrolled):
    """One sequence of one step or more. Paths are over the nodes, without the start and the end."""

    def __init__(self, nodes: Nodes, lattice: Lattice) -> None:
        self.nodes, self.lattice = nodes, lattice
        self.steps, self.labels, self.end = len(nodes.bounds) - 3, nodes.states, len(nodes.keys) - 1
        self._passes: dict[bool, LatticePass] = {}
        self._log_marginals: Floats | None = None

    def forward(self, sums: bool) -> LatticePass:
        if sums not in self._passes:
            size, arcs = self.end + 1, len(self.lattice.sources)
            found = LatticePass(np.zeros((size, 3)), np.full(size, -1), np.empty(arcs))
            for first, stop in self._blocks(1):
                kernels.advance(self.lattice, sums, first, stop, *found)
            self._passes[sums] = found
        return self._passes[sums]

    def best_path(self) -> tuple[Ints, float]:
        path, score = np.zeros(self.steps, np.int64), self.forward(False).total
        if score > -math.inf:
            self._trace(path, self.steps, self.forward(False).backpointers[self.end])
        return path, score

    def alternatives(self, most: int) -> list[Alternative]:
        """The best paths, in order. Each is an earlier one that leaves by another arc.

        From that arc back it follows the backpointers, and only there may its own followers leave.
        """
        (path, best), (_, backpointers, gaps) = self.best_path(), self.forward(False)
        found = [Alternative(self.labels[path], best)]
        regret = 0.0
        step = self.steps + 1
        order = count()
        waiting: list[tuple[float, int, Ints, int, int]] = []
        while len(found) < most:
            may_stop()
            nodes = np.append(path, self.end)[:step]
            steps, arcs = ranges(self.lattice.firsts[nodes], self.lattice.stops[nodes])
            others = np.flatnonzero((arcs != backpointers[nodes[steps]]) & (gaps[arcs] > -np.inf))
            if len(others) > most:
                others = others[np.argpartition(-gaps[arcs[others]], most)[:most]]
            for at, arc in zip(steps[others].tolist(), arcs[others].tolist(), strict=True):
                heapq.heappush(waiting, (regret - gaps.item(arc), next(order), path, at, arc))
            if not waiting:
                break
            regret, _, earlier, step, arc = heapq.heappop(waiting)
            self._trace(path := earlier.copy(), step, arc)
            found.append(Alternative(self.labels[path], best - regret))
        return found

    def first_unreachable(self) -> int:
        reached = self.nodes.steps[:-1][self.forward(False).alpha[:-1, 0] > -np.inf]
        return int(reached[-1]) + 1

    def step_scores(self, path: Ints) -> Floats:
        weights = self._on_arcs(self.lattice.weights, np.append(0, path), np.append(path, self.end))
        terms = np.column_stack([weights[:-1], self.lattice.scores[path]])
        return running_totals(terms, weights[-1])

    def segments(self, path: Ints) -> Spans:
        return segments(self.labels[path])

    def log_likelihood(self) -> float:
        return self.forward(True).total

    def log_marginals(self) -> Floats:
        """For each node."""
        if self._log_marginals is None:
            gamma, gaps = np.append(np.full(self.end, -np.inf), 0.0), self.forward(True).gaps
            for first, stop in self._blocks(-1):
                kernels.smooth(self.lattice, first, stop, gaps, gamma)
            self._log_marginals = gamma.clip(max=0.0)
        return self._log_marginals

    def smoothed(self, path: Ints, marginals: bool) -> PathPosterior:
        """A run has its bounds if it is entered, stays, and is left after its last step."""
        gamma, runs = np.exp(self.log_marginals()), self.segments(path)
        # The node in which each step's state would go on, and the chance that it came from there.
        onward = self.nodes.at(np.arange(1, self.steps + 1), self.labels[path])
        onward[-1] = -1
        went_on = gamma[onward] * self._shares(path, onward)
        earlier = self.nodes.at(np.arange(-1, self.steps - 1), self.labels[path])
        earlier[0] = -1
        stayed = self._shares(earlier, path)
        stayed[runs.start] = 1 - stayed[runs.start]
        bounds = (gamma[path] - went_on)[runs.end - 1] * np.multiply.reduceat(stayed, runs.start)
        table = self.table(gamma, 0.0) if marginals else None
        whole = self._shares(np.append(0, path), np.append(path, self.end)).prod().item()
        return PathPosterior(self.log_likelihood(), table, gamma[path], whole, bounds.clip(0, 1))

    def filtered(self) -> Floats:
        """T×Q. Each step's huge parts are measured from the greatest, so equal ones cancel."""
        ordinary, high, low = self.forward(True).alpha.T
        high = np.where(ordinary > -np.inf, high, -np.inf)
        huge = high - self._by_step(np.maximum, high) + low
        scores = rounded(ordinary, huge - self._by_step(np.maximum, huge))
        return self.table(np.exp(scores - self._by_step(np.logaddexp, scores)), 0.0)

    def likeliest(self) -> Ints:
        """The node of each step that has the greatest marginal."""
        gamma = self.log_marginals()
        best = np.flatnonzero(gamma == self._by_step(np.maximum, gamma))
        return best[best.searchsorted(self.nodes.bounds[1:-2])]

    def backpointers(self) -> Array:
        """T×Q, in the model's states."""
        found = self.forward(False)
        sources = self.labels[self.lattice.sources[found.backpointers]].astype(np.int32)
        reached = (found.alpha[:, 0] > -np.inf) & (self.nodes.steps > 0)
        return self.table(np.where(reached, sources, -1), -1)

    def table(self, values: Array, elsewhere: float) -> Array:
        """A T×Q table from a value for each node."""
        table = np.full((self.steps, self.nodes.n_states), elsewhere, values.dtype)
        table.put(self.nodes.keys[1:-1], values[1:-1])
        return table

    def _by_step(self, combine: np.ufunc, values: Floats) -> Floats:
        """For each node, the values of all nodes of its step combined. No step may be empty."""
        combined: Floats = combine.reduceat(values, self.nodes.bounds[:-1])[self.nodes.steps + 1]
        return combined

    def _trace(self, path: Ints, step: int, arc: int) -> None:
        """Fill `path` before `step`, from the source of an arc into that step, until they meet."""
        sources, backpointers = self.lattice.sources, self.forward(False).backpointers
        for earlier in range(step - 1, -1, -1):
            if (node := sources.item(arc)) == path.item(earlier):
                break
            path[earlier], arc = node, backpointers.item(node)

    def _shares(self, sources: Ints, targets: Ints) -> Floats:
        return np.exp(self._on_arcs(self.forward(True).gaps, sources, targets))

    def _on_arcs(self, values: Floats, sources: Ints, targets: Ints) -> Floats:
        """The value of the arc between each two nodes; minus infinity if there is none."""
        owners, arcs = ranges(self.lattice.firsts[targets], self.lattice.stops[targets])
        between = (self.lattice.sources[arcs] == sources[owners]) & (targets[owners] >= 0)
        found = np.full(len(targets), -np.inf)
        found[owners[between]] = values[arcs[between]]
        return found

    def _blocks(self, direction: int) -> Iterator[tuple[int, int]]:
        for first in range(1, self.end + 1, BLOCK_NODES)[::direction]:
            may_stop()
            yield first, min(first + BLOCK_NODES, self.end + 1)
