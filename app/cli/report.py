"""What `statepath evaluate` finds, as a document and as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from app.cli.terminal import aligned
from app.files.fitting.trials import Trial
from app.files.options import Scheme
from decoders import evaluation
from decoders.common.arrays import Ints

MEASURES = ("precision", "recall", "f")


def report(trial: Trial, *, strict: bool = False, scheme: Scheme | None = None) -> dict[str, Any]:
    """With `strict`, an entity must be well formed under the `scheme`, or that of the tags."""
    states, truth, decoded, lengths, groups = trial
    document = _summary(truth, decoded, len(states)) | {
        "states": _by_class(states, evaluation.step_scores(truth, decoded, len(states))),
        "confusion": evaluation.confusion(truth, decoded, len(states)).tolist(),
    }
    if strict or evaluation.are_tags(states):
        scheme = (scheme or evaluation.scheme_of(states)) if strict else None
        labels, found = evaluation.entity_scores(
            truth, decoded, states, np.cumsum(lengths), strict=scheme
        )
        document["entities"] = {**_measures(found.micro), "labels": _by_class(labels, found)}
    if groups:
        code = {group: i for i, group in enumerate(dict.fromkeys(groups))}
        steps = np.repeat([code[group] for group in groups], lengths)
        each = {
            name: _summary(truth[steps == i], decoded[steps == i], len(states))
            for name, i in code.items()
        }
        columns = {
            name: [group[name] for group in each.values()] for name in ("accuracy", *MEASURES)
        }
        document["groups"] = each
        document["mean"] = {name: float(np.mean(x)) for name, x in columns.items()}
        document["deviation"] = {name: float(np.std(x, ddof=1)) for name, x in columns.items()}
    return document


def as_text(document: dict[str, Any]) -> str:
    """In percent. The headline comes last, where a terminal leaves it in view."""
    if "log_likelihood" in document:
        return _likelihoods(document)
    states = document["states"]
    confusion = [
        [f"{i} {state}", *row]
        for i, (state, row) in enumerate(zip(states, document["confusion"], strict=True))
    ]
    blocks = [
        aligned([["true \\ decoded", *range(len(states))], *confusion]),
        _table("state", [*states.items(), ("mean", document)], "true"),
    ]
    headline = f"accuracy {document['accuracy']:.2%} of {document['steps']:,} steps"
    if entities := document.get("entities"):
        labelled = [(label, row) for label, row in entities["labels"].items() if label]
        blocks.append(_table("entity", [*labelled, ("all", entities)], "true"))
        headline += f", entity F1 {entities['f']:.2%}"
    if groups := document.get("groups"):
        rows = [*groups.items(), *((name, document[name]) for name in ("mean", "deviation"))]
        blocks.append(_table("left out", rows, "steps", ("accuracy", *MEASURES)))
    return "\n\n".join([*blocks, headline])


def _likelihoods(document: dict[str, Any]) -> str:
    """A row for each group, and a column for each number of states."""
    headline = (
        f"log-likelihood {document['log_likelihood']:,.4f} of {document['steps']:,} steps, "
        f"{document['log_likelihood_per_step']:.4f} a step"
    )
    if "groups" not in document:
        return headline
    candidates = document.get("candidates", [document])
    rows = [["left out", "steps", *(f"{x['n_states']} states" for x in candidates)]]
    for name, group in document["groups"].items():
        each = (f"{x['groups'][name]['log_likelihood']:.4f}" for x in candidates)
        rows.append([name, group["steps"], *each])
    rows.append(["all", document["steps"], *(f"{x['log_likelihood']:.4f}" for x in candidates)])
    return f"{aligned(rows)}\n\nheld-out {headline}, with {document['n_states']} states"


def _summary(truth: Ints, decoded: Ints, n_states: int) -> dict[str, Any]:
    macro = evaluation.step_scores(truth, decoded, n_states).macro
    return {"steps": len(truth), "accuracy": evaluation.accuracy(truth, decoded)} | _measures(macro)


def _measures(scores: evaluation.Summary) -> dict[str, float]:
    return {name: float(getattr(scores, name)) for name in MEASURES}


def _by_class(names: Sequence[str], scores: evaluation.ClassScores) -> dict[str, dict[str, Any]]:
    fields = ("true", "predicted", *MEASURES)
    rows = zip(*(getattr(scores, field).tolist() for field in fields), strict=True)
    return {
        name: dict(zip(fields, row, strict=True)) for name, row in zip(names, rows, strict=True)
    }


def _table(
    title: str,
    rows: list[tuple[str, dict[str, Any]]],
    count: str,
    measures: Sequence[str] = MEASURES,
) -> str:
    lines = [
        [name, row.get(count, ""), *(f"{100 * row[m]:.2f}" for m in measures)] for name, row in rows
    ]
    return aligned([[title, count, *measures], *lines])
