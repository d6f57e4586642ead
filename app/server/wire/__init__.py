"""Bytes to values and back.

A parser or an encoder holds the GIL for as long as it runs, and the event loop stands still
meanwhile. So large bodies are read and written in pieces of about a millisecond each.
"""
