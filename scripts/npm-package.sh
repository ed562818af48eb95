#!/bin/sh
# Installs one pinned npm package under .cache/ and prints its folder.
# Usage: npm-package.sh NAME VERSION
set -eu
prefix="$(cd "$(dirname "$0")/.." && pwd)/.cache/npm/$1-$2"
if [ ! -e "$prefix/installed" ]; then
    npm install --prefix "$prefix" --no-package-lock --no-audit --no-fund --ignore-scripts \
        "$1@$2" >&2
    touch "$prefix/installed"
fi
echo "$prefix/node_modules/$1"
