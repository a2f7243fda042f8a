name: Scheduled
on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  weekly:
    strategy:
      fail-fast: false
      matrix:
        step: [all, advisories]
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          # The second tier builds the last release.
          fetch-depth: 0
      - run: .ci/in-container ${{ matrix.step }}
