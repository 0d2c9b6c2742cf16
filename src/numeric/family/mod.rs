//! The families of generalised linear models: a distribution for the response, and a link for its mean.

mod link;

pub use link::{Link, Mean};

use super::describe::softmax;
use super::distribution::Distribution;
use super::distribution::special::{ln_binomial, ln_poisson};
use super::linalg::Matrix;
use super::linalg::kernels::{inline_exp, inline_fold};
use multiversion::multiversion;
use std::f64::consts::TAU;

/// Newton's method stops when it promises less than this fall in the deviance.
pub const SETTLED: f64 = 1e-12;

/// How a response is distributed about its mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Gaussian,
    /// The share of a row's trials that succeeded.
    Binomial,
    Poisson,
    /// Counts of variance μ + μ²/θ.
    NegativeBinomial {
        theta: f64,
    },
    Gamma,
    /// Has one linear predictor for each class, so `Family`'s methods for a row do not apply to it.
    Multinomial,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Family {
    pub outcome: Outcome,
    pub link: Link,
    /// Only the form of the variance is assumed, and its scale is estimated. There is then no likelihood.
    pub is_quasi: bool,
}

/// One row's log-likelihood as a function of η, at a weight and a dispersion of 1.
#[derive(Clone, Copy)]
pub struct Row {
    /// NaN where the mean is one that the distribution cannot have.
    pub deviance: f64,
    pub score: f64,
    /// The expected curvature.
    pub information: f64,
}

/// y·ln(y/μ), which is 0 at y = 0.
fn entropy(y: f64, mean: f64) -> f64 {
    if y > 0.0 { y * (y / mean.max(f64::MIN_POSITIVE)).ln() } else { 0.0 }
}

impl Family {
    pub const GAUSSIAN: Family = Family::new(Outcome::Gaussian, Link::Identity);
    pub const BINOMIAL: Family = Family::new(Outcome::Binomial, Link::Logit);
    pub const POISSON: Family = Family::new(Outcome::Poisson, Link::Log);
    pub const MULTINOMIAL: Family = Family::new(Outcome::Multinomial, Link::Logit);

    /// Each with its usual link. The first four are the canonical ones, which `gam` and `lasso` take too.
    pub const NAMED: [(&str, Family); 8] = [
        ("gaussian", Family::GAUSSIAN),
        ("binomial", Family::BINOMIAL),
        ("multinomial", Family::MULTINOMIAL),
        ("poisson", Family::POISSON),
        ("negbin", Family::new(Outcome::NegativeBinomial { theta: 1.0 }, Link::Log)),
        ("gamma", Family::new(Outcome::Gamma, Link::Log)),
        ("quasibinomial", Family { is_quasi: true, ..Family::BINOMIAL }),
        ("quasipoisson", Family { is_quasi: true, ..Family::POISSON }),
    ];

    pub const fn new(outcome: Outcome, link: Link) -> Family {
        Family { outcome, link, is_quasi: false }
    }

