# Copy to .github/workflows/. It compares a pull request's decoder and dependencies with its base's.
name: Decoding speed

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          path: candidate
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: baseline
      - uses: astral-sh/setup-uv@v6
      - name: Install both sides
        run: |
          for side in baseline candidate; do
            uv venv "$side-env"
            uv pip install --python "$side-env" --compile-bytecode "./$side" numpy pillow
          done
      - name: Gate
        env:
          # Where you get this program: a git URL, a folder or a wheel.
          SOURCE: ${{ vars.IMREAD_BENCHMARK_SOURCE }}
        run: |
          status=0
          uvx --from "$SOURCE" imread-benchmark gate candidate/tests/images \
            --baseline-python baseline-env --candidate-python candidate-env \
            --decoder my_package:decode --summary "$GITHUB_STEP_SUMMARY" || status=$?
          if [ "$status" = 3 ]; then
            echo "::warning::The gate was inconclusive"
          else
            exit "$status"
          fi
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gate-evidence
          path: imread-results/gate
