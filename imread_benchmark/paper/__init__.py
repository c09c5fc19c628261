"""Publication: from a spec and validated bundles to the same files, byte for byte."""
