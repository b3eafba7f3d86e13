# shellcheck shell=bash
# Counting the results of several test programs.

passed=() failed=() skipped=()

# tally LABEL PARSER COMMAND...
# Runs a test program and counts its results. The parser turns the program's output into lines of
# "passed NAME", "failed NAME" or "skipped NAME".
tally() {
  local label=$1 parser=$2 log status=0 outcome name results=0 failures=${#failed[@]}
  shift 2
  log=$(mktemp)
  "$@" 2>&1 | tee "$log" || status=$?
  while read -r outcome name; do
    results=$((results + 1))
    case $outcome in
      passed) passed+=("$label: $name") ;;
      failed) failed+=("$label: $name") ;;
      skipped) skipped+=("$label: $name") ;;
    esac
  done < <("$parser" <"$log")
  rm "$log"

  if ((status != 0 && ${#failed[@]} == failures)); then
    failed+=("$label: ended with status $status")
  elif ((results == 0)); then
    failed+=("$label: no test was run")
  fi
}

# A test's own line ends with its time, unlike those of the closing summary.
parse_googletest() {
  LC_ALL=C sed -nE 's/^\[ +OK \] ([^ ,]+).* \([0-9]+ ms\)$/passed \1/p
    s/^\[  FAILED  \] ([^ ,]+).* \([0-9]+ ms\)$/failed \1/p
    s/^\[  SKIPPED \] ([^ ,]+).* \([0-9]+ ms\)$/skipped \1/p'
}

# pg_regress has its own style up to PostgreSQL 15, and writes TAP from 16.
parse_pg_regress() {
  sed -nE 's/^test ([^ ]+) +\.\.\. ok .*/passed \1/p
    s/^test ([^ ]+) +\.\.\. FAILED .*/failed \1/p
    s/^ok [0-9]+ +- ([^ ]+) .*/passed \1/p
    s/^not ok [0-9]+ +- ([^ ]+) .*/failed \1/p
    s/^(skipped [^ ]+): (.*)/\1 (\2)/p'
}

# From the lines of pytest --verbose.
parse_pytest() {
  sed -nE 's/^test\/[a-z]+\/(.+) PASSED.*/passed \1/p
    s/^test\/[a-z]+\/(.+) (FAILED|ERROR).*/failed \1/p
    s/^test\/[a-z]+\/(.+) SKIPPED.*/skipped \1/p'
}

# Names what was skipped and what failed, prints the totals, and fails if a test did.
report_tally() {
  local name
  echo
  for name in "${skipped[@]}"; do echo "SKIPPED $name"; done
  for name in "${failed[@]}"; do echo "FAILED $name"; done
  echo "${#passed[@]} passed, ${#failed[@]} failed, ${#skipped[@]} skipped"
  ((${#failed[@]} == 0))
}
