# A GitHub Actions workflow for a foundry's repository: copy it to .github/workflows/fonts.yml.
# It expects jobs.toml at the repository root, with outputs in dist/. Set the repository variable
# FONTGEN to the pip requirement: a wheel's path, or git+https://…@COMMIT.
name: Fonts

on:
  push:
  pull_request:

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        env:
          FONTGEN: ${{ vars.FONTGEN }}
        run: |
          sudo apt-get update && sudo apt-get install -y libegl1 libgl1
          pip install torch --index-url https://download.pytorch.org/whl/cpu
          pip install "$FONTGEN" opentype-sanitizer
      - name: Build and check
        # A job with `strict = true` exits with code 3 if any of its glyphs is suspect.
        run: SOURCE_DATE_EPOCH=$(git log -1 --format=%ct) fontgen batch jobs.toml
      - name: Sanitize
        run: find dist -name '*.ttf' -o -name '*.otf' -o -name '*.woff2' | xargs -d '\n' -n 1 python -m ots
      - name: Upload the fonts, proofs and reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: fonts
          path: dist

  publish:
    if: startsWith(github.ref, 'refs/tags/')
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: fonts
          path: dist
      - name: Zip the directories
        # A release asset must be a file, but a UFO or a --pictures output is a directory.
        working-directory: dist
        run: |
          for path in *; do
            if [ -d "$path" ]; then python3 -m zipfile -c "./$path.zip" "./$path" && rm -r "./$path"; fi
          done
      - name: Release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --notes "" dist/*
