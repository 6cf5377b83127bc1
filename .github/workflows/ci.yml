name: CI
on: [push, pull_request]
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - run: apt-get update && apt-get install --yes git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD" && bash .ci/run

  arm:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/arm

  # Never run so far. It needs a runner whose Apple GPU is usable.
  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: brew install highway tbb fmt nlohmann-json cli11 tomlplusplus minizip
      - run: pip install '.[torch,executorch]'

      - name: torch:mps
        run: roundoff run --backend torch:mps --tier smoke --out out/mps --markdown out/mps.md

      - name: Build an executor_runner with the Metal backend
        if: ${{ !cancelled() }}
        run: |
          release=$(python -c "import importlib.metadata as m; print(m.version('executorch'))")
          git clone --depth 1 --branch "v$release" --recurse-submodules --shallow-submodules \
            https://github.com/pytorch/executorch "$RUNNER_TEMP/executorch"
          cmake -S "$RUNNER_TEMP/executorch" -B "$RUNNER_TEMP/runner" -DCMAKE_BUILD_TYPE=Release \
            -DEXECUTORCH_BUILD_METAL=ON -DEXECUTORCH_BUILD_EXTENSION_TENSOR=ON -DEXECUTORCH_BUILD_EXECUTOR_RUNNER=ON
          cmake --build "$RUNNER_TEMP/runner" --target executor_runner --parallel 3
      - name: executorch:metal
        if: ${{ !cancelled() }}
        run: >
          roundoff run --backend executorch:metal --runner "$RUNNER_TEMP/runner/executor_runner"
          --tier smoke -k usual --op module.add --op module.mm --op module.linear --op module.attention
          --out out/metal --markdown out/metal.md

      - name: Metal projects
        if: ${{ !cancelled() }}
        run: |
          for op in gelu add sum softmax layer_norm linear; do
            roundoff new "$op" --target metal --dir "$RUNNER_TEMP/$op"
            (cd "$RUNNER_TEMP/$op" && cmake --workflow --preset test)
          done

      - if: ${{ !cancelled() }}
        run: cat out/*.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: results
          path: out
