"""Runs scikit-learn's own tests of its linear estimators, as installed, on linmod's drop-ins.

python scripts/check_sklearn.py [pytest's options]
"""

import inspect
import os
import re
import sys

import pytest
from sklearn import linear_model

import linmod.sklearn

NAMES = ("Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV")
MODULES = ("test_ridge", "test_coordinate_descent", "test_sparse_coordinate_descent", "test_common")

# The differences that the manual's page on drop-ins gives, and the tests that meet them.
DIFFERENCES = {
    "an exact solution has no iterations, no gap and nothing to warn of": (
        "test_enet_coordinate_descent_raises_convergence",
        "test_enet_nonfinite_params",
        "test_lasso_alpha_warning",
        "test_lasso_dual_gap",
        "test_sparse_enet_coordinate_descent",
        "test_sparse_input_convergence_warning",
        "test_warm_start_convergence",
        "test_warm_start_convergence_with_regularizer_decrement",
    ),
    "it compares with a solution that has stopped at tol": (
        "test_1d_multioutput_enet_and_multitask_enet_cv",
        "test_1d_multioutput_lasso_and_multitask_lasso_cv",
        "test_elasticnet_precompute_gram_weighted_samples",
        "test_enet_float_precision",
    ),
    "the last fit comes from the same pass as the folds": ("test_lassoCV_does_not_set_precompute",),
}


class DropIns:
    def pytest_collection_modifyitems(self, items):
        """Keeps the tests that name one of the estimators."""
        named = re.compile(rf"\b({'|'.join(NAMES)})\b")
        items[:] = [
            item for item in items if named.search(item.name + inspect.getsource(item.function))
        ]
        for reason, tests in DIFFERENCES.items():
            for item in (item for item in items if item.originalname in tests):
                item.add_marker(pytest.mark.xfail(reason=reason))


if __name__ == "__main__":
    for name in NAMES:
        setattr(linear_model, name, getattr(linmod.sklearn, name))
    modules = [f"sklearn.linear_model.tests.{module}" for module in MODULES]
    options = [
        "-q",
        "-p",
        "no:cacheprovider",
        "-c",
        os.devnull,
        "--pyargs",
        *modules,
        *sys.argv[1:],
    ]
    sys.exit(pytest.main(options, [DropIns()]))
