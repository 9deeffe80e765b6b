import subprocess
import sys

SCRIPT = """
from offloom.core.jit.kernel import kernel

x = 1 + 2**-30
print(kernel(vectorised=True)(lambda x, y: x**2 - y)(x, x * x))
"""


def test_a_square_is_rounded_even_if_a_vectorised_kernel_is_the_first_to_compile():
    """Fused with the subtraction it leaves 2^-60, which it would not after any other kernel."""
    assert float(subprocess.check_output([sys.executable, "-c", SCRIPT])) == 0
