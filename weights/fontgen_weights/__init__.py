"""The default model and the bundled source fonts, all under the SIL Open Font License."""

from pathlib import Path

LICENCE_PATH = Path(__file__).with_name("OFL.txt")
MODEL_DIRECTORY = Path(__file__).with_name("model")
SOURCES_DIRECTORY = Path(__file__).with_name("sources")
INDEX_PATH = SOURCES_DIRECTORY / "index.safetensors"
