# Builds and tries the packages of every platform. A tag also gets a draft release. Nothing goes to npm or PyPI.
name: Release

on:
  push:
    tags: ["v*.*.*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  package:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # The Action and the licence notice find a release by the version in Cargo.toml.
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Install the oldest supported Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          echo "RUSTUP_TOOLCHAIN=$version" >>"$GITHUB_ENV"
      - run: scripts/package
      - name: Try the packages
        run: |
          scripts/setup run
          pipx install uv
          scripts/try-packages
      # The launcher and the source are the same everywhere, so one job gives them.
      - if: matrix.runner != 'ubuntu-24.04'
        run: rm target/package/retap-[0-9]*.tgz target/package/retap-*-source.tar.gz
      - uses: actions/upload-artifact@v7
        with:
          name: packages-${{ matrix.runner }}
          path: target/package
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: packages-*
          merge-multiple: true
          path: target/package
      - name: Write what the Action checks
        run: |
          scripts/action/install fingerprint >target/package/fingerprint.txt
          cd target/package
          sha256sum retap-* >SHA256SUMS
      - name: Draft the release
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." target/package/*
        env:
          GH_TOKEN: ${{ github.token }}
