"""ONNX files, against ONNX Runtime."""

import os
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from corpus import CORPUS
from onnx import numpy_helper
from onnx_oracle import ALONE, session

import nndsl

pytestmark = pytest.mark.usefixtures("in_tmp_path")

NETWORKS = CORPUS / "networks"
RNG = np.random.default_rng(0)
SHAPES = {
    "W": (4, 3),
    "V": (3, 4),
    "w": (4,),
    "b": (3,),
    "u": (4,),
    "K": (3, 1, 2, 2),
    "M": (2, 2),
    "c": (2,),
}
WEIGHTS = {name: RNG.normal(size=shape).astype(np.float32) for name, shape in SHAPES.items()}
WEIGHTS["p"] = np.abs(WEIGHTS["u"])


def by_runtime(path, X):
    """The outputs for each row, fed a row at a time."""
    runtime = session(path)
    (given,) = runtime.get_inputs()
    shape = [size if isinstance(size, int) else 1 for size in given.shape]
    return [runtime.run(None, {given.name: row.reshape(shape).astype(np.float32)}) for row in X]


def model(body, shape="N,4", opset=20, weights=WEIGHTS):
    head = f'<ir_version: 9, opset_import: ["" : {opset}, "ai.onnx.ml" : 1]>'
    made = onnx.parser.parse_model(f"{head} g (float[{shape}] x) => (y) {{ {body} }}")
    made.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(made, "m.onnx")
    return "m.onnx"


def whole(name, *values):
    return f"{name} = Constant<value_ints = {list(values)}>() "


BODIES = [f"t = Sub(x, u) y = {op}(t)" for op in ALONE.split()]
BODIES += [
    f"t = Add(x, u) s = Neg(x) y = {op}(t, s)"
    for op in ["Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "Mean"]
]
BODIES += [
    f"t = {op}(x, u) y = Where(t, x, w)"
    for op in ["Greater", "Less", "GreaterOrEqual", "LessOrEqual", "Equal"]
]
BODIES += [
    whole("a", 1) + f"y = Reduce{op}(x, a)"
    for op in ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare"]
]
BODIES += [
    "y = Gemm<alpha = 0.5, beta = -2.0>(x, W, b)",
    "y = Gemm<transB = 1>(x, V)",
    "t = Gemm<transB = 1>(V, x) y = Transpose(t)",
    "t = MatMul(x, w) y = Tanh(t)",
    "t = MatMul(x, W) r = Relu(t) s = MatMul(r, V) y = Add(s, x)",
    "t = Sub(u, x) y = Div(w, t)",
    "y = BatchNormalization<epsilon = 0.1>(x, w, u, w, p)",
    "y = LayerNormalization(x, w, u)",
    "y = PRelu(x, w)",
    "y = Elu<alpha = -0.3>(x)",
    "y = Erf(x)",
    "y = Gelu(x)",
    'y = Gelu<approximate = "tanh">(x)',
    "l = Constant<value_float = -0.5>() y = Clip(x, l)",
    'l = Constant<value_float = -0.5>() y = Clip(x, "", l)',
    "l = Constant<value_float = 3.0>() t = Neg(x) y = Pow(t, l)",
    "t = Abs(x) s = Sqrt(t) y = Log(s)",
    "t = ArgMin<axis = 1>(x) y = Cast<to = 1>(t)",
    "t = Greater(x, u) s = Less(x, w) n = Not(s) a = Xor(t, n) o = And(a, t) y = Cast<to = 1>(o)",
    "l, r = Split<axis = 1, num_outputs = 2>(x) t = Relu(r) y = Concat<axis = 1>(t, l, t)",
    whole("i", 3, 0, 0) + "t = Tanh(x) y = Gather<axis = 1>(t, i)",
    whole("s", -1, 2, 2)
    + "t = Reshape(x, s) r = Transpose<perm = [0, 2, 1]>(t) m = MatMul(r, M) y = Add(m, c)",
    whole("s", -1, 2, 2) + "t = Reshape(x, s) y = Softmax<axis = 1>(t)",
    whole("s", -1, 1, 2, 2) + "t = Reshape(x, s) y = Conv(t, K, b)",
    whole("m", -1) + "n = Shape<end = 1>(x) s = Concat<axis = 0>(n, m) y = Reshape(x, s)",
    "s = Shape(x) z = ConstantOfShape(s) y = Concat<axis = 1>(z, x)",
    "y = ai.onnx.ml.Scaler<offset = [1.0, 2.0, 3.0, 4.0], scale = [2.0, 2.0, 0.5, 1.0]>(x)",
    't = Abs(x) y = ai.onnx.ml.Normalizer<norm = "L2">(t)',
]


@pytest.mark.parametrize("body", BODIES)
def test_operators(body):
    path, X = model(body), np.random.default_rng(1).normal(size=(12, 4)).astype(np.float32)
    expected = [row[0].ravel() for row in by_runtime(path, X)]
    np.testing.assert_allclose(nndsl.load(path).forward(X), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("body", "shape", "opset", "inputs"),
    [
        ("y = MatMul(x, W)", "8,4", 20, 4),
        ("y = MatMul(x, W)", "4", 20, 4),
        ("y = MatMul(V, x)", "4,1", 20, 4),
        ("y = Softmax<axis = 0>(x)", "2,2", 20, 4),
        ("y = Softmax(x)", "1,2,2", 11, 4),
        ("y = Clip<min = 0.0, max = 0.5>(x)", "1,4", 9, 4),
    ],
)
def test_fixed_shapes_and_old_opsets(body, shape, opset, inputs):
    path = model(body, shape, opset)
    X = np.random.default_rng(2).normal(size=[int(size) for size in shape.split(",")]).astype(np.float32)
    found = nndsl.load(path).forward(X.reshape(-1, inputs))
    np.testing.assert_allclose(found.ravel(), session(path).run(None, {"x": X})[0].ravel(), atol=1e-5)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("[odd] y = Atan(x)", "`Atan` node `odd`"),
        ("y = Atan(x)", "gives `y`"),
        ("y = Softmax<axis = 0>(x)", "mixes the rows"),
        ("t = Cast<to = 7>(x) y = Cast<to = 1>(t)", "cannot round"),
        ("y = ArgMax<axis = 1, select_last_index = 1>(x)", "select_last_index"),
        ("t = Transpose(x) y = MatMul(x, t)", "weights depend"),
        ("y = MatMul(x, V)", "do not make a dense layer"),
        ("y = Add(x, b)", "malformed"),
        ("y = Relu(missing)", "`missing`"),
        (
            whole("s", -1, 1, 2, 2) + "t = Reshape(x, s) y = Conv<strides = [0, 1]>(t, K)",
            "out of range",
        ),
        ("z = Sub(u, u) n = Div(z, z) y = Add(x, n)", "`Add`.*infinite or NaN"),
    ],
)
def test_refusals(body, words):
    with pytest.raises(nndsl.Error, match=words):
        nndsl.load(model(body))