    pub fn name(self) -> &'static str {
        let kind = |family: &Family| (std::mem::discriminant(&family.outcome), family.is_quasi);
        Family::NAMED.iter().find(|(_, known)| kind(known) == kind(&self)).map_or("", |(name, _)| name)
    }

    pub fn is_binomial(self) -> bool {
        self.outcome == Outcome::Binomial
    }

    pub fn theta(self) -> Option<f64> {
        if let Outcome::NegativeBinomial { theta } = self.outcome { Some(theta) } else { None }
    }

    pub fn with_theta(self, theta: f64) -> Family {
        Family { outcome: Outcome::NegativeBinomial { theta }, ..self }
    }

    /// Whether the variance has a factor that must be estimated.
    pub fn has_dispersion(self) -> bool {
        self.is_quasi || matches!(self.outcome, Outcome::Gaussian | Outcome::Gamma)
    }

    /// Whether the score is y − μ, so that the observed curvature is the expected one.
    pub fn is_canonical(self) -> bool {
        Family::NAMED[..4].iter().any(|(_, usual)| usual.outcome == self.outcome && usual.link == self.link)
    }

    /// Whether only some linear predictors give a possible mean, or only some responses a linear predictor.
    pub fn has_bounded_link(self) -> bool {
        match self.outcome {
            Outcome::Gaussian => self.link != Link::Identity,
            Outcome::Binomial | Outcome::Multinomial => !self.link.is_for_probabilities(),
            _ => self.link != Link::Log,
        }
    }

    #[inline]
    pub fn mean(self, eta: f64) -> f64 {
        self.link.mean(eta)
    }

    /// The variance over the dispersion. Under a canonical link it is also the slope of the mean in η.
    #[inline]
    pub fn variance(self, mean: f64) -> f64 {
        match self.outcome {
            Outcome::Gaussian | Outcome::Multinomial => 1.0,
            Outcome::Binomial => mean * (1.0 - mean),
            Outcome::Poisson => mean,
            Outcome::NegativeBinomial { theta } => mean + mean * mean / theta,
            Outcome::Gamma => mean * mean,
        }
    }

    /// The variance's first two derivatives in the mean.
    #[inline]
    pub fn variance_slopes(self, mean: f64) -> [f64; 2] {
        match self.outcome {
            Outcome::Gaussian | Outcome::Multinomial => [0.0, 0.0],
            Outcome::Binomial => [1.0 - 2.0 * mean, -2.0],
            Outcome::Poisson => [1.0, 0.0],
            Outcome::NegativeBinomial { theta } => [1.0 + 2.0 * mean / theta, 2.0 / theta],
            Outcome::Gamma => [2.0 * mean, 2.0],
        }
    }

    /// A linear predictor near the data, to start from.
    pub fn start(self, y: f64) -> f64 {
        self.link.of(match self.outcome {
            Outcome::Binomial => (y + 0.5) / 2.0,
            Outcome::Poisson | Outcome::NegativeBinomial { .. } => y + 0.1,
            _ => y,
        })
    }

    /// One row's deviance, from its mean.
    #[inline]
    pub fn deviance(self, y: f64, mean: f64) -> f64 {
        match self.outcome {
            Outcome::Gaussian | Outcome::Multinomial => (y - mean).powi(2),
            Outcome::Binomial => 2.0 * (entropy(y, mean) + entropy(1.0 - y, 1.0 - mean)),
            Outcome::Poisson => 2.0 * (entropy(y, mean) - y + mean),
            Outcome::NegativeBinomial { theta } => {
                2.0 * (entropy(y, mean) - (y + theta) * ((y - mean) / (mean + theta)).ln_1p())
            }
            Outcome::Gamma => 2.0 * ((y - mean) / mean - (y / mean).ln()),
        }
    }

    /// y − μ and the variance, both accurate as a probability nears 1.
    #[inline]
    fn residual_and_variance(self, y: f64, mean: Mean) -> (f64, f64) {
        if self.is_binomial() {
            (y * mean.complement - (1.0 - y) * mean.value, mean.value * mean.complement)
        } else {
            (y - mean.value, self.variance(mean.value))
        }
    }

    #[inline]
    pub fn row(self, y: f64, eta: f64) -> Row {
        let mean = self.link.at(eta);
        let (residual, variance) = self.residual_and_variance(y, mean);
        let deviance = match self.outcome {
            Outcome::Gaussian => residual * residual,
            _ if mean.value <= 0.0 || variance <= 0.0 => f64::NAN,
            Outcome::Binomial => 2.0 * (entropy(y, mean.value) + entropy(1.0 - y, mean.complement)),
            _ => self.deviance(y, mean.value),
        };
        let gain = mean.slope / variance;
        Row { deviance, score: residual * gain, information: (mean.slope * gain).max(1e-200) }
    }

    /// The observed curvature −∂²L/∂η², and its slope in η. Laplace's approximation needs both.
    ///
    /// The score is (y − μ)·g with g = μ′/V, and these follow from the derivatives of ln g.
    pub fn curvature(self, y: f64, eta: f64) -> [f64; 2] {
        let mean = self.link.at(eta);
        let (residual, variance) = self.residual_and_variance(y, mean);
        let gain = mean.slope / variance;
        let [bend, bend_slope] = self.link.bend(eta, mean);
        let [v1, v2] = self.variance_slopes(mean.value);
        let first = bend - v1 * gain;
        let second = bend_slope - gain * (v2 * mean.slope + v1 * first);
        [
            gain * (mean.slope - residual * first),
            gain * (mean.slope * (bend + 2.0 * first) - residual * (first * first + second)),
        ]
    }

    /// One row's log-likelihood when its mean is y itself. `trials` matters only to the binomial.
    pub fn saturated(self, y: f64, trials: f64, dispersion: f64) -> f64 {
        match self.outcome {
            _ if self.is_quasi => f64::NAN,
            Outcome::Gaussian => -(TAU * dispersion).ln() / 2.0,
            Outcome::Gamma => Distribution::Gamma { shape: 1.0 / dispersion, scale: y * dispersion }.ln_density(y),
            _ if y == 0.0 => 0.0,
            Outcome::Binomial if y < 1.0 => ln_binomial(trials * y, trials * (1.0 - y), y, 1.0 - y),
            Outcome::Binomial | Outcome::Multinomial => 0.0,
            Outcome::Poisson => ln_poisson(y, y),
            Outcome::NegativeBinomial { theta } => {
                let share = theta / (theta + y);
                share.ln() + ln_binomial(theta, y, share, y / (theta + y))
            }
        }
    }

    /// The log-likelihood of an unweighted fit to counts or classes with this deviance.
    pub fn loglik(self, y: &[f64], deviance: f64) -> f64 {
        y.iter().map(|&y| self.saturated(y, 1.0, 1.0)).sum::<f64>() - deviance / 2.0
    }

    /// Writes each row's information and score, and gives the total deviance. Binomial y is 0 or 1.
    ///
    /// Under a canonical link those are the variance and y − μ.
    pub fn linearise(self, y: &[f64], eta: &[f64], information: &mut [f64], scores: &mut [f64]) -> f64 {
        self.linearise_weighted(y, None, eta, information, scores)
    }

    /// As `linearise`, with each row counted by its weight. With weights, binomial y may be a share.
    pub fn linearise_weighted(
        self,
        y: &[f64],
        weights: Option<&[f64]>,
        eta: &[f64],
        information: &mut [f64],
        scores: &mut [f64],
    ) -> f64 {
        if self == Family::BINOMIAL && weights.is_none() {
            return linearise_logistic(y, eta, information, scores);
        }
        let mut deviance = 0.0;
        for i in 0..y.len() {
            let weight = weights.map_or(1.0, |weights| weights[i]);
            let row = self.row(y[i], eta[i]);
            information[i] = weight * row.information;
            scores[i] = weight * row.score;
            deviance += weight * row.deviance;
        }
        deviance
    }
}

