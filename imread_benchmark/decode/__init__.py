"""`run`: from a folder of images to a decoder and a worker count."""
