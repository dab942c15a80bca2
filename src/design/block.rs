//! The current rows of the design's values, shifted and scaled, and of its groups' cells.

use pulp::Simd;

use super::{Layout, Node, Reader, Shortcut, ZEROS, as_code};
use crate::error::{Result, require};
use crate::numeric::buffer::Buffer;
use crate::numeric::double::Double;
use crate::numeric::power_of_two_below;
use crate::numeric::real::Real;
use crate::numeric::simd::{Pack, kernel, vectorized, vectors, vectors_mut};

/// Kernels work in tiles, and may read this many zero columns past the last.
pub(crate) const SPARE_COLUMNS: usize = 3;

/// A value is summed as `(x - shift) * scale`, so that neither a large mean nor extreme units
/// cost digits. The scale is a power of two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Origin {
    pub shift: f64,
    pub scale: f64,
}

impl Origin {
    pub const PLAIN: Self = Self { shift: 0.0, scale: 1.0 };
}

/// Values by column, times the root of the weight, and zero in the rows that are not kept.
pub(crate) struct Block {
    pub stride: usize,
    pub padded: usize,
    pub hi: Buffer,
    /// What `hi` lacks of the exact values. Empty until a precise pass has rounded something.
    pub lo: Buffer,
    is_precise: bool,
    /// Whether any of `lo` is not zero.
    pub is_inexact: bool,
    /// How many rows of the first column are known to be one, and need not be written again.
    ones: usize,
    /// For each group, then for each factor, the cell or level of every row.
    codes: Vec<u32>,
}

impl Block {
    pub fn new(layout: &Layout, stride: usize, precise: bool) -> Self {
        let len = (layout.values() + SPARE_COLUMNS) * stride;
        Self {
            stride,
            padded: 0,
            hi: Buffer::zeros(len),
            lo: Buffer::default(),
            is_precise: precise,
            is_inexact: false,
            ones: 0,
            codes: vec![0; (layout.groups.len() + layout.design.factors.len()) * stride],
        }
    }

    #[inline(always)]
    pub fn is_precise(&self) -> bool {
        self.is_precise
    }

    /// Whether it is precise, and has had no need of low halves.
    pub fn is_unrounded(&self) -> bool {
        self.is_precise && self.lo.is_empty()
    }

    fn allocate_lo(&mut self) {
        if self.is_unrounded() {
            self.lo = Buffer::zeros(self.hi.len());
        }
    }

    #[inline(always)]
    pub fn hi(&self, value: usize) -> &[f64] {
        &self.hi[value * self.stride..][..self.padded]
    }

    #[inline(always)]
    pub fn lo(&self, value: usize) -> &[f64] {
        &(if self.lo.is_empty() { &ZEROS } else { &self.lo[value * self.stride..] })[..self.padded]
    }

    /// One row of a value, with its low half if `T` has room for that.
    #[inline(always)]
    pub fn entry<T: Real>(&self, value: usize, row: usize) -> T {
        let at = value * self.stride + row;
        let lo = self.lo.get(at).filter(|_| T::IS_PRECISE).copied().unwrap_or(0.0);
        T::rounded(Double { hi: self.hi[at], lo })
    }

    /// Each row's cell in a group. Rows that are not kept are in the first.
    #[inline(always)]
    pub fn cells(&self, group: usize) -> &[u32] {
        &self.codes[group * self.stride..][..self.padded]
    }

    /// Each row's level of a factor.
    #[inline(always)]
    pub fn levels(&self, layout: &Layout, factor: usize) -> &[u32] {
        self.cells(layout.groups.len() + factor)
    }

    /// Visits the full columns of a row's cells, each with the value that it holds.
    #[inline(always)]
    pub fn visit_cells(&self, layout: &Layout, row: usize, mut visit: impl FnMut(usize, usize)) {
        for (index, group) in layout.groups.iter().enumerate() {
            let first = group.first_column + self.cells(index)[row] as usize * group.values.len();
            for (position, &value) in group.values.iter().enumerate() {
                visit(first + position, value);
            }
        }
    }

