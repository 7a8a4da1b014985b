# A tag vVERSION publishes the archives, the image and the chart.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  archives:
    strategy:
      matrix:
        # The older Ubuntu's programs run on the image's Debian 12.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - name: Compare the tag with the version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: make dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist/*.tar.gz
          if-no-files-found: error

  publish:
    needs: archives
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - uses: docker/setup-qemu-action@v3
      - uses: azure/setup-helm@v4
      - name: Sign in to the registry
        run: |
          echo "$GH_TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          echo "$GH_TOKEN" | helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
      - name: Publish the image, with the archives' programs
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          for pair in amd64:x86_64 arm64:aarch64; do
            arch=${pair%:*}
            mkdir "$RUNNER_TEMP/$arch"
            tar -xzf dist/*-"${pair#*:}"-unknown-linux-gnu.tar.gz -C "$RUNNER_TEMP/$arch" --strip-components 1
            docker build --platform "linux/$arch" --build-context "program=$RUNNER_TEMP/$arch" --tag "$image-$arch" .
            docker run --rm --platform "linux/$arch" "$image-$arch" --version
            docker push "$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Publish the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          sh scripts/chart.sh "ghcr.io/${GITHUB_REPOSITORY,,}:$version" "$version" dist \
            "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/v$version/docs/runbook.md"
          helm push "dist/atta-$version.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
      - name: Publish the release
        working-directory: dist
        run: |
          sha256sum atta-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes ./*
