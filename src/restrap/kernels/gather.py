"""Add up drawn rows of a few features, with one vector load and one vector add for each draw.

Numba vectorises loops but not short fixed rows, so this one loop is spelled out for it.
"""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

_CHAINS = 4  # independent totals, which hide the latency of an add


def _gathered(
    context: Any, rows: Any, start: Any, indices: Any, first: Any, count: Any, zeros: Any
) -> Any:
    """Sum rows[start + indices[first + i]] for i below count; a row is as wide as zeros.

    rows holds float64 and indices uint16; both are contiguous, and are read as flat.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        from llvmlite import ir

        values, offset, picks, begin, total, _ = arguments
        number = total.type
        vector = ir.VectorType(ir.DoubleType(), len(zeros))
        table = builder.bitcast(
            context.make_array(rows)(context, builder, values).data, vector.as_pointer()
        )
        table = builder.gep(table, [offset])
        places = builder.gep(context.make_array(indices)(context, builder, picks).data, [begin])
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(_CHAINS)]

        def add(chain: Any, at: Any) -> None:
            index = builder.zext(builder.load(builder.gep(places, [at])), number)
            row = builder.load(builder.gep(table, [index]), align=8)
            builder.store(builder.fadd(builder.load(chain), row), chain)

        whole = builder.and_(total, number(-_CHAINS))
        with cgutils.for_range_slice(builder, number(0), whole, number(_CHAINS)) as (at, _):
            for step, chain in enumerate(sums):
                add(chain, builder.add(at, number(step)))
        with cgutils.for_range_slice(builder, whole, total, number(1)) as (at, _):
            add(sums[0], at)
        parts = [builder.load(chain) for chain in sums]
        while len(parts) > 1:
            parts = list(map(builder.fadd, parts[::2], parts[1::2]))
        (result,) = parts
        lanes = [builder.extract_element(result, number(j)) for j in range(len(zeros))]
        return context.make_tuple(builder, zeros, lanes)

    return zeros(rows, types.int64, indices, types.int64, types.int64, zeros), generate


gathered: Any = intrinsic(_gathered)
