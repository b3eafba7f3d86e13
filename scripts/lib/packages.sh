# shellcheck shell=bash
# Installing what is missing.

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "there is no sudo here; have root run: $*"
  fi
}

# Refreshes apt's lists, once in a run.
apt_update() {
  [[ -n ${apt_updated:-} ]] || as_root apt-get update -qq >&2
  apt_updated=1
}

# require_packages PACKAGE[=PROOF]...
# Installs each Debian package whose proof, a command or an absolute path, is absent. Without one,
# the proof is the command of the package's name. A library's proof is one of its headers, since a
# program such as pg_config also comes with other packages.
require_packages() {
  local entry proof missing=()
  for entry; do
    proof=${entry#*=}
    [[ $proof == /* && -e $proof ]] || command -v "$proof" >/dev/null || missing+=("${entry%%=*}")
  done
  ((${#missing[@]})) || return 0

  command -v apt-get >/dev/null ||
    die "install this system's equivalents of these Debian packages: ${missing[*]}"
  say "Installing with apt-get: ${missing[*]}"
  apt_update
  quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# install_from_conda_forge TITLE PACKAGE=VERSION PREFIX [OTHER_WAY]
# OTHER_WAY is offered to a user who lacks micromamba.
install_from_conda_forge() {
  local title=$1 package=$2 prefix=$3 other_way=${4:-}
  command -v micromamba >/dev/null ||
    die "$title comes from conda-forge: install micromamba" \
      "(https://mamba.readthedocs.io)${other_way:+, or $other_way}"
  say "Installing $title from conda-forge in ${prefix#"$ROOT"/}"
  rm -rf "$prefix"
  quietly micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge \
    "$package" || {
    rm -rf "$prefix"
    die "could not install $title"
  }
}

require_build_tools() { require_packages g++ make cmake ninja-build=ninja; }

require_test_libraries() {
  require_packages libgtest-dev=/usr/include/gtest/gtest.h libgmock-dev=/usr/include/gmock/gmock.h \
    nlohmann-json3-dev=/usr/include/nlohmann/json.hpp ccache
}
