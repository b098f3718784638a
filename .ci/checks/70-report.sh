# The HTML report: its types, and its behaviour in a real browser.
tsc --noEmit --allowJs --checkJs --strict --target es2023 --module nodenext sim/src/report/html/page/*.mjs
NODE_PATH="$TOOLS/node_modules" node .ci/scripts/report.cjs "$OVERBRIM" "$SCRATCH"
