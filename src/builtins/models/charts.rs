//! The panels that models share: the fit, checks of its assumptions, and how it was chosen.

use super::{Model, predictions};
use crate::builtins::formula::{Input, NewRows};
use crate::data::{Column, Factor, Matrix, Names, Table};
use crate::error::{Result, bail};
use crate::interp::{Call, Value};
use crate::model::tuning::Tuning;
use crate::plot::{Colour, Layer, Panel, colour, parts};
use crate::stats::distribution::Distribution;
use crate::stats::regression::family::Family;
use crate::stats::{describe, linalg};

const GRID: usize = 200;

type MeansAndErrors = (Vec<Vec<f64>>, Option<Vec<f64>>);

pub fn shared(model: &Model, kind: &str, call: &mut Call) -> Result<Vec<Panel>> {
    let (context, family) = (&call.interp.context, model.any_fit().family());
    let predicted = model.predictions(context)?;
    Ok(vec![match (kind, &model.fitted.tuning, &model.fitted.steps) {
        ("fit", ..) => return fit(model, call),
        ("tuning", Some(tuning), _) => tuning_curve(tuning),
        ("steps", _, Some(steps)) => super::selection::steps_panel(steps),
        ("confusion", ..) => match predictions::as_classes(&predicted, &model.frame, family) {
            Some((classes, chances)) => {
                confusion(&predictions::confusion(&classes, &chances)?).titled("Its own rows, as classed")
            }
            None => bail!("this model has no classes"),
        },
        _ => diagnostic(kind, predicted.as_slice(), standardised_residuals(model, call)?),
    }])
}

/// Residuals that should look like draws from one Gaussian: weighted, or for counts, by their deviance.
fn standardised_residuals(model: &Model, call: &Call) -> Result<Vec<f64>> {
    let (context, family) = (&call.interp.context, model.any_fit().family());
    let (mut residuals, predicted) = (model.residuals(context)?.as_slice().to_vec(), model.predictions(context)?);
    if family != Family::Gaussian {
        residuals
            .iter_mut()
            .zip(predicted.iter())
            .for_each(|(r, &mean)| *r = family.deviance(mean + *r, mean).sqrt().copysign(*r));
    }
    residuals.iter_mut().zip(model.frame.row_scales().unwrap_or_default()).for_each(|(r, scale)| *r *= scale);
    Ok(residuals)
}

/// `residuals`, `spread` or `quantiles`.
pub fn diagnostic(kind: &str, fitted: &[f64], residuals: Vec<f64>) -> Panel {
    match kind {
        "residuals" => Panel::new("fitted value", "residual")
            .titled("Is a pattern left?")
            .with(Layer::hline(0.0))
            .with(Layer::points(fitted.to_vec(), residuals)),
        "spread" => {
            let sizes: Vec<f64> = residuals.iter().map(|r| r.abs()).collect();
            let order = Column::from(fitted.to_vec()).order(false);
            let means = |values: &[f64]| {
                order
                    .chunks(order.len().div_ceil(6))
                    .map(|rows| describe::mean(&describe::take(values, rows)))
                    .collect::<Vec<f64>>()
            };
            let trend = Layer::line(means(fitted), means(&sizes));
            Panel::new("fitted value", "size of residual")
                .titled("Is the noise even?")
                .with(Layer::points(fitted.to_vec(), sizes))
                .with(trend)
        }
        _ => {
            let (sorted, sd) = (describe::sorted(&residuals), describe::sd(&residuals));
            // The middle of a long sample is a solid line, so only its tails need every point.
            let count = sorted.len();
            let kept: Vec<usize> =
                (0..count).filter(|&i| i.min(count - 1 - i) < 300 || i % count.div_ceil(1000) == 0).collect();
            let expected: Vec<f64> =
                kept.iter().map(|&i| Distribution::STANDARD_NORMAL.quantile((i as f64 + 0.5) / count as f64)).collect();
            let ends = [expected[0], expected[expected.len() - 1]];
            let line = Layer::line(ends.to_vec(), ends.map(|z| z * sd).to_vec()).coloured(colour::GREY);
            Panel::new("Gaussian quantile", "sorted residual")
                .titled("Is the noise Gaussian?")
                .with(line)
                .with(Layer::points(expected, describe::take(&sorted, &kept)))
        }
    }
}

