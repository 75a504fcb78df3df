#!/bin/sh
# usage: gencode.sh NVCC [CAPABILITIES]
# Prints nvcc's flags for native code at each compute capability, and for PTX that later cards can
# compile. By default those are Turing to Blackwell, as far as this nvcc knows them.
set -eu
archs=${2-}
if [ -z "$archs" ]; then
    archs=$("$1" --list-gpu-code | sed -En 's/^sm_(75|80|90|100|120)$/\1/p')
fi
ptx=0
for arch in $archs; do
    printf ' -gencode=arch=compute_%s,code=sm_%s' "$arch" "$arch"
    ptx=$((arch > ptx ? arch : ptx))
done
# No kernel uses more than 9.0 has, and PTX for 12.0 would leave out 11.0.
ptx=$((ptx > 90 ? 90 : ptx))
echo " -gencode=arch=compute_$ptx,code=compute_$ptx"
