"""Results and errors as JSON, the same from the service and the command line."""
