//! The plot of a QTL model: the trait at each locus, by genotype.

use super::Model;
use super::curves;
use crate::data::{Column, Factor, Matrix};
use crate::error::Result;
use crate::model::Data;
use crate::model::linear::LinearFit;
use crate::plot::{Layer, Panel, colour, parts};
use crate::stats::{Context, describe};
use std::sync::Arc;

/// The trait at one locus, once the other terms' fitted effects are taken out.
pub fn locus_panel(model: &Model, term: usize, context: &Context) -> Result<Panel> {
    let (fit, frame): (&LinearFit, _) = (model.own_fit(), &model.frame);
    let (design, span) = (fit.encoding.design(frame, context)?, fit.encoding.spans[term].clone());
    let own = describe::centred(&crate::stats::linalg::combine(
        frame.rows,
        &design.columns()[span.clone()],
        &fit.solution.coef[span],
    ));
    let centre = describe::mean(frame.y()?);
    let adjusted: Vec<f64> =
        own.iter().zip(&model.residuals(context)?).map(|(own, residual)| centre + own + residual).collect();
    let variable = &frame.variables[fit.encoding.terms.list[term].parts[0].variable];
    let panel = Panel::new(
        &variable.name,
        format!("{}{}", frame.response.name, if fit.encoding.spans.len() > 1 { " (adjusted)" } else { "" }),
    );
    let mut doubtful = Vec::new();
    let classes = match &variable.data {
        Data::Categories(factor) => factor.without_unused_levels(),
        Data::Numbers(shares)
            if let Some(first) = model.source.first_genotypes.get(term - fit.encoding.terms.in_null) =>
        {
            let is_doubtful = |&row: &usize| shares.view().row(row).iter().any(|share| (0.05..0.95).contains(share));
            doubtful.extend((0..frame.rows).filter(is_doubtful));
            likeliest_genotypes(shares, first)
        }
        _ if describe::distinct(variable.single()?).len() <= 8 => {
            Factor::of(&Column::Numbers(variable.single()?.clone()))
        }
        _ => {
            let (x, order) = (variable.single()?, Column::Numbers(variable.single()?.clone()).order(false));
            let line = Layer::line(
                describe::take(x, &order),
                order.iter().map(|&row| centre + own[row]).collect::<Vec<f64>>(),
            );
            return Ok(panel.with(Layer::points(x.clone(), adjusted)).with(line));
        }
    };
    let (groups, multiple) =
        (classes.groups(), fit.quality.reference().quantile(0.975) * fit.quality.dispersion().sqrt());
    let at = describe::counting(groups.len());
    let means: Vec<f64> = groups.iter().map(|rows| describe::mean(&describe::take(&adjusted, rows))).collect();
    let fitted: Vec<f64> = groups.iter().map(|rows| centre + describe::mean(&describe::take(&own, rows))).collect();
    let reach: Vec<f64> = groups.iter().map(|rows| multiple / (rows.len() as f64).sqrt()).collect();
    let places: Vec<f64> = classes.places();
    let (mut marks, is_alone) = (
        curves::mean_marks(&at, &means, Some(&reach), 0.36),
        fit.encoding.spans.len() == fit.encoding.terms.in_null + 1,
    );
    marks[0].label = is_alone.then(|| "mean, 95% interval".into());
    let line = Layer { label: is_alone.then(|| "fit".into()), ..Layer::line(at, fitted).coloured(colour::BLACK) };
    let spread = parts::jittered(&places, 0.36);
    let points = |rows: &[usize]| Layer::points(describe::take(&spread, rows), describe::take(&adjusted, rows));
    Ok(panel
        .over_groups(&classes.levels)
        .with_all(
            (!doubtful.is_empty()).then(|| points(&doubtful).coloured(colour::GREY).labelled("genotype uncertain")),
        )
        .with(points(&describe::complement(frame.rows, &doubtful)))
        .with(line)
        .with_all(marks))
}

/// From the probabilities of every genotype but the first, named `marker[AB]`.
fn likeliest_genotypes(shares: &Matrix, first: &str) -> Factor {
    let names = shares.colnames_or("");
    let levels = [first]
        .into_iter()
        .chain(names.iter().map(|name| name.rsplit('[').next().unwrap_or(name).trim_end_matches(']')))
        .collect();
    let view = shares.view();
    let likeliest = view.row_iter().map(|row| {
        describe::argmax([1.0 - row.sum()].into_iter().chain(row.iter().copied())).map(|class| class as u32)
    });
    Factor { codes: Arc::new(likeliest.collect()), levels }.without_unused_levels()
}
