name: Checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
          check-latest: true
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/micromamba/micromamba
          init-shell: none
      - name: Allow the namespaces that Wine and the assistants run in
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: PATH=$RUNNER_TEMP/micromamba:$PATH bash .ci/run

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
          check-latest: true
      - run: go test ./...
      - name: The main job, with Credential Manager
        if: runner.os == 'Windows'
        run: |
          go build -o "$PROGRAM" ./cmd/kontexted-mcp
          go test ./.ci/smoke -run TestMainJob -program "$PROGRAM" -system-keyring
        env:
          PROGRAM: ${{ runner.temp }}\kontexted-mcp.exe
