"""The outputs that a spec can ask for. Each makes an `Output` of a `Selection`."""
