"""A file for each way to store images. They import NumPy and LMDB only inside functions."""
