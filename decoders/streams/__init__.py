"""Online Viterbi. All that a stream carries from call to call is in its cursor."""
