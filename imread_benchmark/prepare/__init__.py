"""`dataset`: examine, check and convert images, and build packages of them."""
