"""Plans: reading, writing, and expansion into runs."""
