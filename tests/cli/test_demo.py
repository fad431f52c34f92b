"""examples/demo.py."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

DEMO = runpy.run_path(str(Path(__file__).parents[2] / "examples/demo.py"))


@pytest.fixture
def demo(tmp_path, monkeypatch):
    """Returns the exit status, or the line that sys.exit() would print."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["demo.py", *arguments])
        return DEMO["main"]()

    return run


def test_it_draws_the_crops_and_verifies_four_operators(demo, capsys):
    assert demo("--out", "new/demo.png") == 0
    picture = np.asarray(Image.open("new/demo.png").convert("L"))
    assert np.mean(picture[:, picture.shape[1] // 2 :] < 128) > 0.25
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[-4:]]
    assert [row[0] for row in rows] == ["roi_align", "roi_pool", "max_pool2d", "max_pool3d_grad"]
    assert all(row[-1] == "identical" or "pass," in row for row in rows)


@pytest.mark.parametrize(
    "pixels",
    [
        np.full((1, 1), 51, np.uint8),
        np.full((5, 3, 4), 51, np.uint8),
        np.full((2, 9), 51 << 8, np.uint16),
    ],
    ids=["one grey pixel", "with alpha", "16-bit"],
)
def test_any_photograph_keeps_its_brightness(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "own.png")
    figure = DEMO["draw_regions"](DEMO["load_photograph"](tmp_path / "own.png"))
    _, first_crop = figure.axes[:2]
    np.testing.assert_allclose(first_crop.images[0].get_array(), np.full((56, 56, 3), 0.2), 1e-6)


def test_a_tilted_crop_shows_what_its_outline_holds():
    side = 200
    y, x = np.mgrid[:side, :side] + 0.5
    figure = DEMO["draw_regions"](np.dstack([x, y, y]).astype(np.float32) / side)
    crop, outline = figure.axes[-1].images[0].get_array(), figure.axes[0].patches[-1]
    corners = crop[[0, 0, -1, -1], [0, -1, -1, 0], :2] * side
    np.testing.assert_allclose(corners, outline.get_corners(), atol=0.5)


@pytest.mark.parametrize("name", ["missing.jpg", "notes.txt", "cut.png", "."])
def test_a_bad_image_gets_one_line(demo, name):
    Path("notes.txt").write_text("not a picture")
    Image.effect_noise((64, 64), 50).save("cut.png")
    Path("cut.png").write_bytes(Path("cut.png").read_bytes()[:999])
    message = demo(name)
    assert message.startswith(f"{name}: cannot be read as an image: ")
    assert "\n" not in message
    assert not Path("demo.png").exists()


def test_the_photograph_is_never_overwritten(demo):
    Image.new("RGB", (4, 4)).save("demo.png")
    assert "is the photograph itself" in demo("demo.png")
    assert Image.open("demo.png").size == (4, 4)
