# shellcheck shell=sh
# Where the C library's sources are, for configure and cleanup, which run in the package's folder.
#
# In a checkout they are in the folder above. But R CMD build works on a copy of the package alone.
# It follows the links in src/core, and so brings them along. Windows, zip files and pak turn links
# into text files; there, bootstrap.R names the checkout in tools/checkout, and cleanup copies them.

holds_core() { [ -f "$1/include/gamnum.h" ]; }

# A tarball that is unpacked in a checkout has its own sources, and another name.
in_checkout() { [ "$(basename "$(pwd -P)")" = r ] && holds_core ..; }

# copy_core FROM TO. Files keep their dates, so that make compiles only what has changed.
copy_core() {
    rm -rf "$2"
    mkdir -p "$2"
    for folder in base cpu gpu include policy src; do
        cp -pRL "$1/$folder" "$2/"
    done
}
