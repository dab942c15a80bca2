//! Many fits at once, returned as a few flat arrays.

use std::sync::Arc;

use foldhash::HashMap;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::columns::{Input, borrow, outputs, size};
use super::compute;
use super::errors::invalid;
use super::layout::PyLayout;
use crate::{
    Column, CommonCoding, Error, Factor, Fit, GroupedRows, Grouping, Lack, Levels, Member,
    Quantity, Sandwich,
};

type PlainMatrix<'py> = Bound<'py, PyArray2<f64>>;

/// `estimated` counts the coefficients that are not aliased; `rank` also counts absorbed effects.
const STATISTICS: [&str; 12] = [
    "df_tests",
    "df_resid",
    "n",
    "rank",
    "estimated",
    "sigma",
    "r2",
    "adj_r2",
    "f",
    "loglik",
    "ss_resid",
    "digits",
];

/// What the tables of many fits show of one.
#[derive(Default)]
pub struct Summary {
    coefficients: Vec<f64>,
    errors: Vec<f64>,
    statistics: [f64; STATISTICS.len()],
    checksum: u64,
    levels: Option<Arc<Levels>>,
    lack: Lack,
    failure: Option<Error>,
}

impl Summary {
    pub fn of_fit(fit: &Fit, coefficients: Vec<f64>) -> Self {
        let own = fit.statistics();
        let (n, rank, df) = (own.n as f64, own.rank as f64, own.df_resid as f64);
        let estimated = fit.coefficients().iter().filter(|x| !x.is_nan()).count() as f64;
        Self {
            coefficients,
            errors: fit.standard_errors(),
            statistics: [
                df,
                df,
                n,
                rank,
                estimated,
                own.sigma,
                own.r2,
                own.adj_r2,
                own.f,
                own.loglik,
                own.ss_resid,
                fit.digits(),
            ],
            checksum: fit.moments.survey.checksum,
            ..Self::default()
        }
    }

    fn of_member(member: Member, sandwich: Option<Sandwich>) -> crate::Result<Self> {
        let mut summary = match &member.fit {
            Ok(fit) => Self::of_fit(fit, member.coefficients()),
            Err(error) => {
                Self { statistics: [f64::NAN; _], failure: Some(error.clone()), ..Self::default() }
            }
        };
        if let (Ok(fit), Some(sandwich)) = (&member.fit, sandwich) {
            let robust = fit.robust_errors(&member.columns, member.places.start, sandwich)?;
            let [df_tests, ..] = &mut summary.statistics;
            (summary.errors, *df_tests) = (robust.errors, robust.df);
        }
        Ok(Self { levels: Some(member.levels), lack: member.lack, ..summary })
    }
}

/// The figures of many fits, each array in the order of the fits.
#[pyclass(frozen, get_all, module = "linmod._core")]
pub struct Summaries {
    /// How many coefficients each fit has, and those with their errors, end to end.
    widths: Py<PyArray1<i64>>,
    coef: Py<PyArray1<f64>>,
    se: Py<PyArray1<f64>>,
    statistics: Py<PyDict>,
    checksums: Py<PyArray1<u64>>,
    /// The different sets of levels that fits were coded with, and which one each has.
    codings: Py<PyAny>,
    coding: Py<PyArray1<i64>>,
    /// What each fit's rows lack, as a position in `Lack`.
    lacks: Py<PyArray1<u8>>,
    /// By the position of the fit.
    failures: Py<PyDict>,
}

impl Summaries {
    pub fn new(py: Python, fits: &[Summary]) -> PyResult<Self> {
        let joined = |part: fn(&Summary) -> &[f64]| {
            fits.iter().map(part).collect::<Vec<_>>().concat().into_pyarray(py).unbind()
        };
        let (statistics, failures) = (PyDict::new(py), PyDict::new(py));
        for (index, name) in STATISTICS.iter().enumerate() {
            statistics.set_item(
                name,
                PyArray1::from_iter(py, fits.iter().map(|fit| fit.statistics[index])),
            )?;
        }
        for (index, error) in
            fits.iter().enumerate().filter_map(|(i, fit)| Some((i, fit.failure.clone()?)))
        {
            failures.set_item(index, PyErr::from(error).value(py))?;
        }
        let (mut codings, mut known) = (Vec::new(), HashMap::default());
        let coding = fits.iter().map(|fit| {
            *known.entry(fit.levels.as_deref()).or_insert_with_key(|&levels| {
                codings.push(levels);
                codings.len() as i64 - 1
            })
        });
        Ok(Self {
            widths: PyArray1::from_iter(py, fits.iter().map(|fit| fit.errors.len() as i64))
                .unbind(),
            coef: joined(|fit| &fit.coefficients),
            se: joined(|fit| &fit.errors),
            statistics: statistics.unbind(),
            checksums: PyArray1::from_iter(py, fits.iter().map(|fit| fit.checksum)).unbind(),
            coding: PyArray1::from_iter(py, coding).unbind(),
            codings: codings.into_pyobject(py)?.unbind(),
            lacks: PyArray1::from_iter(py, fits.iter().map(|fit| fit.lack as u8)).unbind(),
            failures: failures.unbind(),
        })
    }
}

#[pyclass(frozen, name = "Grouping", module = "linmod._core")]
pub struct PyGrouping(pub Grouping);

