# A tag makes a release. The work is done by the scripts in packaging/; see docs/releasing.md.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  build:
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, script: build-static }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, script: build-static }
          - { target: x86_64-apple-darwin, runner: macos-15, script: build-workstation }
          - { target: aarch64-apple-darwin, runner: macos-15, script: build-workstation }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      SCRIPT: ${{ matrix.script }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: packaging/release-notes "$GITHUB_REF_NAME"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      # The link needs more memory than a private repository's runner has.
      - if: runner.os == 'Linux'
        run: sudo sh -c 'fallocate -l 8G /mnt/link.swap && chmod 600 /mnt/link.swap && mkswap /mnt/link.swap && swapon /mnt/link.swap'
      - run: cargo install --locked cargo-auditable@0.7.7
      - run: cp "$("packaging/$SCRIPT" "$TARGET")" "$TARGET"
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: ${{ matrix.target }}
          path: ${{ matrix.target }}
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
      id-token: write
      attestations: write
    env:
      REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
      MAINTAINER: ${{ github.repository_owner }} <${{ github.repository_owner }}@users.noreply.github.com>
      # The workflow's token goes to GitHub's own registry, and to no other.
      REGISTRY: ghcr.io
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          path: binaries
          merge-multiple: true
      - run: sudo apt-get update && sudo apt-get install -y rpm qemu-user-static skopeo
      - run: packaging/assemble dist binaries/*
      - run: |
          skopeo login --username "$GITHUB_ACTOR" --password-stdin --authfile "$HOME/.docker/config.json" "$REGISTRY" <<<"$GH_TOKEN"
          helm registry login --username "$GITHUB_ACTOR" --password-stdin "$REGISTRY" <<<"$GH_TOKEN"
        env:
          GH_TOKEN: ${{ github.token }}
      - id: image
        run: |
          digest=$(packaging/publish dist "$REGISTRY/$GITHUB_REPOSITORY")
          printf 'name=%s\ndigest=%s\n' "$REGISTRY/${GITHUB_REPOSITORY,,}" "$digest" >>"$GITHUB_OUTPUT"
      # Most plans have no attestations for a private repository.
      - if: ${{ !github.event.repository.private }}
        uses: actions/attest-build-provenance@977bb373ede98d70efdf65b84cb5f73e068dcc2a # v3.0.0
        with:
          subject-path: dist/*
      - if: ${{ !github.event.repository.private }}
        uses: actions/attest-build-provenance@977bb373ede98d70efdf65b84cb5f73e068dcc2a # v3.0.0
        with:
          subject-name: ${{ steps.image.outputs.name }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
      # This comes last, so that nobody finds a release whose image is missing.
      - run: packaging/release-notes "$GITHUB_REF_NAME" | gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes-file -
        env:
          GH_TOKEN: ${{ github.token }}
