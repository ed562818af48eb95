#!/bin/sh
# Installs Chromium unless one is found. Usage: install-browser.sh VENV_BIN
set -eu
python="${1:?give the bin folder of the virtual environment}/python"

found() {
    "$python" -c 'import sys, ledger_browser; sys.exit(ledger_browser.find_chromium() is None)'
}

found && exit 0

# Debian's package brings the libraries that Chromium needs. Ubuntu's is only a stub for a snap.
if [ "$(id -u)" = 0 ] && grep -qsx 'ID=debian' /etc/os-release; then
    echo "Installing Chromium with apt-get..." >&2
    export DEBIAN_FRONTEND=noninteractive
    { apt-get update -qq && apt-get install -qq -y --no-install-recommends chromium; } >/dev/null || true
    found && exit 0
fi

echo "Downloading Chromium with Playwright..." >&2
PLAYWRIGHT_DOWNLOAD_CONNECTION_TIMEOUT=5000 "$python" -m playwright install --no-shell chromium || true
found && exit 0

echo "error: Chromium could not be installed. Install it with your package manager, so that" \
    "'chromium' or 'google-chrome' is on PATH, and run make again." >&2
exit 1
