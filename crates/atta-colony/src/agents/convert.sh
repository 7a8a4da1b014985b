#!/bin/sh
# Turns a picture, a recording or a PDF into files that a model can read. It runs in the sandbox.
#
#   convert.sh KIND FORMAT FILE FOLDER MOST_PIXELS FRAMES PAGES
#
# FORMAT is ffmpeg's name for the file's format, so that no file can choose a format that opens other files.
# The results go into FOLDER. For a picture it prints the width and the height. Status 3 means that no converter is installed.
set -eu
kind=$1 format=$2 file=$3 most_pixels=$5 frames=$6 pages=$7
cd "$4"
# These are 2 GiB of memory, and 256 MiB or more for a file. macOS cannot limit memory.
# shellcheck disable=SC3045
ulimit -v 2097152 2>/dev/null || true
ulimit -f 524288
export MALLOC_ARENA_MAX=1 OMP_NUM_THREADS=1

have() { command -v "$1" >/dev/null; }

probe() {
    ffprobe -v error -threads 1 -max_pixels "$most_pixels" -f "$format" -select_streams v:0 -show_entries "$1" -of csv=p=0 "$file"
}

# frame NAME [OPTION...]: the result has at most 4 million pixels, and no side above 7000.
frame() {
    name=$1 factor='min(1,min(sqrt(4000000/(iw*ih)),7000/max(iw,ih)))'
    shift
    ffmpeg -nostdin -v error -threads 1 -filter_threads 1 -max_pixels "$most_pixels" "$@" -f "$format" -i "$file" \
        -frames:v 1 -vf "scale='max(1,iw*$factor)':'max(1,ih*$factor)'" -threads 1 -q:v 5 "$name"
}

picture() {
    if have ffmpeg; then
        frame picture.jpg -xerror -err_detect explode
        probe stream=width,height
    else
        magick=$(command -v magick || command -v convert) || exit 3
        "$magick" -regard-warnings -limit memory 600MiB -limit map 0 -limit disk 0 "${file}[0]" -print '%w,%h\n' \
            -auto-orient -resize '4000000@>' -resize '7000x7000>' -quality 80 picture.jpg
    fi
}

case $kind in
picture) picture ;;
heic)
    decoder=$(command -v heif-dec || command -v heif-convert) || exit 3
    mkdir whole
    "$decoder" "$file" whole/picture.jpg >/dev/null
    # A file with several pictures gives numbered ones.
    for file in whole/picture.jpg whole/picture-1.jpg; do [ -f "$file" ] && break; done
    format=jpeg_pipe
    if have ffmpeg || have magick || have convert; then picture >/dev/null; else mv "$file" picture.jpg; fi
    ;;
recording)
    have ffmpeg || exit 3
    # The last frame may come long before the stated end, and a browser's recording states none.
    length=$(probe packet=pts_time | LC_ALL=C sort -n | tail -n 1)
    for at in $(LC_ALL=C awk -v end="${length%%,*}" -v count="$frames" \
        'BEGIN { for (n = 0; n < count; n++) printf "%07.1f\n", int(10 * end * n / (count - 1)) / 10 }' | uniq); do
        frame "at-${at}s.jpg" -ss "$at"
    done
    ;;
pdf)
    have pdftotext || exit 3
    pdftotext -layout -enc UTF-8 -l 500 "$file" text.txt
    pdftoppm -jpeg -scale-to 1600 -l "$pages" "$file" page
    ;;
esac
