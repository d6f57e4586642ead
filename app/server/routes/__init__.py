"""The routes. Each is thin: read, admit, call the core, encode."""
