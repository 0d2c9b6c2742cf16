//! `lda`.

use super::pls::shares;
use super::{Model, View, charts, summary};
use crate::builtins::formula;
use crate::error::Result;
use crate::lang::{Builtin, Call, Derivation, Fields, Numbers, Value, declare};
use crate::models::lda::{Discriminant, DiscriminantFit};
use crate::numeric::{describe, linalg};
use crate::render::plot::Panel;
use crate::render::{Block, Grid};
use crate::runtime::Context;
use crate::table::number::percent;
use crate::table::{Matrix, Names};

pub const BUILTINS: &[Builtin] = &[declare(
    "lda(formula, d?, prior?, components?)",
    "Linear discriminant analysis. The priors are the class shares unless given; `components` classifies on the first \
     axes only. Fields: means, axes, scores, explained, f, prior.",
    "LinearDiscriminantAnalysis discriminant",
    "lda(Species ~ ., dataset(\"iris\"))",
    lda,
)];

struct DiscriminantView;

fn lda(call: &mut Call) -> Result<Value> {
    let specification = formula::specify(call)?;
    let mut prior = call.optional::<Numbers>("prior")?.map(|prior| prior.to_vec());
    if let Some(shares) = &mut prior {
        let levels = specification.frame.classes()?.1;
        if shares.len() != levels.len()
            || !shares.iter().all(|share| *share > 0.0)
            || (describe::sum(shares) - 1.0).abs() > 1e-6
        {
            return Err(call.fault(
                "prior",
                format!("`prior` needs a probability above 0 for each of the {} classes, adding up to 1", levels.len()),
            ));
        }
        if let Some(names) = call.value("prior").element_names() {
            *shares = levels.iter().map(|level| Ok(shares[names.find(level, "prior")?])).collect::<Result<_>>()?;
        }
    }
    let recipe = Discriminant { terms: specification.terms.clone(), prior, components: call.optional("components")? };
    Model::fit(call, specification, recipe, &DiscriminantView).map(Value::object)
}

fn explained(fit: &DiscriminantFit) -> Vec<f64> {
    fit.lda.f.iter().map(|f| f / describe::sum(&fit.lda.f).max(f64::MIN_POSITIVE)).collect()
}

fn axes(fit: &DiscriminantFit) -> Matrix {
    Matrix::from(fit.lda.axes.clone()).named(fit.encoding.predictor_names(), Names::numbered("axis", fit.lda.f.len()))
}

impl View for DiscriminantView {
    fn fields(&self, model: &Model, fields: &mut Fields) {
        let Ok(fit) = model.fit_as::<DiscriminantFit>() else { return };
        let levels = model.frame.class_factor().map(|classes| classes.levels.clone());
        fields
            .add("means", || Matrix::from(fit.lda.means.clone()).named(levels.clone(), fit.encoding.predictor_names()));
        fields.add("axes", || axes(fit));
        fields
            .try_add("scores", |context| Ok(model.frame.spread_matrix(model.any_fit().scores(&model.frame, context)?)));
        fields.add("explained", || explained(fit));
        fields.add("f", || fit.lda.f.clone());
        fields.add("prior", || Value::named(fit.lda.prior.clone(), levels.clone()));
        fields.add("components", || fit.components);
    }

    fn summary(&self, model: &Model, context: &Context) -> Result<Vec<Block>> {
        let fit: &DiscriminantFit = model.fit_as()?;
        let grid = shares(
            Grid::default().right("axis", 1..=fit.lda.f.len()).numbers("F", &fit.lda.f),
            "of the separation",
            &explained(fit),
        );
        let weights = crate::lang::show::matrix_grid(&axes(fit), 12, 3);
        Ok(vec![
            summary::title("Linear discriminant analysis", model),
            Block::Grid(grid.at_most(10)),
            Block::Grid(weights),
            Block::Text(summary::closeness(model, context)?),
        ])
    }

    fn plots(&self, _: &Model) -> (Vec<&'static str>, usize) {
        (vec!["scores", "axes", "confusion", "fit"], 2)
    }

    fn panels(&self, model: &Model, kind: &str, call: &mut Call) -> Result<Vec<Panel>> {
        let fit: &DiscriminantFit = model.fit_as()?;
        let design = fit.encoding.design(&model.frame, &call.interp.context)?;
        match kind {
            "scores" => {
                let labels: Vec<String> = explained(fit)
                    .iter()
                    .zip(1..)
                    .map(|(&share, number)| format!("axis {number} ({})", percent(share)))
                    .collect();
                Ok(vec![charts::scores(
                    &fit.lda.scores(&design.predictors(), fit.components.min(2)),
                    &labels,
                    model.frame.class_factor(),
                )])
            }
            "axes" => {
                let sds: Vec<f64> = design.predictors().into_iter().map(describe::sd).collect();
                let weights =
                    fit.lda.axes.columns(0, fit.components.min(3)).map_with_location(|j, _, weight| weight * sds[j]);
                Ok(vec![charts::along_predictors(
                    &Matrix::from(weights)
                        .named(fit.encoding.predictor_names(), Names::numbered("axis ", fit.components.min(3))),
                    "weight for one sd",
                )])
            }
            _ => charts::shared(model, kind, call),
        }
    }

    fn derivation(&self, model: &Model, call: &mut Call) -> Result<Derivation> {
        let design = model.fit_as::<DiscriminantFit>()?.encoding.design(&model.frame, &call.interp.context)?;
        let classes: Vec<f64> = model.frame.classes()?.0.iter().map(|&class| (class + 1) as f64).collect();
        Ok(Derivation::new("lda")
            .with("X", linalg::from_columns(design.rows, &design.predictors()))
            .with("class", classes))
    }
}
