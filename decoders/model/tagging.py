"""Tag schemes: which tags may start, follow and end, and the entities that a path spells."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from decoders.common.arrays import Bools, Ints
from decoders.errors import DOCUMENT, quoted
from decoders.factors.factors import Factors

Scheme: TypeAlias = Literal["bio", "iob1", "bioes", "bmes"]

LETTERS = {"bio": "BI", "iob1": "BI", "bioes": "BIESLUM", "bmes": "BMES"}
SYNONYMS = {"L": "E", "U": "S", "M": "I"}  # the letters of BILOU and BMES


class Tags:
    """A model's states read as tags. Methods take arrays of state indices, which broadcast."""

    def __init__(self, scheme: Scheme, states: Sequence[str] | None) -> None:
        if states is None:
            raise DOCUMENT.at("tag_scheme").refuse("A tag scheme needs named 'states'; add them.")
        for index, state in enumerate(states):
            _check_tag(state, index, scheme)
        self.scheme = scheme
        self.labels = [state[2:] for state in states]
        self.label_numbers = np.unique(np.array(self.labels, object), return_inverse=True)[1]
        letters = np.array([SYNONYMS.get(state[0], state[0]) for state in states])
        self.outside: Bools = letters == "O"
        self.continues = np.isin(letters, ["I", "E"])
        self.opens = np.isin(letters, ["B", "I"])
        # The tags that only follow an open tag of their own label. IOB1 has B only to part two.
        self._needs_lead = letters == "B" if scheme == "iob1" else self.continues
        self.may_start: Bools = ~self._needs_lead
        self.may_end: Bools = ~self.opens | (scheme in ("bio", "iob1"))
        if scheme == "bio":
            begun = np.isin(self.label_numbers, self.label_numbers[letters == "B"])
            for index in np.flatnonzero(self.continues & ~begun)[:1].tolist():
                raise DOCUMENT.at("states", index).refuse(
                    f"Under 'bio', {quoted(states[index])} can never occur without its B tag. "
                    "Add that, or use the tag scheme 'iob1', in which an I tag opens an entity."
                )

    def over(self, labels: Ints) -> "Tags":
        """The tags of other states, of which state s stands for `labels[s]`."""
        tags = copy(self)
        tags.labels = [self.labels[label] for label in labels.tolist()]
        vars(tags).update((n, v[labels]) for n, v in vars(self).items() if type(v) is np.ndarray)
        return tags

    def may_follow(self, before: Ints, after: Ints) -> Bools:
        led = self.opens[before] & (self.label_numbers[before] == self.label_numbers[after])
        return np.where(self._needs_lead[after], led, self.may_end[before])

    def joins(self, before: Ints, after: Ints) -> Bools:
        """Whether `after` carries on the entity of `before`."""
        same: Bools = self.label_numbers[before] == self.label_numbers[after]
        return same & self.opens[before] & self.continues[after]

    def spans(self, path: Ints, offsets: Ints) -> tuple[Ints, Ints]:
        """The start and end of each entity, within the sequences. A stray I opens one."""
        cut = np.ones(len(path) + 1, bool)
        cut[1:-1] = ~self.joins(path[:-1], path[1:])
        cut[offsets] = True
        inside = ~self.outside[path]
        return np.flatnonzero(inside & cut[:-1]), np.flatnonzero(inside & cut[1:]) + 1

    def strict_spans(self, path: Ints) -> tuple[Ints, Ints]:
        """The entities that obey the scheme, as seqeval has it. `path` begins and ends in O."""
        start, end = self.spans(path, np.zeros(1, np.int64))
        last = path[end - 1]
        if self.scheme == "iob1":  # A stray B is passed over, and spoils a lone B before it.
            start += ~self.may_follow(path[start - 1], path[start])
            kept = (start < end) & (self.may_start[last] | self.may_follow(last, path[end]))
        else:
            kept = self.may_start[path[start]] & self.may_end[last]
        return start[kept], end[kept]


def _check_tag(state: str, index: int, scheme: Scheme) -> None:
    if not re.fullmatch(f"O|[{LETTERS[scheme]}](-.+)?", state, re.DOTALL):
        raise DOCUMENT.at("states", index).refuse(
            f"{quoted(state)} is no tag of {scheme!r}. Name each state 'O', or one of the letters "
            f"{', '.join(LETTERS[scheme])}, alone or with a hyphen and a label, as in 'B-PER'."
        )


def tagged(factors: Factors, tags: Tags) -> Factors:
    """Forbid ill-formed starts, moves and ends. Tags are per step, within a segment too."""
    labels, arcs = factors.state_labels, factors.transitions
    follows = tags.may_follow(labels[arcs.sources], labels[arcs.targets])
    durations = factors.durations
    if durations is not None:
        kept = tags.may_follow(labels, labels)[:, None] | (np.arange(durations.longest) == 0)
        durations = durations.map(lambda table: np.where(kept, table, -np.inf))
    return replace(
        factors,
        start=np.where(tags.may_start[labels], factors.start, -np.inf),
        transitions=arcs.map(lambda weights: np.where(follows, weights, -np.inf)),
        end=np.where(tags.may_end[labels], factors.end, -np.inf),
        durations=durations,
    )
