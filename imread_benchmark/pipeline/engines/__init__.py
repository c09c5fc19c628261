"""What loads samples in parallel and makes batches. A file for each."""
