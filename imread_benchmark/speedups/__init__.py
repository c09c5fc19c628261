"""Faster replacements for library calls, with the same results.

This folder runs inside a user's training script, for days. It needs only Python 3.10, imports
nothing else of ours, and imports a library only after the script has.
"""
