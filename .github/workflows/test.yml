# `cargo test` on the two systems that users have. `.ci/run` has the linters and the suites that need real programs.
name: test
on:
  push:
    branches: [main]
  pull_request:
  merge_group:
permissions:
  contents: read
env:
  RUSTUP_TOOLCHAIN: '1.95'
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked
      # Whole tasks in the real sandbox.
      - if: runner.os == 'macOS'
        run: cargo test --locked --test real -- --ignored sandbox_like_a_mac::the_logins sandbox_like_a_mac::only_claude
