"""Complex arithmetic for the links' compiled loops, which rounds alike in every process.

Numba compiles its own complex product once for a process, with the fast-math flags of whichever function needs it
first. An entry's loops could then change the link's last digits, which training would amplify.
"""

import numpy as np
from numba import njit


@njit(inline="always")
def times(first: np.complex64, second: np.complex64) -> complex:
    """The complex product."""
    return complex(
        first.real * second.real - first.imag * second.imag, first.real * second.imag + first.imag * second.real
    )


@njit(inline="always")
def scaled(value: np.complex64, factor: np.float32) -> complex:
    """The product of a complex and a real number."""
    return complex(value.real * factor, value.imag * factor)
