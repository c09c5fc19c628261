"""What runs inside a measured process.

It may be the user's own interpreter, so this folder needs only Python 3.10 and NumPy.
"""
