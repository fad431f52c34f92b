"""poolkit.onnx.session(): what it accepts, which nodes it takes, and whose threads it uses."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from bench.onnx_models import declare, one_node, serialise
from onnx import external_data_helper, helper, numpy_helper
from onnx_sessions import (
    STOCK,
    assert_same,
    normal,
    on_poolkit,
    profiled,
    random_rois,
    roi_align_feeds,
    stock,
)

import poolkit.onnx
from poolkit.onnx import DOMAIN, PROVIDER

OTHER = "AzureExecutionProvider"  # The runtime's wheel has it. It takes no node of these models.

# Large enough to be shared among threads.
FEEDS = roi_align_feeds(normal(2, 96, 40, 40), random_rois(200, 2, 40))
INPUTS = [declare(*feed) for feed in FEEDS.items()]
ALIGN = helper.make_node("RoiAlign", list(FEEDS), ["pooled"], output_height=7, output_width=7)
ALIGN_MODEL = serialise([ALIGN], INPUTS)
MIXED_MODEL = serialise(
    [
        ALIGN,
        helper.make_node("Abs", ["pooled"], ["positive"]),
        helper.make_node("MaxPool", ["positive"], ["y", "indices"], kernel_shape=[2, 2]),
    ],
    INPUTS,
)


def with_threads(count):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = count
    return options


def test_a_model_is_a_path_or_bytes(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(ALIGN_MODEL)
    for model in (path, str(path), ALIGN_MODEL):
        assert_same(on_poolkit(model, FEEDS), stock(ALIGN_MODEL, FEEDS))


def test_max_pool_is_taken_only_on_request_and_options_can_be_reused():
    options = onnxruntime.SessionOptions()
    for max_pool, provider in [(False, STOCK), (True, PROVIDER), (False, STOCK)]:
        outputs, ran = profiled(MIXED_MODEL, FEEDS, max_pool=max_pool, options=options)
        assert ran == [("RoiAlign", PROVIDER), ("Abs", STOCK), ("MaxPool", provider)]
        assert_same(outputs, stock(MIXED_MODEL, FEEDS))


def test_a_model_that_is_shared_with_the_runtime_loads_silently(capfd):
    poolkit.onnx.session(MIXED_MODEL)
    assert capfd.readouterr() == ("", "")


def test_an_old_runtime_is_refused(monkeypatch):
    monkeypatch.delattr(onnxruntime, "get_ep_devices")
    with pytest.raises(ImportError, match=r"needs ONNX Runtime 1\.24 or later"):
        poolkit.onnx.session(ALIGN_MODEL)


def holding(*providers):
    options = onnxruntime.SessionOptions()
    for provider in providers:
        options.add_provider(provider, {})
    return options


def with_policy(name):
    options = onnxruntime.SessionOptions()
    policy = getattr(onnxruntime.OrtExecutionProviderDevicePolicy, name)
    options.set_provider_selection_policy(policy)
    return options


@pytest.mark.parametrize("policy", [None, "DEFAULT", "PREFER_CPU", "PREFER_GPU", "PREFER_NPU"])
def test_other_sessions_are_left_alone(policy):
    poolkit.onnx.session(ALIGN_MODEL)
    other = onnxruntime.InferenceSession(ALIGN_MODEL, policy and with_policy(policy))
    assert PROVIDER not in other.get_providers()
    assert_same(other.run(None, FEEDS), stock(ALIGN_MODEL, FEEDS))


def test_a_program_that_registers_the_plug_in_itself_gets_it_by_policy():
    script = f"""if True:
        import sys, onnxruntime as ort
        ort.register_execution_provider_library("mine", "{poolkit.onnx.library_path()}")
        options = ort.SessionOptions()
        options.set_provider_selection_policy(ort.OrtExecutionProviderDevicePolicy.PREFER_CPU)
        print(ort.InferenceSession(sys.stdin.buffer.read(), options).get_providers()[0])"""
    output = subprocess.check_output([sys.executable, "-c", script], input=ALIGN_MODEL)
    assert output.decode().strip() == PROVIDER


@pytest.mark.parametrize(
    ("providers", "expected"),
    [
        ([], [PROVIDER, STOCK]),
        ([STOCK], [PROVIDER, STOCK]),
        ([(OTHER, {"key": 1}), (STOCK, {})], [PROVIDER, OTHER, STOCK]),
        ([OTHER, PROVIDER], [OTHER, PROVIDER, STOCK]),
        ([STOCK, PROVIDER], [PROVIDER, STOCK]),
    ],
)
def test_poolkit_joins_the_given_providers(providers, expected):
    assert poolkit.onnx.session(ALIGN_MODEL, providers=providers).get_providers() == expected


def test_providers_may_give_poolkit_its_options():
    _, ran = profiled(MIXED_MODEL, FEEDS, providers=[(PROVIDER, {"max_pool": 1})])
    assert ("MaxPool", PROVIDER) in ran


def test_a_provider_that_is_not_installed_is_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="'CUDAExecutionProvider' is not in available"):
        session = poolkit.onnx.session(ALIGN_MODEL, providers=["CUDAExecutionProvider", STOCK])
    assert session.get_providers() == [PROVIDER, STOCK]


@pytest.mark.parametrize("providers", [3, STOCK, [(STOCK,)]])
def test_malformed_providers_are_refused(providers):
    with pytest.raises(ValueError, match="providers"):
        poolkit.onnx.session(ALIGN_MODEL, providers=providers)


def test_the_fallback_to_the_runtime_may_be_disabled():
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    assert_same(on_poolkit(ALIGN_MODEL, FEEDS, options), stock(ALIGN_MODEL, FEEDS))
    with pytest.raises(Exception, match="fallback to CPU EP has been explicitly disabled"):
        poolkit.onnx.session(MIXED_MODEL, options=options)


@pytest.mark.parametrize(
    "make", [holding, lambda: holding(STOCK), lambda: with_policy("PREFER_CPU")]
)
def test_the_callers_options_are_used_and_left_as_they_were(make, tmp_path, capfd):
    options = make()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = poolkit.onnx.session(ALIGN_MODEL, options=options)
    assert session.get_providers() == [PROVIDER, STOCK]
    used = session.get_session_options()
    assert used.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert [Path(session.end_profiling())] == list(tmp_path.iterdir())
    assert options.enable_profiling
    assert PROVIDER not in onnxruntime.InferenceSession(ALIGN_MODEL, options).get_providers()
    assert capfd.readouterr() == ("", "")


def test_options_keep_their_external_initializers():
    stored = numpy_helper.from_array(np.zeros(2, np.float32), "w")
    external_data_helper.set_external_data(stored, "absent.bin")
    stored.ClearField("raw_data")
    model = onnx.load_from_string(serialise([helper.make_node("Neg", ["w"], ["y"])], []))
    model.graph.initializer.append(stored)
    options, weights = holding(STOCK), onnxruntime.OrtValue.ortvalue_from_numpy(normal(2))
    options.add_external_initializers(["w"], [weights])
    session = poolkit.onnx.session(model.SerializeToString(), options=options)
    assert_same(session.run(None, {}), [-normal(2)])


def test_poolkit_follows_another_provider_that_the_options_hold():
    options = holding(OTHER)
    for max_pool, provider in [(False, STOCK), (True, PROVIDER)]:
        _, ran = profiled(MIXED_MODEL, FEEDS, max_pool=max_pool, options=options)
        assert ran == [("RoiAlign", PROVIDER), ("Abs", STOCK), ("MaxPool", provider)]
    assert poolkit.onnx.session(ALIGN_MODEL, options=options).get_providers()[0] == OTHER


def test_behind_the_runtimes_provider_poolkit_warns_and_runs_its_own_domain():
    rois = {"boxes": random_rois(5, 2, 4)}
    bins = {"pooled_h": 2, "pooled_w": 2, "spatial_scale_h": 1.0, "spatial_scale_w": 1.0}
    own = helper.make_node("ROIPooling", ["pooled", "boxes"], ["y"], domain=DOMAIN, **bins)
    model = serialise([ALIGN, own], [*INPUTS, declare("boxes", rois["boxes"])])
    with pytest.warns(UserWarning, match="comes before poolkit"):
        _, ran = profiled(model, FEEDS | rois, options=holding(OTHER, STOCK))
    assert ran == [("RoiAlign", STOCK), ("ROIPooling", PROVIDER)]


@pytest.mark.parametrize(
    ("operator", "attributes", "reason"),
    [
        ("RoiAlign", {"sampling_ratio": 300}, "sampling_ratio is 300"),
        ("RoiAlign", {"spatial_scale": 0.0}, "spatial_scale is 0"),
        ("RoiAlign", {"output_width": 20_000}, "20000"),
        ("MaxPool", {"kernel_shape": [1, 1], "strides": [1, 2**25]}, "stride"),
        (
            "MaxPool",
            {"kernel_shape": [3, 3], "auto_pad": "SAME_UPPER", "pads": [1] * 4},
            "left out",
        ),
    ],
)
def test_a_node_beyond_poolkits_rules_stays_with_the_runtime(operator, attributes, reason, capfd):
    feeds = roi_align_feeds(normal(1, 2, 8, 8), [0, 1, 1, 5, 5])
    feeds = feeds if operator == "RoiAlign" else {"x": feeds["x"]}
    model = one_node(operator, feeds, **attributes)
    outputs, ran = profiled(model, feeds, max_pool=True)
    assert ran == [(operator, STOCK)]
    assert_same(outputs, stock(model, feeds))
    [warning] = {line for line in capfd.readouterr().err.splitlines() if "poolkit leaves" in line}
    assert reason in warning


def test_a_node_in_a_branch_is_taken():
    def branch(node):
        result = helper.make_empty_tensor_value_info(node.output[0])
        return helper.make_graph([node], node.op_type, [], [result])

    feeds = {**FEEDS, "condition": np.array(True)}
    choice = helper.make_node(
        "If",
        ["condition"],
        ["y"],
        then_branch=branch(ALIGN),
        else_branch=branch(helper.make_node("Abs", ["x"], ["positive"])),
    )
    outputs, ran = profiled(serialise([choice], [declare(*feed) for feed in feeds.items()]), feeds)
    assert ("RoiAlign", PROVIDER) in ran
    assert_same(outputs, stock(ALIGN_MODEL, FEEDS))


@pytest.mark.parametrize("count", [1, 2, 5])
def test_results_do_not_depend_on_threads(count):
    outputs, _ = profiled(MIXED_MODEL, FEEDS, max_pool=True, options=with_threads(count))
    assert_same(outputs, stock(MIXED_MODEL, FEEDS))


def threads():
    return set(Path("/proc/self/task").iterdir())


def processor_ticks(thread):
    user, system = (thread / "stat").read_text().rpartition(")")[2].split()[11:13]
    return int(user) + int(system)


def test_work_goes_to_the_sessions_threads():
    options = with_threads(2)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    others = threads()
    session = poolkit.onnx.session(ALIGN_MODEL, options=options)
    [worker] = threads() - others
    start = processor_ticks(worker)
    # A worker that is never given a task sleeps, however many runs there are.
    for _ in range(5000):
        session.run(None, FEEDS)
        if processor_ticks(worker) > start + 1:
            break
    assert processor_ticks(worker) > start + 1
    assert threads() - others == {worker}


def test_runs_of_one_session_may_overlap():
    session = poolkit.onnx.session(ALIGN_MODEL)
    feeds = [{**FEEDS, "x": FEEDS["x"] + offset} for offset in range(8)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda one: session.run(None, one), feeds))
    for outputs, one in zip(results, feeds, strict=True):
        assert_same(outputs, stock(ALIGN_MODEL, one))


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_pool", "true"), ("avg_pool", "2"), ("max_threads", "-1"), ("max_threads", "2x")],
)
def test_a_bad_provider_option_is_an_error(name, value):
    poolkit.onnx.session(ALIGN_MODEL)
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(devices, {name: value})
    with pytest.raises(Exception, match=f'option {name} is "{value}", but must be an integer'):
        onnxruntime.InferenceSession(ALIGN_MODEL, options, enable_fallback=False)


def test_max_pool_must_be_a_flag():
    with pytest.raises(TypeError, match="max_pool is 'no'"):
        poolkit.onnx.session(ALIGN_MODEL, max_pool="no")


def test_without_the_plug_in_the_error_says_how_to_get_it(tmp_path):
    package = Path(poolkit.onnx.library_path()).parent
    (tmp_path / "poolkit").mkdir()
    for entry in package.iterdir():
        if entry != poolkit.onnx.library_path():
            (tmp_path / "poolkit" / entry.name).symlink_to(entry)
    script = "import poolkit.onnx; poolkit.onnx.session(b'')"
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert "ImportError: poolkit was built without its ONNX Runtime plug-in" in result.stderr
    assert "ONNXRUNTIME_ROOT=" in result.stderr
