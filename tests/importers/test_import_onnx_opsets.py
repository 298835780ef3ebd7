"""Opsets, constant folding and element types, against ONNX Runtime."""

import random

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_oracle import ALONE, save_graph, session

import nndsl

pytestmark = pytest.mark.usefixtures("in_tmp_path")

COMPARISONS = ["Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal"]


def save(nodes, x, opset, declared=None, **constants):
    """A model from `x`, of this array's type and shape, to `y`."""
    given = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), declared or x.shape)
    stored = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "g", [given], [helper.make_empty_tensor_value_info("y")], stored)
    save_graph(graph, opset)


def nodes(*texts):
    return [onnx.parser.parse_node(text) for text in texts]


def by_nndsl(x):
    net = nndsl.load("m.onnx").compile("numpy")
    return net.forward(x.astype(float).reshape(-1, len(net.ir.input_nodes))).ravel()


def by_runtime(x):
    return session("m.onnx").run(None, {"x": x})[0].astype(float).ravel()


def random_node(op, opset, rng):
    """A node from `a` to `b`, its constants, and the shape of `a`; a setting goes where this opset has it."""
    shape = [1, *(rng.randint(1, 3) for _ in range(rng.randint(1, 3)))]
    rank, schema = len(shape), onnx.defs.get_schema(op, opset)
    low = -rank if opset >= 11 else 0

    def floats(*size):
        return np.float32([rng.uniform(0.3, 2) for _ in range(int(np.prod(size)))]).reshape(size)

    def axes(among):
        return [
            at - rank * (low and rng.random() < 0.5) for at in rng.sample(among, rng.randint(1, len(among)))
        ]

    ones, axis = [at for at in range(rank) if shape[at] == 1], rng.randrange(low, rank)
    tail = shape[rng.randint(1, rank) :]
    optional = {"alpha": rng.choice([-0.5, 0.25, 2.0]), "beta": 0.3, "gamma": 1.5, "epsilon": 0.1}
    optional |= {
        "axis": axis,
        "keepdims": 0,
        "axes": axes(range(rank)),
        "min": np.float32(-0.5),
        "max": np.float32(0.3),
    }
    needed = {"B": floats(*tail), "Y": np.float32(2), "slope": floats(*tail), "approximate": "tanh"}
    match op:
        case "Squeeze":
            optional["axes"] = axes(ones)
        case "Unsqueeze":
            needed["axes"] = rng.sample(range(rank + 2), 2)
        case "Transpose":
            optional["perm"] = rng.sample(range(rank), rank)
        case "Reshape":
            needed["shape"] = [0, -1, shape[-1]]
        case "Expand":
            needed["shape"] = [2, *(1,) * rank]
        case "Gather":
            needed |= {"axis": axis, "indices": [shape[axis] - 1, 0, -1 if low else 0]}
        case "Slice":
            step = rng.choice([1, 2, -1]) if opset >= 10 else 1
            needed |= {
                "starts": [-1 if step < 0 else 0],
                "ends": [99 * step],
                "axes": [axis],
                "steps": [step],
            }
        case "Split":
            shape[axis] = 3
            needed |= {"axis": axis} | ({"num_outputs": 2} if opset >= 18 else {"split": [2, 1]})
        case "BatchNormalization":
            names = ["scale", "B", "mean", "var", "input_mean", "input_var"]
            needed = {name: floats(shape[1]) for name in names}
            optional["momentum"] = 0.5
        case "LayerNormalization":
            needed |= {"axis": axis, "Scale": floats(*shape[axis:]), "B": floats(*shape[axis:])}
        case "MatMul":
            needed["B"] = floats(shape[-1], *rng.choice([(), (1,), (2,)]))
        case "Gemm":
            shape, flips = shape[:2], {"transA": rng.randint(0, 1), "transB": rng.randint(0, 1)}
            needed = flips | {"B": floats(shape[1], 2), "C": floats(*rng.choice([(), (2,), (1, 2)]))}
            shape = shape[::-1] if flips["transA"] else shape
            needed["B"] = needed["B"].T if flips["transB"] else needed["B"]
    settings = {name: value for name, value in optional.items() if rng.random() < 0.7} | needed
    if op in ("Max", "Min", "Sum", "Mean"):
        constants = {
            "B": floats(*(tail if opset >= 8 else shape)),
            "C": floats(*(() if opset >= 8 else shape)),
        }
        inputs = ["B", "a", "C"] if opset < 8 or op != "Mean" else ["a", "B", "C"]
    else:
        constants = {i.name: settings[i.name] for i in schema.inputs[1:] if i.name in settings}
        inputs = ["a", *(i.name if i.name in constants else "" for i in schema.inputs[1:])]
    while not inputs[-1]:
        inputs.pop()
    attributes = {name: np.asarray(settings[name]).tolist() for name in schema.attributes if name in settings}
    return helper.make_node(op, inputs, ["b", "rest"][: 1 + (op == "Split")], **attributes), constants, shape


