//! Generalised linear models by Fisher scoring, which under a canonical link is Newton's method.
//!
//! Each step is a weighted least-squares problem. One pass over the data computes the weights and
//! compresses the weighted rows, so the fit is as accurate as `lm` on ill-conditioned predictors.

use super::pilot;
use crate::numeric::describe::take;
use crate::numeric::family::{Family, Link, Outcome, SETTLED, runs_away};
use crate::numeric::least_squares::{self, LeastSquares};
use crate::numeric::linalg::grouped::Grouped;
use crate::numeric::linalg::qr::{self, HEIGHT, Strip};
use crate::numeric::linalg::{self, Columns, Matrix, kernels};
use crate::numeric::predictors::Predictors;
use crate::runtime::{Context, Error, Result};

#[derive(Clone, Debug)]
pub struct Glm {
    /// NaN for a column that depends on earlier ones.
    pub coef: Vec<f64>,
    pub deviance: f64,
    /// The last weighted problem, whose triangle gives the standard errors.
    pub weighted: LeastSquares,
    /// Some fitted means run to a limit, so some coefficients have no finite estimate.
    pub separated: bool,
    /// The coefficients and the deviance after each iteration.
    pub trace: Vec<(Vec<f64>, f64)>,
}

/// What is known of each row besides its predictors.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    pub y: &'a [f64],
    pub weights: Option<&'a [f64]>,
    pub offset: Option<&'a [f64]>,
    pub family: Family,
}

/// Where a step starts from.
#[derive(Clone, Copy)]
enum Start<'a> {
    Coefficients(&'a [f64]),
    /// A mean near each row's response. The step then gives coefficients, not their change.
    Responses,
    /// Likewise, with one linear predictor for all the rows.
    Constant(f64),
}

impl Observed<'_> {
    /// Runs `work` on a part of the rows, which `select` takes from each column.
    pub(super) fn with_part<T>(self, select: impl Fn(&[f64]) -> Vec<f64>, work: impl FnOnce(Observed) -> T) -> T {
        let y = select(self.y);
        let weights = self.weights.map(&select);
        let offset = self.offset.map(&select);
        work(Observed { y: &y, weights: weights.as_deref(), offset: offset.as_deref(), ..self })
    }

    /// A fall in the deviance that is no more than rounding.
    pub(super) fn negligible(self, deviance: f64) -> f64 {
        let floor = match self.family.outcome {
            Outcome::Gaussian => 1e-26 * kernels::dot(self.y, self.y),
            Outcome::Gamma => 1e-26 * self.y.len() as f64,
            Outcome::Binomial => SETTLED,
            _ => SETTLED.max(1e-24 * kernels::sum(self.y)),
        };
        floor + 1e-14 * deviance
    }
}

/// The step's weighted problem, compressed, and the deviance.
fn weigh(x: &Columns, observed: Observed, from: Start, context: &Context) -> Result<(Matrix, f64)> {
    let family = observed.family;
    let fill = |rows: std::ops::Range<usize>, block: &mut [Strip]| {
        let count = rows.len();
        let y = &observed.y[rows.clone()];
        let weights = observed.weights.map(|weights| &weights[rows.clone()]);
        let offset = observed.offset.map_or(&[0.0; HEIGHT][..count], |offset| &offset[rows.clone()]);
        let (predictors, response) = block.split_at_mut(x.len());
        let response = &mut response[0].0[..count];
        qr::load(predictors, x, rows);

        let mut eta = [0.0; HEIGHT];
        match from {
            Start::Coefficients(coef) => {
                eta[..count].copy_from_slice(offset);
                predictors.iter().zip(coef).for_each(|(strip, &b)| kernels::add_scaled(&mut eta, b, &strip.0))
            }
            Start::Responses => eta.iter_mut().zip(y).for_each(|(eta, &y)| *eta = family.start(y)),
            Start::Constant(constant) => eta.fill(constant),
        }
        let mut roots = [0.0; HEIGHT];
        let deviance = family.linearise_weighted(y, weights, &eta[..count], &mut roots[..count], response);
        for (root, response) in roots.iter_mut().zip(&mut *response) {
            *root = root.sqrt();
            *response /= *root;
        }
        if !matches!(from, Start::Coefficients(_)) {
            (0..count).for_each(|i| response[i] += roots[i] * (eta[i] - offset[i]));
        }
        qr::scale_rows(predictors, &roots);
        deviance
    };
    qr::compress_with(observed.y.len(), x.len() + 1, context, fill)
}

/// Where the expected curvature is under half the observed one, as for a gamma fit to a heavy tail, full steps swing
/// to and fro without end. How far a step turns back on the last one measures the true curvature.
struct Damping {
    factor: f64,
    last: Vec<f64>,
}

