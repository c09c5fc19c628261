"""`plan`, `campaign`, `artifacts`, `platform` and `environment`: a benchmark, step by step."""