OPS = (
    ALONE
    + " Add Sub Mul Div Pow Max Min Sum Mean Greater LessOrEqual PRelu Gelu Clip MatMul Gemm ArgMax ArgMin"
)
OPS += " Squeeze Unsqueeze Transpose Reshape Expand Gather Slice Split BatchNormalization LayerNormalization"
OPS += " ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare"
OPSETS = [7, 9, 10, 11, 12, 13, 15, 18, 21]


def check_operator(op, opset, seed):
    node, constants, shape = random_node(op, opset, random.Random(f"{op} {opset} {seed}"))
    a = np.random.default_rng(seed).normal(size=shape).astype(np.float32)
    save([*nodes("a = Identity(x)"), node, *nodes("y = Cast<to = 1>(b)")], a, opset, **constants)
    expected = by_runtime(a)
    # A first axis of several rows may be read as a batch, which puts the results in the order of its rows.
    order = np.sort if shape[0] > 1 else np.asarray
    np.testing.assert_allclose(order(by_nndsl(a)), order(expected), rtol=1e-4, atol=1e-5)
    zero = np.zeros(1, np.float32)
    save([node, *nodes("c = Cast<to = 1>(b)", "y = Add(c, x)")], zero, opset, a=a, **constants)
    np.testing.assert_allclose(by_nndsl(zero), expected, rtol=1e-4, atol=1e-5, err_msg="as a constant")


@pytest.mark.parametrize("op", OPS.split())
def test_each_operator_in_each_opset_on_inputs_and_on_constants(op):
    for opset in OPSETS:
        if onnx.defs.has(op, opset):
            check_operator(op, opset, opset)


TYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]
ON_INTEGERS = ["Add(a, k)", "Sub(a, k)", "Sub(k, a)", "Mul(a, k)", "Div(a, k)", "Add(a, a)", "Abs(a)"]
ON_INTEGERS += ["Sign(a)", "Max(a, k)", "Min(a, k)", "Clip(a, low, high)", "Where(odd, a, k)"]


def check_integers(seed):
    rng = random.Random(seed)
    kind = rng.choice(TYPES)
    ends = np.iinfo("int32" if kind == "int64" else kind)
    values = [ends.min, ends.max, 0, 1, ends.min + 1, *(rng.randint(ends.min, ends.max) for _ in range(19))]
    x, texts, constants = np.array(values, kind).reshape(-1, 2), ["t0 = Identity(x)"], {"odd": [True, False]}
    for at in range(3):
        form = rng.choice([*ON_INTEGERS, "Neg(a)"] if kind[0] == "i" else ON_INTEGERS)
        if rng.random() < 0.25:
            kind = rng.choice(TYPES)
            form = f"Cast<to = {helper.np_dtype_to_tensor_dtype(np.dtype(kind))}>(a)"
        elif "16" in kind or (form[:5] == "Where" and kind in ("int8", "uint32")):
            # ONNX Runtime has few operators for these types.
            form = rng.choice(ON_INTEGERS[:7])
        signs = [1] if kind[0] == "u" else [1, -1]
        constants[f"k{at}"] = np.array([rng.choice(signs) * rng.randint(2, 100) for _ in range(2)], kind)
        constants |= {f"low{at}": np.array(3, kind), f"high{at}": np.array(90, kind)}
        head, _, args = form[:-1].partition("(")
        names = [{"a": f"t{at}", "odd": "odd"}.get(name, f"{name}{at}") for name in args.split(", ")]
        texts.append(f"t{at + 1} = {head}({', '.join(names)})")
    save(nodes(*texts, "y = Identity(t3)"), x, 18, ["N", 2], **constants)
    expected = by_runtime(x).tolist()
    assert by_nndsl(x).tolist() == expected, texts
    zero = np.zeros(1)
    folded = ["t0 = Identity(c)", *texts[1:], "f = Cast<to = 11>(t3)", "y = Add(f, x)"]
    save(nodes(*folded), zero, 18, c=x, **constants)
    assert by_nndsl(zero).tolist() == expected, texts


