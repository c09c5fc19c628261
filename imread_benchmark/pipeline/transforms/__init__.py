"""What is done to a sample. A file for each."""
