"""Reading the files that users have, and writing answers in kind.

A `File` gives bytes or text, `tables` make cells of them, and `sources` make sequences. `decoding`
and `fitting` take those to the core. `jobs` does all that for a service.
"""
