"""The coordinator: from a plan to committed bundles."""
