"""Each protocol's settings, claim and memory estimate."""
