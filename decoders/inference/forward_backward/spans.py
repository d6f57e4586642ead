"""The probability of each segment and entity of a path: that exactly it occurs, with its bounds."""

import numpy as np

from decoders.api.result import Entities
from decoders.common.arrays import Bools, Floats, Ints, log
from decoders.inference.arcs import arcs_of
from decoders.inference.forward_backward.passes import Backward
from decoders.inference.forward_backward.span_kernel import Groups, Masses, span_probabilities
from decoders.inference.paths import Spans
from decoders.model.tagging import Tags


def of_segments(backward: Backward, segments: Spans) -> Floats:
    """For a chain, segments are runs of one label."""
    factors = backward.forward.factors
    state, start, end = segments.state, segments.start, segments.end
    if factors.durations is None:
        always = np.ones(factors.n_labels, bool)
        return _of_spans(backward, np.arange(factors.n_labels), always, always, state, start, end)
    masses, tables = _masses(backward), factors.durations.tables
    as_logs = np.asarray if masses.logs else log
    path, longest = state.repeat(end - start), factors.durations.longest
    obs = as_logs(masses.table[masses.rows, path]) + as_logs(masses.scales)
    length = tables[
        2 * (end == len(path)) + (start > 0), state, np.minimum(end - start, longest) - 1
    ]
    outside = as_logs(masses.enters[start, state]) + as_logs(masses.enters_backward[end - 1, state])
    whole = outside + np.add.reduceat(obs, start) + length
    return np.where(end - start <= longest, np.exp(np.minimum(whole, 0.0)), 0.0)


def of_entities(backward: Backward, tags: Tags, path: Ints, entities: Entities) -> Floats:
    """However each is spelled in tags, and however those are divided into segments."""
    spans = tags.label_numbers[path[entities.start]], entities.start, entities.end
    return _of_spans(backward, tags.label_numbers, tags.opens, tags.continues, *spans)


def _of_spans(
    backward: Backward,
    group: Ints,
    opens: Bools,
    continues: Bools,
    kinds: Ints,
    starts: Ints,
    ends: Ints,
) -> Floats:
    """`group`, `opens` and `continues` run over the model's own states."""
    factors = backward.forward.factors
    labels = factors.labels(np.arange(factors.n_states))
    sizes = np.bincount(group[labels])
    groups = Groups(
        np.append(0, sizes.cumsum()),
        group[labels].argsort(kind="stable"),
        opens[labels].astype(np.int64),
        continues[labels].astype(np.int64),
    )
    lengths = (
        np.zeros((4, len(labels), 1)) if factors.durations is None else factors.durations.tables
    )
    ages, leaves = np.empty((sizes.max(), lengths.shape[2])), np.empty((2, sizes.max()))
    probabilities = np.empty(len(kinds))
    span_probabilities(
        _masses(backward), arcs_of(factors.transitions), lengths, groups, kinds, starts, ends,
        ages, leaves, probabilities,
    )  # fmt: skip
    return probabilities


def _masses(backward: Backward) -> Masses:
    forward = backward.forward
    ahead, behind, scores = forward.tables, backward.tables, forward.scores
    assert scores, "it kept its tables"
    tables = ahead.enters, ahead.leaves, behind.enters, behind.leaves, backward.marginals
    return Masses(forward.logs, *tables, scores.table, scores.rows, forward.scales)
