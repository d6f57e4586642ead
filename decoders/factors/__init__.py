"""The seam between models and algorithms: every kind of model reduces to these log factors."""
