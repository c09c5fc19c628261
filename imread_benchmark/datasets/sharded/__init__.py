"""Datasets whose images lie in a few large files: WebDataset shards and Parquet."""
