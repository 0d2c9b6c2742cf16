//! Regression and classification on a few components: PLS, PLS-DA and principal components.

use super::folds::{Plan, loss};
use super::generalised::linear_predictors;
use super::tuning::{Score, Tunable};
use super::{Data, Encoding, Fit, Frame, Terms};
use crate::data::Names;
use crate::error::{Result, bail};
use crate::stats::learn::lda::{self, Lda};
use crate::stats::learn::pls::{Pls, Predictors};
use crate::stats::learn::{Scaling, Standardised, pca};
use crate::stats::linalg::{self, Matrix, kernels};
use crate::stats::regression::family::Family;
use crate::stats::{self, Context, describe};
use std::sync::Arc;

const USUAL_COMPONENTS: usize = 15;
const MOST_COMPONENTS: usize = 60;

pub struct Latent {
    pub terms: Terms,
    pub scaling: Scaling,
    /// Whether the components are PLS's, rather than principal components.
    pub is_supervised: bool,
}

/// Components of the predictors.
pub struct Projection {
    pub encoding: Encoding,
    pub scaling: Scaling,
    /// From the design, intercept first, to the scores.
    pub rotation: Matrix,
    /// On the standardised scale, as NIPALS gives them.
    pub weights: Matrix,
    pub loadings: Matrix,
    /// The length of each column of scores, and each component's share of the predictors' variance.
    pub sizes: Vec<f64>,
    pub explained: Vec<f64>,
}

pub struct LatentFit {
    pub projection: Projection,
    /// Each response's mean, then its coefficient on each component.
    pub on_scores: Matrix,
    pub classifier: Option<Lda>,
}

/// The responses; for classes, an indicator of each.
pub fn response_columns(frame: &Frame) -> Result<Vec<Vec<f64>>> {
    match &frame.response.data {
        Data::Numbers(y) => Ok(y.columns().into_iter().map(<[f64]>::to_vec).collect()),
        Data::Categories(classes) => {
            frame.classes().map(|_| (0..classes.levels.len()).map(|level| classes.indicator(level)).collect())
        }
        Data::Absent => Ok(Vec::new()),
    }
}

impl Projection {
    /// At most `count` principal components.
    pub fn principal(
        terms: &Terms,
        frame: &Frame,
        scaling: Scaling,
        count: usize,
        context: &Context,
    ) -> Result<Projection> {
        let encoding = Encoding::learn_centred(frame, terms)?;
        let design = encoding.design(frame)?;
        let columns = design.predictors();
        let x = Standardised::new(&columns, None, scaling);
        let pca::Components { mut sizes, loadings } = pca::components(&x, context)?;
        let total = kernels::dot(&sizes, &sizes);
        sizes.truncate(count);
        let loadings = loadings.resize_horizontally(sizes.len(), 0.0);
        let (rotation, explained) = (
            x.in_own_units(&loadings, &vec![0.0; sizes.len()]),
            sizes.iter().map(|size| size * size / total).collect(),
        );
        Ok(Projection { encoding, scaling, rotation, weights: loadings.clone(), loadings, sizes, explained })
    }

    fn partial(terms: &Terms, frame: &Frame, scaling: Scaling, count: usize, context: &Context) -> Result<Projection> {
        let (encoding, y, whole) = (Encoding::learn_centred(frame, terms)?, response_columns(frame)?, [Vec::new()]);
        let design = encoding.design(frame)?;
        let (columns, predictors) = (design.predictors(), Predictors::new(&design.predictors(), scaling)?);
        let fit = predictors.fit(&y.iter().map(Vec::as_slice).collect::<Vec<_>>(), &whole, count, context)?.remove(0);
        if fit.scores.is_empty() {
            bail!("no predictor varies with `{}` at all, so there is no component", frame.response.name; "is the response, or every predictor, constant?");
        }
        let sizes: Vec<f64> =
            fit.loadings.iter().zip(&fit.weights).map(|(loadings, weights)| kernels::dot(loadings, weights)).collect();
        let total = predictors.total_squares(&fit.factors);
        let x = Standardised {
            columns: &columns,
            rows: None,
            means: predictors.means().to_vec(),
            factors: fit.factors.clone(),
        };
        Ok(Projection {
            rotation: x.in_own_units(
                &fit.rotation().map_with_location(|_, a, value| value * sizes[a]),
                &vec![0.0; sizes.len()],
            ),
            weights: linalg::from_columns(columns.len(), &fit.weights),
            loadings: linalg::from_columns(columns.len(), &fit.loadings)
                .map_with_location(|_, a, value| value / sizes[a]),
            explained: fit.loadings.iter().map(|loadings| kernels::dot(loadings, loadings) / total).collect(),
            encoding,
            scaling,
            sizes,
        })
    }

