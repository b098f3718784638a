# Real agents, and the namespaces that they run in.
ruff check --quiet sim/presets
ruff format --quiet --check sim/presets
mypy --strict sim/presets

# `finds PRESET [SCENARIO...]` must break an invariant, and give the diagnosis on stdin.
finds() {
  local status=0
  "$OVERBRIM" agent "$@" --json >"$SCRATCH/report.json" </dev/null || status=$?
  [ "$status" -eq 1 ]
  diff - <(jq -r '.runs[] | [.scenario, .verdict, .diagnosis[].kind] | join(" ")' "$SCRATCH/report.json")
}

finds pi <<'END'
agent/cjk-turns fail stuck
agent/paste fail stuck
agent/tool-burst fail prompt-summarised recovered
agent/tool-loop fail prompt-summarised recovered
agent/wrong-window pass recovered
END

finds langchain agent/tool-loop <<'END'
agent/tool-loop fail prompt-dropped fact-lost
END

# An agent that lists its network interfaces, leaves its process group, and hangs. Its child holds
# a lock for as long as it lives.
cat >"$SCRATCH/hangs.toml" <<'END'
version = 1
command = ["sh", "-c", '''
  cd "$0"
  awk -F: 'NR > 2 { print $1 }' /proc/net/dev | xargs >interfaces
  setsid flock lock sh -c 'echo >started; sleep 100'
''', "{{preset_dir}}"]
END
mkdir "$SCRATCH/tmp"
mkfifo "$SCRATCH/started"
TMPDIR=$SCRATCH/tmp "$OVERBRIM" agent "$SCRATCH/hangs.toml" &
timeout 30 cat "$SCRATCH/started"
kill -INT $!
wait $! || [ $? -eq 130 ]
diff <(echo lo) "$SCRATCH/interfaces"
flock --nonblock "$SCRATCH/lock" true
rmdir "$SCRATCH/tmp"
