# The official SDKs against `overbrim serve`.
ruff check --quiet .ci/scripts/sdks.py
ruff format --quiet --check .ci/scripts/sdks.py
mypy --strict .ci/scripts/sdks.py

exec {served}< <(exec "$OVERBRIM" serve --window 2000 2>"$SCRATCH/requests.log")
trap "kill $!" EXIT
read -r -u "$served" url
python .ci/scripts/sdks.py "$url" || { cat "$SCRATCH/requests.log"; exit 1; }