    pub fn component_names(&self) -> Names {
        Names::numbered("comp", self.sizes.len())
    }

    pub fn scores(&self, frame: &Frame) -> Result<Matrix> {
        linear_predictors(&self.encoding, frame, &self.rotation)
    }
}

/// Scores at the rows that were fitted, and at those held out.
struct Split<'a> {
    fitted: (&'a Frame, Vec<Vec<f64>>),
    held_out: (&'a Frame, Vec<Vec<f64>>),
}

impl Split<'_> {
    /// The held-out loss with each number of components. The fitted scores are orthogonal, so each adds on its own.
    fn losses(&self, counts: &[f64], context: &Context) -> Result<Vec<f64>> {
        let ((training, scores), (held_out, new)) = (&self.fitted, &self.held_out);
        let first = |columns: &'_ [Vec<f64>], count: usize| {
            columns.iter().take(count).map(|column| column.to_vec()).collect::<Vec<_>>()
        };
        if training.class_factor().is_some() {
            let (classes, levels) = training.classes()?;
            let with = |&count: &f64| {
                let (own, new) = (first(scores, count as usize), first(new, count as usize));
                match (!own.is_empty()).then(|| {
                    lda::fit(&own.iter().map(Vec::as_slice).collect::<Vec<_>>(), &classes, levels.len(), None, context)
                }) {
                    Some(Ok(fit)) => Ok(loss(
                        Family::Multinomial,
                        held_out,
                        &fit.probabilities(&new.iter().map(Vec::as_slice).collect::<Vec<_>>(), usize::MAX),
                    )),
                    None | Some(Err(stats::Error::Singular)) => Ok(f64::INFINITY),
                    Some(Err(other)) => Err(other.into()),
                }
            };
            return counts.iter().map(with).collect();
        }
        let on_scores = regress(&response_columns(training)?, &scores.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let with = |&count: &f64| {
            let predict = |i: usize, response: usize| {
                on_scores[(0, response)]
                    + new
                        .iter()
                        .take(count as usize)
                        .enumerate()
                        .map(|(a, new)| new[i] * on_scores[(a + 1, response)])
                        .sum::<f64>()
            };
            loss(Family::Gaussian, held_out, &Matrix::from_fn(held_out.rows, on_scores.ncols(), predict))
        };
        Ok(counts.iter().map(with).collect())
    }
}

/// Each response's mean, then its slope on each of the orthogonal, centred scores.
fn regress(responses: &[Vec<f64>], scores: &[&[f64]]) -> Matrix {
    let centred: Vec<Vec<f64>> = responses.iter().map(|y| describe::centred(y)).collect();
    let entry = |row: usize, response: usize| {
        row.checked_sub(1).map_or_else(
            || describe::mean(&responses[response]),
            |a| kernels::dot(scores[a], &centred[response]) / kernels::dot(scores[a], scores[a]),
        )
    };
    Matrix::from_fn(scores.len() + 1, responses.len(), entry)
}

impl Latent {
    fn project(&self, frame: &Frame, count: usize, context: &Context) -> Result<Projection> {
        (if self.is_supervised { Projection::partial } else { Projection::principal })(
            &self.terms,
            frame,
            self.scaling,
            count,
            context,
        )
    }

    /// The rank that the centred predictors can have at most.
    fn room(&self, frame: &Frame) -> Result<usize> {
        Ok((Encoding::learn_centred(frame, &self.terms)?.names.len() - 1).min(frame.rows - 1))
    }
}

