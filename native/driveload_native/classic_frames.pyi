import numpy as np
from numpy.typing import NDArray

def shortened(frames: NDArray[np.void]) -> NDArray[np.uint8] | None:
    """None if any frame is longer."""

def lengthened(packed: NDArray[np.uint8], kind: np.dtype[np.void]) -> NDArray[np.void]: ...
