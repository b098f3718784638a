# Both ways to install work outside the checkout. They share target/, so dependencies are built once.
root=$PWD

# Our crates are left unoptimised, which saves more in the build than it costs in the run.
install_and_run() {
  local home=$SCRATCH/$1
  shift
  cargo install --quiet --locked --debug --root "$home" --target-dir "$root/target" \
    --config=profile.dev.package.overbrim{,-core,-kernel,-proxy,-wire}.opt-level=0 "$@"
  mkdir "$home/empty"
  cd "$home/empty"
  [ "$("$home/bin/overbrim" run --list | wc -l)" -eq "$(find "$root/scenarios" -name '*.toml' | wc -l)" ]
  "$home/bin/overbrim" run cap export >/dev/null
  "$home/bin/overbrim" adapter python | cmp - "$root/sim/adapters/minimal.py"
  # A preset is read before its scenarios, so this complaint shows that it is built in.
  ("$home/bin/overbrim" agent langchain absent.toml 2>&1 || true) | grep -q '^error: absent.toml'
  [ -z "$(ls -A)" ]
  cd "$root"
}

# Cargo would take what it built from an earlier commit's checkout for this one's.
cargo clean --quiet --package=overbrim{,-core,-kernel,-proxy,-wire}
install_and_run from-git --git "file://$root" --rev "$(git rev-parse HEAD)" overbrim

# The install below is what verifies the packages.
cargo package --quiet --workspace --locked --allow-dirty --no-verify
crates=$SCRATCH/crates
version=$(cargo pkgid overbrim | sed 's/.*@//')
mkdir "$crates"
for crate in overbrim-kernel overbrim-wire overbrim-proxy overbrim-core overbrim; do
  tar --extract --touch --file "target/package/$crate-$version.crate" --directory "$crates"
  cmp LICENSE "$crates/$crate-$version/LICENSE"
done
# A workspace around them stands in for the registry, and keeps our profiles and locked versions.
cp Cargo.lock "$crates"
cat >"$crates/Cargo.toml" <<EOF
workspace = { members = ["overbrim-*"], resolver = "3" }
patch.crates-io.overbrim-core.path = "overbrim-core-$version"
patch.crates-io.overbrim-kernel.path = "overbrim-kernel-$version"
patch.crates-io.overbrim-proxy.path = "overbrim-proxy-$version"
patch.crates-io.overbrim-wire.path = "overbrim-wire-$version"
$(sed -n '/^\[profile/,$p' Cargo.toml)
EOF
install_and_run from-crates --path "$crates/overbrim-$version"
