"""Writes TTF, OTF, WOFF2 and UFO fonts, and reads UFOs. No module here imports torch."""