@pytest.mark.parametrize("axes", [(1,), (2,), (-1,), (1, 2)])
@pytest.mark.parametrize(
    ("factors", "shape"), [("W", (4, 3)), ("V", (3, 4)), ("b", (4, 3)), ("column", (12, 1))]
)
def test_a_product_that_is_summed_becomes_weights(factors, shape, axes):
    body = (
        whole("s", 0, *shape)
        + whole("a", *axes)
        + f"t = Reshape(x, s) m = Mul({factors}, t) y = ReduceSum(m, a)"
    )
    path = model(body, "N,12", weights=WEIGHTS | {"column": WEIGHTS["W"].reshape(12, 1)})
    net, X = nndsl.load(path), RNG.normal(size=(3, 12))
    assert "param W1" in net.source
    assert np.allclose(net.forward(X), [y.ravel() for (y,) in by_runtime(path, X)], atol=1e-5)


def test_a_constant_fault_names_its_layer_and_file():
    with pytest.raises(nndsl.Error, match=r"`y = x / 0` of `m.onnx`: this divides by zero"):
        nndsl.load(model("z = Constant<value_float = 0.0>() y = Div(x, z)"))


def test_a_damaged_file_is_an_error():
    data = Path(model("t = Gemm(x, W, b) y = Softmax(t)", weights={k: WEIGHTS[k] for k in "Wb"})).read_bytes()
    rng, refused = np.random.default_rng(3), 0
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + rng.bytes(1) + data[at + 1 :]):
            Path("d.onnx").write_bytes(damaged)
            try:
                nndsl.load("d.onnx")
            except nndsl.Error:
                refused += 1
    assert refused > len(data)


def test_weights_read_back_to_the_same_float():
    weights = (RNG.normal(size=(4, 3)) * 10.0 ** RNG.integers(-30, 30, (4, 3))).astype(np.float32)
    net = nndsl.load(model("y = MatMul(x, W)", weights={"W": weights}))
    assert net.forward(np.eye(4)).tolist() == weights.tolist()