/// Σ ln(1 + x) for x from 0 to 1, with one log: (1 + a)(1 + b) = 1 + (a + b + ab), which keeps the digits of tiny x.
#[inline(always)]
fn sum_of_ln_1p(mut x: [f64; 128]) -> f64 {
    for half in [64, 32, 16, 8, 4, 2, 1] {
        (0..half).for_each(|i| x[i] += x[half + i].mul_add(x[i], x[half + i]));
    }
    x[0].ln_1p()
}

/// Works from the chance of the outcome that was not seen, which stays accurate when it is tiny.
#[multiversion(targets = "simd")]
fn linearise_logistic(y: &[f64], eta: &[f64], weights: &mut [f64], residuals: &mut [f64]) -> f64 {
    let on_wrong_side = |total: f64, y: f64, eta: f64| {
        let margin = (2.0 * y - 1.0) * eta;
        total + if margin > 0.0 { 0.0 } else { -margin }
    };
    let mut total = inline_fold(y, eta, on_wrong_side);
    for (((y, eta), weights), residuals) in
        y.chunks(128).zip(eta.chunks(128)).zip(weights.chunks_mut(128)).zip(residuals.chunks_mut(128))
    {
        let mut smalls = [0.0; 128];
        for ((((y, eta), weight), residual), kept) in y.iter().zip(eta).zip(weights).zip(residuals).zip(&mut smalls) {
            let sign = 2.0 * y - 1.0;
            let margin = sign * eta;
            let small = inline_exp(-margin.abs().min(400.0));
            let large = 1.0 / (1.0 + small);
            *weight = small * large * large;
            *residual = sign * if margin > 0.0 { small * large } else { large };
            *kept = small;
        }
        total += sum_of_ln_1p(smalls);
    }
    2.0 * total
}

