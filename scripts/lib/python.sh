# shellcheck shell=bash
# Python: the system's own with its packages for the tests, and pinned tools for the linter.

PYTHON=/usr/bin/python3

require_python_libraries() {
  local modules=/usr/lib/python3/dist-packages
  require_packages "python3=$PYTHON" "python3-psycopg2=$modules/psycopg2" \
    "python3-pytest=$modules/pytest" "python3-fastjsonschema=$modules/fastjsonschema" \
    "python3-pytest-xdist=$modules/xdist"
}

# require_venv FOLDER REQUIREMENTS_FILE
# Makes a virtual environment, unless one with those very versions is there.
require_venv() {
  local venv=$1 pins=$2
  cmp --silent "$pins" "$venv/installed.txt" && return
  require_packages "python3-venv=/usr/share/doc/python3-venv"
  say "Installing ${pins#"$ROOT"/} in ${venv#"$ROOT"/}"
  quietly "$PYTHON" -m venv --clear "$venv" &&
    quietly "$venv/bin/pip" install --requirement "$pins" &&
    cp "$pins" "$venv/installed.txt"
}

# Installs ruff and mypy in the folder PYTHON_TOOLS.
require_python_tools() {
  PYTHON_TOOLS=$ROOT/build/python-tools/bin
  require_venv "${PYTHON_TOOLS%/bin}" "$ROOT/scripts/lint-requirements.txt"
}
