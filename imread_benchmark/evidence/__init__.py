"""What an artifact root holds, its one reader, and the ratios and verdicts that follow."""
