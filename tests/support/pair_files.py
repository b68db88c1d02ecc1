"""This is a small collection of cause-effect pairs, with known directions and weights."""

import numpy as np

NUMBERS = [1, 2, 3, 5, 6, 7, 8, 9, 10]
DIRECTION = np.array([1, -1, 1, 1, -1, 1, 1, -1, 1])
WEIGHT = np.array([1, 0.5, 0.5, 1, 1, 0.25, 0.75, 1, 2])


def write_pairs(folder):
    """Write the collection. Pair 4 has two causes, and pair 5 has a third column of NaN."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    meta = ["0004 1 2 3 3 1"]
    np.savetxt(folder / "pair0004.txt", rng.random((20, 3)))
    for number, direction, weight in zip(NUMBERS, DIRECTION, WEIGHT, strict=True):
        cause = rng.random(100 + number)
        effect = cause**3 + 0.02 * rng.random(len(cause))
        columns = [cause, effect] if direction > 0 else [effect, cause]
        if number == 5:
            columns.append(np.full(len(cause), np.nan))
        np.savetxt(folder / f"pair{number:04}.txt", np.column_stack(columns))
        meta.append(f"{number:04} {'1 1 2 2' if direction > 0 else '2 2 1 1'} {weight}")
    (folder / "pairmeta.txt").write_text("\r\n".join(meta))
