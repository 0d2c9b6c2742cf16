//! Lander and Botstein's interval mapping: the trait as a mixture over each individual's possible genotypes.
//!
//! The model is y = null + effect of the class + noise. Each M step regresses the null's residuals r
//! on the classes' weights W: with Q the null's basis, S = diag(ΣW) − (QᵀW)ᵀ(QᵀW) and effects = S⁻¹Wᵀr.

use super::haley_knott::Tester;
use super::traits::Traits;
use super::whiten::{MOST_EFFECTS, Small, Whitener};
use crate::stats::linalg::kernels::{inline_add_scaled, inline_dot, inline_exp, inline_fold, inline_ln};
use crate::stats::linalg::{self, Columns};
use crate::stats::{Context, Error, Result};
use multiversion::multiversion;
use rayon::prelude::*;
use std::f64::consts::LN_10;

const MOST_ITERATIONS: usize = 20_000;

/// One trait, on the rows where `mask` is 1. The residuals have unit length.
struct Problem<'a> {
    residuals: &'a [f64],
    mask: &'a [f64],
    null: Vec<&'a [f64]>,
    n: usize,
}

#[derive(Default)]
struct Workspace {
    weights: Vec<f64>,
    /// The trait less the null's part of the current fit.
    centred: Vec<f64>,
    logs: Vec<f64>,
    /// The LOD after each iteration.
    trace: Vec<f64>,
}

/// The LOD for the class probabilities `chances`, which leave out the first class.
fn fit(problem: &Problem, chances: &Columns, work: &mut Workspace) -> Result<f64> {
    match chances.len() {
        1 => iterate::<1>(problem, [chances[0]], work),
        2 => iterate::<2>(problem, [chances[0], chances[1]], work),
        _ => iterate::<3>(problem, [chances[0], chances[1], chances[2]], work),
    }
}

#[multiversion(targets = "simd")]
fn iterate<const K: usize>(problem: &Problem, chances: [&[f64]; K], work: &mut Workspace) -> Result<f64> {
    let (rows, n) = (problem.mask.len(), problem.n as f64);
    let Workspace { weights, centred, logs, trace } = work;
    weights.clear();
    chances
        .iter()
        .for_each(|chances| weights.extend(chances.iter().zip(problem.mask).map(|(chance, mask)| chance * mask)));
    logs.resize(rows, 0.0);
    trace.clear();
    let (mut before, mut along) = ([f64::INFINITY; MOST_EFFECTS], vec![[0.0; MOST_EFFECTS]; problem.null.len()]);
    for _ in 0..MOST_ITERATIONS {
        let (mut s, mut u, mut floors) = (Small::default(), [0.0; MOST_EFFECTS], [0.0; MOST_EFFECTS]);
        for (a, weights) in weights.chunks_exact(rows).enumerate() {
            (s[a][a], u[a]) = (
                inline_fold(weights, weights, |total, weight, _| total + weight),
                inline_dot(weights, problem.residuals),
            );
            floors[a] = 1e-9 * s[a][a] + 1e-6;
            for (along, basis) in along.iter_mut().zip(&problem.null) {
                along[a] = inline_dot(weights, basis);
                (0..=a).for_each(|b| s[a][b] -= along[a] * along[b]);
            }
        }
        let whitener = Whitener::new(K, &s, floors);
        let (effects, rss) = (whitener.solve(u), 1.0 - whitener.explained(u));
        if rss < 1e-10 {
            return Err(Error::NotConverged("EM's mixture fits the trait perfectly, as it can when the trait has only a few values; use method = \"hk\"".into()));
        }
        centred.clear();
        centred.extend_from_slice(problem.residuals);
        for (along, basis) in along.iter().zip(&problem.null) {
            inline_add_scaled(centred, (0..K).map(|a| along[a] * effects[a]).sum(), basis);
        }

        let (precision, mut parts) = (n / (2.0 * rss), weights.chunks_exact_mut(rows));
        let weights: [&mut [f64]; K] =
            std::array::from_fn(|_| &mut parts.next().expect("there is one part for each class")[..rows]);
        let (chances, mask, centred, logs) =
            (chances.map(|chances| &chances[..rows]), &problem.mask[..rows], &centred[..rows], &mut logs[..rows]);
        for i in 0..rows {
            let (mut exponents, mut first_chance) = ([0.0; K], 1.0);
            let first_exponent = -precision * centred[i] * centred[i];
            let mut top = first_exponent;
            for a in 0..K {
                exponents[a] = -precision * (centred[i] - effects[a]).powi(2);
                top = if exponents[a] > top { exponents[a] } else { top };
                first_chance -= chances[a][i];
            }
            let mut total = if first_chance > 1e-17 { first_chance } else { 1e-17 }
                * inline_exp((first_exponent - top).max(-600.0));
            let mut terms = [0.0; K];
            for a in 0..K {
                terms[a] = chances[a][i] * inline_exp((exponents[a] - top).max(-600.0));
                total += terms[a];
            }
            let scale = mask[i] / total;
            for a in 0..K {
                weights[a][i] = terms[a] * scale;
            }
            logs[i] = top + inline_ln(total);
        }
        let lod = (inline_dot(logs, mask) + n / 2.0 * (1.0 - rss.ln())) / LN_10;
        let gain = trace.last().map_or(f64::INFINITY, |last| lod - last);
        trace.push(lod);
        let is_still = (0..K).all(|a| (effects[a] - before[a]).abs() <= 1e-4 * effects[a].abs() + 1e-5 / n.sqrt());
        if gain < 1e-7 && (is_still || trace.len() > 4000) {
            return Ok(lod.max(0.0));
        }
        before = effects;
    }
    Err(Error::NotConverged(format!("EM was still moving after {MOST_ITERATIONS} steps; use method = \"hk\"")))
}

/// For a derivation: an orthonormal basis of the null and, if `iterates`, the LOD after each iteration.
pub fn trace(y: &[f64], null: &[Vec<f64>], chances: &[Vec<f64>], iterates: bool) -> Result<(Vec<Vec<f64>>, Vec<f64>)> {
    let (mask, mut residuals, mut work) = (vec![1.0; y.len()], y.to_vec(), Workspace::default());
    let basis = super::traits::null_basis(&mask, null);
    linalg::orthonormalise(&mut residuals, basis.iter().map(Vec::as_slice), 0.0);
    if iterates {
        let problem =
            Problem { residuals: &residuals, mask: &mask, null: basis.iter().map(Vec::as_slice).collect(), n: y.len() };
        fit(&problem, &linalg::slices(chances), &mut work)?;
    }
    Ok((basis, work.trace))
}

/// The LOD of one trait at each of a block's positions.
pub(super) fn scan_block(tester: &Tester, traits: &Traits, index: usize, context: &Context) -> Result<Vec<f64>> {
    let Some(pattern) = traits.pattern_of[index] else { return Ok(vec![f64::NAN; tester.count]) };
    let null = traits.patterns[pattern].null.clone().map(|c| linalg::column(&traits.nulls, c)).collect();
    let problem = Problem {
        residuals: linalg::column(&traits.residuals, index),
        mask: linalg::column(&traits.masks, pattern),
        null,
        n: traits.patterns[pattern].n,
    };
    let at = |work: &mut Workspace, j: usize| {
        context.check()?;
        let chances: [&[f64]; MOST_EFFECTS] = std::array::from_fn(|a| tester.column(a.min(tester.k - 1), j));
        fit(&problem, &chances[..tester.k], work)
    };
    (0..tester.count).into_par_iter().with_min_len(32).map_init(Workspace::default, at).collect()
}
