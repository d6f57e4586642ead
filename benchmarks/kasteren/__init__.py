"""The activity-recognition benchmark of van Kasteren, Englebienne and Kröse (2011)."""
