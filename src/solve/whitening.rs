//! The coordinates in which a model's columns are orthonormal, and so have no units and no
//! collinearity. Robust covariances, tests and influence are all worked out there.

use std::borrow::Cow;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2, s};

use super::units::to_working;
use super::{Arrangement, Basis, Blocks, Decomposition, Rows};
use crate::error::{Result, require};
use crate::fit::Fit;
use crate::moments::Moments;
use crate::numeric::double::Double;
use crate::numeric::matrix::{entries, zeros};
use crate::numeric::real::Real;
use crate::numeric::simd::vectorized;

/// Which of a model's columns. In least squares, the first two are the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Columns {
    /// Those that multiply the residual in a score. Whitening makes these orthonormal.
    Scored,
    /// Those that multiply the coefficients in a fitted value.
    Regressors,
    /// An orthonormal basis of the instruments. Least squares has none.
    Instruments,
}

impl Decomposition {
    /// The columns that the root makes orthonormal.
    fn scored(&self) -> &Basis {
        self.first_stages.as_ref().map_or(&self.basis, |first| &first.projected)
    }

    /// The whitened columns' cross-products with a combination of the full columns.
    fn effects(&self, moments: &Moments, combination: &[Double]) -> Vec<Double> {
        let (basis, full) = (self.scored(), moments.times(combination));
        let working: Vec<_> = (0..basis.width()).map(|at| basis.contract(at, &full)).collect();
        self.root_times(&working, false)
    }

    /// A combination of the whitened columns, as one of the full columns.
    fn in_full(&self, moments: &Moments, whitened: &[Double]) -> Vec<Double> {
        self.scored().expand(&self.root_times(whitened, true), moments.layout.columns)
    }
}

impl Fit {
    /// Some whitened columns, a row each, as combinations of the layout's full columns. The rows
    /// of aliased coefficients are zero.
    pub fn whitening<T: Real>(&self, columns: Columns, rows: Rows<T>) -> Result<Array2<T>> {
        let (own, layout) = (&*self.decomposition, &*self.moments.layout);
        let (decomposition, basis) = match (columns, &own.first_stages) {
            (Columns::Instruments, None) => return zeros(0, layout.columns),
            (Columns::Instruments, Some(first)) => (&first.stages[0], &first.stages[0].basis),
            (Columns::Scored, _) => (own, own.scored()),
            (Columns::Regressors, _) => (own, &own.basis),
        };
        let mut root = decomposition.root_rows(rows)?;
        let mut matrix = zeros(root.nrows(), layout.columns)?;
        let pairs = entries(&mut root).chunks(basis.width().max(1));
        vectorized! {
            for (row, out) in pairs.zip(entries(&mut matrix).chunks_mut(layout.columns)) {
                for (column, &multiplier) in row.iter().enumerate().filter(|(_, x)| x.approx() != 0.0) {
                    for &(at, x) in basis.entries(column) {
                        out[at] = out[at] + multiplier * T::rounded(x);
                    }
                }
            }
        }
        // A value is the sum of its cells. Written so, a rare baseline is not a small difference.
        let wide = layout.groups.iter().find(|x| self.blocks().place(x.first_column).is_some());
        if let Some(group) = wide {
            let (count, first) = (group.values.len(), group.first_column);
            for mut row in matrix.outer_iter_mut() {
                for (position, &value) in group.values.iter().enumerate() {
                    let multiplier: T = std::mem::take(&mut row[value]);
                    if multiplier.approx() == 0.0 {
                        continue;
                    }
                    row.slice_mut(s![first + position..first + group.cells * count; count])
                        .mapv_inplace(|x| x + multiplier);
                }
            }
        }
        Ok(matrix)
    }

    /// Some rows of the `K` that makes the columns orthonormal: `(X'WX)⁻¹ = K'K`.
    pub fn inverse_root_rows<T: Real>(&self, rows: Rows<T>) -> Result<Array2<T>> {
        self.decomposition.user_root_rows(rows)
    }

    pub(crate) fn blocks(&self) -> &Blocks {
        static NONE: Blocks = Blocks::NONE;
        self.decomposition.basis.blocks.as_deref().unwrap_or(&NONE)
    }

    /// Where folded rows belong: among the whitened columns, and among the full columns.
    pub fn arrangements(&self) -> [Arrangement; 2] {
        [self.decomposition.arrangement(), self.blocks().arrangement(self.moments.layout.columns)]
    }

