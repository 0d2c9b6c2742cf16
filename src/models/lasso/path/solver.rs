//! The solution at one λ, among the candidates that it is offered.
//!
//! With the signs of the non-zero coefficients fixed, the objective is smooth, and Newton's method solves
//! it however alike the predictors are. A coefficient that would change sign stops at zero and leaves;
//! a candidate whose gradient exceeds the penalty joins. Coordinate descent takes over only when there
//! are too many coefficients to factorise.

use super::Response;
use super::factor::Factor;
use crate::models::standardise::Standardised;
use crate::numeric::family::{Family, to_probabilities};
use crate::numeric::linalg::{self, Matrix, kernels};
use crate::runtime::{Context, Error, Result};
use foldhash::HashMap;
use std::rc::Rc;

const MOST_FACTORISED: usize = 2000;
const MOST_ROUNDS: usize = 2000;

/// Added to the Hessian's diagonal, as a share of its size. Along a direction where the fit does not change,
/// the step is then long but finite, and ends where a coefficient reaches zero.
const DAMPING: f64 = 1e-11;

/// In a slice, the counts would push the values off the start of a cache line, and double the cost of reading them.
type Column = Rc<Vec<f64>>;

/// A predictor's coefficient for one class, or with no column, an intercept.
#[derive(Clone)]
pub struct Variable {
    pub column: Option<usize>,
    pub class: usize,
    x: Column,
    pub value: f64,
    /// The side of zero that it keeps to; 0 if it has no kink there.
    sign: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Penalty {
    pub lasso: f64,
    pub ridge: f64,
}

impl Penalty {
    /// The side of the kink that x is on; 0 if there is no kink.
    fn side(self, x: f64) -> f64 {
        if self.lasso > 0.0 { x.signum() } else { 0.0 }
    }
}

pub struct Solver<'a> {
    x: &'a Standardised<'a>,
    response: &'a Response,
    pool: HashMap<usize, Column>,
    pub active: Vec<Variable>,
    /// Of the active variables' Hessian, with the ridge penalty that it was made for.
    factor: Option<(Factor, f64)>,
    /// The variances that the Hessian was made with: for the multinomial, the probabilities.
    curvature: Matrix,
    /// y − mean, over n. Its product with a column is the loss's downhill slope in that coefficient.
    pub residuals: Matrix,
    variances: Matrix,
    /// The deviance over 2n.
    pub loss: f64,
}

