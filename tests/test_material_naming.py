"""Which file gets which role, under each vendor's naming."""

import numpy as np
import pytest

from neuralpom.config import load_config
from neuralpom.data.images import write_image
from neuralpom.data.material import load_material
from neuralpom.data.material_folder import holds_maps
from neuralpom.errors import InputError

# A name pattern, then each file's part of the name with the roles that it must get.
VENDORS = {
    "ambientCG": (
        "Metal031{}",
        "_1K-JPG_Color:color _1K-JPG_NormalDX:normal _1K-JPG_NormalGL: _1K-JPG_Metalness:metalness "
        "_1K-JPG_Displacement:height _1K-JPG_AmbientOcclusion:occlusion : _PREVIEW:",
    ),
    "Poly Haven": (
        "blue_metal_plate{}_1k",
        "_diff:color _nor_gl:normal _disp:height _bump: _rough:roughness _rough_ao: : "
        "_arm:occlusion,metalness _anisotropy_strength:",
    ),
    "Poly Haven, rough": ("concrete_rough_{}_4k", "diff:color ao:occlusion rough:roughness"),
    "cgbookcase": (
        "Rough_Metal_02_2K_{}",
        "Base_Color:color Normal:normal Height:height AO:occlusion Metallic:metalness",
    ),
    "3dtextures.me": (
        "Wood_Roof_Tiles_001_{}",
        "COLOR:color NORM:normal DISP:height OCC:occlusion ROUGH:roughness opacity:opacity",
    ),
    "Poliigon": (
        "MetalPlates004_{}_3K_METALNESS",
        "COL_VAR1:color COL_VAR2: NRM:normal DISP:height BUMP: GLOSS:roughness AO:occlusion "
        "METALNESS:metalness REFL:specular",
    ),
    "Quixel": (
        "vlzraabfw_{}",
        "2K_Albedo:color 2K_Normal_LOD0:normal 2K_NormalBump: 2K_Displacement:height 2K_Bump: "
        "2K_Roughness:roughness 2K_Gloss: 2K_Cavity:cavity Preview:",
    ),
    "Quixel for Unreal": ("T_vlzraabfw_2K_{}", "B:color N:normal ORDp:occlusion,roughness,height"),
    "Substance": (
        "Old_Metal_{}",
        "BaseColor:color Diffuse: Normal_OpenGL:normal Height:height Mixed_AO:occlusion "
        "Roughness:roughness Emissive:emission",
    ),
    "Unreal": ("T_Metal_B_{}", "BC:color N:normal H:height ORM:occlusion,roughness,metalness"),
    "Unreal, letters": ("T_Rock_{}", "D:color B:height A:opacity R:roughness O:occlusion"),
    "Unity": (
        "Floor_{}",
        "AlbedoTransparency:color BumpMap:normal ParallaxMap:height DetailNormal: "
        "MetallicSmoothness:metalness,roughness",
    ),
    "Unity HDRP": ("Floor_{}", "BaseMap:color MaskMap:metalness,occlusion,roughness"),
    "id Tech 4": ("lfwall13f3{}", "_d:color _local:normal _h:height _s:specular _add:emission"),
    "id Tech 4, bare": ("stone_wall{}", ":color _local:normal _h:height"),
    "no separators": ("Rock{}", "Albedo:color Normal:normal Height:height"),
    "no name": ("{}", "color:color normal:normal depth:height metal:metalness"),
    "accents": ("Pavé d'été - {}", "Color:color Height:height"),
}


def make_folder(folder, *names):
    for name in names:
        write_image(folder / name, np.full((2, 2, 4), 200, np.uint8))
    return folder


def roles_by_file(folder, *overrides):
    material = load_material(load_config(folder, overrides).data)
    return {image.path.name: ",".join(image.roles) for image in material.maps}


@pytest.mark.parametrize("case", [str, str.lower, str.upper])
@pytest.mark.parametrize("vendor", VENDORS)
def test_vendor_names_are_recognised_in_any_case(tmp_path, vendor, case):
    pattern, files = VENDORS[vendor]
    parts = dict(file.split(":") for file in files.split())
    expected = {case(pattern.format(part) + ".png"): roles for part, roles in parts.items()}
    make_folder(tmp_path, *expected)

    assert roles_by_file(tmp_path) == {name: roles for name, roles in expected.items() if roles}