    /// The same fit, with each whitened column made from only those before it in the model. With
    /// a wide factor, that takes the whole matrix.
    pub fn in_order(&self) -> Result<Cow<'_, Self>> {
        if self.decomposition.basis.blocks.is_none() {
            return Ok(Cow::Borrowed(self));
        }
        let (moments, model, mut fit) = (&*self.moments, self.model(), self.clone());
        *fit.decomposition = match self.is_precise() {
            true => Decomposition::precise(moments, model, self.response, None)?,
            false => {
                Decomposition::of_basis(moments, model, Basis::new(moments, model, self.response)?)?
            }
        };
        Ok(Cow::Owned(fit))
    }

    /// What a submodel leaves of a combination of the whitened columns, or else of the response,
    /// in whitened coordinates.
    pub fn beyond(&self, submodel: &Self, whitened: Option<&[f64]>) -> Result<Vec<f64>> {
        let (moments, own, smaller) =
            (&*self.moments, &self.decomposition, &submodel.decomposition);
        require(Arc::ptr_eq(&self.moments, &submodel.moments), "that is not a submodel")?;
        let (left, scale) = match whitened {
            None => (
                smaller.basis.expand(&smaller.residual, moments.layout.columns),
                self.response_scale(),
            ),
            Some(whitened) => {
                require(whitened.len() == own.basis.width(), "a combination needs each column")?;
                let whitened: Vec<Double> = whitened.iter().map(|&x| x.into()).collect();
                let whole = own.in_full(moments, &whitened);
                let explained = smaller.in_full(moments, &smaller.effects(moments, &whole));
                (whole.into_iter().zip(explained).map(|(a, b)| a - b).collect(), 1.0)
            }
        };
        Ok(own.effects(moments, &left).iter().map(|x| x.hi / scale).collect())
    }

    /// For linear combinations `L` of the coefficients, a row each: their values `L b`, and the
    /// columns `K L'`, where `K` is [`Self::inverse_root`]. Multiplying those out would cancel
    /// digits wherever a column lies far from zero, so the shifts are undone exactly first.
    pub fn combinations<T: Real>(
        &self,
        combinations: ArrayView2<Double>,
    ) -> Result<(Vec<Double>, Array2<T>)> {
        let decomposition = &self.decomposition;
        let width = decomposition.basis.width();
        require(combinations.ncols() == width, "a combination needs each coefficient")?;
        let (mut values, mut working) = (Vec::new(), zeros(combinations.nrows(), width)?);
        for (row, mut out) in combinations.rows().into_iter().zip(working.rows_mut()) {
            let row = to_working(row.iter().copied(), decomposition);
            let mut value = Double::ZERO;
            vectorized! {
                row.iter().zip(&decomposition.residual).for_each(|(&x, &b)| value -= x * b);
            }
            values.push(value.scaled(1.0 / self.response_scale()));
            out.iter_mut().zip(row).for_each(|(out, x)| *out = T::rounded(x));
        }
        Ok((values, decomposition.whiten(working.view())?.reversed_axes()))
    }

    /// The estimated relative error of a row or a combination that is whitened in `f64`.
    pub fn whitening_error(&self) -> f64 {
        self.decomposition.errors.of_whitening()
    }

    /// Whether the columns are so collinear that applying the root in `f64` would cost digits: it
    /// may take a tenth of the promised error.
    pub fn is_ill_conditioned(&self) -> bool {
        self.whitening_error() > 1e-11
    }

    /// Whether both the sums and the elimination were in double-double.
    pub fn is_precise(&self) -> bool {
        self.decomposition.is_double && self.moments.precision == crate::Precision::Precise
    }

    /// The estimated error of a residual, relative to `σ`.
    pub fn residual_error(&self) -> f64 {
        self.decomposition.errors.residuals + self.share_error()
    }

    /// The same model, eliminated in double-double from these moments of the same rows.
    pub fn refined(&self, moments: Arc<Moments>) -> Result<Self> {
        let mut fit = self.clone();
        let is_same_layout = moments.layout.groups == self.moments.layout.groups;
        require(is_same_layout, "the moments are not those of this design")?;
        let blocks = self.decomposition.basis.blocks.clone();
        *fit.decomposition = Decomposition::precise(&moments, self.model(), self.response, blocks)?;
        fit.moments = moments;
        Ok(fit)
    }
}
