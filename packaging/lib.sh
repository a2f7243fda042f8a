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

platform_of() { # BINARY
    case $(file --brief --dereference "$1") in
    ELF*) echo "linux-$(architecture_of "$1")" ;;
    Mach-O*x86_64*) echo darwin-amd64 ;;
    Mach-O*arm64*) echo darwin-arm64 ;;
    *) echo "$1 is a program neither for Linux nor for macOS" >&2 && return 1 ;;
    esac
}

# Run it from the top of the repository.
crate_version() { sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml; }
