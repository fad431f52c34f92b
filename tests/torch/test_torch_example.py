import runpy
from pathlib import Path


def test_the_example_learns_and_leaves_a_stock_model_unchanged(launches):
    example = runpy.run_path(Path(__file__).parents[2] / "examples/torch_training.py")
    assert example["train"]() > 0.9
    launches.clear()
    assert example["stock_model_is_unchanged"]()
    assert len(launches) == 3
