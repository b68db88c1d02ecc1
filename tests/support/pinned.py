"""Tiny sealed releases of each kind, which every later version must read.

`python tests/support/pinned.py` adds those that the current format version lacks.
It never replaces one.
"""

import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np

import causalmint
import patients
from causalmint.io.documents import write_json, write_yaml
from causalmint.release.history import seal_of
from causalmint.schema.base import FORMAT_VERSION
from measured import PLANT, write_plant
from pair_files import write_pairs
from systems import MODELS, indices
from workspaces import REPOSITORY, Workspace, command, seal, toy_params, toy_table

RELEASES = REPOSITORY / "tests" / "releases"
CARD = {
    "title": "A tiny dataset",
    "purpose": "To pin a format.",
    "maintainer": None,
    "origin": {
        "description": "Simulated values.",
        "collection": "They come from causalmint's tests.",
        "credit": "causalmint",
        "url": None,
        "licence": "MIT",
        "people": False,
    },
    "uses": ["Testing."],
    "limits": ["It is too small for anything else."],
}


def entry(kind, source=None, model=None, **sample):
    return {"kind": kind, "source": source or {}, "model": model or {}, "sample": sample}


def series(mode, noise, model, **sample):
    toy = toy_params(mode, noise)
    toy["source"]["drop"] = ["e", "f"]
    return entry("causaltime", toy["source"], toy["model"] | model, count=5, length=8, **sample)


def system(name, source=None, **model):
    return entry("dynamics", source, MODELS[name] | model, count=3, length=40)


def network(backbone, **keys):
    return {"network": {"backbone": backbone, "hidden": 4, **keys}}


SUITE = {"graph": {"method": "random", "tasks": 3, "density": 0.3}}
BY_LAG = {
    "graph": SUITE["graph"] | {"diversity": 0.5},
    "edge_lags": 2,
    "same_step": 0.5,
    "drivers": 1,
    "regimes": {"count": 2},
    "clocks": {"day": 24},
    "adaptation": {"updates": 20, "refinement": {"updates": 2, "settling": 1}},
}
# An audit computes these again, so their random numbers and their rounding are part of the format.
CONDITIONS = [
    *({"gaps": 0.3, "gap_pattern": pattern} for pattern in ("random", "runs", "value")),
    {"subsample": 2, "levels": 4, "length": 8, "hide": 1, "average": 2, "noise": 0.5},
]
FLOWS = ["Chua", "SprottMore", "Thomas", "GlycolyticOscillation"]  # abs, sign, exp, sin and 1/x
FEW = {"systems": ["Lorenz", "Duffing"], "noise": [0.05]}
NETWORKS = FEW | {"delay": [2], "drivers": ["periodic", "linear"], "standardised": [True]}
# The order in which a formula's terms are compiled is part of the format, so these have many kinds.
DETERMINISTIC = {
    "equations": {
        "x": "sigma * (y - x)",
        "y": "x * (rho - z) - y",
        "z": "x*y - beta*z",
        "u": "5 * tanh(x / 10) - u^3 / (1 + u^2) + sqrt(1 + y^2) * cos(phase) + 2^sin(z) - 1",
        "phase": "2 * pi",
    },
    "parameters": {"sigma": 10, "rho": 28, "beta": "8/3"},
    "noise": [0.0, 0.05],
    "hidden": ["phase"],
    "angles": ["phase"],
}
STOCHASTIC = {
    "equations": {"well": "well - well^3", "x": "v", "v": "well - x - v / 2", "y": "relu(x) - y"},
    "diffusion": {"well": 0.7, "v": 0.3, "y": 0.2},
}
OSCILLATORS = {
    "nodes": 4,
    "parents": [1, 2],
    "graphs": 3,
    "systems": ["Lorenz", "Duffing", "Lorenz96"],
    "noise": [0.05],
}
RINGS = {"variables": 6, "forcing": [8.0], "interval": 0.02, "noise": [0.0, 0.05], "graphs": 1}
DRIFT = {"clocks": {"day": 24, "drift": 900}, "harmonics": {"day": 2, "drift": 3}}
ONE_EDGE = {"method": "deepshap", "density": 0.5}
CHOICE = {
    "graph": ONE_EDGE,
    "refinement": {
        "updates": 6,
        "learning_rate": 1.0,
        "settling": 0,
        "alternatives": [{"updates": 0, "settling": 0}],
    },
}
# A folder's name begins with its kind.
CATALOGUES = {
    "causaltime": {
        "residual": series("residual", "independent", network("lstm", layers=2)),
        "direct": series(
            "direct",
            "shared",
            {"clocks": {"day": 24}, "transforms": {"b": "standard"}},
            measured={"noise": 0.1},
        ),
        "suite": series(
            "direct", "shared", SUITE | network("transformer", sharing="decoder"), counterfactual={}
        ),
        "masked": series(
            "masked", "independent", {"noise_shape": "gaussian"} | network("mlp", sharing="encoder")
        ),
        "people": entry(
            "causaltime",
            {"files": [{"path": "ward"}]},
            toy_params("direct", "shared")["model"] | network("mlp"),
            count=5,
            length=8,
            measured={},
        ),
    },
    "causaltime_suite": {
        "switching": entry(
            "causaltime",
            toy_params("direct", "independent")["source"] | {"drop": ["f"]},
            toy_params("direct", "independent")["model"] | SUITE | network("mlp") | BY_LAG,
            count=2,
            length=24,
            counterfactual={},
            measured={"noise": 0.1},
            conditions=CONDITIONS,
        ),
    },
    # It has long windows, and follows an earlier version.
    "causaltime_later": {
        "long": entry(
            "causaltime",
            {"files": [{"path": "long.csv"}], "time": "time", "drop": ["c", "d", "e", "f"]},
            toy_params("direct", "independent")["model"] | network("mlp") | {"graph": ONE_EDGE},
            count=100,
            length=32,
        ),
    },
    "causaltime_drift": {
        name: series("direct", "shared", network("mlp") | DRIFT | model)
        for name, model in {"every_lag": {}, "same_step": {"same_step": 0.5}}.items()
    },
    # The source is long enough to be judged, and the first refinement leaves it far from real.
    "causaltime_chosen": {
        "chosen": entry(
            "causaltime",
            {"files": [{"path": "long.csv"}], "time": "time", "drop": ["c", "d", "e", "f"]},
            toy_params("direct", "independent")["model"] | network("mlp") | CHOICE,
            count=5,
            length=8,
        ),
    },
    "dynamics": {
        "flows": system("flows", systems=FLOWS, noise=[0.0, 0.05]),
        "hidden": system("hidden", **FEW),
        "networks": system("networks", **NETWORKS),
        "forced": system("networks", **NETWORKS, coupling="forced", confounding=[False]),
        "climate": system("climate", {"indices": {"path": "indices.nc"}}, decoupled=[["IOB"]]),
        "maooam": entry(
            "dynamics", {}, {"family": "maooam", "spin_up": 10_000}, count=3, length=40
        ),
    },
    "dynamics_formulas": {
        name: entry("dynamics", model={"family": "formulas", **model}, count=3, length=40)
        for name, model in {"deterministic": DETERMINISTIC, "stochastic": STOCHASTIC}.items()
    },
    "dynamics_rings": {
        name: entry("dynamics", model={"family": name, **model}, count=3, length=40)
        for name, model in {"oscillators": OSCILLATORS, "lorenz96": RINGS}.items()
    },
    "dynamics_tuned": {
        "copies": system(
            "hidden", systems=["Lorenz", "Rossler"], noise=[0.05], independent_copies=True
        ),
        "networks": system("networks", **NETWORKS),
    },
    # An audit draws the subgraphs again, so those draws are part of the format.
    "observed": {"plant": entry("observed", PLANT, sizes=[3, 4], count=2)},
    "pairs": {"couples": entry("pairs", {"folder": {"path": "pairs"}})},
    # Its chunks are files such as c.0.0, with no folders.
    "pairs_flat": {"couples": entry("pairs", {"folder": {"path": "pairs"}})},
    "acre": {
        **{
            name: entry("acre", model={"regime": name}, count=10)
            for name in ("comp", "sys", "hard")
        },
        "images": entry("acre", model={"regime": "iid"}, count=1, render=True, samples_per_pixel=4),
    },
    "acre_small": {"pixels": entry("acre", model={"regime": "hard"}, count=1, render="small")},
}


