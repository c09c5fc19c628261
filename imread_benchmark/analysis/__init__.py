"""From an artifact root to validated runs, ratios and verdicts."""
