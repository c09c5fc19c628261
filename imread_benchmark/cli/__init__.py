"""The program, and the commands that belong to no one job. Work is imported lazily."""

from imread_benchmark.cli.app import main

__all__ = ["main"]
