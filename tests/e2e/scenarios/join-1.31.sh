# shellcheck shell=bash
BINARIES=/opt/extra/kubernetes-1.31.4/bin
# shellcheck source=tests/e2e/node/join.sh
source /lab/node/join.sh
