"""A small collection of cause-effect pairs."""

import numpy as np

NUMBERS = [1, 2, 3, 5, 6, 7, 8, 9, 10]
DIRECTION = np.array([1, -1, 1, 1, -1, 1, 1, -1, 1])
WEIGHT = np.array([1, 0.5, 0.5, 1, 1, 0.25, 0.75, 1, 2])


def write_pairs(folder):
    """Pair 4 has two causes, and pair 5 a third column with NaN."""
    folder.mkdir()
    rng, meta = np.random.default_rng(0), ["0004 1 2 3 3 1"]
    np.savetxt(folder / "pair0004.txt", rng.random((20, 3)))
    for number, direction, weight in zip(NUMBERS, DIRECTION, WEIGHT, strict=True):
        x = rng.random(100 + number)
        pair = np.c_[x, x**3 + 0.02 * rng.random(len(x))][:, ::direction]
        np.savetxt(
            folder / f"pair{number:04}.txt", np.c_[pair, x * np.nan] if number == 5 else pair
        )
        meta.append(f"{number:04} {'1 1 2 2' if direction > 0 else '2 2 1 1'} {weight}")
    (folder / "pairmeta.txt").write_text("\r\n".join(meta))
