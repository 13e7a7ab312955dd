"""The exported page in headless Chromium, against the pictures that `render` draws."""

import io
import os
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from export_models import HOSTILE_NAME, random_pom, trained
from PIL import Image
from playwright.sync_api import sync_playwright

import neuralpom
from neuralpom.api.models import open_dataset
from neuralpom.data.rays import SHADOW
from neuralpom.exporters import mlp_code
from neuralpom.exporters.three import three_script
from neuralpom.models import parallax
from neuralpom.models.texture import decoded_material
from neuralpom.rendering.view import View

WIDTH = 160


@pytest.fixture(scope="module")
def browser(require):
    require(shutil.which("npm"), "npm")
    found = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        # The tests' own choice of Vulkan driver is not the browser's.
        env = {name: value for name, value in os.environ.items() if not name.startswith("VK_")}
        yield playwright.chromium.launch(
            executable_path=require(found, "chromium"), args=flags, env=env
        )


@contextmanager
def opened(browser, model, folder):
    """The page, offline. It fails on any error, dialog or request for another file."""
    path = next(it for it in neuralpom.export(model, folder, format="web") if it.suffix == ".html")
    page = browser.new_page(viewport={"width": WIDTH, "height": View(WIDTH).height}, offline=True)
    problems = []
    page.on("console", lambda it: it.type == "error" and problems.append(it.text))
    page.on("pageerror", problems.append)
    page.on("dialog", problems.append)
    page.on("request", lambda it: it.url == path.as_uri() or problems.append(it.url))
    page.goto(path.as_uri())
    page.wait_for_function("!document.querySelector('#status').textContent.startsWith('Loading')")
    page.add_style_tag(content="form { opacity: 0; pointer-events: none }")
    assert not problems
    yield page
    page.close()
    assert not problems


def screenshot(page):
    return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB")) / 255


def choose(page, selector):
    page.locator(selector).dispatch_event("click")


def aim(page, view):
    """Orbit as a drag would, and move the light by its sliders."""
    page.evaluate(
        """(degrees) => {
            const { camera, orbit } = viewer, angle = degrees * Math.PI / 180;
            const reach = Math.hypot(camera.position.x, camera.position.z);
            camera.position.setX(reach * Math.cos(angle)).setZ(reach * Math.sin(angle));
            orbit.update();
        }""",
        view.azimuth,
    )
    page.locator("[name=lightAzimuth]").fill(f"{view.light_azimuth:g}")


def draw(surface, find_hits, view, mirrored=False):
    rays = view.rays()
    if mirrored:  # u, and the x of the view and of the light.
        rays[:, [0, 2, 5]] *= -1
    return view.resolve(surface.shade(rays, find_hits(rays)))


def flat(rays):
    hits = np.zeros((len(rays), 4), np.float32)
    hits[:, SHADOW] = 1
    return hits


def assert_shows(page, expected, *others):
    """Filtering differs a little between the two, but far less than any other picture does."""
    shot = screenshot(page)
    error = np.abs(shot - expected).mean()
    assert error < 0.006
    for other in others:
        assert np.abs(shot - other).mean() > 4 * error


def test_relief_from_four_sides_and_mirrored(browser, device, tmp_path, tmp_path_factory):
    model = trained("relief", tmp_path_factory.getbasetemp())
    surface = open_dataset(model, None).surface(device, mips=True)
    find_hits, view = parallax.hit_finder(model, device), View(WIDTH, supersampling=1)
    with opened(browser, model, tmp_path) as page:
        assert page.title() == page.inner_text("h1") == HOSTILE_NAME
        rendered = neuralpom.render(model, tmp_path / "render.png", width=WIDTH, device=device)
        panel = np.asarray(Image.open(rendered))[: view.height, WIDTH : 2 * WIDTH] / 255
        below_caption = slice(20, None)  # `render` also supersamples.
        assert np.abs(screenshot(page) - panel)[below_caption].mean() < 0.015

        for mirrored in (False, True):
            for azimuth in (0, 90, 180, 270):
                side = View(WIDTH, 1, azimuth=azimuth, light_azimuth=(azimuth + 120) % 360)
                aim(page, side)
                own, truth, plain = (
                    draw(surface, it, side, mirrored) for it in (find_hits, surface.trace, flat)
                )
                assert_shows(page, own, plain)
                assert np.abs(own - truth).mean() < 0.2 * np.abs(plain - truth).mean()
            choose(page, "[name=mirror]")

        aim(page, view)
        page.locator("[name=pomSteps]").fill("4")
        marched, plain = (
            draw(surface, lambda it: surface.march(it, 4), view),
            draw(surface, flat, view),
        )
        choose(page, "[value=pom]")
        assert_shows(page, marched, plain)
        choose(page, "[value=flat]")
        assert_shows(page, plain, marched)

        page.mouse.move(80, 60)
        page.mouse.down()
        page.mouse.move(95, 60)
        page.mouse.up()
        assert np.abs(screenshot(page) - plain).mean() > 0.03


def test_texture_shows_the_decoded_maps(browser, device, tmp_path, tmp_path_factory):
    model, view = trained("texture", tmp_path_factory.getbasetemp()), View(WIDTH, 1)
    decoded, source = (
        draw(open_dataset(model, None).surface(device, maps=maps), flat, view)
        for maps in (decoded_material(model, device), None)
    )
    with opened(browser, model, tmp_path) as page:
        assert_shows(page, decoded, source)
        choose(page, "[value=flat]")
        assert_shows(page, source, decoded)


@pytest.mark.parametrize("has_material", [True, False])
def test_pom(browser, device, tmp_path, monkeypatch, has_material):
    monkeypatch.setattr(mlp_code, "MAX_INLINE_WEIGHTS", 0 if has_material else 10**4)
    data = {"builtin": "bricks", "builtin_size": 32} if has_material else {"records": "gone.npy"}
    model, view = replace(random_pom(), data=data), View(WIDTH, 1)
    with opened(browser, model, tmp_path) as page:
        assert page.is_enabled("[value=pom]") == page.is_enabled("[value=flat]") == has_material
        if has_material:
            surface = open_dataset(model, None).surface(device, mips=True)
            find_hits = parallax.hit_finder(model, device)
            assert_shows(page, draw(surface, find_hits, view), draw(surface, flat, view))
        else:
            assert screenshot(page).std(axis=(0, 1)).min() > 0.01


def test_npm_is_needed_only_until_three_js_is_cached(require, monkeypatch, tmp_path):
    require(shutil.which("npm"), "npm")
    script = three_script()
    assert "MIT License" in script and "</script" not in script

    monkeypatch.setenv("PATH", "")
    assert three_script() == script
    monkeypatch.setenv("NEURALPOM_CACHE", str(tmp_path))
    with pytest.raises(neuralpom.InputError, match=r"Install Node\.js"):
        three_script()
