# shellcheck shell=bash
# What the scripts of this folder share.

hash_of() { sha256sum "$1" | cut -d' ' -f1; }

# Writes an archive that has no trace of who made it, or when.
steady_tar() { tar --create --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 --mode=u=rwX,go=rX "$@"; }

architecture_of() { # LINUX-BINARY
    case $(readelf --file-header "$1") in
    *X86-64*) echo amd64 ;;
    *AArch64*) echo arm64 ;;
    *) echo "$1 is neither for x86-64 nor for arm64" >&2 && return 1 ;;
    esac
}
