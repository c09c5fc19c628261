"""`profile`: run a user's own training command for some steps, and say how its loading does."""
