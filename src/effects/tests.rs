use ndarray::aview1;

use super::arbitrary;
use crate::{Column, Contrast, Design, Effect, Factor, Fit, Layout, Node, Part, Quantity, Role};

/// `y ~ x` with effects for some columns of codes, absorbed and as dummies.
fn both_ways(x: &[f64], y: &[f64], codes: &[Vec<f64>]) -> [(Fit, Vec<f64>); 2] {
    let inputs = [x, y].into_iter().chain(codes.iter().map(Vec::as_slice));
    let columns: Vec<Column> = inputs.map(|column| aview1(column).into()).collect();
    let (mut absorbed, mut dummies) = (Design::plain(1, false), Design::plain(1, true));
    for (index, codes) in codes.iter().enumerate() {
        let levels = codes.iter().copied().fold(0.0, f64::max) as usize + 1;
        let node = absorbed.push(Node::Input);
        absorbed.effects.push(Effect::new(node, levels));
        dummies.push(Node::Input);
        dummies.factors.push(Factor {
            node,
            levels,
            contrast: Contrast::Treatment(0),
            keeps_levels: true,
        });
        dummies.model.terms.push(vec![Part::Contrasts(index)]);
    }
    [absorbed, dummies].map(|design| {
        let fit = Fit::new(&Layout::new(design).unwrap(), &columns).unwrap();
        let residuals = fit.values(&columns, Role::Fitted, Quantity::Residual).unwrap();
        (fit, residuals)
    })
}

fn assert_same_fit(codes: &[Vec<f64>]) -> Fit {
    let rows = codes[0].len();
    let x: Vec<f64> = (0..rows).map(|row| arbitrary(row) + codes[0][row] / 50.0).collect();
    let y: Vec<f64> = (0..rows).map(|row| 2.0 * x[row] + arbitrary(rows + row)).collect();
    let [(absorbed, net), (dummies, residuals)] = both_ways(&x, &y, codes);
    assert_eq!(absorbed.statistics().df_resid, dummies.statistics().df_resid);
    assert!((absorbed.coefficients()[0] - dummies.coefficients()[1]).abs() < 1e-10);
    assert!((absorbed.standard_errors()[0] / dummies.standard_errors()[1] - 1.0).abs() < 1e-10);
    assert!(net.iter().zip(residuals).all(|(a, b)| if a.is_nan() {
        b.abs() < 1e-9
    } else {
        (a - b).abs() < 1e-9
    }));
    absorbed
}

fn column(rows: usize, code: impl Fn(usize) -> usize) -> Vec<f64> {
    (0..rows).map(|row| code(row) as f64).collect()
}

#[test]
fn a_chain_of_levels_is_solved_as_dummies_are() {
    assert_same_fit(&[column(1200, |row| row / 6), column(1200, |row| (row + 3) / 6)]);
}

#[test]
fn a_constant_that_no_pair_of_effects_shows_is_counted() {
    // Age, period and cohort share a trend as well as their constants.
    let (age, period) = (|row| row % 9, |row| row / 9 % 7);
    let fit = assert_same_fit(&[
        column(630, age),
        column(630, period),
        column(630, |row| 8 + period(row) - age(row)),
    ]);
    assert_eq!(fit.absorption().unwrap().rank, 9 + 7 + 15 - 3);
}

#[test]
fn singletons_go_one_after_another() {
    // A block of 40 rows, from which hangs a path of 10.
    let first = column(50, |row| if row < 40 { row % 4 } else { 3 + (row - 39) / 2 });
    let second = column(50, |row| if row < 40 { row % 5 } else { 5 + (row - 40) / 2 });
    let fit = assert_same_fit(&[first, second]);
    assert_eq!((fit.statistics().n, fit.absorption().unwrap().singletons), (40, 10));
}
