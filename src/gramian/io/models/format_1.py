"""A format 1 manifest as one of format 2. This file is frozen, and imports no estimator.

Format 1 stored each estimator's Python attributes, under "state". They are sorted here into the
fields of its record, which check them. What is left over was set by the user.
"""

from collections.abc import Callable
from typing import Any

type Node = dict[str, Any]

# An expansion repeats its estimator's counts or support, and a linear one its terms' bias.
MOST_USES_OF_AN_ARRAY = 2

# The attributes that became fields as they were, but for a leading underscore.
_COLUMNS = "n_features_in_ feature_names_in_"
_KERNEL = f"{_COLUMNS} support_ shape_fit_"
_SVM = f"{_KERNEL} n_support_ fit_status_ loo_bound_ margin_ optimality_gap_ n_iter_"
_SVC = f"{_SVM} classes_ class_weight_ _against_rest probA_ probB_"
_LEAST_SQUARES = f"{_KERNEL} optimality_gap_ robust_weights_"
_LS_CLASSIFIER = f"{_LEAST_SQUARES} classes_ class_weight_ _absent"
_CURVE = "loss_curve_ n_iter_"
_RBF_NETWORK = f"{_COLUMNS} {_CURVE} weights_ intercept_"


def convert(manifest: Node) -> Node:
    return {**manifest, "format_version": 2, "model": _converted(manifest["model"])}


