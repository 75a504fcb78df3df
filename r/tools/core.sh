# shellcheck shell=sh
# Where the C library's sources are, for configure and cleanup, which run in the package's folder.
#
# In a checkout they are in the folder above. But R CMD build works on a copy of the package alone.
# It follows the links in src/core, and so brings them along. Windows, zip files and pak turn links
# into text files; there, bootstrap.R names the checkout in tools/checkout, and cleanup copies them.

holds_core() { [ -f "$1/include/gamnum.h" ]; }

# A tarball that is unpacked in a checkout has its own sources, and another name.
in_checkout() { [ "$(basename "$(pwd -P)")" = r ] && holds_core ..; }

# copy_core FROM TO. A file keeps its date in TO if its content is the same, and is otherwise new.
# The source's own date could be older than an object that was compiled from an earlier copy.
copy_core() {
    rm -rf "$2.new"
    mkdir -p "$2.new"
    for folder in base cpu gpu include policy src; do
        cp -RL "$1/$folder" "$2.new/"
    done
    if holds_core "$2"; then
        (cd "$2" && find . -type f) | while IFS= read -r file; do
            ! cmp -s "$2/$file" "$2.new/$file" || touch -r "$2/$file" "$2.new/$file"
        done
    fi
    rm -rf "$2"
    mv "$2.new" "$2"
}
