"""A protocol is a name, a claim, and a section of a plan that presets a pipeline's parts."""