def _converted(node: Any) -> Any:
    if isinstance(node, list):
        return [_converted(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _converted(value) for key, value in node.items()}
    if node.get("type") != "estimator":
        return node
    state = node.pop("state")
    names, regroup = _CLASSES[node["class"]]
    record = regroup(state, node["params"])
    record |= {name.lstrip("_"): state.pop(name) for name in names.split() if name in state}
    return {**node, "record": record, "attributes": state}


def _record(name: str, /, **fields: Any) -> Node:
    return {"type": "record", "class": name, "fields": fields}


def _items(node: Any) -> list[Any]:
    return node if isinstance(node, list) else node["items"]


def _drop(state: Node, names: str) -> None:
    for name in names.split():
        state.pop(name, None)


def _nothing(state: Node, params: Node) -> Node:
    return {}


def _expansion(state: Node, params: Node, counts: Node | None = None) -> Node:
    name, degree, coef0 = _items(state.pop("_kernel"))
    bias, coef, is_float32 = state.pop("intercept_"), state.pop("_planes"), state.get("_single")
    _drop(state, "_single _training_rows")
    if "dual_coef_" not in state:  # linear logistic regression
        return {"expansion": _record("LinearExpansion", bias=bias, coef=coef)}
    dual = {"bias": bias, "dual_coef": state.pop("dual_coef_"), "counts": counts}
    centres, gamma = state.pop("support_vectors_"), state.pop("gamma_")
    if centres["shape"] == [0, 0]:  # a precomputed kernel
        given = {"support": state["support_"], "n_rows": state["n_features_in_"]}
        return {"expansion": _record("GivenExpansion", **dual, **given)}
    gamma = 1.0 if coef is not None else gamma
    kernel = _record("Kernel", name=name, gamma=gamma, degree=degree, coef0=coef0)
    terms = _record(
        "KernelExpansion", **dual, kernel=kernel, centres=centres, is_float32=is_float32
    )
    linear = _record("LinearExpansion", bias=bias, coef=coef, terms=terms)
    return {"expansion": terms if coef is None else linear}


def _svc(state: Node, params: Node) -> Node:
    n_lines, counts = state["dual_coef_"]["shape"][0], state["n_support_"]
    in_pairs = 1 < n_lines == counts["shape"][0] - 1
    return _expansion(state, params, counts if in_pairs else None)


def _low_rank(state: Node, params: Node) -> Node:
    return {**_expansion(state, params), "n_centers_": state.pop("n_centers_", None)}


def _network(state: Node, params: Node) -> Node:
    centres, gammas, origin = map(state.pop, ("centers_", "gammas_", "_origin"))
    _drop(state, "n_centers_")
    return {"network": _record("Network", centres=centres, gammas=gammas, origin=origin)}


def _adaboost(state: Node, params: Node) -> Node:
    if "estimators_" not in state:
        return {**_network(state, params), "coef": state.pop("_coef")}
    _drop(state, "_origin _coef")  # of an earlier fit with networks
    return {"network": None, "coef": None}


def _from_tuple(name: str, fields: str, node: Any) -> Node | None:
    if node is None:
        return None
    return _record(name, **dict(zip(fields.split(), _items(node), strict=True)))


def _scaling(node: Any) -> Node | None:
    return _from_tuple("Scaling", "shift factor", node)


def _tuned(state: Node, params: Node) -> Node:
    softmax = state.pop("_softmax")
    calibration = _record("Calibration", softmax=softmax, reads_last_step=False)
    return {
        "rows_as_given": False,
        "table_": state.pop("table_", None),
        "compression": None,
        "scaling": _scaling(state.pop("_scaling")),
        "calibration": None if softmax is None else calibration,
        "target": _scaling(state.pop("_target")),
    }


def _libsvm_rows(state: Node, params: Node) -> Node:
    return {"scaling": _scaling(state.pop("_scaling"))}


def _images(state: Node, params: Node) -> Node:
    _drop(state, "_is_fitted")
    return {}


def _dict(pairs: Any) -> Node:
    return {"type": "dict", "items": [list(pair) for pair in pairs]}


def _date(node: Any) -> Node:
    """A `strftime` format becomes the order of its day and its month."""
    pattern, deviation = _items(node)
    day, month = (pattern or "").find("%d"), (pattern or "").find("%m")
    order = None if min(day, month) < 0 else "dmy" if day < month else "mdy"
    return {"type": "tuple", "items": [order, deviation]}


def _table(state: Node, params: Node) -> Node:
    own, pooled, shares, dates = (
        dict(state.pop(name)["items"]) for name in ("categories_", "_pooled", "_shares", "_dates")
    )
    _drop(state, "_is_plain notes_")
    return {
        "vocabularies": _dict(
            (at, _record("Vocabulary", own=own[at], pooled=pooled[at], shares=shares[at]))
            for at in own
        ),
        "dates": _dict((at, _date(date)) for at, date in dates.items()),
        "decimals": _dict(()),
    }


def _verifier(state: Node, params: Node) -> Node:
    fields = "sigmoid", "thresholds", "low", "optimism"
    values = map(state.pop, ("_sigmoid", "_thresholds", "_low", "_flattery"))
    scorer = "form turn weights offset classifier in_place length"
    return {
        "axes": _from_tuple("Axes", "mean factors basis", state.pop("_axes")),
        "scorer": _from_tuple("Scorer", scorer, state.pop("_scorer")),
        "calibration": _record("PairCalibration", **dict(zip(fields, values, strict=True))),
    }


def _gallery(state: Node, params: Node) -> Node:
    fields = "names points owners lots probes rival_sums rivals"
    contents = _from_tuple("Contents", fields, state.pop("_contents"))
    return {"contents": contents, "first_format_fpir": params.get("fpir", 0.01)}


_CLASSES: dict[str, tuple[str, Callable[[Node, Node], Node]]] = {
    "SVC": (_SVC, _svc),
    "NuSVC": (_SVC, _svc),
    "LibsvmSVC": (f"{_SVC} tie_order_", _svc),
    "SVR": (_SVM, _expansion),
    "NuSVR": (_SVM, _expansion),
    "OneClassSVM": (f"{_SVM} offset_", _expansion),
    "LSSVC": (f"{_LS_CLASSIFIER} code_", _low_rank),
    "LSSVR": (f"{_LEAST_SQUARES} _flat _ridge", _low_rank),
    "KernelFisher": (
        f"{_LS_CLASSIFIER} eigenvalues_ means_ priors_ temperature_ _n_features_out",
        _low_rank,
    ),
    "LogisticClassifier": (
        f"{_KERNEL} {_CURVE} classes_ _against_rest validation_loss_curve_",
        _low_rank,
    ),
    "RBFNetworkClassifier": (f"{_RBF_NETWORK} classes_", _network),
    "RBFNetworkRegressor": (f"{_RBF_NETWORK} _flat", _network),
    "AdaBoostReg": (
        f"{_COLUMNS} {_CURVE} classes_ _present estimator_weights_ estimators_ influence_",
        _adaboost,
    ),
    "Tuned": (
        f"{_COLUMNS} best_estimator_ classes_ scaling_ best_params_ best_score_ best_index_ "
        "validation_error_ cv_results_ cost_curve_ notes_",
        _tuned,
    ),
    "TableFeatures": (f"{_COLUMNS} kinds_ n_missing_ fill_values_ flagged_", _table),
    "ImageFeatures": (_COLUMNS, _images),
    "PhotoFeatures": (_COLUMNS, _images),
    "PairVerifier": (
        f"{_COLUMNS} features_ threshold_ _prior _safest method_ best_params_ cv_results_ "
        "refitted_ validation_eer_ validation_frr_ screened_ dropped_pairs_ suspect_rows_",
        _verifier,
    ),
    "Gallery": (f"{_COLUMNS} verifier_", _gallery),
    "LibsvmRows": ("width_ first_index_", _libsvm_rows),
    "Pipeline": ("", _nothing),
    "StandardScaler": (f"{_COLUMNS} mean_ var_ scale_ n_samples_seen_", _nothing),
}
