"""The generator of the MX-Font++ paper."""
