"""`crf` and `semi_crf` from labels: maximises log P(labels | observations) less a penalty."""

import numpy as np

from decoders.errors import REQUEST, quoted
from decoders.learning.budget import Budget
from decoders.learning.corpus import Corpus
from decoders.learning.crf.features import FeatureWeights
from decoders.learning.crf.lbfgs import lbfgs
from decoders.learning.crf.likelihood import ConditionalLikelihood
from decoders.learning.crf.logits import Logits
from decoders.learning.crf.structure import StructureWeights
from decoders.learning.report import Learned
from decoders.learning.request import FitRequest


def learn(request: FitRequest, corpus: Corpus, budget: Budget) -> Learned:
    likelihood = likelihood_of(request, corpus, budget)
    best = lbfgs(likelihood, request, budget)
    parts = likelihood.document(best.weights)
    free = np.count_nonzero(best.weights) if request.l1 else likelihood.free
    return Learned(parts, best.log_likelihood, int(free), best.history, best.converged)


def likelihood_of(request: FitRequest, corpus: Corpus, budget: Budget) -> ConditionalLikelihood:
    if request.emission.type not in ("linear", "log_scores"):
        detail = f"Use 'linear' or 'log_scores' to fit a CRF, not {quoted(request.emission.type)}."
        raise REQUEST.at("emission", "type").refuse(detail)
    structure = StructureWeights(request, corpus, budget)
    if request.emission.type == "log_scores":
        return ConditionalLikelihood(structure, Logits(corpus, budget), corpus, budget)
    return ConditionalLikelihood(structure, FeatureWeights(request, corpus, budget), corpus, budget)
