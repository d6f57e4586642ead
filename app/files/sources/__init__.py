"""Each format as a `Source`, which gives a file's sequences and writes the answer in kind."""
