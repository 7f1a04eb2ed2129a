"""The loops that run for each token and each pair of mails, in C. Installing mailflock compiles them."""

import ctypes
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

try:
    # A call takes microseconds. Giving up the interpreter for it could cost a wait of milliseconds.
    library = ctypes.PyDLL(str(files(__name__) / "libkernel.so"))
except OSError as error:
    raise ImportError(f"mailflock's kernel is not compiled: run `pip install .` again ({error})") from error


def floats(values: NDArray[np.float32], count: int) -> object:
    """An array as an argument. C trusts what it is given, so its kind and size are checked here."""
    if values.dtype != np.float32 or values.size != count:
        raise TypeError(f"the kernel needs {count} float32 values, not {values.size} of {values.dtype}")
    return ctypes.byref(ctypes.c_float.from_buffer(values.data)) if count else None
