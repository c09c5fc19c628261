"""Measure JPEG decoders and DataLoader settings on your images and your machine."""

__version__ = "0.1.0"
