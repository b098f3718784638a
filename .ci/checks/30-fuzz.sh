command -v cargo-fuzz >/dev/null || cargo install --locked --debug --root "$TOOLS" cargo-fuzz
cargo fmt --manifest-path fuzz/Cargo.toml --check
CARGO_TARGET_DIR=target cargo clippy --locked --manifest-path fuzz/Cargo.toml -- -D warnings

for target in $(basename -s .rs fuzz/fuzz_targets/*.rs); do
  case $target in
    conversation | proxy) runs=40 ;;
    transcript | kernel) runs=400 ;;
    *) runs=4000 ;;
  esac
  QUICK_BUILD=1 fuzz/run "$target" 30 -runs="$runs" -seed=1 -verbosity=0 -print_final_stats=1
done

# The commands of the scheduled workflow, briefly. A planted bug must be reported.
"$OVERBRIM" explore --seed 1 --cases 800 --shard 3/8 --time 60s --out "$SCRATCH/findings"
fuzz/canary "$OVERBRIM"

if command -v actionlint >/dev/null; then
  actionlint
else
  echo "skipped actionlint: it comes from conda-forge, and micromamba is not here"
fi
