# A tag vVERSION makes a draft release with binaries for Linux and macOS. Started by hand, it does all but publish.
name: release
on:
  push:
    tags: ['v[0-9]*']
  workflow_dispatch:
permissions:
  contents: read
env:
  RUSTUP_TOOLCHAIN: '1.95'
jobs:
  check-macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target x86_64-apple-darwin
      - run: cargo check --locked --all-targets --all-features --target aarch64-apple-darwin --target x86_64-apple-darwin
  build:
    needs: check-macos
    strategy:
      matrix:
        include:
          # A program starts only with a glibc as new as the one that it was built with. This is RHEL 9's.
          - {runner: ubuntu-24.04, container: 'almalinux:9', target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-24.04-arm, container: 'almalinux:9', target: aarch64-unknown-linux-gnu}
          - {runner: macos-15-intel, container: '', target: x86_64-apple-darwin}
          - {runner: macos-15, container: '', target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - if: matrix.container
        run: |
          dnf install -y binutils diffutils findutils gcc git-core gzip procps-ng tar
          curl --proto '=https' -fsS https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked
      - run: cargo build --locked --profile dist --features kubernetes
      - env:
          TARGET: ${{ matrix.target }}
        run: |
          test "$GITHUB_REF_TYPE" != tag || test "$(target/dist/trellis --version)" = "trellis ${GITHUB_REF_NAME#v}"
          .ci/pack target/dist/trellis "$TARGET"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: '*.tar.gz'
  start:
    needs: build
    strategy:
      matrix:
        container: ['debian:12', 'redhat/ubi9']
    runs-on: ubuntu-24.04
    container: ${{ matrix.container }}
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: x86_64-unknown-linux-gnu
      - run: tar -xzf ./*.tar.gz --strip-components 1 && ./trellis --version
  publish:
    needs: start
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sed -i "s|TRELLIS_RELEASES:-}|TRELLIS_RELEASES:-$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases}|" install.sh
          sha256sum -- *.tar.gz install.sh >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes ./*.tar.gz install.sh SHA256SUMS
