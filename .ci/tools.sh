# shellcheck shell=bash
# Shared by the scripts in this folder: Go's settings, and installers for what the
# checks need beyond Go, git and Node. Each installs only what is missing.

tools=$HOME/.cache/kontexted-ci
PATH=$tools/bin:$PATH:/usr/sbin

# As in a release, so that tests, linters and releases share compiled packages.
export CGO_ENABLED=0
GOFLAGS="$(go env GOFLAGS) -trimpath"
export GOFLAGS

# build_program FILE builds with the tags of a release.
build_program() { go build -tags urfave_cli_no_docs -o "$1" ./cmd/kontexted-mcp; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# apt_install PROGRAM:PACKAGE...
apt_install() {
  local need missing=()
  for need; do
    command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
  done
  ((${#missing[@]})) || return 0
  as_root apt-get -o Acquire::Retries=3 update -q
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -o Acquire::Retries=3 -o DPkg::Lock::Timeout=300 \
    install -qy --no-install-recommends "${missing[@]}"
}

# conda_install PROGRAM=VERSION... puts programs from conda-forge on the PATH.
conda_install() {
  local pin prefix
  command -v micromamba >/dev/null || { echo "Install micromamba, which fetches $*." >&2; return 1; }
  mkdir -p "$tools/bin"
  for pin; do
    prefix=$tools/${pin/=/-}
    if [[ ! -e $prefix/installed ]]; then
      rm -rf "$prefix"
      micromamba create -qy -p "$prefix" --override-channels -c conda-forge "$pin"
      touch "$prefix/installed"
    fi
    ln -sf "$prefix/bin/${pin%=*}" "$tools/bin/"
  done
}

install_keyring() { apt_install gnome-keyring-daemon:gnome-keyring dbus-daemon:dbus; }

install_linters() { conda_install golangci-lint=2.12.2 actionlint=1.7.12 shellcheck=0.11.0; }

install_packagers() {
  conda_install goreleaser=2.11.2 bun=1.3.11
  ln -sf bun "$tools/bin/bunx"
}

install_qemu() { apt_install qemu-aarch64:qemu-user; }

# Go's programs need Wine 10, which is newer than Debian 12's or Ubuntu 24.04's.
# So Debian 13's is unpacked, with its libraries, into a folder of its own.
wine_root=$tools/wine-trixie

install_wine() {
  [[ ! -d $wine_root ]] || return 0
  apt_install mmdebstrap:mmdebstrap
  [[ -e /usr/share/keyrings/debian-archive-keyring.gpg ]] || apt_install debian-archive-keyring:debian-archive-keyring
  local mirror # this machine's own; where it has none, mmdebstrap chooses
  # shellcheck disable=SC2016 # apt expands it
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  mkdir -p "$tools"
  as_root rm -rf "$wine_root.new"
  # libc-bin has the locale that file names beyond ASCII need.
  as_root mmdebstrap --variant=extract --include=wine64,libc-bin --aptopt='Acquire::Retries "3"' \
    trixie "$wine_root.new" ${mirror:+"$mirror"}
  mv "$wine_root.new" "$wine_root"
}