    /// Lets the reader write inputs straight into this block as it scans them, if shifting them is
    /// all that they need. The pass must have no weights.
    #[inline(always)]
    pub fn shortcut<'a>(
        &'a mut self,
        layout: &'a Layout,
        origins: &'a [Origin],
    ) -> Option<Shortcut<'a>> {
        // A precise block has no low halves to write where nothing is shifted.
        let is_exact = |origin: &Origin| !self.is_precise() || origin.shift == 0.0;
        let is_plain = layout.absorption().is_none()
            && origins.iter().all(|origin| origin.scale == 1.0 && is_exact(origin));
        is_plain.then(|| Shortcut {
            block: &mut self.hi,
            value_of_node: &layout.value_of_node,
            origins,
        })
    }

    /// Takes the reader's rows, times the roots of the node `weight` if there is one.
    pub fn fill(
        &mut self,
        layout: &Layout,
        reader: &Reader,
        origins: &[Origin],
        weight: Option<usize>,
    ) -> Result<()> {
        let is_all_ones = weight.is_none() && reader.mask().is_none();
        self.padded = reader.padded;
        let is_exact = |(&node, origin)| reader.error(node).is_none() && origin == &Origin::PLAIN;
        if self.is_unrounded()
            && (weight.is_some() || !layout.value_nodes.iter().zip(&origins[1..]).all(is_exact))
        {
            self.allocate_lo();
        }
        if !(is_all_ones && self.ones >= self.padded) {
            self.fill_ones(reader, weight);
            self.ones = if is_all_ones { self.padded } else { 0 };
        }
        fill_values(self, layout, reader, origins, weight.is_some());
        if layout.groups.is_empty() && layout.coded_parts.is_empty() {
            Ok(())
        } else {
            self.fill_codes(layout, reader)
        }
    }

    /// Takes another block's rows, each times its factor.
    pub fn fill_scaled(
        &mut self,
        layout: &Layout,
        other: &Self,
        [factors, factors_lo]: [&[f64]; 2],
    ) {
        (self.padded, self.is_inexact, self.ones) = (other.padded, self.is_precise(), 0);
        self.codes.copy_from_slice(&other.codes);
        self.allocate_lo();
        vectorized! {
            for value in 0..layout.values() {
                let rows = self.hi[value * self.stride..].iter_mut().zip(other.hi(value)).zip(factors);
                if !self.is_inexact {
                    rows.for_each(|((out, x), factor)| *out = x * factor);
                    continue;
                }
                let lows = self.lo[value * self.stride..].iter_mut().zip(other.lo(value)).zip(factors_lo);
                for (((out, &hi), &factor), ((out_lo, &lo), &factor_lo)) in rows.zip(lows) {
                    Double { hi: *out, lo: *out_lo } = Double { hi, lo } * Double { hi: factor, lo: factor_lo };
                }
            }
        }
    }

    fn fill_ones(&mut self, reader: &Reader, weight: Option<usize>) {
        let is_precise = self.is_precise();
        let roots = &mut self.hi[..self.padded];
        let Some(weight) = weight else { return roots.copy_from_slice(reader.keep()) };
        let weights = reader.value(weight);
        vectorized! {
            for ((root, &weight), &keep) in roots.iter_mut().zip(weights).zip(reader.keep()) {
                *root = if keep > 0.0 { weight } else { 0.0 }.sqrt();
            }
            if is_precise {
                for ((lo, &root), &weight) in self.lo.iter_mut().zip(&*roots).zip(weights) {
                    let error = (-root).mul_add(root, weight) / (2.0 * root);
                    *lo = if root > 0.0 { error } else { 0.0 };
                }
            }
        }
    }

    fn fill_codes(&mut self, layout: &Layout, reader: &Reader) -> Result<()> {
        let (stride, padded) = (self.stride, self.padded);
        let (cells, levels) = self.codes.split_at_mut(layout.groups.len() * stride);
        let factors = &layout.design.factors;
        let in_range = vectorized! {
            let mut in_range = true;
            for (factor, levels) in factors.iter().zip(levels.chunks_mut(stride)) {
                let (count, codes) = (factor.levels as f64, reader.value(factor.node));
                for ((level, &code), &keep) in levels.iter_mut().zip(codes).zip(reader.keep()) {
                    let code = if keep > 0.0 { code } else { 0.0 };
                    in_range &= (code >= 0.0) & (code < count);
                    *level = as_code(code);
                }
            }
            for (group, cells) in layout.groups.iter().zip(cells.chunks_mut(stride)) {
                cells.fill(0);
                for &factor in group.factors.iter().rev() {
                    let count = factors[factor].levels as u32;
                    for (cell, &level) in cells.iter_mut().zip(&levels[factor * stride..][..padded]) {
                        *cell = cell.wrapping_mul(count).wrapping_add(level);
                    }
                }
            }
            in_range
        };
        require(in_range, "a factor has a code outside its levels")
    }

    /// Sets each shift near the mean of the reader's rows, if any is kept and has a weight.
    pub fn choose_shifts(&self, layout: &Layout, reader: &Reader, origins: &mut [Origin]) {
        // Rows of zero weight could draw a shift away, and a constant would not sum to zero.
        let counted = reader.counted(layout.design.weight);
        let count = counted.as_ref().map_or(reader.kept as f64, |counted| counted.iter().sum());
        if count == 0.0 {
            return;
        }
        for (origin, &node) in origins[1..].iter_mut().zip(&layout.value_nodes) {
            let scan = reader.scan_among(node, counted.as_deref());
            let (mean, range) = (scan.sum / count, scan.max - scan.min);
            // A shift with few bits keeps most differences, and all those of integers, exact.
            let grid = power_of_two_below(range) / 64.0;
            let stays_exact = layout.design.weight.is_none() && reader.error(node).is_none();
            origin.shift = if self.is_precise() && stays_exact && mean.abs() < 2.0 * range {
                // The precise pass has digits to spare, and is faster if nothing is rounded.
                0.0
            } else {
                Some((mean / grid).round() * grid).filter(|x| x.is_finite()).unwrap_or(scan.min)
            };
        }
    }
}

