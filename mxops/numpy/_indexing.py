"""`np`'s names for indexing, sorting and searching."""

import typing as _typing

from mxops._core.array import Array as _Array
from mxops._frontend import export as _export
from mxops._ops.creation import as_array as _as_array
from mxops._ops.indexing import coordinates as _coordinates
from mxops._ops.indexing import searching as _searching
from mxops._ops.indexing import sets as _sets
from mxops._ops.indexing import sorting as _sorting
from mxops._ops.indexing import taking as _taking
from mxops.numpy.multiarray import ndarray as _ndarray
from mxops.numpy.multiarray import np_function as _function


def _beside(values: _typing.Iterable[_typing.Any]) -> _typing.Callable[..., _typing.Any]:
    """Make a function that turns a number or a list into an array, on the device of `values`."""
    device = next((value._device for value in values if isinstance(value, _Array)), None)
    return lambda x: x if isinstance(x, _Array) else _export.adopt(_as_array(x, device), _ndarray)


def _array_like(**positions: int) -> _export.Adapter:
    """Let the named parameters, at their positions, be numbers or lists."""

    def adapt(args: _export.Arguments, kwargs: dict[str, _typing.Any], out: object) -> _typing.Any:
        given = list(args)
        for name, position in positions.items():
            value = args[position] if position < len(args) else kwargs.get(name)
            if value is not None and not isinstance(value, _Array):
                value = _beside((*args, *kwargs.values()))(value)
                if position < len(args):
                    given[position] = value
                else:
                    kwargs[name] = value
        return tuple(given)

    return adapt


def _listed(name: str, position: int) -> _export.Adapter:
    """Read a parameter as a list of arrays. An array stands for its rows."""

    def adapt(args: _export.Arguments, kwargs: dict[str, _typing.Any], out: object) -> _typing.Any:
        given = [*args, kwargs.pop(name)] if name in kwargs else list(args)
        if position < len(given) and isinstance(given[position], _typing.Iterable):
            items = list(given[position])
            given[position] = list(map(_beside((*given, *items)), items))
        return tuple(given)

    return adapt


_pair = _array_like(ar1=0, ar2=1)

take = _function(_taking.np_take, _export.positionals("out", after=4))
take_along_axis = _function(_taking.take_along_axis, _array_like(arr=0, indices=1))
unravel_index = _function(_coordinates.np_unravel_index, _array_like(indices=0))

sort = _function(_sorting.np_sort)
argsort = _function(_sorting.np_argsort)
msort = _function(_sorting.msort, _array_like(a=0))
lexsort = _function(_sorting.lexsort, _listed("keys", 0))
partition = _function(_sorting.partition, _array_like(a=0))
argpartition = _function(_sorting.argpartition, _array_like(a=0))

nonzero = _function(_searching.nonzero)
flatnonzero = _function(_searching.flatnonzero, _array_like(a=0))
argwhere = _function(_searching.argwhere, _array_like(a=0))
count_nonzero = _function(_searching.count_nonzero, _array_like(a=0))
compress = _function(
    _searching.compress, _array_like(condition=0, a=1), _export.positionals("out", after=3)
)
extract = _function(_searching.extract, _array_like(condition=0, arr=1))
choose = _function(
    _searching.choose,
    _listed("choices", 1),
    _array_like(a=0),
    _export.positionals("out", "mode", after=2),
)
searchsorted = _function(_searching.searchsorted, _array_like(a=0, v=1, sorter=3))
digitize = _function(_searching.digitize, _array_like(x=0, bins=1))
bincount = _function(_searching.bincount, _array_like(x=0, weights=1))

unique = _function(_sets.unique)
isin = _function(_sets.isin, _array_like(element=0, test_elements=1))
in1d = _function(_sets.in1d, _pair)
intersect1d = _function(_sets.intersect1d, _pair)
setdiff1d = _function(_sets.setdiff1d, _pair)
setxor1d = _function(_sets.setxor1d, _pair)
union1d = _function(_sets.union1d, _pair)


class _UniqueAll(_typing.NamedTuple):
    values: _ndarray
    indices: _ndarray
    inverse_indices: _ndarray
    counts: _ndarray


class _UniqueInverse(_typing.NamedTuple):
    values: _ndarray
    inverse_indices: _ndarray


def unique_all(x: _ndarray) -> _UniqueAll:
    """Give all four results of `unique`, by name."""
    return _UniqueAll(*unique(x, True, True, True))


def unique_inverse(x: _ndarray) -> _UniqueInverse:
    """Give the distinct elements, and which of them each element of the flattened `x` is."""
    return _UniqueInverse(*unique(x, return_inverse=True))


def unique_values(x: _ndarray) -> _ndarray:
    """Give the distinct elements, in order."""
    values: _ndarray = unique(x)
    return values