impl Tunable for Latent {
    fn setting(&self) -> &'static str {
        "components"
    }

    fn larger_is_simpler(&self) -> bool {
        false
    }

    fn candidates(&self, frame: &Frame, _: &Context) -> Result<Vec<f64>> {
        Ok((1..=self.room(frame)?.min(USUAL_COMPONENTS).min((frame.rows / 2).max(1)))
            .map(|count| count as f64)
            .collect())
    }

    fn widened(&self, frame: &Frame, tried: &[f64]) -> Vec<f64> {
        (tried.len() + 1..=self.room(frame).unwrap_or(0).min(2 * tried.len()).min(MOST_COMPONENTS).min(frame.rows / 2))
            .map(|count| count as f64)
            .collect()
    }

    fn fit_at(&self, frame: &Frame, count: f64, _: &[f64], context: &Context) -> Result<Arc<dyn Fit>> {
        let room = self.room(frame)?;
        if count > room as f64 {
            bail!("components = {count} is more than the predictors' rank, which is at most {room}");
        }
        let projection = self.project(frame, count as usize, context)?;
        if projection.sizes.len() < count as usize {
            context.note(format!(
                "the data hold only {} of the {count} components: more would add nothing",
                projection.sizes.len()
            ));
        }
        let scores = projection.scores(frame)?;
        let classify = |_| {
            let (classes, levels) = frame.classes()?;
            match lda::fit(&linalg::columns(&scores), &classes, levels.len(), None, context) {
                Err(stats::Error::Singular) => {
                    bail!("with {count} components no spread is left within the classes, so they have no probabilities"; "use fewer components")
                }
                outcome => Ok::<_, crate::error::Error>(outcome?),
            }
        };
        Ok(Arc::new(LatentFit {
            on_scores: regress(&response_columns(frame)?, &linalg::columns(&scores)),
            classifier: frame.class_factor().map(classify).transpose()?,
            projection,
        }))
    }

    /// Each fold finds its components once. PLS's folds advance together, unless a term learns from the rows.
    fn assess(&self, frame: &Frame, counts: &[f64], plan: &Plan, context: &Context) -> Result<Vec<Score>> {
        let (folds, most, room) = (plan.split(frame, context)?, counts[counts.len() - 1] as usize, self.room(frame)?);
        if most > room {
            bail!("components = {most} is more than the predictors' rank, which is at most {room}");
        }
        let owned = |matrix: Matrix| linalg::columns(&matrix).into_iter().map(<[f64]>::to_vec).collect();
        if !self.is_supervised || frame.learns_from_rows() {
            let losses = folds.map(frame, context, |training, held_out, context| {
                let projection = self.project(training, most, context)?;
                Split {
                    fitted: (training, owned(projection.scores(training)?)),
                    held_out: (held_out, owned(projection.scores(held_out)?)),
                }
                .losses(counts, context)
            })?;
            return Ok(Score::from_folds(&losses, &folds));
        }
        let (design, y) = (Encoding::learn_centred(frame, &self.terms)?.design(frame)?, response_columns(frame)?);
        let judge = |fit: &Pls| {
            let training: Vec<usize> =
                (0..frame.rows).filter(|row| fit.held_out().binary_search(row).is_err()).collect();
            let fitted = (
                &frame.response_at(&training),
                fit.scores.iter().map(|scores| describe::take(scores, &training)).collect(),
            );
            Ok(Split { fitted, held_out: (&frame.response_at(fit.held_out()), fit.held_out_scores.clone()) }
                .losses(counts, &context.part()))
        };
        let losses = Predictors::new(&design.predictors(), self.scaling)?.cross_validate(
            &y.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            &folds.held_out,
            most,
            context,
            judge,
        )?;
        Ok(Score::from_folds(&losses.into_iter().collect::<Result<Vec<_>>>()?, &folds))
    }
}

impl Fit for LatentFit {
    fn terms(&self) -> &Terms {
        &self.projection.encoding.terms
    }

    fn family(&self) -> Family {
        if self.classifier.is_some() { Family::Multinomial } else { Family::Gaussian }
    }

    fn predict(&self, frame: &Frame, _: &Context) -> Result<Matrix> {
        let scores = self.projection.scores(frame)?;
        Ok(match &self.classifier {
            Some(classifier) => classifier.probabilities(&linalg::columns(&scores), usize::MAX),
            None => linalg::product(&scores.insert_column(0, 1.0), &self.on_scores),
        })
    }

    fn scores(&self, frame: &Frame) -> Result<crate::data::Matrix> {
        Ok(crate::data::Matrix::from(self.projection.scores(frame)?).named(None, self.projection.component_names()))
    }

    fn coefficients(&self) -> Option<(&Names, Matrix)> {
        let mut coef = linalg::product(&self.projection.rotation, self.on_scores.rows(1, self.projection.sizes.len()));
        coef.set_row(0, &(coef.row(0) + self.on_scores.row(0)));
        Some((&self.projection.encoding.names, coef))
    }
}