def test_the_most_exact_version_of_one_map_is_used(tmp_path):
    make_folder(tmp_path, "a_DISP_1K.png", "a_col.png", "a_col.jpg", "a_ao.png")
    write_image(tmp_path / "a_DISP16_1K.tif", np.zeros((2, 2), np.uint16))
    write_image(tmp_path / "a_ao.exr", np.zeros((2, 2), np.float16))

    assert set(roles_by_file(tmp_path)) == {"a_DISP16_1K.tif", "a_col.png", "a_ao.exr"}


def test_hidden_files_and_other_clutter_are_passed_over(tmp_path):
    make_folder(tmp_path, "rock_height.png", "Material_1234.png")
    for name in ("._rock_height.png", "Thumbs.db", "rock_color.png.meta", "rock.mtlx"):
        (tmp_path / name).write_bytes(b"clutter")
    (tmp_path / "old_normal.png").mkdir()

    assert roles_by_file(tmp_path) == {"rock_height.png": "height"}
    assert holds_maps(tmp_path)
    assert not holds_maps(tmp_path / "old_normal.png")


def test_a_lone_picture_is_a_color_map(tmp_path):
    assert roles_by_file(make_folder(tmp_path, "photo.png")) == {"photo.png": "color"}


@pytest.mark.parametrize(
    "names, overrides, words",
    [
        ("rock_col rock_disp sand_col sand_disp", [], ["2 materials", "rock_col", "sand_disp"]),
        ("rock_01_col rock_02_disp", [], ["2 materials", "folder of its own"]),
        ("wall_col wall_disp wall_d_col wall_d_disp", [], ["2 materials", "wall_d_col"]),
        ("a_height a_displacement", [], ["a_height.png", "a_displacement.png", "maps.height="]),
        ("a_disp_1k a_disp_2k", [], ["a_disp_1k.png", "a_disp_2k.png"]),
        ("one two", [], ["no map with a known name", "one.png, two.png"]),
        ("a_preview", [], ["no map", "a_preview.png"]),
        ("", [], ["no map", "none"]),
        ("a_disp", ["data.maps.color=gone.png"], ["gone.png", "cannot be read"]),
        ("a_disp", ["data.maps.heigth=a_disp.png"], ["heigth", "Did you mean height?"]),
        ("a_disp", ["data.maps.nromal=false"], ["nromal", "Did you mean normal?"]),
        ("a b", ["data.maps.gloss=a.png", "data.maps.rough=b.png"], ["gloss", "both set"]),
    ],
)
def test_an_unclear_folder_is_refused_with_its_files(tmp_path, names, overrides, words):
    make_folder(tmp_path, *(f"{name}.png" for name in names.split()))

    with pytest.raises(InputError) as error:
        roles_by_file(tmp_path, *overrides)

    assert all(word in str(error.value) for word in words), error.value


def test_explicit_maps_override_the_names(tmp_path):
    make_folder(tmp_path, "a_height.png", "a_disp.png", "a_color.png", "a_ao.png", "x.png", "y.png")
    entries = ["height=a_color.png", "orm=x.png", "metalness=false", "wetness=y.png"]

    assert roles_by_file(tmp_path, *(f"data.maps.{entry}" for entry in entries)) == {
        "a_color.png": "height",
        "x.png": "occlusion,roughness",
        "y.png": "wetness",
    }


@pytest.mark.parametrize("entries", [["height=sand_disp"], ["height=sand_disp", "color=sand_col"]])
def test_naming_a_map_picks_its_material(tmp_path, entries):
    make_folder(tmp_path, "rock_col.png", "rock_ao.png", "sand_col.png", "sand_disp.png")

    roles = roles_by_file(tmp_path, *(f"data.maps.{entry}.png" for entry in entries))

    assert roles == {"sand_col.png": "color", "sand_disp.png": "height"}


def test_a_map_from_elsewhere_joins_the_folders_material(tmp_path):
    make_folder(tmp_path, "rock_col.png", "rock_disp.png", "my_height.png")

    roles = roles_by_file(tmp_path, "data.maps.height=my_height.png")

    assert roles == {"rock_col.png": "color", "my_height.png": "height"}
