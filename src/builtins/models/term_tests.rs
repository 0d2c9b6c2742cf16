//! The table that `anova` makes of one model, with its plot and its derivation.

use super::Model;
use crate::error::Result;
use crate::lang::Derivation;
use crate::models::term_tests::{TermTest, test_each_term};
use crate::numeric::describe;
use crate::render::plot::{Figure, Layer, Panel, colour, parts};
use crate::runtime::Context;
use crate::table::number::p_is;
use crate::table::{Column, Table};

pub fn table(model: &Model, context: &Context) -> Result<Table> {
    let fit = model.any_fit();
    let tests = test_each_term(&*model.recipe, fit, &model.frame, context)?;
    let column = |part: fn(&TermTest) -> f64| Column::numbers_from(tests.iter().map(part));
    let is_f = fit.require_likelihood()?.estimates_scale || fit.as_mixed().is_some_and(|mixed| mixed.is_linear());
    let statistic = if is_f { "f" } else { "deviance" };
    let mut table = Table::of([
        ("term", Column::texts_from(fit.terms().labels(&model.frame))),
        ("df", column(|test| test.summary.df)),
        (statistic, column(|test| test.summary.statistic)),
        ("p", column(|test| test.p)),
    ]);
    if fit.as_curves().is_some() {
        table
            .set(&format!("nonlinear_{statistic}"), column(|test| test.bend.map_or(f64::NAN, |bend| bend.statistic)))?;
        table.set("nonlinear_p", column(|test| test.bend.map_or(f64::NAN, |bend| bend.p)))?;
    }
    table.set("df_resid", column(|test| test.summary.df_resid))?;
    table.set("log10_bf", column(|test| test.log10_bf))?;
    if tests.iter().any(|test| (test.p - test.summary.p()).abs() > 1e-6 * test.p) {
        context.note("a curve takes more from pure noise than its df, so p counts more than the table's df");
    }
    if tests.iter().any(|test| test.squares.is_some()) {
        table.set("ss", column(|test| test.squares.unwrap_or(f64::NAN)))?;
    }
    if tests.iter().any(|test| test.p_few_groups.is_some()) {
        table.set("p_few_groups", column(|test| test.p_few_groups.unwrap_or(f64::NAN)))?;
    }
    Ok(table)
}

fn is_from_anova(table: &Table) -> bool {
    let leading: Vec<&str> = table.names.iter().take(4).map(|name| name.as_str()).collect();
    table.rows > 0 && matches!(leading[..], ["term", "df", "f" | "deviance", "p"])
}

/// The derivation of such a table, if this is one.
pub fn derivation(table: &Table) -> Option<Derivation> {
    is_from_anova(table).then(|| Derivation::new("anova_table"))
}

/// Each term's evidence as a bar, with its p, if this is such a table.
pub fn figure(table: &Table) -> Option<Figure> {
    let numbers = |name: &str| table.column(name).ok()?.numbers().filter(|_| is_from_anova(table));
    let evidence = numbers("log10_bf")?;
    let terms: Vec<_> = table.columns[0].labels().into_iter().map(Option::unwrap_or_default).collect();
    let tops = describe::counting(table.rows).into_iter().zip(evidence.iter().map(|height| height.max(0.0)));
    let notes = tops.zip(numbers("p")?.iter()).map(|((x, y), &p)| (x, y, p_is(p)));
    let panel = Panel::new("", "log₁₀ Bayes factor")
        .titled("The evidence for each term")
        .over_groups(&terms)
        .with(Layer::hline(0.0))
        .with(parts::bars(evidence).coloured(colour::BLUE))
        .with(Layer::notes(notes));
    Some(panel.into())
}
