"""Registered models: a store in SQLite or PostgreSQL, behind a cache of prepared models."""
