"""The `Outline` type, tracing of scalar fields into outlines, and conversion to quadratics."""
