"""Symbol JSON of every age, and damaged files."""

import json

import pytest

import mxops as mx

OLDEST = {
    "nodes": [
        {"op": "null", "param": {}, "name": "x", "inputs": [], "backward_source_id": -1},
        {"op": "null", "param": {}, "name": "w", "inputs": []},
        {
            "op": "Convolution",
            "name": "conv",
            "param": {"kernel": "(3L,3L)", "no_bias": "1", "num_filter": "2", "cudnn_tune": "None"},
            "attr": {"ctx_group": "a", "weight_lr_mult": "0.5", "mood": "calm"},
            "inputs": [[0, 0], [1, 0]],
        },
        {"op": "null", "name": "g", "attr": {"eps": "1"}, "inputs": []},
        {"op": "BatchNorm", "name": "bn", "param": {}, "inputs": [[2, 0], [3, 0], [3, 0]]},
        {"op": "_MulScalar", "name": "m", "param": {"scalar": "2"}, "inputs": [[4, 0]]},
        {"op": "_Plus", "name": "p", "inputs": [[5, 0], [2, 0]]},
    ],
    "heads": [[6, 0]],
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_oldest_form_loads(encoding, tmp_path):
    path = tmp_path / "old-symbol.json"
    path.write_text(json.dumps(OLDEST, indent=1), encoding, newline="\r\n")
    net = mx.sym.load(path)
    assert net.list_auxiliary_states() == ["bn_moving_mean", "bn_moving_var"]
    assert net.infer_shape(x=(1, 1, 5, 5))[1] == [(1, 2, 3, 3)]
    assert net.attr_dict()["w"]["__lr_mult__"] == "0.5"
    assert net.attr_dict()["conv"]["ctx_group"] == "a"


@pytest.mark.parametrize(
    "position, change, message",
    [
        (2, {"inputs": [[0, 0], [2, 0]]}, r"node 2 refers to \[2, 0\]"),
        (5, {"inputs": [[2, 3]]}, "node 5 refers to output 3 of 'conv'"),
        (6, {"inputs": [[5, 0]]}, r"node 6: elemwise_add 'p': takes the inputs \(lhs, rhs\)"),
        (5, {"param": {"scalar": 2}}, "node 5 has no str 'scalar'"),
        (5, {"param": {"size": "2"}}, "node 5: _mul_scalar 'm': there is no attribute 'size'"),
        (1, {"name": None}, "node 1 has no str 'name'"),
        (5, {"op": "SliceChannel", "param": {"num_outputs": "1e12"}}, "at most"),
    ],
)
def test_damage_is_placed(position, change, message, tmp_path):
    nodes = [node | change if i == position else node for i, node in enumerate(OLDEST["nodes"])]
    (tmp_path / "bad.json").write_text(json.dumps(OLDEST | {"nodes": nodes}))
    with pytest.raises(mx.MXNetError, match=f"bad.json: .*{message}"):
        mx.sym.load(tmp_path / "bad.json")


@pytest.mark.parametrize("text", ["", "[]", "{}", json.dumps(OLDEST)[:200], "[" * 100_000])
def test_other_text_is_refused(text):
    with pytest.raises(mx.MXNetError, match=r"not symbol JSON|no list 'nodes'"):
        mx.sym.load_json(text)


def test_every_missing_operator_is_reported_at_once():
    nodes = [{"op": op, "name": op.lower(), "inputs": []} for op in ("Warp", "relu", "Weft")]
    with pytest.raises(mx.MXNetError, match=r"Warp \(in warp\); Weft \(in weft\)"):
        mx.sym.load_json(json.dumps({"nodes": nodes, "heads": []}))


def test_casts_of_mixed_precision_are_left_out_by_default():
    net = mx.sym.relu(mx.sym.amp_cast(mx.sym.var("x"), dtype="float16"))
    assert ("amp_cast" in net.tojson(), "amp_cast" in net.tojson(False)) == (False, True)
