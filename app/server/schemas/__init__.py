"""Requests and responses, as OpenAPI shows them. They embed the core's own schemas."""
