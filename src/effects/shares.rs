//! The regression of every value on the effects, from the values' sums by level.

use super::arbitrary;
use super::level_roots::LevelRoots;
use super::solver::{Solver, norms_of};
use super::system::System;
use crate::design::{Effect, Panels};
use crate::error::Result;
use crate::moments::{LevelSums, Moments, Precision};
use crate::numeric::double::Double;
use crate::numeric::quad::Quad;
use crate::numeric::real::Real;
use crate::numeric::simd::vectorized;
use crate::numeric::{ROUNDOFF, parallel, triangle};

/// A row's effects can be estimated if the arbitrary combination is within this of zero there.
const ESTIMABLE: f64 = 1e-5;

pub(super) struct Shares {
    /// For each effect, its coefficients in the user's units.
    pub tables: Vec<Panels>,
    /// The cross-products of the shares, as a lower triangle. These and the errors are scaled
    /// as the moments are.
    products: Vec<Double>,
    /// For each value, the norm of the error in its share.
    pub errors: Vec<f64>,
    /// The error in its share's sum of squares.
    errors_of_squares: Vec<f64>,
    pub has_converged: bool,
}

impl Shares {
    /// The ones need no share. On the first pass, their place holds an arbitrary combination of
    /// the effects' columns that is zero in every fitted row. A new row in which it is not zero has
    /// a sum of effects that cannot be estimated.
    pub fn new(solver: &mut Solver, sums: LevelSums, moments: &Moments) -> Result<Self> {
        // Only a pass that corrects the shares keeps low halves.
        let is_first = sums.effects[0].lows.is_empty();
        let (count, noise, size) = (moments.layout.values(), sums.error(), solver.system.size());
        let mut tables: Vec<Panels> = sums.effects.into_iter().map(|sums| sums.values).collect();
        tables.iter_mut().flat_map(|panels| &mut panels[0]).for_each(|sum| sum[0] = 0.0);
        let mut largest = std::mem::take(&mut tables[solver.system.largest]);
        let mut norms: Vec<f64> =
            (0..count).map(|x| moments.magnitudes[x].max(moments.squares(x)).sqrt()).collect();
        // The arbitrary combination need only be well within `ESTIMABLE`, so a large norm lets its
        // solution stop early.
        norms[0] = 100.0 * solver.system.squares.iter().sum::<f64>().sqrt();

        let (mut reduced, mut solutions, mut starts) = (Vec::new(), Vec::new(), Vec::new());
        let (mut errors, mut errors_of_squares, mut has_converged) = (Vec::new(), Vec::new(), true);
        for (panel, own) in largest.iter_mut().enumerate() {
            let system = &solver.system;
            system.roots.orthogonalize(own);
            let start = |at| {
                Quad([if is_first && panel == 0 { arbitrary(at) } else { 0.0 }, 0.0, 0.0, 0.0])
            };
            let start: Vec<Quad> = (0..size).map(start).collect();
            let mut sums = if size > 0 { system.explained(&start, own)? } else { Vec::new() };
            let others = system.links.iter().flat_map(|link| &tables[link.effect][panel]);
            sums.iter_mut().zip(others).for_each(|(sum, &own)| *sum = own - *sum);
            let mut norms = Quad::of_panel(&norms, panel);
            if !is_first && moments.precision == Precision::Precise {
                // Sums in double-double have their only real error from being rounded just now.
                norms = norms * (Double::ERROR / ROUNDOFF)
                    + norms_of(own, &system.roots.inverses)
                    + norms_of(&sums, &solver.inverse_squares);
            }
            let shrinkage = system.roots.shrinkage.sqrt();
            let solved = solver.solve(&sums, norms * noise)?;
            errors.extend((solved.errors * solved.growth).0);
            // An error in the sums meets the coefficients, whose size is known once they converge.
            let multiple = if solved.has_converged { 2.0 * shrinkage } else { f64::INFINITY };
            errors_of_squares.extend((solved.errors * (solved.sizes + norms) * multiple).0);
            has_converged &= solved.has_converged;
            reduced.push(sums);
            solutions.push(solved.coefficients);
            starts.push(start);
        }
        errors.truncate(count);
        errors_of_squares.truncate(count);

        let system = &solver.system;
        let mut products = vec![Double::ZERO; triangle(count)];
        add_products(moments, [&largest, &largest], Some(&system.roots.inverses), &mut products)?;
        add_products(moments, [&reduced, &solutions], None, &mut products)?;

        let mut units: Vec<f64> = moments.origins.iter().map(|origin| 1.0 / origin.scale).collect();
        units[0] = 1.0 / ESTIMABLE;
        for (panel, (own, mut solution)) in largest.iter_mut().zip(solutions).enumerate() {
            solution.iter_mut().zip(&starts[panel]).for_each(|(x, &start)| *x += start);
            system.substitute(&solution, own)?;
            if is_first && panel == 0 {
                let empty = system.roots.inverses.iter().enumerate().filter(|(_, x)| **x == 0.0);
                empty.for_each(|(at, _)| own[at][0] = arbitrary(size + at));
            }
            system.roots.restore(own);
            for link in &system.links {
                tables[link.effect][panel].copy_from_slice(&solution[link.span.clone()]);
            }
        }
        tables[system.largest] = largest;
        for (panel, table) in tables.iter_mut().flat_map(|panels| panels.iter_mut().enumerate()) {
            let units = Quad::of_panel(&units, panel);
            vectorized! { table.iter_mut().for_each(|share| *share = *share * units) }
        }
        for (value, (of_squares, &error)) in errors_of_squares.iter_mut().zip(&errors).enumerate() {
            let norm = products[triangle(value) + value].hi.max(0.0).sqrt();
            *of_squares = of_squares.min(error * norm.max(error));
        }
        Ok(Self { tables, products, errors, errors_of_squares, has_converged })
    }