def guessed(data):
    """The scores of a fixed guess that is partly right."""
    (truth,) = {"graph", "direction", "label"} & data.keys()
    right = data[truth].values.astype(int)
    guess = np.where(np.arange(right.size).reshape(right.shape) % 5 < 2, right**0, right)
    with warnings.catch_warnings(action="ignore"):
        return {metric: each.value for metric, each in causalmint.score(data, guess).items()}


def pin(catalogue, folder, scratch):
    """The private key is thrown away."""
    workspace = Workspace.create(scratch)
    table = toy_table()  # with a count, and a variable that rests on its bound as rain does
    table.assign(c=table["c"].round(), d=table["d"].clip(0)).to_csv(
        scratch / "toy.csv", index=False
    )
    toy_table(4000).to_csv(scratch / "long.csv", index=False)
    if folder.name.endswith("_later"):
        earlier = seal_of(RELEASES / "1/pairs").model_dump()
        (scratch / "release").mkdir()
        write_yaml(scratch / "release/0.0.1.dvc", {"meta": earlier})
    write_pairs(scratch / "pairs")
    write_plant(scratch)
    patients.write_files(patients.simulate(20, steps=30), scratch / "ward")
    indices().to_netcdf(scratch / "indices.nc")
    for name in catalogue:
        write_yaml(scratch / f"datacards/{name}.yaml", CARD)
    workspace.set("datasets", catalogue)
    workspace.set("release.datasets", list(catalogue))
    workspace.build()
    command("keygen", scratch / "key")
    shutil.copytree(seal(workspace.candidate, scratch / "key"), folder)
    shutil.copy(scratch / "key.pub", folder.with_suffix(".pub"))
    scores = {name: guessed(causalmint.load(folder, name)) for name in catalogue}
    write_json(folder.with_suffix(".scores.json"), scores)


if __name__ == "__main__":
    for title, catalogue in CATALOGUES.items():
        if not (folder := RELEASES / str(FORMAT_VERSION) / title).exists():
            with tempfile.TemporaryDirectory() as scratch:
                pin(catalogue, folder, Path(scratch))
