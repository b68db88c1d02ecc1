"""Advice is made quick here: three methods and the control, on a few twins that are not matched."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from causalmint.advising import findings, study, trials
from causalmint.methods.controls import correlation
from causalmint.methods.series.ensemble import ensemble
from causalmint.methods.series.granger import var_granger
from causalmint.methods.series.mean_rank import mean_rank
from causalmint.transfer.twins import make_twins


@pytest.fixture
def quick(monkeypatch):
    methods = {each.__name__: each for each in (ensemble, var_granger, mean_rank, correlation)}
    monkeypatch.setattr(study, "panel", lambda: methods)
    monkeypatch.setattr(study, "make_twins", partial(make_twins, rounds=0))
    monkeypatch.setattr(trials, "FEWEST_TWINS", 2)
    monkeypatch.setattr(trials, "MOST_TWINS", 4)
    monkeypatch.setattr(findings, "RESAMPLES", 2)
    return methods


@pytest.fixture
def chain():
    """In this table a causes b, b causes c, and d stands alone."""
    x = np.random.default_rng(0).normal(size=(400, 4))
    x[1:, 1] += 2 * x[:-1, 0]
    x[1:, 2] += x[:-1, 1]
    return pd.DataFrame(x, columns=list("abcd"))
