"""Fitting PCA and an RBF SVM with scikit-learn, and handing them over as the arrays of `layers.svm.KernelSVM`."""

import itertools

import numpy as np
from sklearn.decomposition import PCA
from sklearn.svm import SVC


def fit_svm(
    features: np.ndarray, labels: np.ndarray, classes: int, components: int, seed: int
) -> dict[str, np.ndarray]:
    """`features` [n, size] is overwritten. A class with no example loses every one of its contests."""
    pca = PCA(min(components, *features.shape), copy=False, svd_solver="randomized", random_state=seed)
    reduced = pca.fit_transform(features)
    scale = 1 / np.sqrt(max(reduced.shape[1] * reduced.var(), 1e-12))  # scikit-learn's default kernel width
    svm = SVC(gamma=1.0, cache_size=1000).fit(reduced * scale, labels)

    pairs = list(itertools.combinations(range(classes), 2))
    coefficients = np.zeros((len(svm.support_), len(pairs)))
    intercepts = np.array([1.0 if first in svm.classes_ else -1.0 for first, _ in pairs])
    owner = np.repeat(np.arange(len(svm.classes_)), svm.n_support_)
    sign = -1 if len(svm.classes_) == 2 else 1  # scikit-learn negates LIBSVM's answer for two classes
    for number, (i, j) in enumerate(itertools.combinations(range(len(svm.classes_)), 2)):
        column = pairs.index((svm.classes_[i], svm.classes_[j]))
        coefficients[owner == i, column] = sign * svm.dual_coef_[j - 1, owner == i]
        coefficients[owner == j, column] = sign * svm.dual_coef_[i, owner == j]
        intercepts[column] = sign * svm.intercept_[number]
    fitted = {
        "mean": pca.mean_,
        "projection": pca.components_.T * scale,
        "vectors": svm.support_vectors_,
        "coefficients": coefficients,
        "intercepts": intercepts,
    }
    return {name: array.astype(np.float32) for name, array in fitted.items()}
