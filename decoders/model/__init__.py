"""From users' documents and observations to log factors."""
