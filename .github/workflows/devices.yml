# Runs the conformance suite and the acceptance tests on GitHub's Android emulator and iOS simulator.
name: Devices

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  RETAP_HOME: ${{ github.workspace }}/target/retap-home
  CARGO_INCREMENTAL: 0

jobs:
  android:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        api-level: [28, 35]
    steps:
      - uses: actions/checkout@v5
      - name: Build
        run: |
          scripts/setup build
          cargo build --workspace --locked
          cargo test --workspace --locked --test android-device --no-run
      - name: Let the emulator use KVM
        run: |
          echo 'KERNEL=="kvm", GROUP="kvm", MODE="0666", OPTIONS+="static_node=kvm"' | sudo tee /etc/udev/rules.d/99-kvm.rules
          sudo udevadm control --reload-rules
          sudo udevadm trigger --name-match=kvm
      # The emulator lives only as long as this step.
      - uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: ${{ matrix.api-level }}
          target: google_apis
          arch: x86_64
          profile: pixel_2
          script: scripts/test-android
      - if: failure()
        uses: actions/upload-artifact@v6
        with:
          name: android-${{ matrix.api-level }}-runs
          path: target/retap-home/**/*.retap

  ios:
    runs-on: macos-15
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v5
      - name: Boot an iPhone
        run: |
          udid=$(xcrun simctl list -j devices available |
            jq -er '[.devices[][] | select(.name | startswith("iPhone"))] | last | .udid')
          xcrun simctl bootstatus "$udid" -b
      - run: scripts/test-ios
      - if: failure()
        uses: actions/upload-artifact@v6
        with:
          name: ios-runs
          path: target/retap-home/**/*.retap
