name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  checks:
    uses: ./.github/workflows/checks.yml

  release:
    needs: checks
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
    env:
      # A step's condition cannot read a secret.
      HAS_NPM_TOKEN: ${{ secrets.NPM_TOKEN != '' }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
          check-latest: true
          cache: false # a release is built from its sources alone
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - name: Publish the archives, and the cask and the manifest where their tokens are set
        uses: goreleaser/goreleaser-action@v6
        with:
          version: v2.11.2 # as in .ci/tools.sh
          args: release --clean
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
          HOMEBREW_TAP_TOKEN: ${{ secrets.HOMEBREW_TAP_TOKEN }}
          SCOOP_BUCKET_TOKEN: ${{ secrets.SCOOP_BUCKET_TOKEN }}
      - run: node npm/build.mjs dist
      - name: Publish to npm
        if: env.HAS_NPM_TOKEN == 'true'
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "\${NPM_TOKEN}" # which npm expands as it reads it
          npm/publish dist
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
