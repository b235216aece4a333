"""Writes programs.txt: random programs in Ferry's text form, with PyTorch's results.

    python tests/strides/generate.py [--count N] [--seed N] [--output FILE]

Each program is a line, followed by a line `N M: RESULTS` for each pair of sizes. Half of them
give the strides of a tensor, and half read and write memory through `as_strided` and `reshape`.
"""

import argparse
import random
import re
import warnings
from pathlib import Path
from typing import Any

import torch

HERE = Path(__file__).resolve().parent
SIZES = [(3, 5), (1, 1), (1, 4), (4, 1), (2, 2)]
HEADER = "graph(%x: f32[n=3, m=5, 4], %y: i64[m, 4], %z: f32[n, 4, m, 3]) {"

# a and b are tensors; c a vector for the channels of a; d and e axes of a;
# p an order of its axes; j and k small numbers.
VIEWS = """
transpose({a}, {d}, {e}) ; permute({a}, {p}) ; permute({a}, {p}) ; unsqueeze({a}, {d})
select({a}, {d}, {j}) ; slice({a}, {d}, {j}) ; slice({a}, {d}, 0, {k}) ; slice({a}, {d}, 0, 99, {k})
narrow({a}, {d}, 0, 1) ; diagonal({a}, 0, {d}, {e}) ; unfold({a}, {d}, {k}, {k}) ; flatten({a})
flatten({a}, {d}) ; reshape({a}, [2, -1]) ; reshape({a}, [-1, 1, 2]) ; view({a}, [-1])
unflatten({a}, {d}, [1, -1]) ; expand_as({a}, {b}) ; contiguous({a}) ; ravel({a}) ; detach({a})
contiguous({a}, memory_format="channels_last") ; to({a}, f32, False, False, "contiguous")
clone({a}, memory_format="channels_last") ; reshape_as({a}, {a}) ; clone({a}) ; add({a}, {b})
"""
CALLS = """
_log_softmax({a}, {d}, False) ; _safe_softmax({a}, {d}) ; _softmax({a}, {d}, False)
addmm({a}, {a}, ones([4, 4])) ; all({a}, {d}) ; amax({a}, [{d}], True) ; amin({a}, [{d}])
aminmax({a}, dim={d}) ; any({a}, {d}, True) ; argmax({a}, {d}) ; argmin({a}, {d}, True)
avg_pool1d(to({a}, f32), [1]) ; baddbmm({a}, {a}, matmul(mT({a}), {a})) ; bmm({a}, mT({a}))
count_nonzero({a}, {d}) ; cummax({a}, {d}) ; cummin({a}, {d}) ; cumprod({a}, {d})
cumsum({a}, {d}) ; embedding(ones([2, 3]), zeros_like({a}, dtype=i64))
gather({a}, {d}, zeros_like({a}, dtype=i64)) ; index_select({a}, {d}, zeros([2], dtype=i64))
index_add({a}, {d}, zeros([1], dtype=i64), narrow({a}, {d}, 0, 1)) ; kthvalue({a}, 1, {d})
layer_norm({a}, [4]) ; native_layer_norm({a}, [4], None, None, 0.1) ; linear({a}, ones([3, 4]))
linalg_vector_norm({a}, 2, [{d}]) ; log_softmax({a}, {d}) ; logcumsumexp({a}, {d})
masked_fill({a}, gt({b}, 0), 1) ; matmul({a}, mT({b})) ; max({a}, {d}) ; max({a}, {b})
max_pool1d({a}, [1]) ; mean({a}, [{d}], True) ; min({a}, {d}, True) ; mm({a}, t({b}))
nansum({a}, [{d}]) ; new_empty({a}, [2, 1]) ; new_full({a}, [1, 2], 1) ; new_ones({a}, [2, 3])
new_zeros({a}, [2, 3]) ; one_hot(zeros_like({a}, dtype=i64), 2) ; prod({a}, {d})
repeat({a}, [1, 2, 1, 2]) ; repeat_interleave({a}, {k}, {d}) ; softmax({a}, {d}) ; std({a}, [{d}])
scatter({a}, {d}, zeros_like({a}, dtype=i64), 1) ; sum({a}, [{d}]) ; tile({a}, [{k}])
scatter_add({a}, {d}, zeros_like({a}, dtype=i64), {a}) ; topk({a}, 1, {d}) ; tril({a}) ; triu({a})
var({a}, [{d}]) ; var_mean({a}, [{d}]) ; clamp({a}, 0, 1) ; clamp({a}, {b}) ; clamp_max({a}, 1)
clamp_min({a}, 1) ; clip({a}, 0) ; pow({a}, 2) ; pow({a}, abs({b})) ; pow(2, {a})
threshold({a}, 0, 1) ; addcdiv({a}, {b}, {a}) ; addcmul({a}, {b}, {b}) ; where(gt({a}, 0), {b}, {a})
where(gt({b}, 0), {a}, 1) ; _to_copy({a}, dtype=f64) ; argsort({a}, {d}) ; fill({a}, 1)
flip({a}, [{d}]) ; full_like({a}, 1) ; index_fill({a}, {d}, zeros([1], dtype=i64), 1)
index_put({a}, [zeros([1], dtype=i64)], sum({a})) ; sort({a}, {d}) ; to({a}, f64)
type_as({a}, {b}) ; copy({a}, {b}) ; slice_scatter({a}, {a}, {d}) ; roll({a}, [{j}], [{d}])
select_scatter({a}, select({a}, {d}, 0), {d}, 0) ; diagonal_scatter({a}, diagonal({a}))
_adaptive_avg_pool2d({a}, [2, 2]) ; adaptive_avg_pool2d({a}, [{k}, 2])
avg_pool2d(to({a}, f32), [1, 1])
adaptive_max_pool2d({a}, [{k}, 1]) ; constant_pad_nd({a}, [{j}, 0]) ; group_norm({a}, 2)
_native_batch_norm_legit_no_training({a}, None, None, {c}, {c}, 0.1, 0.1)
batch_norm({a}, None, None, {c}, {c}, False, 0.1, 0.1, False)
native_batch_norm({a}, None, None, {c}, {c}, False, 0.1, 0.1) ; pixel_shuffle({a}, 2)
max_pool2d({a}, [1, 1]) ; max_pool2d_with_indices({a}, [1, 1]) ; pad({a}, [{k}, {j}])
pad({a}, [1, 1, 0, 1], "replicate") ; upsample_bicubic2d({a}, [2, 3], False)
upsample_bilinear2d({a}, [2, 3], False) ; upsample_nearest2d({a}, [2, {k}])
conv2d({a}, ones([{k}, 4, 1, 1])) ; conv_transpose2d({a}, ones([4, {k}, 2, 2]))
conv2d({a}, clone(ones([2, 4, {k}, {k}]), memory_format="channels_last"), None, [1, 1], [1, 1])
convolution(pad({a}, [1, 0]), ones([4, 1, 1, 1]), None, [1, 1], [0, 0], [1, 1], False, [0, 0], 4)
cat([{a}, {b}], {d}) ; cat([{a}, {a}], {d}) ; stack([{a}, {a}], {d}) ; stack([{a}, {a}], -1)
diff({a}, 1, {d}) ; index({a}, [None, zeros([2], dtype=i64)]) ; squeeze(unsqueeze({a}, {d}), {d})
index({a}, [zeros([{k}], dtype=i64), None, zeros([{k}], dtype=i64)]) ; view({a}, i32)
index({a}, [zeros_like({b}, dtype=i64)]) ; view({a}, u8) ; empty_permuted([2, 1, 3], [2, 0, 1])
empty_strided([2, 3], [1, 2]) ; new_empty_strided({a}, [3, 2], [1, 3]) ; chunk({a}, 1, {d})
"""
UNARY = """
abs acos acosh asin asinh atan atanh bitwise_not ceil cos cosh elu erf erfc exp exp2 expm1 floor
frac gelu hardshrink hardsigmoid hardswish isnan leaky_relu log log10 log1p log2 logical_not mish
neg reciprocal relu round rsqrt selu sigmoid sign silu sin sinh softplus softshrink sqrt square tan
tanh trunc empty_like hardtanh nan_to_num ones_like rand_like randn_like relu6 zeros_like
"""
BINARY = """
__and__ __or__ __xor__ add atan2 bitwise_and bitwise_or bitwise_xor copysign div eq floor_divide
fmax fmin fmod ge gt hypot le logical_and logical_or logical_xor lt maximum minimum mul ne remainder
rsub sub true_divide
"""
SCALAR = "add bitwise_and div eq floor_divide fmod gt mul remainder rsub sub"


