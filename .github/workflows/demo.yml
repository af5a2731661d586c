name: Demo

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  demo:
    strategy:
      fail-fast: false
      matrix:
        include:
          # Ubuntu lets an installed Chrome start its sandbox, and not the runner's unpacked Chromium.
          - { os: ubuntu-latest, chromium: google-chrome }
          - { os: macos-latest }
          - { os: windows-latest }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    env:
      TABTRAIL_CHROMIUM: ${{ matrix.chromium }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 22
          cache: npm
      - run: npm ci
      - run: node dist/cli/main.js demo --log-dir demo-log
      - name: Run it again in the same folder
        run: node dist/cli/main.js demo --log-dir demo-log
      - run: node dist/cli/main.js verify demo-log
