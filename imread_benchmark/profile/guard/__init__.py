"""Hear of each change that a command is about to make to the disk, and undo them all afterwards."""
