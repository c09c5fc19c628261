"""One file for each speed-up. The interceptor finds every `Speedup` that they define."""
