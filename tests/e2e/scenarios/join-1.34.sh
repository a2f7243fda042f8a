# shellcheck shell=bash
BINARIES=/opt/kubernetes
# shellcheck source=tests/e2e/node/join.sh
source /lab/node/join.sh
