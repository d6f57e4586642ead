"""Online Viterbi, which settles a step once all rival paths agree on it."""
