"""What callers see: decoding, batches, streams and sampling, with their options and results."""
