//! A fitted model, and the choice between the two passes.

use std::sync::Arc;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};

use crate::design::{Absorption, Column, Design, Layout, Model, Stage};
use crate::effects::Absorber;
use crate::error::{Error, Result, require};
use crate::moments::{Moments, Precision};
use crate::solve::{Decomposition, Relation, Rows};

/// Up to this many products in all, the precise pass takes microseconds, so it goes first.
const SMALL: usize = 1 << 18;
/// From this many values on, pinning fast moments costs clearly less than the precise pass.
const WORTH_PINNING: usize = 24;

/// A least-squares fit. It holds moments and no rows.
#[derive(Clone, Debug)]
pub struct Fit {
    pub(crate) moments: Arc<Moments>,
    /// The model, if it is not the design's own.
    model: Option<Model>,
    pub(crate) response: usize,
    pub(crate) decomposition: Box<Decomposition>,
}

/// Regresses `y` on an intercept and the columns of `x`, in any layout. Rows with NaN are dropped.
pub fn ols(x: ArrayView2<f64>, y: ArrayView1<f64>) -> Result<Fit> {
    let columns: Vec<Column> = x.axis_iter(Axis(1)).chain([y.view()]).map(Column::from).collect();
    Fit::new(&Layout::new(Design::plain(x.ncols(), true))?, &columns)
}

impl Fit {
    /// Fits the layout's first response, given a column for each input node. It takes the
    /// precise pass only where the fast one cannot keep the promised digits.
    pub fn new(layout: &Arc<Layout>, columns: &[Column]) -> Result<Self> {
        let rows = layout.count_rows(columns)?;
        if layout.sums_levels {
            return Ok(Self::absorbing(layout, columns, rows, 1)?.remove(0));
        }
        let can_pin = layout.values() >= WORTH_PINNING
            && layout.design.responses.len() == 1
            && layout.design.model.instruments.is_none();
        Self::escalate(
            passes(layout, rows),
            |precision| solvable(Moments::of_rows(layout, columns, &(0..rows), precision)?),
            |rough| can_pin.then(|| rough.pinned_moments(columns)).transpose(),
        )
    }

    /// Fits every response of the layout in one pass, on the rows that are complete for all.
    pub fn each(layout: &Arc<Layout>, columns: &[Column]) -> Result<Vec<Self>> {
        let rows = layout.count_rows(columns)?;
        if layout.sums_levels {
            return Self::absorbing(layout, columns, rows, layout.design.responses.len());
        }
        let mut fits = vec![None; layout.design.responses.len()];
        for &precision in passes(layout, rows) {
            let unsolved: Vec<usize> = (0..fits.len()).filter(|&at| fits[at].is_none()).collect();
            if unsolved.is_empty() {
                break;
            }
            let moments = solvable(Moments::new(layout, columns, precision)?)?;
            let solved = Decomposition::each(&moments, &moments.layout.design.model, &unsolved)?;
            for (response, decomposition) in unsolved.into_iter().zip(solved) {
                let fit = |decomposition| Self::of(moments.clone(), response, decomposition);
                fits[response] = decomposition.map(fit).filter(Self::is_final);
            }
        }
        Ok(fits.into_iter().flatten().collect())
    }

    /// Fits rows that are not at hand, such as those of a stream. `sum` makes one pass, at the
    /// precision that it is given or a higher one, and is called again only if that falls short.
    pub fn from_passes<E: From<Error>>(
        mut sum: impl FnMut(Precision) -> std::result::Result<Moments, E>,
    ) -> std::result::Result<Self, E> {
        let sum = |precision| {
            let moments = sum(precision)?;
            let is_as_asked = precision == Precision::Fast || moments.precision == precision;
            require(is_as_asked, "a precise pass gave fast moments")?;
            Ok(solvable(moments)?)
        };
        Self::escalate(&[Precision::Fast, Precision::Precise], sum, |_| Ok(None))
    }

    /// Takes each pass in turn until a fit is final. `pin` may mend a fit that falls short.
    fn escalate<E: From<Error>>(
        passes: &[Precision],
        mut sum: impl FnMut(Precision) -> std::result::Result<Arc<Moments>, E>,
        pin: impl Fn(&Self) -> Result<Option<Arc<Moments>>>,
    ) -> std::result::Result<Self, E> {
        for &precision in passes {
            let mut fit = Self::if_sound(sum(precision)?, 0)?;
            if let Some(rough) = fit.as_ref().filter(|fit| !fit.is_final())
                && let Some(pinned) = pin(rough)?
            {
                fit = Self::if_sound(pinned, 0)?;
            }
            if let Some(fit) = fit.filter(Self::is_final) {
                return Ok(fit);
            }
        }
        unreachable!("the last pass is precise, and its fit is final")
    }

