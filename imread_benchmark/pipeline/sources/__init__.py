"""Where the images lie. A file for each."""
