"""`causalmint ablate` tries these variants of a model, each a few changes to the block `model`."""

from itertools import product
from typing import get_args

from causalmint.generators.causaltime.params import Backbone, ModelParams, Sharing
from causalmint.generators.interface import Variants


def variants(model: ModelParams, design: bool) -> Variants:
    """Return the ablations, or with `design` the nine networks.

    Where there are many tasks, the first stands for them.
    """
    chosen = _designs(model) if design else _ablations(model)
    if model.tasks > 1:
        for changes in chosen.values():
            changes["graph"] = model.graph.model_copy(update={"tasks": 1})
    return chosen


def _designs(model: ModelParams) -> Variants:
    """Return every pairing of a backbone with a kind of sharing that the model allows."""
    designs: Variants = {}
    for backbone, sharing in product(get_args(Backbone), get_args(Sharing)):
        network = model.network.model_copy(update={"backbone": backbone, "sharing": sharing})
        if network.can_read_by_lag or not model.by_lag:
            designs[f"{backbone}, {sharing} shared"] = {"network": network}
    return designs


def _ablations(model: ModelParams) -> Variants:
    """Return the paper's four ablations, and ours."""
    ablations: Variants = {"as in params.yaml": {}}
    if model.adaptation:
        ablations["fitted alone"] = {"adaptation": None}
    ablations["Gaussian noise"] = {"noise_shape": "gaussian"}
    ablations["no noise"] = {"noise_shape": "none"}
    if model.mode == "residual":
        ablations["fitted without the residual term"] = {"mode": "direct"}
        ablations["generated without the residual term"] = {"mode": "masked"}
    training = model.training.model_copy(update={"scheduled_sampling": 0.0})
    ablations["no scheduled sampling"] = {"training": training}
    ablations["no critic"] = _without_critic(model)
    ablations["no marks"] = {"marks": False}
    return ablations


def _without_critic(model: ModelParams) -> dict[str, object]:
    """Return the changes that leave no update against a critic, and the same bias correction."""
    no_updates = {"updates": 0}
    only_choice = model.refinement.model_copy(update={**no_updates, "alternatives": []})
    changes: dict[str, object] = {"refinement": only_choice}
    if model.adaptation:
        refinement = model.adaptation.refinement.model_copy(update=no_updates)
        changes["adaptation"] = model.adaptation.model_copy(update={"refinement": refinement})
    return changes
