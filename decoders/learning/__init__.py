"""Fitting: request → corpus → a learner's part of the document → model and report.

`fitting` chooses the learner: `counting` for a labelled `hmm` or `hsmm`, `em` without all labels,
and `crf` for the CRF kinds. For Baum-Welch, read the files in this order:

    generative    the parameters π, a, b and d, and an estimator for each
    expectation   the E-step: γ and the sums of ξ, by forward-backward
    chains        the M-step of π and a. That of d is in `durations`, and that of b in its family
    em_run        the iteration
    em            the search for the best of several `starts`, with the moves of `split_merge`
"""
