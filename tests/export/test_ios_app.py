"""The app cannot be built without a Mac, so its files are read by real parsers and checked against each other."""

import math
import plistlib
import shutil
from types import SimpleNamespace

import pytest

from ferjax.errors import FerjaxError
from ferjax.export import export
from ferjax.manifest import Preprocessing


@pytest.fixture(scope="module")
def app(extra, model, tmp_path_factory):
    return export(model, ["ios-app"], tmp_path_factory.mktemp("app"), "float16")[0].path


@pytest.fixture(scope="module")
def parse_swift():
    tree_sitter, swift = pytest.importorskip("tree_sitter"), pytest.importorskip("tree_sitter_swift")
    parser = tree_sitter.Parser(tree_sitter.Language(swift.language()))
    return lambda source: parser.parse(source).root_node


@pytest.fixture(scope="module")
def project(app):
    parser = pytest.importorskip("openstep_parser")
    return parser.OpenStepDecoder.ParseFromString((app / "Expressions.xcodeproj" / "project.pbxproj").read_text())


def descendants(node, kind):
    if node.type == kind:
        yield node
    for child in node.children:
        yield from descendants(child, kind)


def test_the_swift_parses(app, parse_swift):
    sources = sorted(app.rglob("*.swift"))
    assert len(sources) == 4
    for path in sources:
        source = path.read_bytes()
        assert not parse_swift(source).has_error, path.name
        assert parse_swift(source.rstrip()[:-1]).has_error, path.name


def test_the_crop_is_the_one_that_prediction_uses(app, parse_swift, marked_face):
    """The arithmetic of `FaceSquare.init` is valid Python, so it is run as that. Vision's y points upwards."""
    square, points = marked_face
    tree = parse_swift((app / "Expressions" / "FaceSquare.swift").read_bytes())

    def evaluate(scope, names):
        for node in scope.children:
            if node.type == "property_declaration" and node.child_by_field_name("value"):
                names[node.child_by_field_name("name").text.decode()] = eval(node.text.partition(b"=")[2], {}, names)
        return SimpleNamespace(**names)

    (body,), (initialiser,) = descendants(tree, "class_body"), descendants(tree, "init_declaration")
    marks = {name: SimpleNamespace(x=x, y=-y) for name, (x, y) in points.items()}
    found = evaluate(
        next(descendants(initialiser, "statements")), vars(math) | marks | {"FaceSquare": evaluate(body, {})}
    )
    assert (found.x, -found.y, found.side, -found.tilt) == pytest.approx((square.x, square.y, square.side, square.tilt))


def test_the_swift_uses_the_models_own_names(app, parse_swift):
    import coremltools as ct

    (package,) = app.rglob("*.mlpackage")
    description = ct.utils.load_spec(str(package)).description
    tree = parse_swift((app / "Expressions" / "ExpressionReader.swift").read_bytes())
    strings = {node.text.decode() for node in descendants(tree, "line_str_text")}
    assert {package.stem, *(feature.name for feature in (*description.input, *description.output))} <= strings


def test_no_class_name_is_written_into_code(app, model):
    for path in (*app.rglob("*.swift"), *app.rglob("*.pbxproj")):
        assert not any(label in path.read_text() for label in model.manifest.labels)


def test_the_project_builds_every_source_and_the_model(app, project):
    objects = project["objects"]
    (target,) = (objects[key] for key in objects[project["rootObject"]]["targets"])
    (phase,) = (objects[key] for key in target["buildPhases"] if objects[key]["isa"] == "PBXSourcesBuildPhase")
    folders = {child: group.get("path", "") for group in objects.values() for child in group.get("children", ())}
    references = [objects[key]["fileRef"] for key in phase["files"]]
    built = {app / folders[key] / objects[key]["path"] for key in references}
    assert built == {*app.rglob("*.swift"), *app.rglob("*.mlpackage")}


def test_every_object_in_the_project_is_reachable_and_none_is_missing(project):
    def references(value):
        if isinstance(value, str):
            return {value} if len(value) == 24 and value.isalnum() and value.isupper() else set()
        return set().union(*map(references, value.values() if isinstance(value, dict) else value))

    assert references(project) == set(project["objects"])


def test_every_configuration_asks_for_the_camera(app, project):
    objects = project["objects"]
    (target,) = (item for item in objects.values() if item["isa"] == "PBXNativeTarget")
    configurations = objects[target["buildConfigurationList"]]["buildConfigurations"]
    assert len(configurations) == 2
    for key in configurations:
        info = plistlib.loads((app / objects[key]["buildSettings"]["INFOPLIST_FILE"]).read_bytes())
        assert info["NSCameraUsageDescription"]


def test_exporting_again_replaces_the_model_and_keeps_edits(app, model, tmp_path):
    copy = shutil.copytree(app, tmp_path / "ios-app")
    (copy / "Expressions" / "Camera.swift").write_text("// mine")
    export(model, ["ios-app"], tmp_path, "float32")
    assert (copy / "Expressions" / "Camera.swift").read_text() == "// mine"
    old, new = (next(folder.rglob("weight.bin")).stat().st_size for folder in (app, copy))
    assert new > 1.9 * old


def test_the_crop_takes_its_size_and_colour_from_the_model(app, parse_swift):
    reader = parse_swift((app / "Expressions" / "ExpressionReader.swift").read_bytes())
    arguments = {node.text for node in descendants(reader, "value_argument")}
    assert {b"size: wanted.pixelsWide", b"format: wanted.pixelFormatType"} <= arguments
    square = parse_swift((app / "Expressions" / "FaceSquare.swift").read_bytes())
    assert b"48" not in {node.text for node in descendants(square, "integer_literal")}


@pytest.mark.slow
def test_a_model_of_another_shape_goes_only_into_an_app_that_asks_for_the_shape(app, model, make_model, tmp_path):
    import coremltools as ct

    def side():
        return ct.utils.load_spec(str(next(copy.rglob("*.mlpackage")))).description.input[0].type.imageType.width

    copy = shutil.copytree(app, tmp_path / "ios-app")
    colour = make_model("compact", Preprocessing(size=32, channels=3), stem=8, widths=(8,), depths=(1,))
    export(colour, ["ios-app"], tmp_path)
    assert side() == 32

    (copy / "Expressions" / "ExpressionReader.swift").write_text("// cuts 48x48 grey, as in the first release")
    export(model, ["ios-app"], tmp_path)
    with pytest.raises(FerjaxError, match="48x48 grey pixels, and this model takes 32x32 RGB pixels"):
        export(colour, ["onnx", "ios-app"], tmp_path)
    assert side() == 48 and list(tmp_path.iterdir()) == [copy]