impl Damping {
    /// The share of this step to take.
    fn next(&mut self, step: &LeastSquares) -> f64 {
        if self.last.len() == step.coef.len() {
            let last = &step.r * nalgebra::DVector::from_vec(take(&self.last, &step.kept));
            let repeated = kernels::dot(last.as_slice(), &step.effects) / last.norm_squared();
            self.factor = if repeated < 1.0 { (self.factor / (1.0 - repeated)).min(1.0) } else { 1.0 };
        }
        self.last.clone_from(&step.coef);
        self.factor
    }
}

struct Problem<'a> {
    x: &'a Predictors<'a>,
    grouped: Option<Grouped<'a>>,
    observed: Observed<'a>,
}

impl<'a> Problem<'a> {
    fn new(x: &'a Predictors<'a>, observed: Observed<'a>) -> Problem<'a> {
        Problem { x, grouped: x.grouped(), observed }
    }

    /// As `weigh`, for all the rows.
    fn compress(&self, from: Start, context: &Context) -> Result<(Matrix, f64)> {
        match &self.grouped {
            None => weigh(&self.x.dense().unwrap_or_default(), self.observed, from, context),
            Some(grouped) => grouped.compress_with(1, context, |group, context| {
                let used = if let Start::Coefficients(coef) = from { Some(take(coef, &group.used)) } else { None };
                let from = used.as_deref().map_or(from, Start::Coefficients);
                let columns = group.columns();
                let weigh_part = |part: Observed| weigh(&linalg::slices(&columns), part, from, context);
                self.observed.with_part(|column| take(column, &group.rows), weigh_part)
            }),
        }
    }

    /// The deviance, and the weighted least-squares problem that gives the step.
    fn step(&self, from: Start, context: &Context) -> Result<(f64, LeastSquares)> {
        let (compressed, deviance) = self.compress(from, context)?;
        Ok((deviance, least_squares::solve_all(&compressed, context)?))
    }

    /// Whether the last step, which no longer changes the deviance, still moves some mean towards a limit.
    fn is_separated(&self, coef: &[f64], last: &LeastSquares) -> bool {
        let Family { outcome, link, .. } = self.observed.family;
        if matches!(outcome, Outcome::Gaussian | Outcome::Gamma) {
            return false;
        }
        let mut steps = self.x.combine(&last.coef);
        // This link reaches 1 so fast that its steps there are short.
        if link == Link::Cloglog {
            kernels::scale(&mut steps, 4.0);
        }
        // The first test spares most fits a pass over the data.
        last.rank() < coef.len()
            || (runs_away(&vec![0.0; steps.len()], &steps) && runs_away(&self.x.combine(coef), &steps))
    }

    /// A step that raises the deviance is halved.
    fn iterate(&self, mut coef: Vec<f64>, context: &Context) -> Result<Glm> {
        let mut trace: Vec<(Vec<f64>, f64)> = Vec::new();
        let mut damping = Damping { factor: 1.0, last: Vec::new() };
        let progress = context.task("fitting", 25);
        for _ in 0..200 {
            progress.tick()?;
            let (deviance, weighted) = self.step(Start::Coefficients(&coef), &context.part())?;
            match trace.last() {
                None if deviance.is_nan() => break,
                Some((before, least)) if deviance.is_nan() || deviance > least + 1e-9 * (1.0 + least.abs()) => {
                    coef.iter_mut().zip(before).for_each(|(b, before)| *b = b.midpoint(*before));
                    continue;
                }
                _ => trace.push((coef.clone(), deviance)),
            }
            let length = if self.observed.family.is_canonical() { 1.0 } else { damping.next(&weighted) };
            coef.iter_mut()
                .zip(&weighted.coef)
                .filter(|(_, step)| !step.is_nan())
                .for_each(|(b, step)| *b += length * step);
            let promise = kernels::dot(&weighted.effects, &weighted.effects);
            if promise < self.observed.negligible(deviance) {
                let separated = self.is_separated(&coef, &weighted);
                // Complete separation takes the deviance to 0, and what is left is only where the search stopped.
                let deviance = if separated && deviance < 1e-9 { 0.0 } else { (deviance - promise).max(0.0) };
                return Ok(Glm { coef, deviance, weighted, separated, trace });
            }
        }
        Err(Error::NotConverged(if self.observed.family.has_bounded_link() {
            "under this link the best fit has a mean at the edge of what is possible; use the family's usual link"
                .into()
        } else {
            "the deviance was still falling after 200 steps; look for extreme values, or try `ridge`".into()
        }))
    }
}

/// The compressed least-squares problem whose solution is the step from `coef`.
pub fn working_problem(x: &Predictors, observed: Observed, coef: &[f64], context: &Context) -> Result<Matrix> {
    Ok(Problem::new(x, observed).compress(Start::Coefficients(coef), context)?.0)
}

/// With no weights or offset.
pub fn fit(x: &Columns, y: &[f64], family: Family, context: &Context) -> Result<Glm> {
    solve(&Predictors::of(y.len(), x), Observed { y, weights: None, offset: None, family }, None, context)
}

/// `start` holds coefficients near the answer, if some are known.
pub fn solve(x: &Predictors, observed: Observed, start: Option<&[f64]>, context: &Context) -> Result<Glm> {
    let whole = Problem::new(x, observed);
    let start = start.filter(|start| start.iter().all(|b| b.is_finite())).map(<[f64]>::to_vec);
    if let Some(start) = start.or_else(|| pilot::start(x, observed, context))
        && let Ok(fit) = whole.iterate(start, context)
        && !fit.separated
    {
        return Ok(fit);
    }
    let fit = solve_from(&whole, Start::Responses, context);
    if matches!(fit, Err(Error::NotConverged(_))) && observed.family.has_bounded_link() {
        let mean = crate::numeric::describe::mean(observed.y);
        return solve_from(&whole, Start::Constant(observed.family.link.of(mean)), context);
    }
    fit
}

/// The first step finds the dependent columns, and the rest do without them.
fn solve_from(whole: &Problem, from: Start, context: &Context) -> Result<Glm> {
    let (deviance, first) = whole.step(from, context)?;
    if deviance.is_nan() || first.effects.iter().any(|effect| effect.is_nan()) {
        return Err(Error::NotConverged("the response has values that this link cannot reach".into()));
    }
    let kept = whole.x.select(&first.kept);
    let mut fit = Problem::new(&kept, whole.observed).iterate(take(&first.coef, &first.kept), context)?;
    let spread = |coef: &mut Vec<f64>| {
        let mut all = vec![f64::NAN; first.coef.len()];
        first.kept.iter().zip(&*coef).for_each(|(&j, &value)| all[j] = value);
        *coef = all;
    };
    spread(&mut fit.coef);
    spread(&mut fit.weighted.coef);
    fit.trace.iter_mut().for_each(|(coef, _)| spread(coef));
    fit.weighted.kept.iter_mut().for_each(|j| *j = first.kept[*j]);
    Ok(fit)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GROUP: [f64; 6] = [0.0, 0.0, 0.0, 1.0, 1.0, 1.0];

    /// With one mean for each group, every family and link gives the groups' weighted means.
    #[test]
    fn two_groups_get_their_weighted_means() {
        let y = [0.25, 0.5, 0.2, 0.75, 0.5, 0.8];
        let weights = [4.0, 2.0, 5.0, 4.0, 2.0, 5.0];
        let x = Predictors::of(6, &[&[1.0; 6], &GROUP]);
        for (name, usual) in Family::NAMED.into_iter().filter(|(_, family)| *family != Family::MULTINOMIAL) {
            for (_, link) in Link::NAMED {
                let observed =
                    Observed { y: &y, weights: Some(&weights), offset: None, family: Family { link, ..usual } };
                let coef = solve(&x, observed, None, &Context::default()).unwrap().coef;
                assert!((link.mean(coef[0]) - 3.0 / 11.0).abs() < 1e-9, "{name}, {link:?}");
                assert!((link.mean(coef[0] + coef[1]) - 8.0 / 11.0).abs() < 1e-9, "{name}, {link:?}");
            }
        }
    }

    /// The estimate of a rate is the events over the exposure.
    #[test]
    fn an_offset_gives_a_rate() {
        let offset = [1.0, 2.0, 7.0].map(f64::ln);
        let observed = Observed { y: &[0.0, 3.0, 2.0], weights: None, offset: Some(&offset), family: Family::POISSON };
        let fit = solve(&Predictors::of(3, &[&[1.0; 3]]), observed, None, &Context::default()).unwrap();
        assert!((fit.coef[0].exp() - 0.5).abs() < 1e-10);
    }

    /// At the maximum, y/μ − 1 is orthogonal to the columns.
    #[test]
    fn a_gamma_fit_settles_on_a_heavy_tail() {
        let x = [-3.0, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3, 3.0];
        let y = [90.0, 0.1, 0.3, 0.2, 0.1, 0.4, 0.2, 50.0];
        let family = Family::new(Outcome::Gamma, Link::Log);
        let coef = fit(&[&[1.0; 8], &x], &y, family, &Context::default()).unwrap().coef;
        let misses: Vec<f64> = x.iter().zip(y).map(|(x, y)| y / (coef[0] + coef[1] * x).exp() - 1.0).collect();
        assert!(kernels::sum(&misses).abs() < 1e-5 && kernels::dot(&misses, &x).abs() < 1e-5);
    }

    #[test]
    fn separation_is_seen_under_every_link() {
        for link in [Link::Logit, Link::Probit, Link::Cloglog] {
            let family = Family { link, ..Family::BINOMIAL };
            let separated = |y: &[f64]| fit(&[&[1.0; 6], &GROUP], y, family, &Context::default()).unwrap().separated;
            assert!(separated(&[0.0, 1.0, 0.0, 1.0, 1.0, 1.0]) && separated(&[0.0, 0.0, 0.0, 1.0, 0.0, 1.0]));
            assert!(!separated(&[0.0, 1.0, 0.0, 1.0, 0.0, 1.0]));
        }
    }
}
