"""What the emission families are built from: scorers, laws, tables by column, and estimators."""
