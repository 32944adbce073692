# shellcheck shell=bash
# Shared by examples/run, tests/run and .ci/run. Sourcing it does not change the working directory.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# What `meson compile -C build` needs.
# shellcheck disable=SC2034
build_packages=(g++ meson ninja-build pkg-config libxtensor-dev libxsimd-dev zlib1g-dev libcsv-dev libflatbuffers-dev libcli11-dev nlohmann-json3-dev
    libprotozero-dev libpcre2-dev libutf8proc-dev libjpeg-dev libspng-dev libexif-dev)
# shellcheck disable=SC2034
mpi_packages=(libopenmpi-dev openmpi-bin)
# shellcheck disable=SC2034
device_packages=(g++-aarch64-linux-gnu g++-arm-linux-gnueabihf gcc-arm-none-eabi libstdc++-arm-none-eabi-newlib qemu-system-arm
    qemu-user)

# The folders of mpi.h, for CPLUS_INCLUDE_PATH.
mpi_headers() { mpicxx --showme:incdirs | tr ' ' :; }

# install_packages PACKAGE...: installs those that are missing, and says which.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt here, so nothing is installed. Going on; the build needs the equivalents of: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
            missing+=("$package")
    done
    if ((${#missing[@]} == 0)); then
        echo "Already installed: $*"
        return
    fi
    echo "Installing: ${missing[*]}"
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "That needs root, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    "${as_root[@]}" apt-get update -qq || echo "Some package lists could not be updated; trying with the rest." >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# configure FOLDER [MESON_OPTION...]: sets up a build folder below the checkout, unless that has been done.
configure() {
    local folder=$root/$1
    shift
    [[ -f $folder/build.ninja ]] || meson setup "$@" "$folder" "$root"
}

# Tells the tests where the optional published cases are.
find_shared_folder() {
    if [[ -d $root/../shared ]]; then
        export INGRAIN_SHARED=$root/../shared
    fi
}