pub fn confusion(counts: &Matrix) -> Panel {
    let mut panel = parts::heatmap(counts);
    (panel.x.label, panel.y.label) = ("predicted class".into(), "true class".into());
    panel
}

pub fn observed_against_predicted(name: &str, observed: &[f64], predicted: &[f64]) -> Panel {
    let (low, high) = describe::range(predicted);
    let diagonal = Layer::line(vec![low, high], vec![low, high]).coloured(colour::GREY);
    Panel::new(format!("predicted {name}"), format!("observed {name}"))
        .with(diagonal)
        .with(Layer::points(predicted.to_vec(), observed.to_vec()))
}

/// The rows on the first two components, or along the only one, coloured by group.
pub fn scores(scores: &linalg::Matrix, labels: &[String], groups: Option<&Factor>) -> Panel {
    let (numbers, columns): (Vec<f64>, _) =
        ((1..=scores.nrows()).map(|row| row as f64).collect(), linalg::columns(scores));
    let (x, y, panel) = match (&columns[..], labels) {
        ([x, y, ..], [xlabel, ylabel, ..]) => (*x, *y, Panel::new(xlabel, ylabel)),
        ([y, ..], [label, ..]) => (&numbers[..], *y, Panel::new("row", label)),
        _ => return Panel::default(),
    };
    let Some(groups) = groups else { return panel.with(Layer::points(x.to_vec(), y.to_vec())) };
    panel.with_all(groups.levels.iter().enumerate().map(|(level, name)| {
        let rows: Vec<usize> = (0..x.len()).filter(|&row| groups.codes[row] == Some(level as u32)).collect();
        Layer::points(describe::take(x, &rows), describe::take(y, &rows)).labelled(name).coloured(Colour::nth(level))
    }))
}

/// The stem and the numbers of names such as `nm1100`, `nm1112`, if those all rise or all fall.
fn spectrum_axis(names: &Names) -> Option<(&str, Vec<f64>)> {
    let stem = names[0].trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let places: Vec<f64> = names.iter().map(|name| name.strip_prefix(stem)?.parse().ok()).collect::<Option<_>>()?;
    let is_ordered = places.is_sorted_by(|a, b| a < b) || places.is_sorted_by(|a, b| a > b);
    (is_ordered && places[0] != 1.0).then_some((if stem.is_empty() { "predictor" } else { stem }, places))
}

/// A value for each predictor in each column: named points if they are few, else curves, as suits a spectrum.
pub fn along_predictors(values: &Matrix, ylabel: &str) -> Panel {
    let measured = values.rownames.as_ref().filter(|names| names.len() > 12).and_then(spectrum_axis);
    let (xlabel, places) =
        measured.unwrap_or_else(|| ("predictor", (1..=values.rows).map(|place| place as f64).collect()));
    let panel = Panel::new(xlabel, ylabel).with(Layer::hline(0.0));
    let names = values.rownames.as_ref().filter(|names| names.len() <= 12);
    let layers =
        values.columns().into_iter().zip(values.colnames_or("").to_vec()).enumerate().map(|(j, (column, name))| {
            let (x, y) = (places.clone(), column.to_vec());
            let layer =
                if values.rows <= 40 { Layer::points(x, y) } else { Layer::line(x, y) }.coloured(Colour::nth(j));
            if values.cols > 1 { layer.labelled(name) } else { layer }
        });
    match names {
        Some(names) => panel.over_groups(names),
        None => panel,
    }
    .with_all(layers)
}

/// λ goes on a log scale.
pub fn setting_axis(setting: &str, values: &[f64]) -> (String, Vec<f64>) {
    if setting == "lambda" {
        ("log₁₀ λ".into(), values.iter().map(|value| value.log10()).collect())
    } else {
        (setting.into(), values.to_vec())
    }
}