def test_external_data_is_read_only_from_beside_the_file():
    made = onnx.load(model("y = MatMul(x, W)"))
    os.mkdir("in")
    onnx.save(made, "in/m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    assert nndsl.load("in/m.onnx").forward(np.eye(4)).tolist() == WEIGHTS["W"].tolist()
    os.rename("in/m.data", "m.data")
    os.symlink("../m.data", "in/link")
    for location in ("m.data", "../m.data", os.path.abspath("m.data"), "link"):
        made = onnx.load("in/m.onnx", load_external_data=False)
        made.graph.initializer[0].external_data[0].value = location
        Path("in/moved.onnx").write_bytes(made.SerializeToString())
        with pytest.raises(nndsl.Error, match="not beside it"):
            nndsl.load("in/moved.onnx")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", ["MLPClassifier", "LogisticRegression", "Perceptron"])
def test_class_labels_from_skl2onnx(kind, classes):
    from skl2onnx import to_onnx
    from sklearn import linear_model, neural_network, pipeline, preprocessing

    X = np.random.default_rng(4).normal(size=(40, 3)).astype(np.float32)
    y = np.array(['a "b"', "c", "d"])[X[:, :classes].argmax(axis=1)]
    last = getattr(neural_network if "MLP" in kind else linear_model, kind)(max_iter=20, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        fitted = pipeline.make_pipeline(preprocessing.StandardScaler(), last).fit(X, y)
        onnx.save(to_onnx(fitted, X[:1]), "m.onnx")
    net = nndsl.load("m.onnx")
    assert list(net.evaluate(X=X)["output_label"]) == list(fitted.predict(X))
    if kind != "Perceptron":
        assert list(net.evaluate(X=X)) == ["output_label"]
        np.testing.assert_allclose(net.forward(X), fitted.predict_proba(X), atol=1e-5)


def test_several_labels_at_once_from_skl2onnx():
    from skl2onnx import to_onnx
    from sklearn.neural_network import MLPClassifier

    X = np.random.default_rng(4).normal(size=(40, 3)).astype(np.float32)
    with warnings.catch_warnings(action="ignore"):
        fitted = MLPClassifier(3, max_iter=20, random_state=0).fit(X, (X[:, :2] > 0).astype(int))
        onnx.save(to_onnx(fitted, X[:1]), "m.onnx")
    assert (nndsl.load("m.onnx").forward(X)[:, :2] == fitted.predict(X)).all()


@pytest.mark.parametrize("transform", ["LOGISTIC", "SOFTMAX"])
def test_a_linear_classifier_keeps_its_label_where_probabilities_saturate(transform):
    path = model(
        "l, s = ai.onnx.ml.LinearClassifier<classlabels_ints = [7, 300, 9], intercepts = [0.0, 0.0, 0.0], "
        f'coefficients = {np.eye(3, 4).ravel().tolist()}, post_transform = "{transform}">(x) '
        'y = Cast<to = 2>(l) q = ai.onnx.ml.Normalizer<norm = "L1">(s)'
    )
    made = onnx.load(path)
    made.graph.output.append(onnx.helper.make_empty_tensor_value_info("q"))
    onnx.save(made, path)
    X = np.float32([[1, 2, 0, 0], [0, 0, 0, 0], [-3, -2, -1, 0], [800, 900, 0, 0]])
    net, (labels, shares) = nndsl.load(path), session(path).run(None, {"x": X})
    assert list(net.evaluate(x=X)["y"]) == [str(label) for label in labels]
    np.testing.assert_allclose(net.forward(X)[:, -3:], shares, atol=1e-6)


@pytest.mark.parametrize("path", sorted(NETWORKS.glob("*/*.onnx")), ids=lambda path: path.name)
def test_the_corpus(path):
    net = nndsl.load(path).compile("numpy")
    X = np.random.default_rng(5).random((20, len(net.ir.input_nodes)), np.float32)
    if path.name == "acc.onnx":
        # ONNX Runtime refuses its opset, so its layers are worked here.
        stored = {t.name: numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}
        expected = X
        for node in onnx.load(path).graph.node:
            weights = [stored[name] for name in node.input[1:]]
            if node.op_type == "Gemm":
                expected = expected @ weights[0].T + weights[1]
            else:
                expected = expected - weights[0].ravel() if node.op_type == "Sub" else expected.clip(0)
    elif path.name == "skl_multiclass.onnx":
        rows = by_runtime(path, X)
        expected = [list(row[1][0].values()) for row in rows]
        assert list(net.evaluate(float_input=X)["output_label"]) == [str(row[0][0]) for row in rows]
    else:
        expected = [row[0].ravel() for row in by_runtime(path, X)]
    np.testing.assert_allclose(net.forward(X), expected, rtol=1e-4, atol=1e-5)
    if (points := path.with_suffix(".io.csv")).exists():
        X, Y = np.hsplit(np.loadtxt(points, delimiter=",", skiprows=1), [X.shape[1]])
        np.testing.assert_allclose(net.forward(X), Y, rtol=1e-4, atol=1e-5)


def test_a_zip_map_alone_keeps_its_class_names():
    make = onnx.helper
    node = make.make_node("ZipMap", ["x"], ["kind"], domain="ai.onnx.ml", classlabels_strings=["cat", "dog"])
    given = make.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, 2])
    graph = make.make_graph([node], "classes", [given], [make.make_empty_tensor_value_info("kind")])
    onnx.save(make.make_model(graph), "classes.onnx")
    assert nndsl.load("classes.onnx").evaluate(x=[0.2, 0.8]) == {"kind": "dog"}
