# shellcheck shell=bash
# Running test suites with their output in logs, and counting what their own reports say.

REPORTS=$ROOT/build/reports

tallied=() # for each suite so far: its label, its report and its runner's status

# tally LABEL REPORT_OPTION COMMAND...
# Runs a suite, and prints its failures and one line. REPORT_OPTION, followed by a path, is what
# makes the command write JUnit XML.
tally() {
  local label=$1 stem=$REPORTS/${1// /-}${variant:-} status=0 start=$SECONDS
  require_packages "python3=$PYTHON"
  mkdir -p "$REPORTS"
  rm -f "$stem.xml"
  "${@:3}" "$2$stem.xml" &>"$stem.log" || status=$?
  tallied+=("$label" "$stem.xml" "$status")
  "$PYTHON" "$ROOT/scripts/lib/tally.py" suite "${tallied[@]: -3}"
  echo " in $((SECONDS - start)) s"
}

# Names what was skipped and what failed, prints the totals, and fails if a test did.
report_tally() {
  echo
  echo "Each suite's log and report are in ${REPORTS#"$ROOT"/}"
  "$PYTHON" "$ROOT/scripts/lib/tally.py" total "${tallied[@]}"
}
