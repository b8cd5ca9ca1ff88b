"""Rasterization of outlines with Skia, and conversion of coverage to signed distance fields."""
