"""The OpenAPI document. It takes a while to make, so nothing here is imported before it is read."""