fn tuning_curve(tuning: &Tuning) -> Panel {
    let ((label, x), order) =
        (setting_axis(tuning.setting, &tuning.values), Column::from(tuning.values.clone()).order(false));
    let (errors, ses): (Vec<f64>, Vec<f64>) = tuning.scores.iter().map(|score| (score.error, score.se)).unzip();
    // Far from the choice the error can dwarf the differences that decide it.
    let (least, most) = describe::range(&errors);
    let near_choice = (most > 6.0 * least && least > 0.0 && tuning.setting != "span").then_some((0.0, 6.0 * least));
    let mut panel = Panel::new(label, if tuning.setting == "span" { "PRESS / n" } else { "held-out error" })
        .titled(format!("Choosing {}", tuning.setting))
        .with(parts::error_bars(&x, &errors, &ses).coloured(Colour(175, 205, 225)))
        .with(Layer::line(describe::take(&x, &order), describe::take(&errors, &order)).coloured(colour::BLUE))
        .with(Layer::points(x.clone(), errors).coloured(colour::BLUE))
        .with(Layer::vline(x[tuning.chosen]));
    panel.y.limits = near_choice;
    panel
}

/// The fitted mean at new values of the inputs, and the half-width of its 95% band where the model gives one.
fn mean_at(model: &Model, call: &mut Call, columns: Vec<(&str, Column)>) -> Result<MeansAndErrors> {
    let new = NewRows { value: Table::of(columns).into(), has_one_input: false };
    let frame = model.source.frame_for(call.interp, &new, &model.frame, &model.any_fit().terms().variables())?;
    let (fit, context) = (model.any_fit(), call.interp.context.part());
    let spread =
        |values: &[f64]| frame.spread(values.to_vec().into()).numbers().map_or(Vec::new(), |values| values.to_vec());
    let reach = fit.quality().zip(fit.prediction_errors(&frame, &context).ok()).map(|(quality, errors)| {
        let multiple = quality.reference().quantile(0.975);
        spread(&errors).iter().map(|error| multiple * error).collect()
    });
    Ok((crate::stats::linalg::columns(&fit.predict(&frame, &context)?).into_iter().map(spread).collect(), reach))
}

/// A curve with its band. The band of a probability or a count is drawn on the link's scale, so that it stays in range.
pub fn banded(x: &[f64], mean: &[f64], reach: Option<&[f64]>, family: Family, colour: Colour) -> Vec<Layer> {
    let edge = |sign: f64| {
        mean.iter()
            .zip(reach.unwrap_or_default())
            .map(|(&mean, reach)| family.mean(family.link(mean) + sign * reach / family.variance(mean)))
            .collect()
    };
    let band = reach.map(|_| Layer::band(x.to_vec(), edge(-1.0), edge(1.0)).coloured(colour));
    band.into_iter().chain([Layer::line(x.to_vec(), mean.to_vec()).coloured(colour)]).collect()
}

/// Against the predictor if there is one, with a curve for each level of one factor; otherwise observed against predicted.
fn fit(model: &Model, call: &mut Call) -> Result<Vec<Panel>> {
    let (frame, family) = (&model.frame, model.any_fit().family());
    let rows: Vec<usize> = (0..frame.rows).map(|row| frame.origin(row)).collect();
    let inputs = model.source.inputs(&model.any_fit().terms().variables());
    let column =
        |input: &&Input| Some(input.value.cells().filter(|_| matches!(input.value, Value::Vector(_)))?.take(&rows));
    let columns: Vec<Column> = inputs.iter().take(3).map(column).collect::<Option<_>>().unwrap_or_default();
    let is_factor = |i: usize| {
        let mut users = model
            .source
            .variables
            .iter()
            .zip(&frame.variables)
            .filter(|(computed, _)| computed.inputs.iter().any(|own| own.name == inputs[i].name));
        columns[i].is_text() || users.any(|(_, variable)| matches!(variable.data, crate::model::Data::Categories(_)))
    };
    let (factors, numeric): (Vec<usize>, Vec<usize>) = (0..columns.len()).partition(|&i| is_factor(i));
    let is_single = model.predictions(&call.interp.context)?.ncols() == 1 || family == Family::Binomial;
    let drawn = match (&numeric[..], &factors[..]) {
        (&[x], []) if is_single => curves(model, call, (&inputs[x].name, &columns[x]), None).ok(),
        (&[x], &[by]) if is_single && columns[by].distinct().0.len() <= 8 => {
            curves(model, call, (&inputs[x].name, &columns[x]), Some((&inputs[by].name, &columns[by]))).ok()
        }
        ([], &[by]) if is_single && columns[by].distinct().0.len() <= 60 => {
            group_means(model, call, &inputs[by].name, &columns[by], 0.4).ok()
        }
        _ => None,
    };
    let predicted = model.predictions(&call.interp.context)?;
    Ok(match (drawn, &frame.response.data) {
        (Some(panel), _) => vec![panel],
        (None, crate::model::Data::Numbers(y)) if family != Family::Binomial => {
            let one = |(j, name): (usize, &crate::data::Text)| {
                observed_against_predicted(name, y.column(j), crate::stats::linalg::column(&predicted, j))
            };
            frame.response.column_names().iter().take(6).enumerate().map(one).collect()
        }
        (None, _) => {
            let Some((classes, chances)) = predictions::as_classes(&predicted, frame, family) else {
                return Ok(Vec::new());
            };
            let own: Vec<f64> = classes
                .codes
                .iter()
                .enumerate()
                .map(|(row, class)| chances[(row, class.unwrap_or(0) as usize)])
                .collect();
            let panel = Panel::new("true class", "probability given to the true class").over_groups(&classes.levels);
            vec![panel.with_all(parts::boxplot(&own, &classes.groups(), colour::BLUE))]
        }
    })
}

