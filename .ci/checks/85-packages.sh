# Builds both packages, installs them outside the checkout with no registry, and runs their tests
# there. They take the dev profile and share target/, so the command is built once.
root=$PWD
export MATURIN_PEP517_ARGS="--profile dev" OVERBRIM_PROFILE=dev PYTHONDONTWRITEBYTECODE=1

(cd packages/python && ruff check --quiet && ruff format --check --quiet && mypy --strict .) &
typing=$!
# The wheel is built from the sdist, which shows that this has everything.
(cd packages/python && maturin sdist --out "$SCRATCH")
# Its files all bear one old date, so without --touch cargo would keep what an earlier run built.
mkdir "$SCRATCH/sdist"
tar --extract --touch --strip-components 1 --file "$SCRATCH"/*.tar.gz --directory "$SCRATCH/sdist"
(cd "$SCRATCH" && CARGO_TARGET_DIR=$root/target pip wheel --quiet --no-build-isolation --no-index ./sdist)
npm pack --silent --pack-destination "$SCRATCH" ./packages/node
version=$(cargo pkgid overbrim | sed 's/.*@//')

mkdir "$SCRATCH/python" "$SCRATCH/node"
cp -r packages/python/{examples,tests} "$SCRATCH/python"
cd "$SCRATCH/python"
python -m venv --without-pip venv
pip --python venv/bin/python install --quiet --no-index "../overbrim-$version"-*.whl
# pytest and the frameworks are borrowed from the tools.
site='import site; print(site.getsitepackages()[0])'
python -c "$site" >"$(venv/bin/python -c "$site")/tools.pth"
venv/bin/overbrim --version
venv/bin/python -m pytest --quiet tests &
testing=$!

cd "$SCRATCH/node"
ln -s "$TOOLS/node_modules" ..
cp -r "$root"/packages/node/{test,tsconfig.json} .
echo '{"type": "module"}' >package.json
npm install --silent --offline --no-audit --no-fund "../overbrim-$version.tgz"
node_modules/.bin/overbrim --version
node --test
# The tests, against the types as they were installed; then the source.
tsc
cp -r "$root/packages/node" ../source
tsc --project ../source
(cd ../source && oxlint --deny-warnings)

wait "$typing"
wait "$testing"
