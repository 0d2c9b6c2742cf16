//! Scans among relatives, against generalised least squares with whole matrices and their inverses.

use super::polygenic::Data;
use super::pql::BinaryNull;
use super::*;
use crate::genetics::columns::SharedColumns;
use crate::genetics::cross::hmm;
use crate::genetics::founders::simulate::tests::small_cross;
use crate::genetics::founders::source::FounderSource;
use crate::genetics::scan::{Model, Scan};
use crate::genetics::source::{Plain, Source};
use crate::numeric::describe;
use crate::numeric::linalg::symmetric::tests::random;
use crate::numeric::linalg::{self, Matrix};
use crate::runtime::Context;
use nalgebra::DVector;
use std::sync::Arc;

const N: usize = 90;

fn relatives(design: &str, leaves_out: bool) -> (Model, Vec<f64>) {
    let context = Context::default();
    let (founders, map, y) = small_cross(design, N);
    let source = FounderSource::new(Arc::new(founders), Arc::new(map), 0.0, hmm::Model::default(), &context);
    let source: Arc<dyn Source> = Arc::new(source.unwrap());
    let kinship = Some(Arc::new(Kinship::of_markers(source.clone(), leaves_out, &context).unwrap()));
    let age = (0..N).map(|i| (i % 7) as f64).collect();
    (Model { kinship, covariates: vec![age], ..Model::new(source) }, y)
}

/// V⁻¹ − V⁻¹X(XᵀV⁻¹X)⁻¹XᵀV⁻¹, and ln det V + ln det XᵀV⁻¹X.
fn projection(v: &Matrix, x: &Matrix) -> (Matrix, f64) {
    let inverse = v.clone().try_inverse().unwrap();
    let information = x.transpose() * &inverse * x;
    let ln_determinants = v.determinant().ln() + information.determinant().ln();
    (&inverse - &inverse * x * information.try_inverse().unwrap() * x.transpose() * &inverse, ln_determinants)
}

fn covariance(kinship: &Matrix, h2: f64) -> Matrix {
    kinship * h2 + Matrix::identity(kinship.nrows(), kinship.nrows()) * (1.0 - h2)
}

fn design(model: &Model, rows: &[usize]) -> Matrix {
    linalg::from_columns(rows.len(), &[vec![1.0; rows.len()], describe::take(&model.covariates[0], rows)])
}

fn scan(model: &Model, traits: &[&[f64]]) -> Scan {
    let traits = SharedColumns::Matrix(linalg::from_columns(N, traits).into());
    Scan::run(model.clone(), traits, &Context::default()).unwrap()
}

#[test]
fn a_scan_is_generalised_least_squares_at_the_reml_estimate() {
    let context = Context::default();
    let (model, mut y) = relatives("riself4", true);
    y[5] = f64::NAN;
    let rows = model.rows_for(&[&y]);
    let n = rows.len() as f64;
    let found = scan(&model, &[&y]);
    let [first, second] = &model.source.blocks()[..] else { panic!("there are two chromosomes") };
    // The second chromosome is tested with the first one's kinship.
    let mut z = model.source.shares(first, &context).unwrap().select_rows(&rows);
    z.column_iter_mut().for_each(|mut column| column.add_scalar_mut(-column.mean()));
    let kinship = &z * z.transpose() * (n / z.norm_squared());
    let y = Matrix::from_vec(rows.len(), 1, describe::take(&y, &rows));
    let x = design(&model, &rows);
    let ln_likelihood = |h2: f64| {
        let (p, ln_determinants) = projection(&covariance(&kinship, h2), &x);
        -ln_determinants - (n - 2.0) * y.dot(&(p * &y)).ln()
    };
    let h2 = found.h2(0)[1].1;
    assert!(
        h2 > 0.05 && [h2 - 1e-4, h2 + 1e-4, 0.0, 0.9].into_iter().all(|other| ln_likelihood(other) < ln_likelihood(h2))
    );
    let columns = model.source.columns(second, &rows, &context).unwrap();
    let with_locus = linalg::from_columns(rows.len(), &[linalg::columns(&x), columns.at(3)].concat());
    let [rss0, rss1] = [&x, &with_locus].map(|x| y.dot(&(projection(&covariance(&kinship, h2), x).0 * &y)));
    assert!((found.lod.column(0)[second.span.start + 3] - n / 2.0 * (rss0 / rss1).log10()).abs() < 1e-8);
}

#[test]
fn a_trait_has_the_same_lods_alone_and_in_a_batch() {
    for design in ["ail", "do"] {
        let (model, y) = relatives(design, false);
        let others: Vec<Vec<f64>> = (1..5)
            .map(|k| (0..N).map(|i| y[i] * f64::from(k - 1) + (i as f64 * f64::from(k)).sin()).collect())
            .collect();
        let mut gapped = y.clone();
        gapped[..20].fill(f64::NAN);
        let all = [linalg::slices(&others), vec![&y, &gapped, &[3.0; N]]].concat();
        let batch = scan(&model, &all);
        for (t, y) in all[..6].iter().enumerate() {
            let alone = scan(&model, &[y]);
            assert!(
                alone.lod.column(0).iter().zip(batch.lod.column(t)).all(|(a, b)| (a - b).abs() < 2e-5),
                "{design} {t}"
            );
        }
        assert!(batch.lod.column(6)[0].is_nan());
    }
}

