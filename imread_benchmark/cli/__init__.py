"""The command line: parse, call, print. Commands import their work lazily, for a quick start."""

from imread_benchmark.cli.app import main

__all__ = ["main"]
