name: Test and build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  platform:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.100 --profile minimal
      - run: cargo +1.100 build --release --locked
      - run: cargo +1.100 test --release --locked --no-fail-fast
      - uses: actions/upload-artifact@v4
        with:
          name: lodestat-${{ runner.os }}-${{ runner.arch }}
          path: target/release/lodestat${{ runner.os == 'Windows' && '.exe' || '' }}
          if-no-files-found: error
