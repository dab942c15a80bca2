"""Our models and results in statsmodels' own hands, beside named columns, and in pickles."""

import gc
import io
import pickle
import weakref

import numpy as np
import pandas as pd
import patsy
import polars as pl
import pytest
import statsmodels.api as their
from statsmodels.iolib.summary2 import summary_col
from statsmodels.regression import linear_model

import linmod.statsmodels.api as our
from linmod import DataError, LinmodWarning
from tests.statsmodels.test_formulas import DATA, GAPS, both
from tests.statsmodels.test_matrices import same, same_results

X = their.add_constant(DATA[["x", "z"]])


def fits(formula="y ~ x + g", data=DATA, **options):
    return [model.fit(**options) for model in both(formula, data)]


def test_they_are_statsmodels_own_kinds_with_arrays_on_demand():
    ours, theirs = (model.fit() for model in both("y ~ x + g", GAPS, weights=GAPS.w))
    assert isinstance(ours.model, their.WLS)
    assert not isinstance(ours.model, their.OLS)
    assert isinstance(our.OLS(DATA.y, X), their.OLS)
    assert type(ours) is linear_model.RegressionResultsWrapper
    ours.summary()
    assert not {"exog", "wexog", "pinv_wexog"} & vars(ours.model).keys()
    for name in ("wexog", "wendog", "pinv_wexog", "weights"):
        same(getattr(ours.model, name), getattr(theirs.model, name), name)
    for name in ("orig_exog", "orig_endog", "missing_row_idx", "const_idx"):
        same(getattr(ours.model.data, name), getattr(theirs.model.data, name), name)
    same(ours.eigenvals, theirs.eigenvals)


@pytest.mark.parametrize(
    "use",
    [
        lambda fit: their.stats.het_breuschpagan(fit.resid, fit.model.exog)[:4],
        lambda fit: their.stats.linear_reset(fit, use_f=True).fvalue,
        lambda fit: their.stats.anova_lm(fit, typ=2),
        lambda fit: fit.outlier_test(),
        lambda fit: fit.wald_test_terms().table,
        lambda fit: fit.t_test_pairwise("C(g, Sum)").result_frame,
        lambda fit: fit.f_test("x = 1", invcov=[[2.0]]).fvalue,
        lambda fit: fit.model.fit_regularized(alpha=0.01).predict(GAPS[:30]),
        lambda fit: fit.model.fit_regularized(alpha=0.05, refit=True).bse,
        lambda fit: patsy.dmatrix(fit.model.data.model_spec, DATA[:9], return_type="dataframe"),
    ],
)
def test_statsmodels_takes_them_and_runs_no_formula(use, monkeypatch):
    formula = "y ~ x * h + C(g, Sum) + bs(z, df=3)"
    expected = use(their.formula.ols(formula, DATA).fit())
    monkeypatch.delattr(patsy.EvalEnvironment, "eval")
    fit = our.formula.ols(formula, DATA).fit()
    same(use(fit), expected)
    same(use(pickle.loads(pickle.dumps(fit))), expected)


def test_a_model_can_be_posed_again_as_mediation_does():
    model = our.formula.ols("y ~ x + g", DATA)
    again = type(model).from_formula(data=model.data.frame, **model._get_init_kwds())  # noqa: SLF001
    same_results(again.fit(), fits()[1])


def test_tables():
    ours, theirs = fits(cov_type="HC1")
    assert str(summary_col([ours, ours], stars=True)) == str(summary_col([theirs] * 2, stars=True))
    assert str(ours.summary2().tables[1]) == str(theirs.summary2().tables[1])
    assert ours.summary(slim=True).as_latex() == theirs.summary(slim=True).as_latex()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("fixed scale", {"scale": 2.0}),
        ("HAC", {"maxlags": 3, "kernel": "uniform"}),
        ("hac-panel", {"maxlags": 2, "groups": np.arange(240) // 20}),
        ("hac-groupsum", {"maxlags": 2, "time": np.arange(240) % 20}),
        ("cluster-crv3", {"groups": np.arange(240) % 20}),
    ],
)
def test_other_covariances_are_statsmodels_own(kind, options):
    ours, theirs = fits(cov_type=kind, cov_kwds=options)
    same(ours.t_test("x = 1").summary_frame(), theirs.t_test("x = 1").summary_frame())
    same(ours.get_prediction(DATA).summary_frame(), theirs.get_prediction(DATA).summary_frame())
    assert ours.summary(slim=True).as_text() == theirs.summary(slim=True).as_text()


def test_what_is_assigned_is_used():
    models = [sm.OLS(DATA.y, X) for sm in (our, their)]
    for model in models:
        model.df_resid = 100
        model.exog_names[:] = ["a", "b", "c"]
    same_results(*(model.fit() for model in models), ["params", "bse", "pvalues", "scale"])
    for model in models:
        model.endog = model.wendog = DATA.w.to_numpy()
    same_results(*(model.fit() for model in models))


def test_several_responses_and_patsys_matrices():
    same(*(sm.OLS(DATA[["y", "w"]], X).fit().params for sm in (our, their)))
    same_results(*(sm.OLS(*patsy.dmatrices("y ~ x + g", DATA)).fit() for sm in (our, their)))


def test_an_option_that_statsmodels_ignores_warns():
    with pytest.warns(LinmodWarning, match="ignores cov_typ=.*cov_type"):
        fit = our.formula.ols("y ~ x", DATA).fit(cov_typ="HC3")
    with pytest.warns(LinmodWarning, match="ignores type="):
        our.stats.anova_lm(fit, type=2)