    /// Adds errors that the values had before they were summed, given as norms.
    pub fn add_errors(&mut self, moments: &Moments, errors: impl Iterator<Item = f64>) {
        for (value, error) in errors.enumerate().take(self.errors.len()) {
            self.errors[value] += error;
            self.errors_of_squares[value] += 2.0 * error * moments.squares(value).sqrt();
        }
    }

    /// Leaves the moments of the net values. Their magnitudes grow to cover the shares' errors.
    pub fn take_from(&self, moments: &mut Moments) {
        let (first_response, pass_error) = (moments.layout.first_response(), moments.error());
        for (value, &error) in self.errors_of_squares.iter().enumerate().skip(1) {
            let magnitude = moments.magnitudes[value].max(moments.squares(value));
            moments.magnitudes[value] = magnitude + error / pass_error;
            moments.origins[value].shift = 0.0;
            *moments.product_mut(value, 0) = Double::ZERO;
            for other in (1..value.min(first_response)).chain([value]) {
                *moments.product_mut(value, other) -= self.products[triangle(value) + other];
            }
            if moments.squares(value) < 0.0 {
                *moments.product_mut(value, value) = Double::ZERO;
            }
        }
    }
}

/// Adds the cross-products of two tables' columns, but for those of one response with another.
fn add_products(
    moments: &Moments,
    [left, right]: [&Panels; 2],
    weights: Option<&[f64]>,
    products: &mut [Double],
) -> Result<()> {
    let (count, predictors) =
        (moments.layout.values(), moments.layout.first_response().div_ceil(Quad::LANES));
    let corners: Vec<_> = (0..left.len())
        .flat_map(|i| (0..i.min(predictors)).chain([i]).map(move |j| (i, j)))
        .collect();
    let cost = 2.0 * (corners.len() * left[0].len()) as f64;
    let tiles = parallel::map(
        corners.iter(),
        cost,
        || (),
        |(), &(i, j)| Ok(tile(&left[i], &right[j], weights)),
    )?;
    for (&(i, j), tile) in corners.iter().zip(tiles) {
        for (row, sums) in (i * Quad::LANES..count).zip(tile) {
            for (column, sum) in (j * Quad::LANES..=row).zip(sums) {
                products[triangle(row) + column] += sum;
            }
        }
    }
    Ok(())
}

/// The cross-products of four columns with four others.
fn tile(
    left: &[Quad],
    right: &[Quad],
    weights: Option<&[f64]>,
) -> [[Double; Quad::LANES]; Quad::LANES] {
    const RUN: usize = 64;
    let mut totals = [[Double::ZERO; Quad::LANES]; Quad::LANES];
    vectorized! {
        for (run, (left, right)) in left.chunks(RUN).zip(right.chunks(RUN)).enumerate() {
            let mut sums = [Quad::ZERO; Quad::LANES];
            for (at, (a, &b)) in left.iter().zip(right).enumerate() {
                let b = b * weights.map_or(1.0, |weights| weights[run * RUN + at]);
                (0..Quad::LANES).for_each(|lane| sums[lane] += b * a[lane]);
            }
            for (totals, sums) in totals.iter_mut().zip(sums) {
                totals.iter_mut().zip(sums.0).for_each(|(total, sum)| *total += sum.into());
            }
        }
    }
    totals
}

/// For each value, the first effect that alone explains all that the sums can tell of it.
pub(super) fn explaining_effects(
    effects: &[Effect],
    system: &System,
    sums: &LevelSums,
    moments: &Moments,
) -> Vec<Option<usize>> {
    let mut found = vec![None; moments.layout.values()];
    for (index, (effect, own)) in effects.iter().zip(&sums.effects).enumerate() {
        let others =
            (index != system.largest).then(|| LevelRoots::new(effect, index, own, sums.error()));
        let roots = others.as_ref().unwrap_or(&system.roots);
        let least = 1.0 - 100.0 * sums.error() * roots.shrinkage;
        for (panel, (table, found)) in
            own.values.iter().zip(found.chunks_mut(Quad::LANES)).enumerate()
        {
            let mut table = std::borrow::Cow::from(table);
            if effect.width() > 1 {
                roots.orthogonalize(table.to_mut());
            }
            let explained = tile(&table, &table, Some(&roots.inverses));
            for (lane, found) in found.iter_mut().enumerate() {
                if explained[lane][lane].hi >= least * moments.squares(panel * Quad::LANES + lane) {
                    found.get_or_insert(index);
                }
            }
        }
    }
    found
}