impl<'a> Solver<'a> {
    pub fn new(x: &'a Standardised<'a>, response: &'a Response) -> Solver<'a> {
        let ones = Column::new(vec![1.0; x.n()]);
        let intercept =
            |(class, &value): (usize, &f64)| Variable { column: None, class, x: ones.clone(), value, sign: 0.0 };
        let active = if response.family == Family::GAUSSIAN {
            Vec::new()
        } else {
            response.intercepts.iter().enumerate().map(intercept).collect()
        };
        let empty = || Matrix::zeros(0, 0);
        let mut solver = Solver {
            x,
            response,
            pool: HashMap::default(),
            active,
            factor: None,
            curvature: empty(),
            residuals: empty(),
            variances: empty(),
            loss: 0.0,
        };
        solver.evaluate();
        solver
    }

    fn evaluate(&mut self) {
        let Response { y, family, n, .. } = self.response;
        let mut eta = Matrix::zeros(y.nrows(), y.ncols());
        for variable in &self.active {
            kernels::add_scaled(linalg::column_mut(&mut eta, variable.class), variable.value, &variable.x);
        }
        let deviance = match *family {
            Family::GAUSSIAN => {
                self.residuals = y - eta;
                self.residuals.norm_squared()
            }
            Family::MULTINOMIAL => {
                let deviance = to_probabilities(&mut eta, Some(&self.response.classes));
                self.residuals = y - &eta;
                self.variances = eta;
                deviance
            }
            _ => {
                self.residuals = eta.clone();
                self.variances = eta.clone();
                family.linearise(
                    y.as_slice(),
                    eta.as_slice(),
                    self.variances.as_mut_slice(),
                    self.residuals.as_mut_slice(),
                )
            }
        };
        self.residuals /= *n;
        self.loss = deviance / (2.0 * n);
    }

    /// The loss's downhill slope in the coefficient of column `x`.
    fn score(&self, x: &[f64], class: usize) -> f64 {
        kernels::dot(x, linalg::column(&self.residuals, class))
    }

    fn objective(&self, penalty: Penalty) -> f64 {
        let cost = |value: f64| penalty.lasso * value.abs() + penalty.ridge / 2.0 * value * value;
        let penalised = self.active.iter().filter(|variable| variable.column.is_some());
        self.loss + penalised.map(|variable| cost(variable.value)).sum::<f64>()
    }

    /// Ties each penalised variable to the side of zero that it is on.
    fn fix_signs(&mut self, penalty: Penalty) {
        for variable in self.active.iter_mut().filter(|variable| variable.column.is_some()) {
            variable.sign = penalty.side(variable.value);
        }
    }

    /// The objective's downhill slope along a variable, on its own side of zero.
    fn slope(&self, variable: &Variable, penalty: Penalty) -> f64 {
        self.score(&variable.x, variable.class)
            - variable.column.map_or(0.0, |_| penalty.lasso * variable.sign + penalty.ridge * variable.value)
    }

    fn diagonal_extra(&self, variable: &Variable, ridge: f64) -> f64 {
        DAMPING * self.response.scale + variable.column.map_or(0.0, |_| ridge)
    }

    /// The loss's Hessian times the variable's unit vector, as a column for each class.
    fn weighted(&self, variable: &Variable) -> Matrix {
        let mut weighted = match self.response.family {
            Family::GAUSSIAN => Matrix::repeat(variable.x.len(), 1, 1.0),
            Family::MULTINOMIAL => self.curvature.map_with_location(|row, class, probability| {
                self.curvature[(row, variable.class)] * (f64::from(class == variable.class) - probability)
            }),
            _ => self.curvature.clone(),
        };
        for weights in weighted.as_mut_slice().chunks_mut(variable.x.len()) {
            weights.iter_mut().zip(variable.x.iter()).for_each(|(weight, x)| *weight *= x / self.response.n);
        }
        weighted
    }

    fn refactor(&mut self, ridge: f64) -> Result<()> {
        self.curvature.clone_from(&self.variances);
        let rows = self.x.n();
        let count = self.active.len();
        let family = self.response.family;
        let scaled = |members: &[usize], weights: &Matrix| {
            let mut values = Vec::with_capacity(rows * members.len());
            for variable in members.iter().map(|&v| &self.active[v]) {
                values.extend(
                    variable.x.iter().zip(linalg::column(weights, variable.class)).map(|(x, weight)| x * weight),
                );
            }
            linalg::gram(&Matrix::from_vec(rows, members.len(), values))
        };
        let roots =
            if family == Family::GAUSSIAN { Matrix::from_element(rows, 1, 1.0) } else { self.curvature.map(f64::sqrt) };
        let mut hessian = if family == Family::MULTINOMIAL {
            -scaled(&(0..count).collect::<Vec<_>>(), &self.curvature)
        } else {
            Matrix::zeros(count, count)
        };
        for class in 0..self.response.y.ncols() {
            let members: Vec<usize> = (0..count).filter(|&v| self.active[v].class == class).collect();
            for (products, &b) in scaled(&members, &roots).column_iter().zip(&members) {
                members.iter().zip(products).for_each(|(&a, value)| hessian[(a, b)] += value);
            }
        }
        hessian /= self.response.n;
        for (v, variable) in self.active.iter().enumerate() {
            hessian[(v, v)] += self.diagonal_extra(variable, ridge);
        }
        self.factor = Some((Factor::of(&hessian)?, ridge));
        Ok(())
    }

    fn join(&mut self, newcomers: Vec<Variable>) {
        let old = self.active.len();
        self.active.extend(newcomers);
        // Many at once are cheaper to factorise afresh.
        let are_few = self.active.len() - old <= 32 + old / 8 && self.active.len() <= MOST_FACTORISED;
        let Some((mut factor, ridge)) = self.factor.take().filter(|_| are_few) else { return };
        let weighted: Vec<Matrix> = self.active[old..].iter().map(|variable| self.weighted(variable)).collect();
        let mut products = vec![Vec::with_capacity(self.active.len()); weighted.len()];
        for (v, other) in self.active.iter().enumerate() {
            for (products, weighted) in products.iter_mut().zip(&weighted).skip(v.saturating_sub(old)) {
                products.push(kernels::dot(&other.x, linalg::column(weighted, other.class)));
            }
        }
        for (products, v) in products.iter_mut().zip(old..) {
            products[v] += self.diagonal_extra(&self.active[v], ridge);
        }
        factor.extend(products, DAMPING * self.response.scale);
        self.factor = Some((factor, ridge));
    }

    /// Minimises the quadratic model without letting a coefficient cross zero. Those that reach it come back apart.
    fn newton(&mut self, mut slopes: Vec<f64>, starts: &mut Vec<f64>) -> Vec<(Variable, f64)> {
        let Some((factor, _)) = &mut self.factor else { return Vec::new() };
        let mut left = Vec::new();
        loop {
            let mut step = slopes.clone();
            factor.solve(&mut step);
            let room = |(variable, step): (&Variable, &f64)| {
                if variable.sign * step < 0.0 { -variable.value / step } else { f64::INFINITY }
            };
            let rooms: Vec<f64> = self.active.iter().zip(&step).map(room).collect();
            let length = rooms.iter().copied().fold(1.0, f64::min);
            self.active.iter_mut().zip(&step).for_each(|(variable, step)| variable.value += length * step);
            kernels::scale(&mut slopes, 1.0 - length);
            if length == 1.0 {
                return left;
            }
            for v in (0..rooms.len()).rev().filter(|&v| rooms[v] <= length) {
                factor.remove(v);
                slopes.remove(v);
                left.push((Variable { value: 0.0, ..self.active.remove(v) }, starts.remove(v)));
            }
        }
    }

    /// A few sweeps of coordinate descent on the same quadratic model.
    fn descend(&mut self, penalty: Penalty) {
        self.curvature.clone_from(&self.variances);
        let mut residuals = self.residuals.clone();
        for _ in 0..10 {
            for v in 0..self.active.len() {
                let variable = &self.active[v];
                let weighted = self.weighted(variable);
                let curvature = kernels::dot(&variable.x, linalg::column(&weighted, variable.class));
                let score = kernels::dot(&variable.x, linalg::column(&residuals, variable.class));
                let target = curvature * variable.value + score;
                let threshold = variable.column.map_or(0.0, |_| penalty.lasso);
                let shrunk = (target.abs() - threshold).max(0.0).copysign(target);
                let value = shrunk / (curvature + self.diagonal_extra(variable, penalty.ridge));
                kernels::add_scaled(residuals.as_mut_slice(), variable.value - value, weighted.as_slice());
                self.active[v].value = value;
            }
        }
    }

    /// One step from the current point, shortened until the objective falls.
    fn step(&mut self, slopes: Vec<f64>, penalty: Penalty) -> Result<()> {
        let before = self.objective(penalty);
        let mut starts: Vec<f64> = self.active.iter().map(|variable| variable.value).collect();
        let mut left = Vec::new();
        if self.active.len() > MOST_FACTORISED {
            self.descend(penalty);
        } else {
            if self.factor.as_ref().is_none_or(|(_, ridge)| *ridge != penalty.ridge) {
                self.refactor(penalty.ridge)?;
            }
            left = self.newton(slopes, &mut starts);
        }
        self.evaluate();
        for _ in 0..40 {
            if self.response.family == Family::GAUSSIAN || self.objective(penalty) <= before + 1e-13 * before.abs() {
                break;
            }
            for (variable, start) in left.drain(..) {
                self.active.push(variable);
                starts.push(start);
            }
            for (variable, start) in self.active.iter_mut().zip(&starts) {
                variable.value = variable.value.midpoint(*start);
            }
            self.factor = None;
            self.evaluate();
        }
        if self.factor.is_none() && penalty.lasso > 0.0 {
            self.active.retain(|variable| variable.column.is_none() || variable.value != 0.0);
            self.fix_signs(penalty);
        }
        Ok(())
    }

    /// The `candidates` outside the model whose score is above `threshold`, with that score. `is_active` is scratch
    /// space, all false before and after.
    fn violators(&self, candidates: &[Variable], threshold: f64, is_active: &mut [bool]) -> Vec<(usize, f64)> {
        let classes = self.response.y.ncols();
        let index = |variable: &Variable| Some(variable.column? * classes + variable.class);
        self.active.iter().filter_map(index).for_each(|at| is_active[at] = true);
        let outsiders =
            candidates.iter().enumerate().filter(|(_, other)| index(other).is_some_and(|at| !is_active[at]));
        let scores = outsiders.map(|(place, candidate)| (place, self.score(&candidate.x, candidate.class)));
        let violators = scores.filter(|(_, score)| score.abs() > threshold).collect();
        self.active.iter().filter_map(index).for_each(|at| is_active[at] = false);
        violators
    }

    /// How many may join at once. Under the lasso, most of a crowd would soon leave again.
    fn most_newcomers(&self, penalty: Penalty) -> usize {
        match (penalty.lasso > 0.0, penalty.ridge > 0.0) {
            (false, _) => usize::MAX,
            (true, true) => 8 + self.active.len() / 2,
            (true, false) => 8 + self.active.len() / 16,
        }
    }

    /// Meets the optimality conditions within `tolerance`, for the active variables and the `candidates`, each a column
    /// and a class.
    pub fn solve(
        &mut self,
        penalty: Penalty,
        candidates: &mut Vec<(usize, usize)>,
        tolerance: f64,
        context: &Context,
    ) -> Result<()> {
        candidates.extend(self.active.iter().filter_map(|variable| Some((variable.column?, variable.class))));
        candidates.sort_unstable();
        candidates.dedup();
        let at_zero = |&(j, class): &(usize, usize)| {
            let x = self.pool.entry(j).or_insert_with(|| self.x.column(j).into()).clone();
            Variable { column: Some(j), class, x, value: 0.0, sign: 0.0 }
        };
        let candidates: Vec<Variable> = candidates.iter().map(at_zero).collect();
        self.fix_signs(penalty);
        let mut last_error = f64::INFINITY;
        let mut is_active = vec![false; self.x.columns.len() * self.response.y.ncols()];
        for round in 0..MOST_ROUNDS {
            context.check()?;
            let mut slopes: Vec<f64> = self.active.iter().map(|variable| self.slope(variable, penalty)).collect();
            let error = slopes.iter().fold(0.0, |worst, slope| slope.abs().max(worst));
            let mut violators = self.violators(&candidates, penalty.lasso + tolerance, &mut is_active);
            if error <= tolerance && violators.is_empty() {
                return Ok(());
            }
            // A Hessian from an earlier point serves for as long as it makes good progress.
            if round > 0 && error > tolerance && error > 0.1 * last_error {
                self.factor = None;
            }
            last_error = error;
            // At first the old variables move alone: that is most of the way to the new λ, and shows who should join.
            if (round > 0 || error <= tolerance) && !violators.is_empty() {
                violators.sort_unstable_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
                violators.truncate(self.most_newcomers(penalty));
                slopes.extend(violators.iter().map(|&(_, score)| score - penalty.lasso * penalty.side(score)));
                let newcomer = |&(place, score): &(usize, f64)| Variable {
                    sign: penalty.side(score),
                    ..candidates[place].clone()
                };
                self.join(violators.iter().map(newcomer).collect());
                last_error = f64::INFINITY;
            }
            self.step(slopes, penalty)?;
        }
        Err(Error::NotConverged(
            "the coefficients were still moving; if the classes can be separated, lambda must be above 0".into(),
        ))
    }
}
