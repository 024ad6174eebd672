import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics

from ferjax.evaluation.calibration import TEMPERATURE_BOUNDS, calibration_error, fit_temperature
from ferjax.evaluation.metrics import score, wilson_interval
from ferjax.evaluation.predictions import pool


def test_scores_worked_by_hand(answers):
    predicted = [0, 0, 0, 1, 1, 0]
    seen = np.array([True, True, False, False, False, False])
    found = score(answers(("happy", "sad"), [0, 0, 0, 0, 1, 1], np.eye(2)[predicted], seen=seen))
    assert (found["accuracy"], found["n"]) == (4 / 6, 6)
    assert found["balanced_accuracy"] == (3 / 4 + 1 / 2) / 2
    assert found["classes"]["sad"] == {"precision": 0.5, "recall": 0.5, "f1": 0.5, "support": 2}
    assert (found["unseen"]["accuracy"], found["unseen"]["n"]) == (2 / 4, 4)
    assert found["masked_accuracy"] == found["accuracy"]


def test_scores_equal_scikit_learns_when_the_model_orders_its_classes_differently(answers):
    rng = np.random.default_rng(0)
    classes, model = np.array(["angry", "happy", "sad"]), np.array(["sad", "angry", "happy"])
    labels, probabilities = rng.choice(3, 200, p=[0.6, 0.3, 0.1]), rng.dirichlet(np.ones(3), 200)
    found = score(answers(classes.tolist(), labels, probabilities, model=model.tolist()))
    truth, predicted = classes[labels], model[probabilities.argmax(1)]
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(truth, predicted))
    assert found["macro_f1"] == pytest.approx(metrics.f1_score(truth, predicted, average="macro"))
    assert found["confusion"]["counts"] == metrics.confusion_matrix(truth, predicted, labels=model).tolist()
    for name, expected in metrics.classification_report(truth, predicted, output_dict=True).items():
        if name in classes:
            assert list(found["classes"][name].values()) == pytest.approx(list(expected.values()))


def test_classes_are_matched_by_name(answers):
    probabilities = [
        [0.6, 0.1, 0.3],  # happy, taken for neutral, which the data lacks; right once that is masked
        [0.1, 0.2, 0.7],  # happy
        [0.1, 0.8, 0.1],  # angry
        [0.5, 0.1, 0.4],  # angry, wrong either way
        [0.1, 0.1, 0.8],  # contempt, which the model lacks
        [0.1, 0.1, 0.8],  # no label
    ]
    model = ("neutral", "Anger", "Happiness")
    found = score(answers(("angry", "happy", "contempt"), [1, 1, 0, 0, 2, -1], probabilities, model=model))
    assert (found["accuracy"], found["n"], found["masked_accuracy"]) == (2 / 4, 4, 3 / 4)
    assert (found["left_out"], found["left_out_classes"], found["unlabelled"]) == (1, {"contempt": 1}, 1)
    assert found["masked_classes"] == ["neutral"]
    assert found["classes"]["neutral"] == {"precision": 0, "recall": None, "f1": 0, "support": 0}
    assert found["balanced_accuracy"] == 0.5


def test_no_rows(answers):
    found = score(answers(("happy", "sad"), [], np.zeros((0, 2)), seen=np.zeros(0, bool)))
    assert (found["accuracy"], found["n"], found["interval"], found["unseen"]["n"]) == (None, 0, None, 0)


def test_repeats_do_not_narrow_the_interval(answers):
    once = answers(("happy", "sad"), [0, 1] * 10, np.eye(2)[[0, 1, 1, 1] * 5])
    found = score(pool([once] * 5))
    assert (found["n"], found["distinct"], found["interval"]) == (100, 20, score(once)["interval"])


def test_the_interval_holds_where_each_person_s_images_are_right_or_wrong_together(answers):
    random, subjects, covered = np.random.default_rng(0), np.arange(200) // 10, []
    for _ in range(100):
        right = random.random(200) < random.beta(1.4, 0.6, 20)[subjects]  # 70% on average, and uneven between people
        low, high = score(answers("ab", [1] * 200, np.eye(2)[right.astype(int)], subjects=subjects))["interval"]
        covered.append(low < 0.7 < high)
    assert 0.9 <= np.mean(covered) < 1


@given(labels=st.lists(st.integers(-1, 3), max_size=12), model=st.sets(st.sampled_from("abcde"), min_size=2))
def test_every_image_is_counted_once_and_no_score_is_nan(answers, labels, model):
    probabilities = np.random.default_rng(0).dirichlet(np.ones(len(model)), len(labels))
    found = json.loads(json.dumps(score(answers("abcd", labels, probabilities, sorted(model))), allow_nan=False))
    assert found["n"] + found["left_out"] + found["unlabelled"] == len(labels)
    assert found["n"] == np.sum(found["confusion"]["counts"])


@pytest.mark.parametrize(("right", "n"), [(0, 1), (0, 50), (7, 9), (50, 50), (2512, 3589)])
def test_wilson_interval_equals_scipys(right, n):
    assert wilson_interval(right / n, n) == pytest.approx(binomtest(right, n).proportion_ci(method="wilson"))


def test_calibration_error_by_hand():
    confidence, correct = np.array([1.0, 1.0, 0.5, 0.5, 0.5]), np.array([True, False, True, True, False])
    assert calibration_error(confidence, correct) == pytest.approx(2 / 5 * (1 - 1 / 2) + 3 / 5 * (2 / 3 - 0.5))


@pytest.mark.parametrize("temperature", [0.5, 1, 3])
def test_the_temperature_that_distorted_true_probabilities_is_recovered(temperature):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(8000, 7))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)  # a draw from softmax(logits)
    probabilities = softmax(logits * temperature, axis=1).astype(np.float32)
    assert fit_temperature(probabilities, labels) == pytest.approx(temperature, rel=0.04)


def test_temperature_stays_sane_where_the_data_cannot_tell():
    labels = np.arange(100) % 2
    assert fit_temperature(0.2 + 0.6 * np.eye(2)[labels], labels) == 1
    assert fit_temperature(np.eye(2), np.array([1, 0])) == 1
    assert fit_temperature(np.zeros((0, 2)), np.arange(0)) == 1
    assert fit_temperature(np.eye(2)[1 - labels], labels) == pytest.approx(TEMPERATURE_BOUNDS[1], rel=1e-3)
