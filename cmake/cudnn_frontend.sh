#!/bin/sh
# Puts the headers of cuDNN's front end into FOLDER/include, unless they are there. NVIDIA ships them in a Python package.
# usage: cudnn_frontend.sh FOLDER
set -eu

[ -e "$1/include/cudnn_frontend.h" ] && exit
echo "Installing cuDNN's front end with pip" >&2
python3 -m venv --clear "$1/python"
"$1/python/bin/pip" install --quiet --no-deps --target "$1" nvidia-cudnn-frontend==1.18.0 >&2
rm -rf "$1/python"
