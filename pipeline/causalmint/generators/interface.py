"""`Generator` defines a kind of dataset, and installed packages offer theirs by entry point.

Reading params.yaml imports this module and each generator's parameters, so neither imports anything
that is slow to load.
"""

import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial, reduce
from importlib.metadata import EntryPoint, entry_points
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from causalmint.errors import CausalmintError
from causalmint.io.documents import parse
from causalmint.schema.base import Document, Stored
from causalmint.schema.layout import MODEL
from causalmint.schema.params import DatasetParams, Params
from causalmint.schema.sources import File
from causalmint.schema.stores import Sampling, TimeSteps

if TYPE_CHECKING:
    import xarray as xr

    from causalmint.io.stores import Model

ENTRY_POINTS = "causalmint.generators"

NEEDS_SOURCE = "These need the source data."
SAID_BY_PEOPLE = "These are what people say."
OTHER_LIBRARIES = "These do not come out as stated, and were made with other versions of libraries."
ROUNDING = "These do not come out as stated, but rounding on other hardware could explain that."

MODEL_JSON = f"{MODEL}/model.json"
MODEL_WEIGHTS = f"{MODEL}/weights.safetensors"

Variants = dict[str, dict[str, object]]
"""These are variants of a model by title, each as changes to the keys of the block `model`."""


@dataclass(frozen=True)
class Unchecked:
    """Something that a release claims, and that an audit could not check."""

    file: str
    field: str
    """An array, an attribute or a dotted path of keys. It is empty for the whole file."""
    reason: str
    aspect: str = ""
    """Where the field is checked in other ways, what about it is not."""


@dataclass
class Verdict:
    """What a check found to be wrong, and what it could not tell."""

    faults: list[str] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)


@dataclass(frozen=True)
class Claims:
    """What a dataset's store must say, given its recipe and its model.

    The wording of `assumptions` is part of the format, so a new wording must depend on the
    model's format version. That of `method` is free to change.
    """

    assumptions: list[str]
    method: str
    sampling: Sampling | None
    coordinates: dict[str, tuple[str, list[Any]]] = field(default_factory=dict)
    """The axis and labels of `split` and of each coordinate that the generator adds, by name."""
    step_seconds: float | None = None
    """It is not compared if `verdict` lists it as unchecked."""
    time_steps: TimeSteps | None = None
    verdict: Verdict = field(default_factory=Verdict)
    """The result of the generator's own checks. Files are named from the dataset's folder."""


def unknown_weights(names: set[str]) -> list[str]:
    """Return a fault for each of these arrays, which the model file holds and no model reads."""
    return [
        f'{MODEL_WEIGHTS} holds "{name}", which is no part of a model.' for name in sorted(names)
    ]


# On disk, for each float32 value. Noisy values barely compress: zstd leaves 3.3 to 3.7 bytes.
STORED_BYTES = 3.2
# In memory, for each value that `assess` replays at once. It compares them in float64.
REPLAY_BYTES = 32


@dataclass(frozen=True)
class Footprint:
    """These are a build's sizes in bytes. Each errs low, so that what fits is not refused."""

    request: str
    """What was asked for, in words that follow "asks for"."""
    store: float
    parquet: float
    memory: float
    """The peak of `generate` or `assess`, whichever is higher."""
    less_disk: str
    """The parameters to lower for a smaller store."""
    less_memory: str
    """The parameters to lower for a smaller peak."""


@dataclass(frozen=True)
class Generated:
    """A dataset on its way to a store."""

    coordinates: "xr.Dataset"
    """The store's coordinates, with any arrays that are written whole."""
    sampling: Sampling | None
    method: str
    assumptions: list[str]
    count: int = 0
    """The number of parts in which the other arrays are made."""
    make: "Callable[[range], Iterator[xr.Dataset]]" = lambda _: iter(())
    """`make(numbers)` yields those parts, each labelled with the tasks or samples that it holds.

    A part's bits must not depend on which others were made, since they can be made anywhere. The
    first holds every array. One named `hidden` is for replay, and is kept apart from the store.
    """

    time_steps: TimeSteps | None = None
    """For differential equations, the time between stored steps in their own units."""

    def parts(self) -> "Iterator[xr.Dataset]":
        """Yield all the parts, in order."""
        return self.make(range(self.count))


@dataclass(frozen=True)
class Deferred:
    """This stands for a function, which is imported when it is first called."""

    address: str
    """Its address, as `module:function`."""

    def __call__(self, *arguments: Any) -> Any:
        """Import the function, and call it."""
        return pkgutil.resolve_name(self.address)(*arguments)


def no_source(source: Document, locate: object) -> "xr.Dataset":
    """Read nothing, for a generator that needs no real data."""
    import xarray as xr

    return xr.Dataset(attrs={"step_seconds": None})


def no_fitting(params: Document, real: "xr.Dataset", device: str) -> "Model":
    """Return a model that consists of its parameters alone."""
    from causalmint.io.stores import Model

    return Model({"params": params.model_dump(mode="json")}, {})


