"""The generator of the HF-Font paper."""
