"""Puts the levels that a levelled model has left out of its scores back into a result's totals."""

from decoders.api.result import Result
from decoders.common.arrays import Floats


def restore_levels(result: Result, levels: Floats) -> Result:
    totals = levels.cumsum()
    total = totals.item(-1)
    result.score += total
    if result.log_likelihood is not None:
        result.log_likelihood += total
    if result.step_log_likelihoods is not None:
        result.step_log_likelihoods = result.step_log_likelihoods + levels
    if result.step_scores is not None:
        result.step_scores = result.step_scores + totals
    if result.trellis is not None:
        result.trellis = result.trellis + totals.reshape(-1, *[1] * (result.trellis.ndim - 1))
    if result.alternatives is not None:
        result.alternatives = [one._replace(score=one.score + total) for one in result.alternatives]
    return result
