"""What this build contains, and the settings of the whole process."""

from poolkit import _native
from poolkit._arguments import integer, text


def set_num_threads(count: int) -> None:
    """Sets the most threads that a call may use. poolkit.torch follows PyTorch's setting."""
    _native.set_num_threads(integer("count", count, bits=32))


def get_num_threads() -> int:
    """What set_num_threads chose, or else OpenMP's default. Always 1 in a forked child."""
    return _native.get_num_threads()


def simd_targets() -> list[str]:
    """The SIMD targets that this build and this CPU share, best first. "none" is the reference."""
    return _native.simd_targets()


def simd_target() -> str:
    """The target in use: the best, unless POOLKIT_SIMD or set_simd_target names another."""
    return _native.simd_target()


def set_simd_target(name: str) -> None:
    """Chooses one of simd_targets(). Results do not depend on it."""
    _native.set_simd_target(text("name", name))


def has_cuda() -> bool:
    """Whether the CUDA kernels are built in. It does not look for a GPU."""
    return _native.has_cuda()
