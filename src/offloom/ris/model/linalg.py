"""The few products that the model needs, on matrices too small to repay a call to BLAS."""

import math

import numpy as np

from offloom.core.jit.kernel import kernel


@kernel(vectorised=True, internal=True)
def row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The complex matrix A Bᵀ, from the planes of A and B."""
    out = np.empty((len(left), len(right)), np.complex128)
    for i in range(len(left)):
        for j in range(len(right)):
            re = im = 0.0
            for m in range(left.shape[2]):
                re += left[i, 0, m] * right[j, 0, m] - left[i, 1, m] * right[j, 1, m]
                im += left[i, 0, m] * right[j, 1, m] + left[i, 1, m] * right[j, 0, m]
            out[i, j] = complex(re, im)
    return out


@kernel(vectorised=True, internal=True)
def weighted_gram(link: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """H diag(weight) Hᴴ, from the planes of H."""
    out = np.empty((len(link), len(link)), np.complex128)
    for i in range(len(link)):
        for j in range(i + 1):
            re = im = 0.0
            for m in range(len(weight)):
                re += weight[m] * (link[i, 0, m] * link[j, 0, m] + link[i, 1, m] * link[j, 1, m])
                im += weight[m] * (link[i, 1, m] * link[j, 0, m] - link[i, 0, m] * link[j, 1, m])
            out[j, i], out[i, j] = complex(re, -im), complex(re, im)
    return out


@kernel(vectorised=True, internal=True)
def column_forms(link: np.ndarray, form: np.ndarray) -> np.ndarray:
    """The diagonal of Hᴴ S H, from the planes of H and a Hermitian S."""
    out = np.zeros(link.shape[2])
    for i in range(len(link)):
        for j in range(i + 1):
            entry = form[i, j] * (1.0 if i == j else 2.0)
            for m in range(len(out)):
                re = link[i, 0, m] * link[j, 0, m] + link[i, 1, m] * link[j, 1, m]
                im = link[i, 1, m] * link[j, 0, m] - link[i, 0, m] * link[j, 1, m]
                out[m] += entry.real * re + entry.imag * im
    return out


@kernel(vectorised=True, internal=True)
def matched_beam(
    link: np.ndarray, direction: np.ndarray, to_surface: np.ndarray, out: np.ndarray
) -> None:
    """Write the planes of conj(g) ∘ Hᴴu, the pattern that best turns g towards u."""
    for m in range(out.shape[1]):
        out[0, m] = out[1, m] = 0.0
    for n in range(len(link)):
        u = direction[n]
        for m in range(out.shape[1]):
            re, im = link[n, 0, m], link[n, 1, m]
            out[0, m] += u.real * re + u.imag * im
            out[1, m] += u.imag * re - u.real * im
    for m in range(out.shape[1]):
        re, im, g_re, g_im = out[0, m], out[1, m], to_surface[0, m], to_surface[1, m]
        out[0, m], out[1, m] = re * g_re + im * g_im, im * g_re - re * g_im


@kernel(vectorised=True, internal=True)
def add_outer_products(total: np.ndarray, rows: np.ndarray, weight: np.ndarray) -> None:
    """Add Σ weight x xᴴ over the rows x to a Hermitian matrix."""
    for i in range(len(total)):
        for j in range(i + 1):
            entry = total[i, j]
            for k in range(len(rows)):
                term = rows[k, i] * rows[k, j].conjugate()
                entry += complex(weight[k] * term.real, weight[k] * term.imag)
            total[j, i], total[i, j] = entry.conjugate(), entry


@kernel(vectorised=True, internal=True)
def solve_hermitian(matrix: np.ndarray, rows: np.ndarray, floor: float) -> np.ndarray:
    """R⁻¹x for each row x, by Cholesky's method. R ⪰ floor I, and it is overwritten."""
    size = len(matrix)
    inverse = np.empty(size)
    for j in range(size):
        for i in range(j, size):
            entry = matrix[i, j]
            for n in range(j):
                entry -= matrix[i, n] * matrix[j, n].conjugate()
            if i == j:
                inverse[j] = 1.0 / math.sqrt(max(entry.real, floor))
            matrix[i, j] = entry * inverse[j]
    out = np.empty(rows.shape, np.complex128)
    # The rows are the inner loop: their chains of dependent sums then overlap.
    for i in range(size):
        for k in range(len(rows)):
            entry = rows[k, i]
            for n in range(i):
                entry -= matrix[i, n] * out[k, n]
            out[k, i] = entry * inverse[i]
    for i in range(size - 1, -1, -1):
        for k in range(len(rows)):
            entry = out[k, i]
            for n in range(i + 1, size):
                entry -= matrix[n, i].conjugate() * out[k, n]
            out[k, i] = entry * inverse[i]
    return out


@kernel(vectorised=True, internal=True)
def real_product(left: np.ndarray, right: np.ndarray, row: int) -> float:
    """Re(xᴴy), for one row of each of two complex matrices."""
    total = 0.0
    for n in range(left.shape[1]):
        total += left[row, n].real * right[row, n].real + left[row, n].imag * right[row, n].imag
    return total


@kernel(vectorised=True, internal=True)
def squared_norm(planes: np.ndarray) -> float:
    """The squared norm of one row of planes."""
    total = 0.0
    for m in range(planes.shape[1]):
        total += planes[0, m] ** 2 + planes[1, m] ** 2
    return total
