"""The best path of a long sequence, in pieces: little memory, several threads and the exact answer.

Each piece keeps the frontier before it as a checkpoint. It is traced at once, from the state that
the next piece's best path leads back to, and its backpointers are let go. At the end the true path
is followed from piece to piece. Rival paths merge, so it is rare that a piece was traced from the
wrong state; if so, that piece is run again from its checkpoint.

Each thread takes a run of pieces, and all but the first start from a guess. Their pieces are then
run again from the true frontier, until that equals a checkpoint.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from decoders.common.arrays import Array, Ints
from decoders.common.cost import Size
from decoders.common.memo import derived
from decoders.common.stopping import may_stop
from decoders.common.threads import available, spread
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.outliers import Parts
from decoders.inference.split import HUGE
from decoders.inference.viterbi.backpointers import LONG, Backpointers, tables_of, trace_back
from decoders.inference.viterbi.few_states import (
    chain_layout,
    in_stretches,
    mend_path,
    pause_of,
    unpack,
)
from decoders.inference.viterbi.frontier import Frontier, at_start, total

Pointer: TypeAlias = tuple[int, int]  # a state, and the steps that are left of its segment

PIECE_STEPS = 2**15
WORTH_STRETCHES = 5000  # steps, from which they make up for their share of Python
WARM_UP = 1024  # the steps in which a thread's guess is to be forgotten
THREAD_OPERATIONS = 2**25  # the least work that is worth a thread
KEPT_CELLS = 2**24  # so many backpointers are no burden


@derived
def shortest_in_pieces(factors: Factors) -> int:
    """The length from which a sequence gains by stretches, by checkpoints or by threads."""
    if chain_layout(factors):
        return WORTH_STRETCHES
    worth_threads = 8 * THREAD_OPERATIONS * 2**20 // factors.size(2**20).pass_operations
    return max(min(worth_threads, KEPT_CELLS // factors.n_states), 2 * piece_steps(factors.size(0)))


def is_short(factors: Factors, steps: int) -> bool:
    """Whether one plain sweep is quickest, as it is for a single piece without stretches."""
    if steps < shortest_in_pieces(factors):
        return True
    return steps <= PIECE_STEPS and pause_of(factors).holds()


def piece_steps(size: Size) -> int:
    """Fewer where the states are many, down to where checkpoints would outweigh backpointers."""
    balance = math.isqrt(size.steps * (size.longest + 1))
    return min(max(KEPT_CELLS // size.states, balance, 2 * WARM_UP), PIECE_STEPS)


@dataclass(slots=True)
class Piece:
    rows: slice  # its steps, within the sequence
    before: Frontier
    after: Frontier
    taken: Parts  # the sum of its shifts
    # Its backpointers, as a table or as the words of stretches, and its path; until it lets go.
    held: tuple[Backpointers | Ints, Ints] | None
    # What `trace_back` was last given for its last step, and what that gave for the step before it.
    ending: Pointer = (-1, 0)
    beginning: Pointer = (-1, 0)


@dataclass
class LongSequence:
    """Some steps of `emissions`, and the arrays to fill for them."""

    factors: Factors
    emissions: EmissionScores
    steps: range
    path: Array  # of any integer type that holds the states
    segmentation: Ints  # empty for a chain
    sources: Array | None  # T×Q backpointers, if a chain's are wanted
    split: bool = False  # whether it needs `Split` scores

    def decode(self, threads: int | None) -> float:
        """Fill the arrays, and return the best path's score."""
        runs = self._runs(threads)
        pieces, *later = spread(self._forward, runs, len(runs))
        for run, guessed in zip(runs[1:], later, strict=True):
            pieces += self._forward(run, pieces[-1].after, guessed)

        state, length, score = pieces[-1].after.best(self.factors, ended=True)
        if state < 0:
            return -math.inf
        best = total([*(piece.taken for piece in pieces), score])
        if not self.split and (abs(score[0]) > HUGE or score[1] or math.isnan(best)):
            self.split = True
            return self.decode(threads)
        ending = state, length
        for piece in reversed(pieces):
            ending = self._trace(piece, ending)
            piece.held = None
        self.segmentation[-1:] = length
        return best

    def _runs(self, threads: int | None) -> list[list[slice]]:
        """The rows of each thread's pieces. Where pieces are cut depends on the length alone."""
        steps = len(self.steps)
        piece = PIECE_STEPS if chain_layout(self.factors) else piece_steps(self.factors.size(steps))
        if steps <= piece:
            return [[slice(0, steps)]]
        # Longer pieces spare threads some turns at the GIL. An odd multiple of 128 fills the lanes.
        parts = round(steps / (piece if steps < 32 * PIECE_STEPS else 2 * piece))
        size = (-(-steps // (128 * parts)) | 1) * 128
        rows = [slice(first, first + size) for first in range(0, steps, size)]
        worth = min(self.factors.size(steps).pass_operations // THREAD_OPERATIONS, len(rows))
        count = min(worth, threads or available()) if worth > 1 else 1
        return [rows[len(rows) * n // count : len(rows) * (n + 1) // count] for n in range(count)]

    def _forward(
        self, run: list[slice], frontier: Frontier | None = None, guessed: Sequence[Piece] = ()
    ) -> list[Piece]:
        """The pieces of a run. Those that were `guessed` stand once the frontier equals theirs."""
        pieces: list[Piece] = []
        frontier = frontier or self._guess(run[0].start)
        # With few states, a table of backpointers is kept rather than traced twice.
        keeps = chain_layout(self.factors) and len(self.steps) * self.factors.n_states <= KEPT_CELLS
        for number, rows in enumerate(run):
            if guessed and np.array_equal(guessed[number].before.scores, frontier.scores):
                return [*pieces, *guessed[number:]]
            pieces.append(piece := self._piece(rows, frontier))
            frontier = piece.after
            if number and not (keeps and piece.held and isinstance(piece.held[0], Backpointers)):
                state, length, _ = frontier.best(self.factors, ended=False)
                if state >= 0:
                    self._trace(pieces[-2], self._trace(piece, (state, length)))
                pieces[-2].held = None
        return pieces

    def _guess(self, step: int) -> Frontier:
        """The frontier before a step, if all states had been level some way before it."""
        if not step:
            return at_start(self.factors)
        level = Frontier(step - WARM_UP, np.zeros((1, 1, self.factors.n_states)))
        steps = self.steps[level.steps : step]
        return level.advanced(self.factors, self.emissions, steps, self.split)[0]

    def _piece(self, rows: slice, before: Frontier) -> Piece:
        may_stop()
        factors, emissions, steps = self.factors, self.emissions, self.steps[rows]
        path = self.path[rows] if self.path.dtype == LONG else np.empty(len(steps), LONG)
        if not self.split and (done := in_stretches(factors, emissions, steps, before, path)):
            after, taken, words = done
            if self.sources is not None:
                unpack(words, factors.n_states, self.sources[rows].reshape(-1))
            return Piece(rows, before, after, taken, (words, path))
        after, sweep = before.advanced(factors, emissions, steps, self.split)
        if self.sources is not None:
            self.sources[rows] = tables_of(sweep.backpointers)[0]
        return Piece(rows, before, after, sweep.taken, (sweep.backpointers, path))

    def _trace(self, piece: Piece, ending: Pointer) -> Pointer:
        if piece.ending != ending:
            held = piece.held or self._piece(piece.rows, piece.before).held
            assert held
            backpointers, path = held
            piece.ending = ending
            if isinstance(backpointers, Backpointers):
                segmentation = self.segmentation[piece.rows]
                piece.beginning = trace_back(
                    backpointers, 0, len(path), *ending, path, segmentation
                )
            else:
                piece.beginning = mend_path(backpointers, ending[0], path), 0
            if self.path.dtype != LONG:
                self.path[piece.rows] = path
        return piece.beginning
