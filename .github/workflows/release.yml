# Builds the wheels, the sdist and the npm packages. A tag publishes them, to each registry whose token
# (PYPI_TOKEN, NPM_TOKEN) is among the repository's secrets.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, platform: linux-x64 }
          - { runner: ubuntu-24.04-arm, platform: linux-arm64 }
          - { runner: macos-15-intel, platform: darwin-x64 }
          - { runner: macos-15, platform: darwin-arm64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          working-directory: packages/python
          manylinux: "2_28"
      - name: Try the wheel, and take its command for npm
        run: |
          python -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --no-index packages/python/dist/*.whl
          "$RUNNER_TEMP/venv/bin/python" -m overbrim run outage
          mkdir -p "commands/${{ matrix.platform }}"
          cp "$RUNNER_TEMP/venv/bin/overbrim" "commands/${{ matrix.platform }}"
      - uses: actions/upload-artifact@v4
        with:
          name: python-${{ matrix.platform }}
          path: packages/python/dist
      - uses: actions/upload-artifact@v4
        with:
          name: command-${{ matrix.platform }}
          path: commands

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
          working-directory: packages/python
      - name: Install it outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          python3 -m venv venv
          venv/bin/pip install "$GITHUB_WORKSPACE"/packages/python/dist/*.tar.gz
          venv/bin/python -m overbrim run outage
      - uses: actions/upload-artifact@v4
        with:
          name: python-sdist
          path: packages/python/dist

  npm:
    needs: wheels
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: { pattern: command-*, path: commands, merge-multiple: true }
      - run: |
          node packages/node/scripts/split.js commands
          mkdir tarballs
          npm pack --pack-destination tarballs ./commands/* ./packages/node
      - uses: actions/upload-artifact@v4
        with: { name: npm, path: tarballs }

  publish:
    needs: [npm, sdist]
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    env:
      HAS_PYPI_TOKEN: ${{ secrets.PYPI_TOKEN != '' }}
      HAS_NPM_TOKEN: ${{ secrets.NPM_TOKEN != '' }}
    steps:
      - uses: actions/download-artifact@v4
        with: { pattern: python-*, path: dist, merge-multiple: true }
      - uses: actions/download-artifact@v4
        with: { name: npm, path: tarballs }
      - name: The tag names the version of both packages
        run: ls "tarballs/overbrim-${GITHUB_REF_NAME#v}.tgz" "dist/overbrim-${GITHUB_REF_NAME#v}"-*
      - if: env.HAS_PYPI_TOKEN == 'true'
        uses: pypa/gh-action-pypi-publish@release/v1
        with:
          password: ${{ secrets.PYPI_TOKEN }}
      # The platforms first, since the main package depends on them.
      - if: env.HAS_NPM_TOKEN == 'true'
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          npm config set "$(npm config get registry | cut -d: -f2-):_authToken" "$NPM_TOKEN"
          for tarball in ./tarballs/overbrim-[a-z]* ./tarballs/overbrim-[0-9]*; do
            npm publish "$tarball"
          done
