"""Fitting: request → corpus → a learner's part of the document → model and report."""
