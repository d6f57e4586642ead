"""The statepath service, its command line and its client."""
