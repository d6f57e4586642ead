"""Reading the files that users have, and writing answers in kind."""