@dataclass(frozen=True, kw_only=True)
class Generator:
    """A generator is a kind of dataset: its parameters, and a function for each stage.

    A package offers one under the entry point group `causalmint.generators`. The entry point's name
    is the `kind` of an entry in params.yaml.
    """

    task_type: str
    """The name of its type of task, which says what arrays it makes and how they are certified."""
    params: type[DatasetParams]
    """Its entry in params.yaml."""
    model_document: type[Stored]
    """What model.json holds."""
    ingest: "Callable[[Any, Callable[[File], Path]], xr.Dataset]" = no_source
    """`ingest(source, locate)` reads the real data. `locate` gives the path of a checked file."""
    fit: "Callable[[Any, xr.Dataset, str], Model]" = no_fitting
    """`fit(params, real, device)` returns the model, from the entry's block `model`."""
    generate: "Callable[[Any, Model, xr.Dataset, str], Generated]"
    """`generate(params, model, real, device)` makes the arrays, from the block `sample`."""
    mechanism: "Callable[[Model, str, int], Any] | None" = None
    """`mechanism(model, device, task)` returns what the certificate intervenes on."""
    claims: "Callable[[Any, Model, xr.Dataset, bool], Claims] | None" = None
    """`claims(entry, model, store, same_numpy)` tells an audit what a store must say.

    `same_numpy` says whether `fit` ran with a numpy that shuffles as the installed one does.
    Without this function, an audit lists more as unchecked.
    """
    redraw: "Callable[[Any, Model, xr.Dataset], Verdict] | None" = None
    """`redraw(entry, model, store)` checks random draws that the certificate takes as given."""
    footprint: Callable[[Any, int], Footprint] | None = None
    """`footprint(entry, variables)` gives the sizes by which too large a request is refused."""
    variants: Callable[[Any, bool], Variants] | None = None
    """`variants(params, design)` gives what `causalmint ablate` tries, from the block `model`.

    With `design` these are other architectures, and otherwise each leaves one part out.
    """
    libraries: tuple[str, ...] = ()
    """The packages that it computes with, whose versions the stages record."""
    uses_torch: bool = True
    """If not, its `device` is always `cpu`, and its stages save the time to import torch."""

    def mechanisms(self, model: "Model", device: str) -> Callable[[int], Any] | None:
        """Return a function that gives each task's mechanism, if the generator has any."""
        if self.mechanism is None:
            return None
        return partial(self.mechanism, model, device)


@cache
def installed_kinds() -> dict[str, list[EntryPoint]]:
    """Return the entry points that offer each kind of dataset, without importing any."""
    # The light and the full install offer the same ones, and may both be there.
    distinct = {(entry.name, entry.value): entry for entry in entry_points(group=ENTRY_POINTS)}
    kinds: dict[str, list[EntryPoint]] = {}
    for (kind, _), entry in sorted(distinct.items()):
        kinds.setdefault(kind, []).append(entry)
    if not kinds:
        raise CausalmintError(
            "causalmint's generators are not registered. Install it again: in its folder, "
            "pip install ."
        )
    return kinds


def entry_point_of(kind: str) -> EntryPoint:
    """Return the one entry point that offers a kind of dataset."""
    entries = installed_kinds().get(kind)
    if not entries:
        raise CausalmintError(
            f'No installed package has the kind "{kind}". There are {", ".join(installed_kinds())}.'
        )
    if len(entries) > 1:
        packages = " and ".join(sorted(map(_distribution_of, entries)))
        raise CausalmintError(f'The packages {packages} each have a kind "{kind}". Uninstall one.')
    return entries[0]


def package_of(kind: str) -> str:
    """Return the name under which the package that offers a kind of dataset is installed."""
    return _distribution_of(entry_point_of(kind))


def _distribution_of(entry: EntryPoint) -> str:
    if entry.module.startswith("causalmint."):
        return "causalmint"
    assert entry.dist, "an installed entry point belongs to a distribution"
    return entry.dist.name


def generator_of(kind: str) -> Generator:
    """Import the generator of a kind of dataset."""
    entry = entry_point_of(kind)
    origin = f'The kind "{kind}" of the package {package_of(kind)}'
    try:
        generator = entry.load()
    except Exception as error:  # Another package's code can raise anything.
        raise CausalmintError(f"{origin} cannot be imported: {error!r}") from error
    if not isinstance(generator, Generator):
        raise CausalmintError(f"{origin} should be a Generator, and {entry.value} is not one.")
    return generator


def kinds_in(params: Any) -> dict[str, str]:
    """Return the kind of each dataset in a params.yaml that has not been validated yet."""
    entries = params.get("datasets") if isinstance(params, dict) else None
    kinds = {}
    for name, entry in entries.items() if isinstance(entries, dict) else ():
        if isinstance(entry, dict) and isinstance(entry.get("kind"), str):
            kinds[str(name)] = entry["kind"]
    return kinds


def own_kinds() -> list[str]:
    """Return the kinds of dataset that causalmint itself offers."""
    return [
        kind
        for kind, entries in installed_kinds().items()
        if "causalmint" in map(_distribution_of, entries)
    ]


@cache
def params_document(*more_kinds: str) -> type[Params[DatasetParams]]:
    """Return the model of a params.yaml whose entries are of causalmint's kinds, or of these."""
    any_kind = reduce(or_, (generator_of(kind).params for kind in [*own_kinds(), *more_kinds]))
    entry: Any = Annotated[any_kind, Field(discriminator="kind")]
    return Params[entry]


def parse_params(params: Any, origin: object) -> Params[DatasetParams]:
    """Validate a params.yaml. Of other packages' generators, only those that it names are run."""
    named = installed_kinds().keys() & kinds_in(params).values()
    return parse(params_document(*sorted(named)), params, origin)
