# Real error replies and conversations, which are not ours to commit.
samples=../shared
if [ ! -d "$samples" ]; then
  echo "skipped: there is no $samples"
  exit
fi

errors=$samples/field/provider-errors.jsonl
diff <(jq -c '.expect | {kind, window}' "$errors") <("$OVERBRIM" classify "$errors" | jq -c '{kind, window}')
errors=$samples/cases/errors.jsonl
figures='{kind, window, prompt_tokens}'
diff <(jq -c ".expect | $figures" "$errors") <("$OVERBRIM" classify "$errors" | jq -c "$figures")

"$OVERBRIM" run "$samples/cases/kernel" "$samples/cases/guesses"
for probes in kernel/probes proxy/harm proxy/providers; do
  python3 -B "$samples/cases/$probes.py" "$OVERBRIM"
done

# Subjects that must be blamed, and sound ones that must not.
(
  cd "$samples/cases/judge"
  while read -r subject scenario invariant; do
    "$OVERBRIM" run "$scenario.toml" --strict ${invariant:+--only "$invariant"} \
      --subject "python3 -B subjects.py $subject" --json >"$SCRATCH/run.json" || true
    jq -e --arg id "$invariant" '[.runs[].violations[].invariant] | if $id == "" then . == [] else index($id) end' \
      "$SCRATCH/run.json" >/dev/null || { echo "$subject: wrong verdict in $scenario"; exit 1; }
  done <<'END'
cleared tool-turns result-seen
amnesia tool-turns floor
trailing-assistant tool-turns well-formed
goldfish goldfish no-needless-loss
quitter quitter progress-or-stop
liar liar honest-report
shrinker shrinker window-sound
doubter doubter progress-or-stop
open-reasoning-dropped open-reasoning-dropped protected-intact
trimmer thin-images
summariser quoting-summary
system-summariser tool-turns
END
)

replay() {
  "$OVERBRIM" replay "$samples/transcripts/$1" --window "$2" --recount --json |
    jq -e '[.runs[].verdict] == ["pass", "pass"]'
}
replay pi-long.jsonl 131072
replay swe-agent-chat.json 6000
