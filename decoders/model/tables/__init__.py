"""The model document, and how its tables are read and checked."""
