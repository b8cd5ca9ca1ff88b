"""Download the faces of the held-out families, on which the manual's scores are measured.

    python train/recipe/fetch_held_out.py runs/fonts runs/held-out

runs/fonts is the download cache of build_corpus.py, which lists the requirements.
"""

import shutil
import sys
from pathlib import Path

from build_corpus import HELD_OUT_FAMILIES, fetch_font, read_face_entries

if __name__ == "__main__":
    cache_directory, output_directory = map(Path, sys.argv[1:])
    output_directory.mkdir(parents=True, exist_ok=True)
    for entry in read_face_entries():
        if entry["family"] in HELD_OUT_FAMILIES:
            for name, pattern in entry["files"].items():
                font_path = fetch_font(name, entry["package"], pattern, cache_directory)
                shutil.copy(font_path, output_directory / f"{name}.ttf")
