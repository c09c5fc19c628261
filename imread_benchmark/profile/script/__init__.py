"""What runs inside a user's own training script, under `profile`.

It is their interpreter, so this folder needs only Python 3.10, and torch once they import it.
"""
