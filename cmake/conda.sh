#!/bin/sh
# Installs packages from conda-forge into a prefix of their own, unless it has them. Both CMake and ./dev call this,
# which is a shell script because ./dev may need it to install CMake.
# usage: conda.sh PREFIX PACKAGE...
set -eu

prefix=$1
shift
[ -e "$prefix/.complete" ] && exit
if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
  echo "Not installing $* from conda-forge: micromamba, mamba and conda are not on PATH" >&2
  exit 1
fi
echo "Installing $* from conda-forge" >&2
rm -rf "$prefix"
"$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
touch "$prefix/.complete"
