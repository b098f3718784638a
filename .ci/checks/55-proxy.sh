# The proxy with TLS and with a full disk. The namespaces give it its own ports, and a small tmpfs.
ruff check --quiet sim/benches/proxy.py .ci/scripts/llama.py
ruff format --quiet --check --line-length 100 sim/benches/proxy.py .ci/scripts/llama.py
mypy --strict sim/benches/proxy.py .ci/scripts/llama.py

cd "$SCRATCH"
unshare --map-root-user --net --mount --pid --fork bash -euo pipefail <<'END'
ip link set lo up
start() {
  exec {served}< <(exec "$OVERBRIM" "$@" 2>>log)
  read -r -u "$served" url
}
status() { curl --silent --noproxy '*' --output reply --write-out '%{http_code}' "$@"; }

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert \
  -subj /CN=upstream -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE 2>/dev/null
exec {tls}< <(exec openssl s_server -accept 127.0.0.1:8443 -www -key key -cert cert 2>/dev/null)
grep --quiet --max-count 1 ACCEPT <&"$tls"
start proxy --upstream https://127.0.0.1:8443/v1 --dir doubting
[ "$(status "$url/models")" = 502 ]
grep --quiet certificate reply
SSL_CERT_FILE=cert start proxy --upstream https://127.0.0.1:8443/v1 --dir state
[ "$(status "$url/models")" = 200 ]

mkdir small
mount -t tmpfs -o size=256k tmpfs small
start serve --window 2000
start proxy --upstream "$url" --dir small/state
seq 3000 | jq --raw-input --slurp '{model: "m", messages: [{role: "user", content: .},
  {role: "assistant", content: "Noted."}, {role: "user", content: "And?"}]}' >long.json
! cat /dev/zero >small/filler 2>/dev/null || exit 1
[ "$(status --json @long.json "$url/chat/completions")" = 400 ]
grep --quiet 'nothing was cut.*No space left' log
rm small/filler
[ "$(status --json @long.json "$url/chat/completions")" = 200 ]
"$OVERBRIM" export --dir small/state "$("$OVERBRIM" export --dir small/state | cut -d' ' -f1)" >whole.md
diff <(seq 3000) <(grep -x '[0-9]*[0-9]' whole.md)
END