def choices(table: str) -> list[str]:
    return table.strip().replace("\n", " ; ").split(" ; ")


OPERATORS = [
    *choices(CALLS),
    *(name + "({a})" for name in UNARY.split()),
    *(name + "({a}, {b})" for name in BINARY.split()),
    *(name + "({a}, 2)" for name in SCALAR.split()),
]


class Program:
    """Lines of Ferry's text form, which run in PyTorch at every size as they are added."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.lines: list[str] = []
        self.tensors = ["%x", "%y", "%z"]
        self.runs: list[dict[str, Any]] = [
            {
                "%x": counting(n, m, 4).float(),
                "%y": counting(m, 4),
                "%z": counting(n, 4, m, 3).float(),
            }
            for n, m in SIZES
        ]

    def call(self, text: str) -> str:
        """Adds nested calls, and names the first result."""
        while inner := re.search(r"(\w+)\(([^()]*)\)", text):
            text = text[: inner.start()] + self._add(inner[1], inner[2]) + text[inner.end() :]
        return text

    def _add(self, name: str, arguments: str) -> str:
        code = re.sub(r"%\w+", r'run["\g<0>"]', arguments)
        code = code.replace('"channels_last"', "torch.channels_last")
        code = code.replace('"contiguous"', "torch.contiguous_format")
        scope = {"torch": torch, "f32": torch.float32, "f64": torch.float64, "i64": torch.int64}
        scope |= {"i32": torch.int32, "u8": torch.uint8}
        # torch.ops takes a type for a size here.
        op = torch.Tensor.view if name == "view" else getattr(torch.ops.aten, name)
        results = [eval(f"op({code})", scope | {"op": op, "run": run}) for run in self.runs]
        several = isinstance(results[0], (list, tuple))
        names = [f"%v{len(self.lines)}"] + [
            f"%v{len(self.lines)}_{i}" for i in range(1, len(results[0]) if several else 1)
        ]
        for run, result in zip(self.runs, results, strict=True):
            run.update(zip(names, result if several else [result], strict=True))
        self.lines.append(f"{', '.join(names)} = aten::{name}({arguments})")
        return names[0]

    def step(self, template: str) -> bool:
        rng, count = self.rng, len(self.lines)
        a = self.tensors[-1] if len(self.tensors) > 3 else rng.choice([*self.tensors, "%z"])
        rank = max(self.runs[0][a].dim(), 1)
        text = template.format(
            a=a, c=f"ones([size({a}, 1)])", b=rng.choice(self.tensors),
            d=rng.randrange(-rank, rank), e=rng.randrange(rank),
            p=rng.sample(range(rank), rank), j=rng.randint(-1, 1), k=rng.randint(1, 3))  # fmt: skip
        try:
            name = self.call(text)
            if any(not 0 < run[name].numel() < 2000 or run[name].dim() > 5 for run in self.runs):
                raise ValueError("empty or too large")
        except (RuntimeError, IndexError, TypeError, ValueError):
            del self.lines[count:]
            return False
        self.tensors.append(name)
        return True

    def add_views(self, count: int) -> None:
        while count > 0:
            count -= self.step(self.rng.choice(choices(VIEWS)))

    def sharing(self, run: dict[str, Any]) -> tuple[int, ...]:
        """For each tensor, the first that has its storage."""
        addresses = [run[name].untyped_storage().data_ptr() for name in self.tensors]
        return tuple(map(addresses.index, addresses))

    def finish(self, results: list[str]) -> str:
        text = f"{HEADER} {' '.join(self.lines)} return {', '.join(results)} }}\n"
        for (n, m), run in zip(SIZES, self.runs, strict=True):
            text += f"{n} {m}: {' '.join(str(int(run[name])) for name in results)}\n"
        return text


def counting(*shape: int) -> torch.Tensor:
    return torch.arange(1, 1 + torch.Size(shape).numel()).view(shape)


def strides_after(template: str, rng: random.Random) -> str:
    for _ in range(500):
        program = Program(rng)
        program.add_views(rng.randint(1, 3))
        if program.step(template):
            break
    else:
        raise ValueError(f"no valid call of {template}")
    program.add_views(rng.randint(0, 1))
    last = program.tensors[-1]
    results = [program.call(f"stride({last}, {d})") for d in range(program.runs[0][last].dim())]
    results += [program.call(f"{name}({last})") for name in ("storage_offset", "is_contiguous")]
    return program.finish(results)


def memory(rng: random.Random) -> str:
    """A checksum of each tensor, after `as_strided` and writes through views."""
    program = Program(rng)
    program.add_views(rng.randint(1, 4))
    strided = [
        "as_strided({a}, [size({a}, {d})], [stride({a}, {d})])",
        "as_strided({a}, [size({a}, {e}), 1, size({a}, {d})], [0, 1, stride({a}, {d})])",
        "as_strided({a}, [size({a}, {d})], [stride({a}, {d})], storage_offset({a}))",
    ]
    # These may leave the tensor, so the sizes must not decide which storage it has.
    fixed = len({program.sharing(run) for run in program.runs}) == 1
    if fixed:
        strided += [
            "as_strided({a}, [{k}, 2], [1, {k}], 0)",
            "as_strided_copy({a}, [2], [{k}])",
        ]
    if fixed and all(0 not in run[program.tensors[-1]].stride() for run in program.runs):
        strided.append(
            "as_strided_scatter({a}, ones([size({a}, {d})]), [size({a}, {d})], [stride({a}, {d})])"
        )
    # Ferry cannot always prove that a view stays inside the copy of a diagonal.
    provable = fixed or "diagonal" not in " ".join(program.lines)
    for _ in range(rng.randint(0, 20) if provable else 0):
        if program.step(rng.choice(strided)):
            break
    for _ in range(rng.randint(0, 2)):
        program.add_views(1)
        last = program.tensors[-1]
        if all(0 not in run[last].stride() for run in program.runs):
            program.call(f"mul_({last}, -2)")
    return program.finish(
        [program.call(f"sum(cumsum(flatten(to({name}, i64)), 0))") for name in program.tensors]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1, help="programs for each operator")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=HERE / "programs.txt")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rng = random.Random(options.seed)
    programs = [strides_after(call, rng) for call in OPERATORS * options.count]
    programs += [memory(rng) for _ in range(60 * options.count)]
    options.output.write_text("".join(programs))


if __name__ == "__main__":
    main()
