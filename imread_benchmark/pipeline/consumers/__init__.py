"""What takes the batches. A file for each."""
