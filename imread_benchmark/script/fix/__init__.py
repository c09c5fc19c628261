"""The rewrites of a user's pipeline. Runs time this code, and `faster.py` is a copy of it."""
