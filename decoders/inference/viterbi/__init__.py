"""The best path, by the max-plus recursion.

    best_paths        `viterbi`, which chooses among the ways below, and `short_path`
    recursion         the algorithm itself: δ, with the states in the lanes of a vector
    backpointers      ψ, and the trace-back
    layout            what the kernels are given
    max_step, pruning, semi_markov      the parts of one step

    narrow            the steps of a chain whose δ fits one vector
    frontier          how the recursion stops and goes on
    pieces            a long sequence, with checkpoints and on several cores
    few_states        a piece under few states, with a stretch of time in each lane
    split_recursion   the slow way round huge scores

All ways give the same path.
"""
