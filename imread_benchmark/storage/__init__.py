"""`storage compare`: from a folder of images to a storage layout."""
