"""Plane geometry for compiled code. A point or a vector is a complex number, x + iy."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fontgen.jit import jit_helper

Points = NDArray[np.complex128]


def to_complex(coordinates: NDArray[Any]) -> Points:
    """Convert (x, y) `coordinates` of shape (N, 2) to complex points of shape (N,)."""
    return np.ascontiguousarray(coordinates, np.float64).view(np.complex128).ravel()


@jit_helper
def dot(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


@jit_helper
def cross(a: complex, b: complex) -> float:
    """Return the 2D cross product: positive when `b` points to the left of `a`, with y up."""
    return a.real * b.imag - a.imag * b.real


@jit_helper
def norm(vector: complex) -> float:
    return math.sqrt(vector.real * vector.real + vector.imag * vector.imag)


@jit_helper
def normalize(vector: complex) -> complex:
    """Return `vector` scaled to unit length. The zero vector stays zero."""
    return vector * (1 / (norm(vector) + 1e-300))


@jit_helper
def clamp(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


@jit_helper
def round_point(point: complex) -> complex:
    """Round both coordinates to integers, with ties toward positive infinity."""
    return complex(math.floor(point.real + 0.5), math.floor(point.imag + 0.5))


@jit_helper
def intersect_lines(a: complex, direction_a: complex, b: complex, direction_b: complex) -> complex:
    """Return the intersection of the lines through `a` and `b`; a distant point if parallel."""
    sine = cross(direction_a, direction_b)
    return a + direction_a * (cross(b - a, direction_b) / sine if abs(sine) > 1e-9 else 1e9)


@jit_helper
def evaluate_bezier(p0: complex, p1: complex, p2: complex, p3: complex, t: float) -> complex:
    """Return the point at parameter `t` on the cubic Bézier curve with these control points."""
    s = 1 - t
    a, b, c, d = s * s * s, 3 * s * s * t, 3 * s * t * t, t * t * t
    return complex(
        a * p0.real + b * p1.real + c * p2.real + d * p3.real,
        a * p0.imag + b * p1.imag + c * p2.imag + d * p3.imag,
    )


@jit_helper
def bezier_derivative(p0: complex, p1: complex, p2: complex, p3: complex, t: float) -> complex:
    """Return the derivative of `evaluate_bezier` with respect to `t`."""
    s = 1 - t
    return (p1 - p0) * (3 * s * s) + (p2 - p1) * (6 * s * t) + (p3 - p2) * (3 * t * t)


@jit_helper
def solve_linear_system(system: NDArray[np.float64]) -> None:
    """Solve a positive definite 4×4 system in place by Gauss-Jordan; the solution is column 4."""
    for pivot in range(4):
        scale = 1 / system[pivot, pivot]
        for column in range(5):
            system[pivot, column] *= scale
        for row in range(4):
            factor = system[row, pivot] if row != pivot else 0.0
            for column in range(5):
                system[row, column] -= factor * system[pivot, column]
