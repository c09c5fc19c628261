"""What every other folder builds on: IDs, atomic writes, errors, YAML, child processes."""
