"""What a stream needs between two runs of Viterbi."""
