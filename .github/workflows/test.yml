# Each job is a script that runs the same way on a developer's machine.

name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.command }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      image: debian:12 # its wal2json is what the differential tests compare with
      options: --init # reaps the servers that tests kill
    strategy:
      fail-fast: false
      matrix:
        command:
          - scripts/test --pg 13
          - scripts/test --pg 14
          - scripts/test --pg 15
          - scripts/test --pg 16
          - scripts/test --pg 17
          - scripts/test --pg 18
          - scripts/test --kafka
          - scripts/test --sanitize --quick
          - scripts/test --assertions --quick
          - scripts/demo
          - scripts/lint
    steps:
      - name: Install git
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git
          git config --system safe.directory '*'
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the tests build the released commit
      - name: Install micromamba, for actionlint and the majors that Debian lacks
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: ${{ matrix.command }}
      - name: The comparisons with Debian's wal2json and with our release were not skipped
        if: matrix.command == 'scripts/test --pg 15'
        run: ls build/pg15/wal2json_oracle.so build/pg15/wal2json_release.so
