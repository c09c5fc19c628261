"""What an image file is: its format, its header and its stored pixels. Ask `images.py`.

A format is one file here that defines a `Format`. It imports NumPy and its library inside its
functions, and gives its top-level names a prefix, since exported code holds these files in one.
"""
