name: search

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  explore:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --release --locked
      - run: fuzz/canary target/release/overbrim
      # Each night has a new seed, which its shards share and its log shows.
      - run: >-
          target/release/overbrim explore --seed ${{ github.run_number }} --cases 4000000
          --shard ${{ matrix.shard }}/8 --time 40m --out findings
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: findings-${{ matrix.shard }}
          path: findings

  # False alarms: sound subjects, with and without harmless changes, on many more cases.
  judge:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: cargo test --release --locked --lib search::tests::judge::sound_subjects -- --ignored
        env:
          PROPTEST_CASES: 500

  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [conversation, proxy, kernel, scenario, transcript, error_reply, state]
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked cargo-fuzz
      - uses: actions/cache/restore@v4
        with:
          path: fuzz/grown/${{ matrix.target }}
          key: corpus-${{ matrix.target }}-${{ github.run_id }}
          restore-keys: corpus-${{ matrix.target }}-
      - run: fuzz/run ${{ matrix.target }} 2400
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: fuzz/grown/${{ matrix.target }}
          key: corpus-${{ matrix.target }}-${{ github.run_id }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: crashes-${{ matrix.target }}
          path: fuzz/artifacts
