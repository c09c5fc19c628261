"""`gate` and `compare`: is a candidate slower? And `doctor`, which gates Pillow against itself."""