@pytest.mark.parametrize("seed", range(40))
def test_integers_wrap_around_and_divide(seed):
    check_integers(seed)


BYTES = np.uint8([[0, 3], [200, 255], [17, 128]])
REALS = np.float32([[0.7, 0.1], [-1.5, 0], [0.5, 2]])
FLAGS = np.array([[False, False], [False, True], [True, True]])
CONSTANTS = {
    "level": np.float32([0.7, 0.1]),
    "W": np.int32([[7, -3], [2**24, 5]]),
    "one": [1],
    "mask": [True, False],
}
CONSTANTS |= {"seven": np.int64(7), "three": np.int64(-3), "two": np.int64(2), "byte": np.uint8(5)}


@pytest.mark.parametrize(
    ("x", "body"),
    [
        (REALS, "c = Greater(x, level); w = Where(c, seven, three); y = Div(w, two)"),
        (REALS, "s = Sign(x); i = Cast<to = 7>(s); y = Cast<to = 2>(i)"),
        (REALS, "i = ArgMax<axis = 1>(x); m = Mul(i, seven); y = Div(m, two)"),
        (REALS, "b = Cast<to = 9>(x); y = Xor(b, mask)"),
        (REALS, "k = CastLike(seven, x); y = Div(x, k)"),
        (REALS, "y = Pow(x, two)"),
        (BYTES, "i = Cast<to = 6>(x); y = MatMul(i, W)"),
        (BYTES, "i = Cast<to = 6>(x); y = ReduceSum(i, one)"),
        (BYTES, "i = Cast<to = 7>(x); y = ReduceProd(i, one)"),
        (BYTES, "i = Cast<to = 7>(x); y = CastLike(i, byte)"),
        (BYTES, "f = Cast<to = 1>(x); y = Div(f, level)"),
        (BYTES, "y = Cast<to = 3>(x)"),
        (FLAGS, "i = Cast<to = 2>(x); y = Sub(i, byte)"),
        (FLAGS, "n = Not(x); y = Equal(n, mask)"),
        (FLAGS, "y = ReduceMax(x, one)"),
        (FLAGS, "y = Or(mask, x)"),
    ],
)
def test_element_types(x, body):
    save(nodes(*body.split("; ")), x, 20, ["N", 2], **CONSTANTS)
    np.testing.assert_allclose(by_nndsl(x), by_runtime(x), rtol=1e-7)


@pytest.mark.parametrize(
    "text",
    [
        *(f"y = {op}({pair})" for op in COMPARISONS for pair in ("x, level", "level, x")),
        "y = ThresholdedRelu<alpha = 0.7>(x)",
        "y = ai.onnx.ml.Binarizer<threshold = 0.7>(x)",
    ],
)
def test_a_float32_level_ties_with_its_decimal(text):
    save(nodes(text), REALS, 20, ["N", 2], **CONSTANTS)
    for x in (REALS, np.array([[0.7, 0.1]]), np.nextafter(REALS, 9), np.nextafter(REALS, -9)):
        np.testing.assert_allclose(by_nndsl(x), by_runtime(x.astype(np.float32)), rtol=1e-6)


@pytest.mark.parametrize(
    ("x", "body", "words"),
    [
        (BYTES, "y = Div(byte, x)", "only by a constant"),
        (BYTES, "z = Sub(byte, byte); y = Div(x, z)", "not 0"),
        (np.int32(BYTES), "y = Mul(x, x)", r"pass 2\*\*53"),
        (np.int32(BYTES), "y = ReduceMean(x, one)", "on `int32` values"),
        (np.int32(BYTES), "y = ReduceL2(x, one)", "on `int32` values"),
        (BYTES, "f = Cast<to = 1>(x); n = Neg(f); y = Cast<to = 2>(n)", "may not fit `uint8`"),
        (REALS, "y = Cast<to = 10>(x)", "cannot round to `float16`"),
        (np.complex64(REALS), "y = Identity(x)", "not a tensor of numbers"),
        (REALS, "y = ReduceMax<axes = [1]>(x)", "no attribute `axes` in opset 20"),
        (REALS, "s = Shape<end = 1>(x); n = Cast<to = 1>(s); y = Div(x, n)", "number of rows"),
        (REALS, "y, m, v = BatchNormalization(x, level, level, level, level)", "training mode"),
    ],
)
def test_refusals(x, body, words):
    save(nodes(*body.split("; ")), x, 20, ["N", 2], **CONSTANTS)
    with pytest.raises(nndsl.Error, match=words):
        nndsl.load("m.onnx")


