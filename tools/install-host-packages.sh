#!/bin/bash
# Installs the Debian packages that the sandbox needs, and any that it is given, where one is missing.
set -euo pipefail
mapfile -t packages < <(grep -v '^#' "$(dirname "$0")/../gpulab/sandbox/host-packages.txt")
packages+=("$@")

# Elsewhere, and without root, the sandbox itself says what is lacking.
type apt-get &>/dev/null && ((EUID == 0)) || exit 0
if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u) != installed ]]; then
  echo "Installing ${packages[*]}"
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install "${packages[@]}" >/dev/null
fi
