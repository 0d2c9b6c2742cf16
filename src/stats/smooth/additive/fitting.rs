//! Fits an additive model: rounds of reweighting, tuning and backfitting, inside a search for enough knots.

use super::backfit::{LocalTerm, State, weighted};
use super::bands::Bands;
use super::block::Block;
use super::{Additive, Rows, Slot, Smoother, paired, whitened};
use crate::stats::linalg::kernels;
use crate::stats::regression::family::Family;
use crate::stats::regression::least_squares;
use crate::stats::smooth::loess::Shape;
use crate::stats::smooth::natural::{Natural, distinct_values};
use crate::stats::{Context, Error, Result, describe, require};
use rayon::prelude::*;

const FIRST_KNOTS: usize = 40;
const MOST_KNOTS: usize = 640;
const MOST_COEFFICIENTS: usize = 4000;

/// What does not change with the number of knots.
enum Prepared {
    Local(LocalTerm),
    /// The distinct values, and the number of knots.
    Spline(Vec<f64>, usize),
}

fn prepare(smoother: Smoother, x: &[f64]) -> Result<Prepared> {
    let (distinct, knots) = match smoother {
        Smoother::Local { span, degree } => {
            let term = LocalTerm::new(x, Shape::new(x.len(), span, degree)?);
            require!(term.sites.x.len() >= 2, "its variable is constant");
            return Ok(Prepared::Local(term));
        }
        Smoother::Penalised { knots } => (distinct_values(x), knots.unwrap_or(FIRST_KNOTS)),
        Smoother::FixedDf { df } => {
            let distinct = distinct_values(x);
            require!(
                df >= 1.0 && df <= distinct.len() as f64 - 1.0,
                "df must be from 1 to one less than the {} distinct values",
                distinct.len()
            );
            (distinct, 50.max((4.0 * df) as usize))
        }
    };
    require!(
        knots.min(distinct.len()) <= MOST_KNOTS,
        "a spline can have at most {MOST_KNOTS} knots, and a df of a quarter of that"
    );
    Natural::new(&distinct, knots.min(3)).map(|_| Prepared::Spline(distinct, knots))
}

/// Whether residuals that are neighbours in x are more alike than chance would make them.
fn follow(residuals: &[f64], x: &[f64]) -> bool {
    // Ties are put in a scrambled order, so that a trend down the table does not count.
    let mut pairs: Vec<(u64, u64, f64)> = x
        .iter()
        .zip(residuals)
        .zip(0u64..)
        .map(|((x, r), i)| (describe::sort_key(*x), i.wrapping_mul(0x9e37_79b9_7f4a_7c15), *r))
        .collect();
    pairs.par_sort_unstable_by_key(|pair| (pair.0, pair.1));
    let products: Vec<f64> = pairs.windows(2).map(|pair| pair[0].2 * pair[1].2).collect();
    describe::sum(&products) > 3.5 * kernels::norm(&products)
}

/// An error about one smooth term comes with that term's number.
pub fn fit(
    rows: &Rows,
    smoothers: &[Smoother],
    y: &[f64],
    family: Family,
    context: &Context,
) -> std::result::Result<Additive, (Option<usize>, Error)> {
    let prepared = smoothers
        .par_iter()
        .zip(rows.smooth)
        .enumerate()
        .map(|(term, (smoother, x))| prepare(*smoother, x).map_err(|error| (Some(term), error)));
    let mut prepared: Vec<Prepared> =
        prepared.collect::<Vec<_>>().into_iter().collect::<std::result::Result<_, _>>()?;
    loop {
        let model = fit_once(rows, smoothers, &prepared, y, family, context).map_err(|error| (None, error))?;
        let residuals = || y.iter().zip(&model.eta).map(|(y, &eta)| y - family.mean(eta)).collect::<Vec<f64>>();
        let mut grew = false;
        for (term, prepared) in
            prepared.iter_mut().enumerate().filter(|(term, _)| smoothers[*term] == Smoother::Penalised { knots: None })
        {
            if let Prepared::Spline(distinct, knots) = prepared
                && *knots < distinct.len().min(MOST_KNOTS)
                && (model.term_dfs[term].0 > 0.75 * *knots as f64 || follow(&residuals(), rows.smooth[term]))
                && (family != Family::Gaussian || model.deviance > 1e-9 * describe::moments(y).1)
            {
                (*knots, grew) = (2 * *knots, true);
            }
        }
        if !grew {
            return Ok(model);
        }
    }
}