fn response_axis(model: &Model, xlabel: &str) -> Result<(Panel, Vec<f64>)> {
    let (frame, name) = (&model.frame, &model.frame.response.name);
    let ylabel = frame.class_factor().map_or(name.to_string(), |classes| format!("P({name} = {})", classes.levels[1]));
    Ok((Panel::new(xlabel, ylabel), frame.response_for(model.any_fit().family())?.to_vec()))
}

fn curves(model: &Model, call: &mut Call, (name, x): (&str, &Column), by: Option<(&str, &Column)>) -> Result<Panel> {
    let ((mut panel, y), x) = (response_axis(model, name)?, x.numbers().cloned().unwrap_or_default());
    let groups = by.map(|(_, column)| Factor::of(column).without_unused_levels());
    for (i, rows) in groups.as_ref().map_or_else(|| vec![(0..x.len()).collect()], Factor::groups).iter().enumerate() {
        let (x, y) = (describe::take(&x, rows), describe::take(&y, rows));
        let grid = describe::linspace(describe::range(&x).0, describe::range(&x).1, GRID);
        let level = by.map(|(name, column)| (name, column.take(&[rows[0]; GRID])));
        let (means, reach) = mean_at(model, call, [(name, grid.clone().into())].into_iter().chain(level).collect())?;
        let bars = model
            .frame
            .sigma
            .as_ref()
            .map(|sigma| parts::error_bars(&x, &y, &describe::take(sigma, rows)).coloured(Colour::nth(i)));
        let points = Layer {
            label: groups.as_ref().map(|groups| groups.levels[i].to_string()),
            ..Layer::points(x, y).coloured(Colour::nth(i))
        };
        let colour = if groups.is_some() { Colour::nth(i) } else { colour::RED };
        panel = panel.with_all(bars).with(points).with_all(banded(
            &grid,
            &means[means.len() - 1],
            reach.as_deref(),
            model.any_fit().family(),
            colour,
        ));
    }
    Ok(panel)
}

/// Each group's points, with its fitted mean and that mean's 95% interval.
fn group_means(model: &Model, call: &mut Call, name: &str, column: &Column, width: f64) -> Result<Panel> {
    let ((panel, y), groups) = (response_axis(model, name)?, Factor::of(column).without_unused_levels());
    let firsts: Vec<usize> = groups.groups().iter().map(|rows| rows[0]).collect();
    let (means, reach) = mean_at(model, call, vec![(name, column.take(&firsts))])?;
    let places: Vec<f64> = groups.places();
    let panel = panel.over_groups(&groups.levels).with(Layer::points(parts::jittered(&places, width), y));
    Ok(panel.with_all(mean_marks(
        &describe::linspace(1.0, firsts.len() as f64, firsts.len()),
        &means[means.len() - 1],
        reach.as_deref(),
        width,
    )))
}

/// A bar at each mean, and an upright one for its interval.
pub fn mean_marks(at: &[f64], means: &[f64], reach: Option<&[f64]>, width: f64) -> Vec<Layer> {
    let bars = crate::plot::Mark::Segments(
        at.iter().zip(means).map(|(x, &y)| [x - 0.6 * width, y, x + 0.6 * width, y]).collect(),
    );
    [Layer::from(bars)]
        .into_iter()
        .chain(reach.map(|reach| parts::error_bars(at, means, reach)))
        .map(|layer| layer.coloured(colour::RED))
        .collect()
}
