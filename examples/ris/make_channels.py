"""Write channels.npz: five draws for 4 users, 3 antennas and 16 cells, with the draws last."""

from pathlib import Path

import numpy as np

import offloom

sizes = {"users": 4, "antennas": 3, "cells": 16}
draws = [offloom.generate("ris", seed=seed, **sizes).arrays.channels() for seed in range(5)]
d, g, h = (np.stack(each, axis=-1).astype(np.complex64) for each in zip(*draws, strict=True))
np.savez(Path(__file__).with_name("channels.npz"), Hd=d, Hr=g, G=h)