fn fit_once(
    rows: &Rows,
    smoothers: &[Smoother],
    prepared: &[Prepared],
    y: &[f64],
    family: Family,
    context: &Context,
) -> Result<Additive> {
    let (mut slots, mut splines, mut locals, mut dfs) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (smoother, prepared) in smoothers.iter().zip(prepared) {
        match prepared {
            Prepared::Local(term) => {
                slots.push(Slot::Local(locals.len()));
                locals.push(term.clone());
            }
            Prepared::Spline(distinct, knots) => {
                slots.push(Slot::Spline(splines.len()));
                splines.push(Natural::new(distinct, *knots)?);
                dfs.push(if let Smoother::FixedDf { df } = smoother { Some(*df) } else { None });
            }
        }
    }
    let linear = least_squares::fit(rows.linear, y, None, context)?;
    let bands = Bands { linear: &whitened(&linear, rows.linear), splines: &paired(&slots, &splines, rows.smooth) };
    require!(
        bands.width() <= MOST_COEFFICIENTS,
        "the model has more than {MOST_COEFFICIENTS} coefficients; give its splines a smaller k"
    );
    require!(linear.rank() + smoothers.len() < y.len(), "{} rows are too few for this many terms", y.len());
    let mut state = State { effects: vec![0.0; locals.len() * y.len()], locals, coef: Vec::new() };
    let centre = if family == Family::Gaussian { describe::mean(y) } else { 0.0 };
    let (block, eta, deviance) = iterate(&bands, &dfs, &mut state, y, centre, family, context)?;
    let of_splines = block.degrees_of_freedom();
    let df_of = |slot: &Slot| match *slot {
        Slot::Spline(j) => of_splines[j],
        Slot::Local(j) => (state.locals[j].df, None),
    };
    let model = Additive {
        term_dfs: slots.iter().map(df_of).collect(),
        linear,
        slots,
        splines,
        block,
        state,
        centre,
        eta,
        deviance,
    };
    require!(
        model.df() < y.len() as f64 - 1e-3,
        "the terms are so flexible that they fit every row; use a larger span, a smaller df or k, or fewer terms"
    );
    Ok(model)
}

/// How the weights' dependence on the fit adds to each smoothing parameter's gradient in Laplace's approximation.
fn tilt(bands: &Bands, block: &Block, coef: &[f64], eta: &[f64], family: Family) -> Vec<f64> {
    let weight_slope = |eta: f64| {
        family.variance(family.mean(eta)) * if family == Family::Binomial { 1.0 - 2.0 * family.mean(eta) } else { 1.0 }
    };
    let by_row: Vec<f64> = bands
        .quadratic(&block.raw_covariance())
        .iter()
        .zip(eta)
        .map(|(leverage, &eta)| leverage * weight_slope(eta))
        .collect();
    let (pull, penalties) = (block.factor.solve(&block.projected(&bands.project(&by_row))), block.penalties());
    block.free.iter().map(|&j| -block.spans[j].clone().map(|i| pull[i] * penalties[i] * coef[i]).sum::<f64>()).collect()
}

