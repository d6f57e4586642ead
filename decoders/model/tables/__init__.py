"""The axes of a document's tables, and how those tables are read and checked."""
