"""`python -m imread_benchmark.cli`."""

from imread_benchmark.cli import main

if __name__ == "__main__":
    main()