def test_named_columns_are_paired_by_name():
    ours, theirs = (sm.OLS(DATA.y, X).fit() for sm in (our, their))
    mixed, expected = X[["z", "const", "x"]], theirs.predict(X)
    same(ours.predict(mixed), expected)
    same(ours.model.predict(ours.params[::-1], mixed), expected.to_numpy())
    same(ours.predict(mixed.assign(note="text")), expected)
    same(ours.predict(pl.from_pandas(mixed)), expected.to_numpy())
    same(ours.predict(mixed.iloc[3]), theirs.predict(X.iloc[3]))
    same(ours.predict(X.set_axis(["one", "x", "other"], axis=1)), expected)
    same(ours.get_prediction(mixed).summary_frame(), theirs.get_prediction(X).summary_frame())
    same(ours.t_test(mixed[:2]).summary_frame(), theirs.t_test(X[:2].values).summary_frame())
    same(ours.f_test((mixed[:2], [1, 2])).fvalue, theirs.f_test((X[:2].values, [1, 2])).fvalue)
    with pytest.raises(DataError, match="cannot be paired"):
        ours.predict(mixed.rename(columns={"z": "other"}))
    fit = our.formula.ols("y ~ x + z", DATA).fit()
    same(fit.predict(mixed.rename(columns={"const": "Intercept"}), transform=False), expected)


def test_new_rows_need_not_keep_the_constant():
    ours, theirs = (sm.OLS(DATA.y, X).fit(cov_type="HC1") for sm in (our, their))
    same(*(fit.get_prediction(X.assign(const=0.0)).summary_frame() for fit in (ours, theirs)))


def test_every_way_to_give_two_columns_of_groups():
    ours, theirs = both("y ~ x", GAPS)
    firm, year = (pd.Series(codes, GAPS.index) for codes in np.divmod(np.arange(240), 12))
    pairs = np.column_stack([firm, year])
    expected = theirs.fit(cov_type="cluster", cov_kwds={"groups": pairs[GAPS.x.notna()]})
    frame = pd.DataFrame({"firm": firm.astype(str), "year": year})
    for groups in (
        (firm, year),
        [firm.tolist(), year.to_numpy()],
        (firm.sort_index(), year),
        frame.sort_index(),
        pl.from_pandas(frame),
        pairs.tolist(),
    ):
        same(ours.fit(cov_type="cluster", cov_kwds={"groups": groups}).bse, expected.bse)


def test_two_clusters_can_test_only_one_hypothesis():
    fit = our.formula.ols("y ~ x + z + w + f", DATA).fit("pinv", "cluster", {"groups": DATA.h})
    values, vectors = np.linalg.eigh(fit.cov_params().to_numpy()[1:, 1:])
    with pytest.warns(LinmodWarning, match="1 of 4"):
        same(fit.fvalue, (fit.params.to_numpy()[1:] @ vectors[:, -1]) ** 2 / values[-1])


def test_later_covariances_take_labels_and_places():
    ours, theirs = (fit.get_robustcov_results("HC3") for fit in fits())
    same(np.array([ours.bse["x"], ours.bse[3]]), theirs.bse[[3, 3]])


def test_influence_where_rows_share_a_label():
    ours = our.formula.ols("y ~ x", DATA[:30].set_index("k")).fit()
    expected = their.formula.ols("y ~ x", DATA[:30]).fit().get_influence().summary_frame()
    same(ours.get_influence().summary_frame(), expected.set_index(DATA.k[:30]))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, lambda d: d.to_dict("list")])
def test_a_pickle_holds_no_unused_column(convert):
    data = convert(DATA[["y", "x", "g"]].assign(note="confidential"))
    fit = our.formula.ols("y ~ x + g", data).fit(cov_type="HC1")
    assert "note" in fit.model.data.frame
    for each in (fit, fit.model, fit.get_influence(), fit.model.fit_regularized()):
        assert b"confidential" not in pickle.dumps(each)
    same_results(pickle.loads(pickle.dumps(fit)), fit)


def test_data_can_be_removed_straight_after_loading():
    ours, theirs = fits(cov_type="cluster", cov_kwds={"groups": DATA.k})
    loaded = pickle.loads(pickle.dumps(ours))
    loaded.remove_data()
    assert "groups" not in loaded.cov_kwds
    same(loaded.t_test("x = 1").summary_frame(), theirs.t_test("x = 1").summary_frame())


def test_later_edits_of_a_frame_change_nothing():
    data = DATA.copy()
    ours = our.formula.ols("y ~ x + g", data).fit()
    data["x"] = data.x * 2
    same_results(pickle.loads(pickle.dumps(ours)), fits()[1])


def test_results_with_their_data_removed():
    values = DATA.x.to_numpy().copy()
    watcher, data = weakref.ref(values), DATA.to_dict("series") | {"x": values}
    formula = "y ~ cr(x, df=3, constraints='center') + C(g, Sum)"
    ours = our.formula.ols(formula, data).fit(cov_type="HC3")
    outputs = ours.summary(), ours.get_prediction(), ours.t_test([1] * 6), our.stats.anova_lm(ours)
    ours.save(file := io.BytesIO(), remove_data=True)
    del values, data
    gc.collect()
    assert watcher() is None
    assert DATA.y.to_numpy()[:1].tobytes() not in file.getvalue()
    theirs = their.formula.ols(formula, DATA).fit(cov_type="HC3")
    loaded = our.load(io.BytesIO(file.getvalue()))
    assert loaded.summary().tables[1].as_text() == outputs[0].tables[1].as_text()
    same(*(fit.get_prediction(DATA).summary_frame() for fit in (loaded, theirs)))
