"""A rover looks for the lane and for an obstacle in each picture, and steers between them."""

import numpy as np


def capture():
    picture = np.zeros((480, 640), np.uint8)
    picture[:, 200:] = 90
    picture[300:340, 420:460] = 255
    return picture


def _filtered(picture, response):
    across, down = np.fft.rfftfreq(picture.shape[1]), np.fft.fftfreq(picture.shape[0])[:, None]
    return np.fft.irfft2(np.fft.rfft2(picture) * response(across, down))


def edges(picture):
    """The column of the lane's edge."""
    slopes = _filtered(picture, lambda x, y: 1j * x * np.exp(-800 * (x**2 + y**2)))
    return int(slopes.sum(axis=0).argmax())


def blobs(picture):
    """The column of the brightest spot."""
    blurred = _filtered(picture, lambda x, y: np.exp(-3000 * (x**2 + y**2)))
    return int(blurred.max(axis=0).argmax())


def steer(lane, obstacle):
    return round((lane + obstacle) / 640 - 1, 2)


TASKS = {"capture": capture, "edges": edges, "blobs": blobs, "steer": steer}
