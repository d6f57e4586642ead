"""The best path, by the max-plus recursion.

    best_paths        `viterbi`, which chooses among the ways below
    recursion         the algorithm itself: δ, with the states in the lanes of a vector
    backpointers      ψ, and the trace-back
    max_step, pruning, semi_markov      the parts of one step

    frontier          how the recursion stops and goes on
    pieces            a long sequence, with checkpoints and on several cores
    lane_step         one step for few states, with a sequence in each lane; it serves
    few_states        the stretches of one long sequence, and
    side_by_side      the sequences of a batch
    split_recursion   the slow way round huge scores

All ways give the same path.
"""
