"""The result of a run, its JSON report and its HTML proof."""