kernel! {
    fn fill_values<'a>(
        simd: S,
        block: &'a mut Block,
        layout: &'a Layout,
        reader: &'a Reader<'a>,
        origins: &'a [Origin],
        is_weighted: bool,
    ) {
        let (stride, padded) = (block.stride, block.padded);
        let is_plain = !is_weighted && reader.mask().is_none();
        let (roots, values) = block.hi.split_at_mut(stride);
        let roots = vectors::<S>(&roots[..padded]);
        let mut leftover = Pack::splat(simd, if is_weighted { 1.0 } else { 0.0 });
        for (index, (&node, origin)) in layout.value_nodes.iter().zip(&origins[1..]).enumerate() {
            let is_input = matches!(layout.nodes[node], Node::Input);
            if reader.took_shortcut && is_input && layout.value_of_node[node] == index + 1 {
                continue;
            }
            let hi = vectors_mut::<S>(&mut values[index * stride..][..padded]);
            let column = Unshifted { simd, roots, origin, values: vectors::<S>(reader.value(node)) };
            if block.lo.is_empty() {
                match is_plain && origin.scale == 1.0 {
                    true => column.shift(hi),
                    false => column.shift_and_weigh(hi),
                }
            } else {
                let (root_errors, lo) = block.lo.split_at_mut(stride);
                let lo = vectors_mut::<S>(&mut lo[index * stride..][..padded]);
                if !is_weighted && *origin == Origin::PLAIN && reader.error(node).is_none() {
                    column.shift_and_weigh(hi);
                    lo.fill(simd.splat_f64s(0.0));
                    continue;
                }
                let root_errors = is_weighted.then(|| vectors::<S>(root_errors));
                let errors = reader.error(node).map(vectors::<S>);
                leftover = leftover + column.shift_exactly(errors, root_errors, hi, lo);
            }
        }
        block.is_inexact = block.is_precise() && leftover.sum() != 0.0;
    }
}

/// One value's rows, on their way into the block.
struct Unshifted<'a, S: Simd> {
    simd: S,
    values: &'a [S::f64s],
    roots: &'a [S::f64s],
    origin: &'a Origin,
}

impl<S: Simd> Unshifted<'_, S> {
    #[inline(always)]
    fn shift(&self, out: &mut [S::f64s]) {
        let shift = Pack::splat(self.simd, self.origin.shift);
        for (out, &x) in out.iter_mut().zip(self.values) {
            *out = (Pack(self.simd, x) - shift).1;
        }
    }

    #[inline(always)]
    fn shift_and_weigh(&self, out: &mut [S::f64s]) {
        let simd = self.simd;
        let splat = |value| Pack::splat(simd, value);
        let (shift, scale, zero) = (splat(self.origin.shift), splat(self.origin.scale), splat(0.0));
        for ((out, &x), &root) in out.iter_mut().zip(self.values).zip(self.roots) {
            let (x, root) = (Pack(simd, x), Pack(simd, root));
            *out = ((x - shift) * scale * root).where_positive(root, zero).1;
        }
    }

    /// Returns the sum of the magnitudes written to `lo`.
    #[inline(always)]
    fn shift_exactly(
        &self,
        errors: Option<&[S::f64s]>,
        root_errors: Option<&[S::f64s]>,
        hi: &mut [S::f64s],
        lo: &mut [S::f64s],
    ) -> Pack<S> {
        let simd = self.simd;
        let (shift, scale) =
            (Pack::splat(simd, -self.origin.shift), Pack::splat(simd, self.origin.scale));
        let zero = Pack::splat(simd, 0.0);
        let mut leftover = zero;
        let sources = self.values.iter().zip(self.roots);
        for (row, ((hi, lo), (&x, &root))) in hi.iter_mut().zip(lo).zip(sources).enumerate() {
            let root = Pack(simd, root);
            let mut value = Double::sum(Pack(simd, x), shift);
            if let Some(errors) = errors {
                value = Double::sum(value.hi, value.lo + Pack(simd, errors[row]));
            }
            value = value.scaled(scale);
            if let Some(root_errors) = root_errors {
                value = value * Double { hi: root, lo: Pack(simd, root_errors[row]) };
            }
            *hi = value.hi.where_positive(root, zero).1;
            *lo = value.lo.where_positive(root, zero).1;
            leftover = leftover + Pack(simd, *lo).abs();
        }
        leftover
    }
}
