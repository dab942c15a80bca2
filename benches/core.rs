//! The pass, the solve, the sums of squares and VIF. To profile one of them:
//! `perf record cargo bench --bench core -- --profile-time 5 pass/fast/1000000x10`.

use std::sync::Arc;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use linmod::{Column, Design, Fit, Layout, Moments, Precision, Quantity, Role};
use ndarray::{Array2, Axis};

#[path = "../tests/common/mod.rs"]
mod common;

const SHAPES: [(usize, usize); 4] = [(150, 3), (1_000_000, 10), (200_000, 50), (20_000, 500)];

fn columns(data: &Array2<f64>) -> Vec<Column<'_>> {
    data.axis_iter(Axis(1)).map(Column::from).collect()
}

fn stages(criterion: &mut Criterion) {
    for (rows, predictors) in SHAPES {
        let shape = format!("{rows}x{predictors}");
        let data = common::regression(rows, predictors, 1);
        let by_row = data.as_standard_layout().into_owned();
        let (columns, by_row) = (columns(&data), columns(&by_row));
        let layout = Layout::new(Design::plain(predictors, true)).unwrap();

        let mut group = criterion.benchmark_group("pass");
        group.sample_size(10).throughput(Throughput::Bytes(8 * data.len() as u64));
        for (name, columns, precision) in [
            ("fast", &columns, Precision::Fast),
            ("precise", &columns, Precision::Precise),
            ("row-major", &by_row, Precision::Fast),
        ] {
            group.bench_function(BenchmarkId::new(name, &shape), |bencher| {
                bencher.iter(|| Moments::new(&layout, columns, precision).unwrap());
            });
        }
        group.finish();

        let fit = Fit::new(&layout, &columns).unwrap();
        let mut group = criterion.benchmark_group("from-moments");
        group.sample_size(10);
        group.bench_function(BenchmarkId::new("solve", &shape), |bencher| {
            bencher.iter(|| Fit::from_moments(Arc::clone(fit.moments())).unwrap());
        });
        group.bench_function(BenchmarkId::new("sums-of-squares", &shape), |bencher| {
            let extra = |term| fit.extra_squares(term, &[]).unwrap();
            bencher.iter(|| {
                (fit.sequential_squares(), (0..predictors).map(extra).collect::<Vec<_>>())
            });
        });
        group.bench_function(BenchmarkId::new("vif", &shape), |bencher| {
            bencher.iter(|| fit.vif().unwrap());
        });
        group.finish();

        let mut group = criterion.benchmark_group("rows");
        group.sample_size(10);
        for quantity in [Quantity::Residual, Quantity::Leverage] {
            group.bench_function(BenchmarkId::new(format!("{quantity:?}"), &shape), |bencher| {
                bencher.iter(|| fit.values(&columns, Role::Fitted, quantity).unwrap());
            });
        }
        group.finish();
    }
}

criterion_group!(benches, stages);
criterion_main!(benches);