def test_a_64_bit_input_is_bounded_only_for_integer_arithmetic():
    x = np.int64([[2**40, 1]])
    save(nodes("g = Gather<axis = 1>(x, one)", "y = Cast<to = 11>(g)"), x, 20, **CONSTANTS)
    assert by_nndsl(x[:, ::-1]).tolist() == [2**40]
    save(nodes("y = Mul(x, x)"), x, 20)
    with pytest.raises(nndsl.Error, match="2147483647"):
        by_nndsl(x)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y = Add<broadcast = 1, axis = 1>(a, k)", [11, 8, 23, 16]),
        ("y = Add<broadcast = 1>(a, k)", [11, 18, 13, 16]),
        ("y = PRelu(a, k)", [1, -20, 3, -80]),
    ],
)
def test_broadcasting_before_opset_7(text, expected):
    """ONNX Runtime refuses these, so they are worked by hand."""
    a, k = np.float32([[[1, -2], [3, -4]]]), np.float32([10, 20])
    save(nodes("a = Identity(x)", text), a, 6, k=k)
    assert by_nndsl(a).tolist() == expected
    zero = np.zeros(1, np.float32)
    save(nodes(text.replace("y", "b"), "y = Add<broadcast = 1>(b, x)"), zero, 6, a=a, k=k)
    assert by_nndsl(zero).tolist() == expected


ON_ONE = ["Neg", "Relu", "Tanh", "Abs", "Softsign", "HardSwish", "Selu", "Softmax", "LogSoftmax", "Identity"]
ON_TWO = ["Add", "Sub", "Mul", "Max", "Min", "Mean", "Sum"]


def check_graph(seed):
    rng = random.Random(seed)
    constants = {"s": np.float32(-1.5), "v": np.float32([2, -1, 0.5]), "z": np.float32([0, 0, 0]), "one": [1]}
    constants |= {"W": np.float32([[1, -1, 0], [0.5, 0, 2], [-1, 1, 1]]), "two": np.float32(2)}
    texts, known = [], ["x"]
    for name in rng.sample(["e", "h1", "h2", "h3", "W1", "b1", "c", "step", "n7"], 8):
        a, b = rng.choice(known[-2:]), rng.choice(known)
        constants[f"{name}_at"] = [rng.randrange(6) for _ in range(3)]
        pair = ", ".join(rng.sample([a, rng.choice([b, b, "s", "v", "z"])], 2))
        form = rng.choice(
            [
                f"@ = {rng.choice(ON_ONE)}({a})",
                f"@ = {rng.choice(ON_TWO)}({pair})",
                f"@ = PRelu({a}, {rng.choice(['s', 'v', b])})",
                f"@ = MatMul({a}, W)",
                f"@ = Pow({a}, two)",
                f"@_r = Tanh({a}); @ = Pow(two, @_r)",
                f"@_r = Cos({a}); @_d = Add(@_r, two); @ = Div({b}, @_d)",
                f"@_c = Greater({a}, s); @ = Where(@_c, {pair})",
                f"@_j = Concat<axis = 1>({a}, {b}); @ = Gather<axis = 1>(@_j, @_at)",
                f"@_r = Reduce{rng.choice(['Sum', 'Max', 'Mean', 'L2'])}({a}, one); @ = Sub({b}, @_r)",
            ]
        )
        texts += form.replace("@", name).split("; ")
        known.append(name)
    x = np.random.default_rng(seed).normal(size=(5, 3)).astype(np.float32)
    save(nodes(*texts, f"y = Identity({known[-1]})"), x, 18, ["N", 3], **constants)
    np.testing.assert_allclose(by_nndsl(x), by_runtime(x), rtol=1e-3, atol=1e-4, err_msg=str(texts))


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs(seed):
    check_graph(seed)
