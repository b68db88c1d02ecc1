"""Compare the measured systems of a release with reference tables, to the last bit."""

import json
import sys
from pathlib import Path

import click
import numpy as np
import pandas as pd

import causalmint
from causalmint.tasks.graph.ragged import tables_of


def pairs(mask, names):
    return {(names[cause], names[effect]) for cause, effect in np.argwhere(mask) if cause != effect}


def differences(data, folder, about):
    """Return what differs between a dataset's named set and the reference in `folder`."""
    if folder.name not in data["name"].values:
        return ["it is missing"]
    task = data.isel(task=data["name"].values.tolist().index(folder.name))
    (table,) = tables_of(task)
    series = pd.read_csv(folder / "series.csv.gz")
    episodes = [series]
    if "episode" in series:
        episodes = [rows for _, rows in series.groupby("episode", sort=False)]
    names = [name for name in series if name not in ("time", "episode")]
    values = [rows[names].to_numpy(float) for rows in episodes]
    start = data["start"].values[data["episode_recording"].values == task["recording"].item()][0]
    first_time = series["time"].iloc[0]
    unknown = {(one, other) for one, other in about.get("unknown_pairs", [])}
    are_equal = {
        "names": table.variables == names,
        "lengths": list(map(len, table.episodes)) == list(map(len, values)),
        "values": np.array_equal(np.vstack(table.episodes), np.vstack(values), equal_nan=True),
        "step": table.step_seconds == pd.Timedelta(about["step"]).total_seconds(),
        "start": start == (pd.Timestamp(first_time).isoformat() if start else first_time or ""),
        "edges": pairs(table.graph, table.variables)
        == set(pd.read_csv(folder / "edges.csv").itertuples(index=False, name=None)),
        "open pairs": pairs(~table.known, table.variables)
        == unknown | {(other, one) for one, other in unknown},
        "system": task["system"].item() == about["system"] and not table.is_subgraph,
    }
    return [what for what, is_equal in are_equal.items() if not is_equal]


@click.command()
@click.argument("release")
@click.argument("reference", type=click.Path(exists=True, file_okay=False))
def main(release, reference):
    """Compare each named set of RELEASE with its folder in REFERENCE, and fail if any differs.

    That folder holds series.csv.gz, edges.csv and about.json.
    """
    folders = sorted(path.parent for path in Path(reference).glob("*/about.json"))
    equal = 0
    for folder in folders:
        about = json.loads((folder / "about.json").read_text())
        found = differences(causalmint.load(release, f"real_{about['system']}"), folder, about)
        print(f"{folder.name:24} {'differs: ' + ', '.join(found) if found else 'equal'}")
        equal += not found
    print(f"{equal} of {len(folders)} sets are equal.")
    sys.exit(0 if folders and equal == len(folders) else 1)


if __name__ == "__main__":
    main()
