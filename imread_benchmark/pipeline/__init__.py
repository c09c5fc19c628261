"""What a pipeline is: source → decoder → transforms → engine → consumer.

This runs in the user's interpreter, so it needs Python 3.10 and no pydantic. The coordinator reads
it too, so the parts import NumPy and torch only inside functions.
"""