/// The block, the linear predictor and the deviance, once weights, smoothness and effects all agree.
fn iterate(
    bands: &Bands,
    dfs: &[Option<f64>],
    state: &mut State,
    y: &[f64],
    centre: f64,
    family: Family,
    context: &Context,
) -> Result<(Block, Vec<f64>, f64)> {
    let is_gaussian = family == Family::Gaussian;
    let mut eta: Vec<f64> = if is_gaussian { Vec::new() } else { y.iter().map(|&y| family.start(y)).collect() };
    let (mut weights, mut z): (_, Vec<f64>) = (vec![0.0; eta.len()], y.iter().map(|y| y - centre).collect());
    let (mut kept, progress): (Option<Block>, _) = (None, context.task("fitting", 30));
    for round in 0..200 {
        progress.tick()?;
        if !is_gaussian {
            family.linearise(y, &eta, &mut weights, &mut z);
            weights.iter_mut().for_each(|weight| *weight = weight.max(1e-10));
            z.iter_mut().zip(&weights).zip(&eta).for_each(|((z, weight), eta)| *z = eta + *z / weight);
        }
        let (own_weights, left) = ((!is_gaussian).then_some(&weights[..]), state.remainder(&z));
        let (gram, raw_projected) = bands.normal_equations(own_weights, &left);
        let mut block = kept
            .take()
            .map_or_else(|| Block::new(bands, &gram, dfs), |mut block| block.reweigh(&gram).map(|()| block))?;
        let tilts = if is_gaussian || round < 2 || block.free.is_empty() {
            vec![0.0; block.free.len()]
        } else {
            tilt(bands, &block, &state.coef, &eta, family)
        };
        let spent = block.unpenalised() as f64 + state.locals.iter().map(|term| term.df).sum::<f64>();
        let (projected, residual_df) =
            (block.projected(&raw_projected), is_gaussian.then_some((y.len() as f64 - spent).max(1.0)));
        // Tuning and reweighting can chase each other, so the smoothness is held after many rounds.
        let retuned = if round < 60 {
            block.tune(&projected, kernels::dot(&weighted(&left, own_weights), &left), residual_df, &tilts, context)?
        } else {
            0.0
        };
        let fitted: Vec<f64> = if state.locals.is_empty() {
            state.coef = block.factor.solve(&projected);
            bands.apply(&block.raw(&state.coef))
        } else {
            z.iter()
                .zip(state.solve(bands, &block, &z, own_weights, context)?)
                .map(|(z, residual)| z - residual)
                .collect()
        };
        if is_gaussian && (state.locals.is_empty() || (retuned < 1e-4 && (round > 0 || block.free.is_empty()))) {
            let rss = z.iter().zip(&fitted).map(|(z, fitted)| (z - fitted).powi(2)).sum::<f64>();
            return Ok((
                block,
                fitted.iter().map(|fitted| fitted + centre).collect(),
                if rss > 1e-22 * kernels::dot(&z, &z) { rss } else { 0.0 },
            ));
        }
        if !is_gaussian {
            let steps: Vec<f64> = fitted.iter().zip(&eta).map(|(new, old)| new - old).collect();
            let promise = kernels::dot(&weighted(&steps, own_weights), &steps);
            if promise < 1e-9 && retuned < 1e-4 {
                let deviance = family.linearise(y, &fitted, &mut weights, &mut z);
                require!(
                    deviance > 1e-4,
                    "the predictors separate the outcomes completely, so the curves grow without limit; try `ridge`"
                );
                return Ok((block, fitted, deviance));
            }
            // Far from the answer, a row's step is held to where the quadratic model still says something.
            eta.iter_mut().zip(steps).for_each(|(eta, step)| {
                *eta += if *eta * step > 0.0 && eta.abs() > 15.0 && family == Family::Binomial {
                    step
                } else {
                    step.clamp(-6.0, 6.0)
                }
            });
        }
        kept = Some(block);
    }
    Err(Error::NotConverged("the fit was still moving after 200 rounds; the predictors may separate the outcomes, so try smoother terms or `ridge`".into()))
}