/// A trait alone is whitened by a Cholesky factor, in double precision. One marker is nearly fixed, one is the
/// covariate, one nearly is, and one has a fraction of a copy.
#[test]
fn whole_copies_have_the_same_lods_alone_and_in_a_batch() {
    let context = Context::default();
    let mut copies = random(N, 300, 1).map(|x| (3.0 * x + 1.5).floor());
    let covariate = linalg::column(&copies, 1).to_vec();
    copies.set_column(0, &DVector::from_fn(N, |i, _| if i == 7 { 1.0 } else { 2.0 }));
    copies.set_column(2, &DVector::from_fn(N, |i, _| covariate[i] + 1e-3 * (i as f64).sin()));
    copies[(5, 3)] = 0.7;
    let traits = &copies * random(300, 70, 2) + random(N, 70, 3) * 10.0;
    let source: Arc<dyn Source> = Arc::new(Plain::new(SharedColumns::Matrix(copies.into())));
    let kinship = Some(Arc::new(Kinship::of_markers(source.clone(), false, &context).unwrap()));
    let model = Model { kinship, covariates: vec![covariate], ..Model::new(source) };
    let batch = scan(&model, &linalg::columns(&traits));
    for t in [0, 1, 69] {
        let alone = scan(&model, &[linalg::column(&traits, t)]);
        assert!(alone.lod.column(0).iter().zip(batch.lod.column(t)).all(|(a, b)| (a - b).abs() < 2e-6), "{t}");
        assert_eq!(batch.lod.column(t)[1], 0.0);
    }
}

#[test]
fn predicted_values_solve_hendersons_equations_and_are_z_times_the_effects() {
    let context = Context::default();
    let (model, mut y) = relatives("do", false);
    y[..10].fill(f64::NAN);
    let data = Data::new(y.clone(), model.covariates.clone(), model.kinship.as_ref().unwrap()).unwrap();
    let rows = data.rows();
    let fit = data.fit(&rows, &context).unwrap();
    let shared = data.products.select_columns(&rows) / fit.size;
    let (p, _) = projection(&covariance(&shared.select_rows(&rows), fit.h2), &design(&model, &rows));
    let values = &shared * &p * Matrix::from_vec(rows.len(), 1, describe::take(&y, &rows)) * fit.h2;
    assert!(fit.h2 > 0.05 && values.iter().zip(&fit.values).all(|(a, b)| (a - b).abs() < 1e-9));
    let reliability = fit.h2 * (&shared * p * shared.transpose())[(0, 0)] * fit.size / data.products[(0, 0)];
    assert!((fit.reliability(&data, &context).unwrap()[0] - reliability).abs() < 1e-9);
    let markers = fit.marker_effects(&data, &context).unwrap();
    let first_row = |block| model.source.shares(block, &context).unwrap().row(0).iter().copied().collect::<Vec<f64>>();
    let z: Vec<f64> = model.source.blocks().iter().flat_map(first_row).collect();
    let summed: f64 = (0..z.len()).map(|j| (z[j] - markers.means[j]) * markers.effects[j]).sum();
    assert!((summed - fit.values[0]).abs() < 1e-9);
}

#[test]
fn identical_individuals_give_the_ends_of_h2_and_finite_lods() {
    let context = Context::default();
    let (model, y) = relatives("riself4", false);
    let twins = Matrix::from_fn(N, N, |i, j| f64::from(i / 2 == j / 2));
    let kinship = Some(Arc::new(Kinship::given(&twins.into(), None, N, &context).unwrap()));
    let model = Model { kinship, covariates: Vec::new(), ..model };
    let same: Vec<f64> = (0..N).map(|i| y[i / 2]).collect();
    let opposite: Vec<f64> = (0..N).map(|i| y[i / 2] * [1.0, -1.0][i % 2]).collect();
    let found = scan(&model, &[&same, &opposite]);
    assert!((found.h2(0)[0].1 - reml::HIGHEST).abs() < 1e-9 && found.h2(1)[0].1 == 0.0);
    assert!(found.lod.values.iter().all(|lod| lod.is_finite()));
}

#[test]
fn the_logistic_mixed_model_meets_breslow_and_claytons_equations() {
    let context = Context::default();
    let (model, y) = relatives("riself4", false);
    let rows = Vec::from_iter(0..N);
    let cases: Vec<f64> = y.iter().map(|&y| f64::from(y > 0.8)).collect();
    let kinship = model.kinship.as_ref().unwrap().on(&rows, &[], &context).unwrap();
    let null = BinaryNull::fit(&cases, &model.covariates, &kinship, None, &context).unwrap();
    let tau = std::f64::consts::PI.powi(2) / 3.0 * null.h2 / (1.0 - null.h2);
    let noise = Matrix::from_fn(N, N, |i, j| f64::from(i == j) / (null.chances[i] * (1.0 - null.chances[i])));
    let (p, _) = projection(&(&kinship * tau + noise), &design(&model, &rows));
    let weighed = &p * Matrix::from_column_slice(N, 1, &null.working_response);
    assert!(tau > 0.01 && (0..N).all(|i| (weighed[i] - (cases[i] - null.chances[i])).abs() < 1e-5));
    // The restricted likelihood's slope in τ is zero.
    assert!((weighed.dot(&(&kinship * &weighed)) / (p * &kinship).trace() - 1.0).abs() < 1e-4);
}