/// Turns a row of linear predictors for each class into probabilities, and gives the deviance of the `classes` seen.
pub fn to_probabilities(eta: &mut Matrix, classes: Option<&[usize]>) -> f64 {
    let (mut row, mut deviance) = (vec![0.0; eta.ncols()], 0.0);
    for i in 0..eta.nrows() {
        row.iter_mut().enumerate().for_each(|(k, value)| *value = eta[(i, k)]);
        let total = softmax(&mut row);
        deviance += classes.map_or(0.0, |classes| 2.0 * (total - eta[(i, classes[i])]));
        row.iter().enumerate().for_each(|(k, value)| eta[(i, k)] = *value);
    }
    deviance
}

/// Whether a step of Newton's method, taken once the deviance has settled, shows separation: some linear predictor
/// then still moves by about 1. A row far from the others moves in proportion to its own, and does not count.
pub fn runs_away(eta: &[f64], steps: &[f64]) -> bool {
    eta.iter().zip(steps).any(|(eta, step)| step.abs() > 0.05 + 1e-3 * eta.abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are the standard library's, one at a time.
    #[test]
    fn one_log_gives_the_sum_of_the_logs_even_of_tiny_numbers() {
        for size in [1.0, 1e-3, 1e-30] {
            let x = std::array::from_fn(|i| size * i as f64 / 127.0);
            let expected: f64 = x.iter().copied().map(f64::ln_1p).sum();
            assert!((sum_of_ln_1p(x) / expected - 1.0).abs() < 1e-14);
        }
    }

    fn slope(f: impl Fn(f64) -> f64, x: f64) -> f64 {
        (f(x + 1e-5) - f(x - 1e-5)) / 2e-5
    }

    /// Against central differences, for every distribution with every link.
    #[test]
    fn each_derivative_is_the_slope_of_the_one_before() {
        let single = Family::NAMED.iter().filter(|(_, family)| *family != Family::MULTINOMIAL);
        for (name, usual) in single {
            for (_, link) in Link::NAMED {
                let family = Family { link, ..*usual };
                let eta = link.of(0.6);
                assert!((link.mean(eta) - 0.6).abs() < 1e-12);
                let pairs = [
                    (family.row(0.25, eta).score, slope(|eta| -family.row(0.25, eta).deviance / 2.0, eta)),
                    (family.curvature(0.25, eta)[0], slope(|eta| -family.row(0.25, eta).score, eta)),
                    (family.curvature(0.25, eta)[1], slope(|eta| family.curvature(0.25, eta)[0], eta)),
                    (family.curvature(0.6, eta)[0], family.row(0.25, eta).information),
                ];
                for (found, expected) in pairs {
                    assert!((found - expected).abs() < 1e-6, "{name}, {link:?}: {found} is not {expected}");
                }
            }
        }
    }

    /// At θ = 1 the negative binomial is geometric: P(3) = (1/3)(2/3)³ for a mean of 2.
    #[test]
    fn the_deviance_leads_from_the_saturated_likelihood_to_the_density() {
        let geometric = Family::POISSON.with_theta(1.0);
        assert!((geometric.loglik(&[3.0], geometric.deviance(3.0, 2.0)) - (8.0f64 / 81.0).ln()).abs() < 1e-12);
        let one_of_four = Family::BINOMIAL.saturated(0.25, 4.0, 1.0) - 2.0 * Family::BINOMIAL.deviance(0.25, 0.5);
        assert!((one_of_four - 0.25f64.ln()).abs() < 1e-12);
    }
}
