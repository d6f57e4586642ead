"""Event logs of sensors and activities, and the time slices that are cut from them."""