#[pymethods]
impl PyGrouping {
    #[new]
    fn new(codes: Bound<PyArray1<i32>>, count: usize) -> PyResult<Self> {
        // The lock stays held, so that no thread changes the codes between counting and placing.
        Ok(Self(Grouping::new(codes.readonly().as_slice()?, count)?))
    }

    #[staticmethod]
    fn whole(rows: usize) -> PyResult<Self> {
        Ok(Self(Grouping::whole(rows)?))
    }

    fn rows<'py>(&self, py: Python<'py>, group: usize) -> PyResult<Bound<'py, PyArray1<i64>>> {
        rows_of(py, &self.0, group)
    }
}

/// A kind of robust error, as Python describes it.
#[derive(FromPyObject)]
struct PySandwich<'py> {
    /// The number of HC0 to HC3, or none for Newey-West. With clusters, 1 counts the rows too.
    number: Option<u8>,
    lags: Option<usize>,
    clusters: Option<Input<'py>>,
}

#[pyclass(frozen, name = "CommonCoding", module = "linmod._core")]
pub struct PyCommonCoding(CommonCoding);

#[pymethods]
impl PyCommonCoding {
    #[new]
    fn new(template: &PyLayout, factors: Vec<Factor>) -> PyResult<Self> {
        Ok(Self(CommonCoding::new(template.0.clone(), factors)?))
    }

    fn fit<'py>(
        &self,
        py: Python,
        groups: &PyGrouping,
        mut inputs: Vec<Input<'py>>,
        needs_every_level: bool,
        sandwich: Option<PySandwich<'py>>,
    ) -> PyResult<Summaries> {
        let (count, kind) = (inputs.len(), sandwich.as_ref().map(|own| (own.number, own.lags)));
        inputs.extend(sandwich.and_then(|own| own.clusters));
        let fits = with_sorted(py, &groups.0, &borrow(&inputs)?, |sorted| {
            let (sorted, clusters) = sorted.split_at(count);
            let sandwich = kind.map(|(number, lags)| match (clusters.first(), number) {
                (Some(codes), _) => Sandwich::Clustered { codes, counts_rows: number == Some(1) },
                (None, Some(number)) => Sandwich::Heteroscedastic(number),
                (None, None) => Sandwich::NeweyWest(lags),
            });
            let rows = GroupedRows { coding: &self.0, groups: &groups.0, sorted };
            rows.fit(needs_every_level, |member| Summary::of_member(member, sandwich))
        })?;
        Summaries::new(py, &fits)
    }

    /// An array with a row for each wanted quantity.
    fn per_row<'py>(
        &self,
        groups: &PyGrouping,
        inputs: Vec<Input>,
        checksums: Bound<'py, PyArray1<u64>>,
        wanted: Vec<Quantity>,
    ) -> PyResult<PlainMatrix<'py>> {
        let (py, groups, checksums) = (checksums.py(), &groups.0, checksums.to_vec()?);
        outputs(py, (wanted.len(), groups.len()), |outputs| {
            with_sorted(py, groups, &borrow(&inputs)?, |sorted| {
                GroupedRows { coding: &self.0, groups, sorted }
                    .per_row(&checksums, &wanted, outputs)
            })
        })
    }

    /// The predictions, and a row that is 1 where they cannot be estimated.
    fn predict<'py>(
        &self,
        groups: &PyGrouping,
        inputs: Vec<Input>,
        checksums: Bound<'py, PyArray1<u64>>,
        new_groups: &PyGrouping,
        new_inputs: Vec<Input>,
    ) -> PyResult<PlainMatrix<'py>> {
        let (py, groups, checksums) = (checksums.py(), &groups.0, checksums.to_vec()?);
        let (new_groups, new) = (&new_groups.0, borrow(&new_inputs)?);
        outputs(py, (2, new_groups.len()), |predictions| {
            with_buffers(py, new_groups, new.len(), |buffers| {
                with_sorted(py, groups, &borrow(&inputs)?, |sorted| {
                    let new = (new_groups, &*new_groups.sort(&new, buffers)?);
                    GroupedRows { coding: &self.0, groups, sorted }.predict(
                        &checksums,
                        new,
                        predictions,
                    )
                })
            })
        })
    }
}

pub fn rows_of<'py>(
    py: Python<'py>,
    groups: &Grouping,
    group: usize,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let rows = groups.rows(group).ok_or_else(|| invalid("there is no such group"))?;
    Ok(PyArray1::from_iter(py, rows.into_iter().map(i64::from)))
}

/// Works on the columns in the order of their groups.
pub fn with_sorted<T: Send>(
    py: Python,
    groups: &Grouping,
    columns: &[Column],
    work: impl FnOnce(&[Column]) -> crate::Result<T> + Send,
) -> PyResult<T> {
    // Each row has far more work than in one fit.
    let size = 16 * size(columns);
    with_buffers(py, groups, columns.len(), |buffers| {
        compute(py, size, || work(&groups.sort(columns, buffers)?))
    })
}

/// Works with the buffers that sorting so many columns takes.
fn with_buffers<T>(
    py: Python,
    groups: &Grouping,
    columns: usize,
    work: impl FnOnce(Vec<&mut [f64]>) -> PyResult<T>,
) -> PyResult<T> {
    let (copies, mut result) = (if groups.is_sorted() { 0 } else { columns }, None);
    outputs(py, (copies, groups.len()), |buffers| work(buffers).map(|done| result = Some(done)))?;
    Ok(result.expect("the work was done"))
}
