"""The documents of an artifact root, and how they are committed."""
