# Local hooks, so that each tool runs at the version in uv.lock.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ./dev ruff check --force-exclude
        language: system
        types: [python]
        require_serial: true
      - id: ruff-format
        name: ruff format
        entry: ./dev ruff format --force-exclude
        language: system
        types: [python]
        require_serial: true
      - id: mypy
        name: mypy
        entry: ./dev mypy
        language: system
        files: ^(imread_benchmark/|pyproject\.toml)
        pass_filenames: false
      - id: import-linter
        name: import-linter
        entry: ./dev lint-imports
        language: system
        files: ^(imread_benchmark/|pyproject\.toml)
        pass_filenames: false
