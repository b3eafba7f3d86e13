# shellcheck shell=bash
# Python: the system's own with its packages for the tests, and pinned tools for the linter.

PYTHON=/usr/bin/python3

require_python_libraries() {
  local modules=/usr/lib/python3/dist-packages
  require_packages "python3=$PYTHON" "python3-psycopg2=$modules/psycopg2" \
    "python3-pytest=$modules/pytest" "python3-fastjsonschema=$modules/fastjsonschema"
}

# Installs ruff and mypy in the folder PYTHON_TOOLS, unless those very versions are there.
require_python_tools() {
  local venv=$ROOT/build/python-tools pins=$ROOT/scripts/lint-requirements.txt
  PYTHON_TOOLS=$venv/bin
  cmp --silent "$pins" "$venv/installed.txt" && return
  require_packages "python3-venv=/usr/share/doc/python3-venv"
  say "Installing ruff and mypy in ${venv#"$ROOT"/}"
  quietly "$PYTHON" -m venv --clear "$venv" &&
    quietly "$PYTHON_TOOLS/pip" install --requirement "$pins" &&
    cp "$pins" "$venv/installed.txt"
}
