"""Distillation: what the targets become, what the student then knows, and what must not reach it."""

import numpy as np
import pytest
from PIL import Image

from ferjax import FerjaxError, data
from ferjax.config_files import load_config
from ferjax.data.copies import has_copy, signatures
from ferjax.data.drawn import draw_faces
from ferjax.data.loading import resized
from ferjax.evaluation.origin import Origin
from ferjax.experiments import protocols
from ferjax.experiments.teaching import Teacher, Teaching
from ferjax.loading import Classifier, load_classifier
from ferjax.manifest import SHIPPED, FaceShape
from ferjax.models.trained import TrainedModel
from ferjax.training.step import Examples
from ferjax.training.trainer import Trainer

FACES = draw_faces(60, seed=3)[0]
DATASET = data.Dataset.from_arrays(FACES, ["angry", "happy", "sad"] * 20)


def constant(shape=None, learnt=None, **answers):
    """A teacher that gives every face the same answer, and takes only faces of its own shape."""
    shape = shape or FaceShape()
    model = Classifier(tuple(answers), lambda x: np.tile([*answers.values()], (len(shape.checked(x)), 1)), shape)
    return Teacher("constant", model, Origin("constant", remembered=learnt), repr(answers))


def trial(*teachers, overrides=()):
    config = load_config("demo", ["teacher=constant", *overrides])
    return protocols.trials(config, DATASET, teaching=Teaching(config, DATASET, list(teachers)))[0]


def save(folder, faces):
    folder.mkdir()
    for number, face in enumerate(faces):
        Image.fromarray(face).save(folder / f"{number}.png")
    return folder


def test_answers_are_matched_by_name_softened_and_mixed_into_the_training_rows_alone():
    teacher = constant(FaceShape(64, 3), sadness=0.04, fear=0.79, happy=0.16, anger=0.01)
    task = trial(teacher, overrides=["distillation.weight=0.25", "distillation.temperature=2"]).task
    expected = np.eye(3)[DATASET.labels]
    expected[task.train] = 0.75 * expected[task.train] + 0.25 * np.array([1, 4, 2]) / 7
    np.testing.assert_allclose(task.targets, expected, atol=1e-6)


def test_teachers_are_averaged_and_none_unteaches_a_class_that_it_lacks():
    teachers = constant(angry=0.5, happy=0.5), constant(angry=0.2, happy=0.2, sad=0.6)
    task = trial(*teachers, overrides=["distillation.weight=1"]).task
    for label, expected in ((0, [0.35, 0.35, 0.3]), (2, [0.1, 0.1, 0.8])):
        np.testing.assert_allclose(task.targets[task.train[task.labels[task.train] == label][0]], expected, atol=1e-6)
    with pytest.raises(FerjaxError, match="cannot teach angry, happy, sad"):
        trial(constant(happy=0.5, fear=0.5))


def test_what_a_teacher_learnt_from_is_never_tested_on():
    taught = trial(constant(learnt=signatures(FACES, np.arange(30)), angry=0.5, happy=0.5))
    assert len(taught.split.test) and taught.split.test.min() >= 30


def test_unlabelled_faces_join_unless_they_are_copies_of_held_out_ones(tmp_path):
    teacher, others = constant(angry=0.1, happy=0.7, sad=0.2), draw_faces(9, seed=4)[0]
    plain = trial(teacher)
    folder = save(tmp_path / "more", [*others, FACES[plain.split.test[0]], FACES[plain.split.validation[0]][:, ::-1]])
    taught = trial(teacher, overrides=[f"distillation.unlabelled={folder}"])
    added = np.setdiff1d(taught.task.train, plain.task.train)
    np.testing.assert_array_equal(taught.task.inputs[added, ..., 0], others)
    np.testing.assert_allclose(taught.task.targets[added], [[0.1, 0.7, 0.2]] * 9, atol=1e-6)
    assert has_copy(signatures(others, np.arange(9)), taught.learnt).all()


@pytest.mark.parametrize("shape", [FaceShape(), FaceShape(64, 3)])
def test_a_live_teacher_gives_unchanged_faces_the_targets_that_its_stored_answers_give(trained, shape):
    faces = resized(DATASET, shape)
    overrides = [f"preprocessing.size={shape.size}", f"preprocessing.channels={shape.channels}", "teacher=any"]
    config = load_config("demo", [*overrides, "distillation.views=single", "distillation.temperature=2"])
    teaching, labels = Teaching(config, faces, [Teacher.load(str(trained.path), None)]), np.eye(3)[DATASET.labels]
    batch = Examples(shape.checked(faces.images).astype(np.float32), labels)
    live = teaching.live_targets([teaching.networks[0].variables], batch, np.float32)
    np.testing.assert_allclose(live, teaching.targets(labels, np.arange(60)), atol=1e-4 if shape.size == 48 else 0.03)
    assert np.abs(live - labels).max() > 0.3


@pytest.mark.slow
def test_a_live_teacher_answers_the_augmented_face(trained):
    """Every face is blanked, so every face has one target, whatever its label."""
    config = load_config("demo", ["teacher=any", "distillation.live=True", "distillation.weight=1"])
    config.augment, config.loss = (lambda key, face: 0 * face), (lambda output, targets: targets[:, 1])
    teacher = Teacher.load(str(trained.path), None)
    task = protocols.trials(config, DATASET, teaching=Teaching(config, DATASET, [teacher]))[0].task
    trainer = Trainer(task)
    trainer.compile()
    trainer.begin(TrainedModel.random(task.network, DATASET.classes, config.preprocessing).variables)
    blank = dict(zip(teacher.model.labels, teacher.model.classify(0 * FACES[:1])[0], strict=True))
    happy = blank["happy"] / sum(blank[name] for name in DATASET.classes)
    assert trainer.advance(trainer.sampler.epoch(0)[:1])[0, 0] == pytest.approx(happy, rel=0.05)


def test_an_exported_model_cannot_teach_live():
    config = load_config("demo", ["teacher=any", "distillation.live=True"])
    teaching = Teaching(config, DATASET, [Teacher.load(str(SHIPPED / "nano.onnx"), None)])
    with pytest.raises(FerjaxError, match=r"distillation\.live: .* is an exported model"):
        _ = protocols.trials(config, DATASET, teaching=teaching)[0].task


def test_a_student_learns_from_its_teacher_when_the_labels_are_wrong(Run, trained, tmp_path, capsys):
    """Its faces are smaller than the teacher's, and every folder has the name of another class."""
    faces, labels = draw_faces(700, seed=5)
    teacher, weights = load_classifier(trained.path), tmp_path / "teacher.npz"
    weights.write_bytes((trained.path / "model.npz").read_bytes())
    (tmp_path / "data").mkdir()
    for label, name in enumerate(teacher.labels):
        save(tmp_path / "data" / name, faces[labels == (label + 1) % 7])
    overrides = f"teacher={weights}", "distillation.weight=1", "preprocessing.size=32", "epochs=12"
    run = Run(tmp_path / "run", *overrides, "protocol.validation_fraction=0", data=tmp_path / "data").finished()
    student = load_classifier(run.path)
    smaller = np.stack([np.asarray(Image.fromarray(face).resize((32, 32))) for face in faces])
    assert np.mean(student.classify(smaller).argmax(1) == teacher.classify(faces).argmax(1)) > 0.5

    model = TrainedModel.load(weights)
    TrainedModel.random(model.network, model.manifest.labels).save(weights)
    assert run.train() != 0
    assert "a teacher's weights or the unlabelled faces have changed" in capsys.readouterr().err
