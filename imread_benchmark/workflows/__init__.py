"""One-command jobs. Each writes ordinary plans, and reads its answer back from bundles."""