    /// Fits the first `count` responses of a layout whose effects are yet to be absorbed.
    fn absorbing(
        layout: &Arc<Layout>,
        columns: &[Column],
        rows: usize,
        count: usize,
    ) -> Result<Vec<Self>> {
        let moments = Moments::new(layout, columns, Precision::Fast)?;
        let mut absorber = Absorber::new(moments)?;
        let is_small = passes(layout, rows)[0] == Precision::Precise;
        loop {
            let responses = 0..if absorber.is_premature(is_small) { 0 } else { count };
            let solve = |response| Self::of_response(absorber.moments().clone(), response);
            let fits: Vec<Self> = responses.map(solve).collect::<Result<_>>()?;
            let Some(net) = absorber.next_pass(&fits)? else { return Ok(fits) };
            let layout = net.layout.summing_levels();
            absorber.correct(Moments::new(&layout, columns, net.precision)?)?;
        }
    }

    /// Solves the design's model, unless fast moments cannot give its variances or its aliasing.
    fn if_sound(moments: Arc<Moments>, response: usize) -> Result<Option<Self>> {
        let model = &moments.layout.design.model;
        let decomposition = match moments.precision {
            Precision::Fast => Decomposition::if_sound(&moments, model, response)?,
            Precision::Precise => Some(Decomposition::new(&moments, model, response)?),
        };
        Ok(decomposition.map(|decomposition| Self::of(moments, response, decomposition)))
    }

    fn of(moments: Arc<Moments>, response: usize, decomposition: Decomposition) -> Self {
        Self { moments, model: None, response, decomposition: Box::new(decomposition) }
    }

    /// Whether another pass is either needless or of no use.
    fn is_final(&self) -> bool {
        self.moments.precision == Precision::Precise || self.is_accurate()
    }

    /// Solves the design's model from moments. Check [`Self::is_accurate`] if they are fast ones.
    pub fn from_moments(moments: Arc<Moments>) -> Result<Self> {
        Self::of_response(moments, 0)
    }

    fn of_response(moments: Arc<Moments>, response: usize) -> Result<Self> {
        let decomposition = Decomposition::new(&moments, &moments.layout.design.model, response)?;
        Ok(Self::of(moments, response, decomposition))
    }

    /// Fits some of the design's terms, in any order and coding, without reading the rows.
    pub fn submodel(&self, model: Model) -> Result<Self> {
        self.moments.layout.design.check_model(&model)?;
        let decomposition = Decomposition::new(&self.moments, &model, self.response)?;
        Ok(Self {
            model: Some(model),
            ..Self::of(self.moments.clone(), self.response, decomposition)
        })
    }

    /// Solves another regression of a model with instruments.
    pub fn stage(&self, stage: Stage) -> Result<Self> {
        let mut model = self.model().clone();
        model.instruments.as_mut().ok_or(Error::Invalid("there are no instruments"))?.stage = stage;
        self.submodel(model)
    }

    /// The moments that were solved.
    pub fn moments(&self) -> &Arc<Moments> {
        &self.moments
    }

    /// What became of the effects, if the design has any.
    pub fn absorption(&self) -> Option<&Absorption> {
        self.moments.layout.absorption()
    }

    /// The intercept and terms.
    pub fn model(&self) -> &Model {
        self.model.as_ref().unwrap_or(&self.moments.layout.design.model)
    }

    /// The coefficients, the intercept first; NaN where aliased.
    pub fn coefficients(&self) -> &[f64] {
        &self.decomposition.coefficients
    }

    /// The classical standard errors; NaN where aliased.
    pub fn standard_errors(&self) -> Vec<f64> {
        let (decomposition, sigma) = (&self.decomposition, self.sigma());
        let columns = decomposition
            .variances
            .iter()
            .zip(&decomposition.basis.columns)
            .zip(&decomposition.pivots);
        columns
            .map(|((variance, column), &pivot)| match pivot > 0.0 {
                true => variance.sqrt() * (sigma * column.scale),
                false => f64::NAN,
            })
            .collect()
    }

    /// The `K` that makes the columns orthonormal: `(X'WX)⁻¹ = K'K`. The rows and columns of
    /// aliased coefficients are zero. It is lower-triangular in a fit that is [`Self::in_order`].
    pub fn inverse_root(&self) -> Array2<f64> {
        self.inverse_root_rows(Rows::All).expect("the limit on coefficients leaves room for it")
    }

    /// How each aliased column follows from earlier ones.
    pub fn relations(&self) -> &[Relation] {
        &self.decomposition.relations
    }

    /// The estimated correct digits of the standard errors, of the sums of squares, and of each
    /// coefficient against the larger of its size and its standard error.
    pub fn digits(&self) -> f64 {
        let of_shares = self.absorption().map_or(f64::INFINITY, |x| -x.error.log10());
        self.decomposition.digits().min(of_shares.max(0.0))
    }

    /// Whether the promised digits are there. If not, precise moments may give them.
    pub fn is_accurate(&self) -> bool {
        self.decomposition.is_accurate()
    }

    /// The power of two by which the solution's response is scaled.
    pub(crate) fn response_scale(&self) -> f64 {
        self.decomposition.basis.columns[self.decomposition.basis.width()].scale
    }
}

fn solvable(moments: Moments) -> Result<Arc<Moments>> {
    moments.require_solvable().map(|()| Arc::new(moments))
}

/// The passes to try, in order.
fn passes(layout: &Layout, rows: usize) -> &'static [Precision] {
    match rows.saturating_mul(layout.values() * layout.first_response()) {
        ..=SMALL => &[Precision::Precise],
        _ => &[Precision::Fast, Precision::Precise],
    }
}
