"""The `fontgen` command: parse, call the library, show progress, map errors to exit codes."""
