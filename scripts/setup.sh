# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts: the packages that pconv needs, installing them, and configuring.
#
# PACKAGE=COMMAND is also satisfied by a COMMAND that came from somewhere else.

# Where rustup puts rustc.
export PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin

build_packages=(
    gcc=cc libc6-dev meson=meson ninja-build=ninja pkg-config=pkg-config
    libarchive-dev libelf-dev libjansson-dev liblzma-dev libxxhash-dev libzstd-dev zlib1g-dev
)
feature_packages=(libdebuginfod-dev libdw-dev libiberty-dev)
flame_graph_packages=(libdevel-nytprof-perl=flamegraph.pl)
test_runner_packages=(libcriterion-dev python3-pytest)

# A test whose tool is missing is skipped, and says so.
test_packages=(
    binutils binutils-gold=ld.gold clang=clang curl=curl debuginfod dwz fish=fish g++ jq=jq
    linux-perf=perf libboost-context-dev lld=ld.lld llvm=llvm-symbolizer make mandoc mold=mold
    musl-tools=musl-gcc perl python3-jsonschema python3-pytest-xdist strace util-linux xz-utils zstd
)
lint_packages=(
    clang-format=clang-format clang-tidy=clang-tidy flake8=flake8 mypy=mypy nodejs=node npm=npm
    shellcheck=shellcheck
)
deb_packages=(build-essential debhelper)
full_test_packages=(
    abigail-tools afl++ bolt-16 ccache chromium=chromium chromium-driver=chromedriver git
    firefox-esr=firefox-esr
    default-jdk-headless=javac erlang-base=erl golang-go=go ocaml-nox=ocamlopt
    libc6-dbg libclang-rt-dev postgresql=pg_lsclusters rustc=rustc zsh=zsh
    cpio qemu-system-arm qemu-system-misc qemu-system-x86 systemd=systemd-analyze
    gcc-aarch64-linux-gnu gcc-s390x-linux-gnu libc6-dev-arm64-cross libc6-dev-s390x-cross
    gcc-i686-linux-gnu libc6-dev-i386-cross musl-dev
)

say() {
    printf '%s\n' "$*" >&2
}

missing_packages() {
    local entry
    for entry; do
        if [[ $entry == *=* ]] && command -v "${entry#*=}" >/dev/null; then continue; fi
        dpkg-query -W -f '${db:Status-Status}\n' "${entry%=*}" 2>/dev/null | grep -qx installed ||
            echo "${entry%=*}"
    done
}

apt_get() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@")
    if ((EUID == 0)); then
        "${command[@]}"
    elif command -v sudo >/dev/null; then
        sudo "${command[@]}"
    else
        return 1
    fi
}

# The name under which apt can install a package here, if there is one. Ubuntu has a perf for each
# kernel.
installable_name() {
    local name
    for name in "$1" "${1/linux-perf/linux-tools-$(uname -r)}"; do
        if [[ $(LC_ALL=C apt-cache policy "$name") =~ Candidate:\ [0-9] ]]; then
            echo "$name"
            return
        fi
    done
    say "This system does not offer $1; going on without it."
}

name_packages_elsewhere() {
    say "This system has no apt, so nothing is installed for you. Building needs:"
    say "  Fedora: gcc meson libarchive-devel elfutils-devel jansson-devel xxhash-devel" \
        "libzstd-devel xz-devel zlib-devel binutils-devel" \
        "elfutils-debuginfod-client-devel"
    say "  Arch:   base-devel meson libarchive libelf jansson xxhash xz zlib zstd debuginfod"
    say "By their Debian names, this command uses: ${*%=*}"
}

# Never fails: what is required stops the build later, with the build's own message.
install_packages() {
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        name_packages_elsewhere "$@"
        return
    fi
    local missing name offered=()
    mapfile -t missing < <(missing_packages "$@" | sort -u)
    ((${#missing[@]})) || return 0

    say "Installing ${missing[*]}"
    apt_get update || true
    mapfile -t offered < <(for name in "${missing[@]}"; do installable_name "$name"; done)
    if ((${#offered[@]})) && ! apt_get install -y --no-install-recommends "${offered[@]}"; then
        say "Could not install them. As root, run: apt-get install ${offered[*]}"
    fi
}

# configure FOLDER [OPTION...]. Done every time, in case libraries have come or gone.
configure() {
    local again=() log
    if [[ -e $1/build.ninja ]]; then again=(--reconfigure); fi
    log=$(meson setup "${again[@]}" "$@" 2>&1) || {
        say "$log"
        return 1
    }
}

# The page's linter and the browser tests' tools, at the versions in package-lock.json.
install_node_modules() {
    [[ node_modules/.package-lock.json -nt package-lock.json ]] ||
        npm ci --no-audit --no-fund --loglevel=error
}
