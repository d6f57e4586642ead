"""Without labels, a model is judged by the log-likelihood of sequences that it has not seen."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from app.files.decoding import FileDecoder
from app.files.fitting.training import Examples
from app.files.options import DecodeOptions
from app.files.sources.source import Item, Source
from decoders import InvalidRequest, Model


def folds(
    examples: Examples, groups: Sequence[str], note: Callable[[str], None], **changes: Any
) -> Iterator[tuple[str, Model, list[int]]]:
    """Each group, a model that was fitted to all other groups, and the group's own sequences."""
    distinct = list(dict.fromkeys(groups))
    if len(distinct) < 2:
        raise examples.data.file.error("--leave-out needs two groups or more")
    for count, left_out in enumerate(distinct, 1):
        note(f"group {count} of {len(distinct)}")
        fit = examples.fit([i for i, group in enumerate(groups) if group != left_out], **changes)
        yield left_out, fit.model, [i for i, group in enumerate(groups) if group == left_out]


def of_model(data: Source, model: Model, options: DecodeOptions) -> dict[str, Any]:
    """The figures of a whole file under one model."""
    decoder = FileDecoder(model, options)
    sequences = data.sequences(decoder.reading)
    return _figures(*_scored(decoder, data, sequences, range(len(sequences))))


def by_group(
    examples: Examples, groups: Sequence[str], options: DecodeOptions, note: Callable[[str], None]
) -> dict[str, Any]:
    """Each group's figures under a model fitted to the others, and their total.

    Of several numbers of states, those of the best, with all under `candidates`.
    """
    counts = examples.fields.get("n_states")
    candidates = []
    for count in counts if isinstance(counts, list) else [counts]:
        scored = {}
        for name, model, own in folds(examples, groups, note, n_states=count):
            decoder = FileDecoder(model, options)
            scored[name] = _scored(decoder, examples.data, examples.sequences, own)
        steps, log_likelihoods = zip(*scored.values(), strict=True)
        each = {name: _figures(*pair) for name, pair in scored.items()}
        total = _figures(sum(steps), sum(log_likelihoods))
        candidates.append({"n_states": model.n_states, **total, "groups": each})
    best = max(candidates, key=lambda candidate: candidate["log_likelihood"])
    return best | {"candidates": candidates} if candidates[1:] else best


def _scored(
    decoder: FileDecoder, data: Source, sequences: Sequence[Item], chosen: Sequence[int]
) -> tuple[int, float]:
    if decoder.model.kind.endswith("crf"):
        raise InvalidRequest("a CRF gives observations no likelihood; name the true --labels")
    results = decoder.decode(data, sequences, ["log_likelihood"], chosen)
    return sum(len(x.path) for x in results), sum(x.log_likelihood or 0.0 for x in results)


def _figures(steps: int, log_likelihood: float) -> dict[str, Any]:
    each = log_likelihood / max(steps, 1)
    return {"steps": steps, "log_likelihood": log_likelihood, "log_likelihood_per_step": each}
