"""These functions are what a worker's process executes. A method travels there as bytes.

Every process imports this module, so it imports little itself.
"""

import sys
import traceback
from functools import cache, lru_cache

import cloudpickle

from causalmint.errors import CausalmintError
from causalmint.evaluation.cache import code_digest
from causalmint.evaluation.evaluator import MethodInput, Run, call_with_offered, crashed, run_method
from causalmint.evaluation.method import Function
from causalmint.evaluation.settings import Description, describe, functions_of

_print_exc_once = cache(traceback.print_exc)  # Later calls do nothing.
_unpickled_predictor = lru_cache(maxsize=1)(cloudpickle.loads)


def load(method: bytes) -> tuple[Description, list[str]] | str:
    """Return a method's description and its digest at each point of its grid, or else why not."""
    try:
        functions = _functions(method)
        return describe(functions), [code_digest(function) for function in functions]
    except CausalmintError as error:
        return str(error)
    except (Exception, SystemExit) as error:
        return f"{type(error).__name__}: {error}"


def warm_up(method: bytes | None = None, read: object = None) -> None:
    """Import a method. To receive `read` has already imported what reads its output."""
    if method:
        _functions(method)
    if xarray := sys.modules.get("xarray"):
        xarray.DataArray([0]).sum()  # At its first array it imports Dask and sparse, for a second.


def run_setting(method: bytes, point: int, given: MethodInput, seed: int) -> Run:
    """Run a method at one point of its grid."""
    return run_method(_functions(method)[point], given, seed, _print_first_traceback)


def train(method: bytes, point: int, training: object, seed: int) -> bytes | Run:
    """Train a learnt method, and return the function that it gives, or else the crashed run."""
    try:
        predictor = call_with_offered(_functions(method)[point], training, {"seed": seed})
        if not callable(predictor):
            raise CausalmintError("A method that takes `training` should return a function of x.")
        return bytes(cloudpickle.dumps(predictor))
    except (Exception, SystemExit) as error:
        _print_first_traceback()
        return crashed(error, seconds=0)


def run_predictor(predictor: bytes, given: MethodInput, seed: int) -> Run:
    """Run what `train` returned."""
    return run_method(_unpickled_predictor(predictor), given, seed, _print_first_traceback)


def _print_first_traceback() -> None:
    """Show where a method first failed, unless causalmint refused its input and has said why."""
    if not isinstance(sys.exception(), CausalmintError):
        _print_exc_once()


@cache
def _functions(method: bytes) -> list[Function]:
    return functions_of(cloudpickle.loads(method))
