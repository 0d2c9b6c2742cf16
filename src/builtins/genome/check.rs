//! `check_cross`.

use crate::data::cross::Cross;
use crate::data::number::percent;
use crate::data::{Column, Table, Text};
use crate::error::{Result, counted, listed};
use crate::interp::{Builtin, Call, Fields, Object, Value, declare};
use crate::output::Block;
use crate::plot::{Figure, Layer, Panel, parts};
use crate::stats::genome::check::{self, Report};
use crate::stats::{Context, describe};

pub const BUILTINS: &[Builtin] = &[declare(
    "check_cross(cross)",
    "Looks for missing genotypes, distorted segregation, duplicate individuals and excess crossovers. Fields: the tables markers, individuals and duplicates.",
    "geno.table comparegeno countXO plotMissing",
    "check_cross(dataset(\"iron\"))",
    check_cross,
)];

const MUCH_MISSING: f64 = 0.5;

struct Check {
    cross: Cross,
    report: Report,
}

fn check_cross(call: &mut Call) -> Result<Value> {
    let cross = super::cross::argument(call)?;
    Ok(Value::object(Check { report: check::check(&cross.genotypes, &call.interp.context)?, cross }))
}

impl Check {
    /// 5% over all the markers, by Bonferroni's rule.
    fn distortion_level(&self) -> f64 {
        0.05 / self.cross.markers.len() as f64
    }

    fn is_distorted(&self) -> impl Iterator<Item = bool> {
        self.report.segregation_p.iter().map(|p| *p < self.distortion_level())
    }
}

impl Object for Check {
    fn type_name(&self) -> &'static str {
        "check"
    }

    fn fields(&self, fields: &mut Fields) {
        let (report, ids) = (&self.report, &self.cross.ids);
        fields.try_add("markers", |context| self.table(context));
        fields.add("individuals", || {
            let excess = Column::truths_from((0..ids.len()).map(|i| report.excess_crossovers.contains(&i)));
            let figures = [
                ("missing", report.individual_missing.clone().into()),
                ("crossovers", report.crossovers.clone().into()),
                ("excess", excess),
            ];
            Table::of([("id", Column::texts_from(ids.iter().cloned()))].into_iter().chain(figures))
        });
        fields.add("duplicates", || {
            let side = |pick: fn(&(usize, usize, f64)) -> usize| {
                Column::texts_from(report.duplicates.iter().map(|pair| ids[pick(pair)].clone()))
            };
            Table::of([
                ("first", side(|pair| pair.0)),
                ("second", side(|pair| pair.1)),
                ("agreement", Column::numbers_from(report.duplicates.iter().map(|pair| pair.2))),
            ])
        });
    }

    fn show(&self, _: &Context) -> Result<Vec<Block>> {
        let (report, Cross { ids, markers, .. }) = (&self.report, &self.cross);
        let finding = |title: &str, noun: &str, names: Vec<Text>, advice: &str| match names.len() {
            0 => format!("- **{title}:** none."),
            count => format!(
                "- **{title}:** {} ({}). {advice}",
                counted(count, noun),
                crate::output::markdown_escaped(&listed(&names, 6))
            ),
        };
        let flagged = |names: &[Text], flags: &mut dyn Iterator<Item = bool>| {
            names.iter().zip(flags).filter(|(_, flag)| *flag).map(|(name, _)| name.clone()).collect()
        };
        let mostly_missing =
            |names: &[Text], shares: &[f64]| flagged(names, &mut shares.iter().map(|share| *share > MUCH_MISSING));
        let findings = [
            format!("- **Missing genotypes:** {} of all.", percent(describe::mean(&report.marker_missing))),
            finding(
                "Markers more than half missing",
                "marker",
                mostly_missing(markers, &report.marker_missing),
                "Scans fill them in from their neighbours.",
            ),
            finding(
                "Individuals more than half missing",
                "individual",
                mostly_missing(ids, &report.individual_missing),
                "They add little where they are untyped.",
            ),
            finding(
                "Distorted segregation",
                "marker",
                flagged(markers, &mut self.is_distorted()),
                "A lone one suggests bad calls; a run of them, selection.",
            ),
            finding(
                "Duplicates",
                "pair",
                report.duplicates.iter().map(|&(a, b, _)| format!("{} = {}", ids[a], ids[b]).into()).collect(),
                "Keep one of each.",
            ),
            finding(
                "Excess crossovers",
                "individual",
                describe::take(ids, &report.excess_crossovers),
                "Their DNA or their calls may be bad; `subset(cross, without = [...])` leaves them out.",
            ),
        ];
        Ok(vec![
            Block::Heading(format!(
                "Check of {} at {}",
                counted(ids.len(), "individual"),
                counted(markers.len(), "marker")
            )),
            Block::Prose(findings.join("\n")),
        ])
    }

    fn plot(&self, call: &mut Call) -> Result<Figure> {
        let along = |values: Vec<f64>, x: &str, y: &str| {
            Panel::new(x, y).with(Layer::points(describe::counting(values.len()), values))
        };
        crate::builtins::plots::chosen_panels(
            call,
            &["markers", "individuals", "segregation", "crossovers"],
            4,
            |kind, _| {
                let report = &self.report;
                Ok(vec![match kind {
                    "markers" => along(report.marker_missing.clone(), "marker", "share missing"),
                    "individuals" => along(report.individual_missing.clone(), "individual", "share missing"),
                    "segregation" => along(
                        report.segregation_p.iter().map(|p| -p.max(1e-300).log10()).collect(),
                        "marker",
                        "distortion, −log₁₀ p",
                    )
                    .with(Layer::hline(-self.distortion_level().log10())),
                    _ => Panel::new("crossovers", "individuals")
                        .with(parts::histogram(&report.crossovers, &parts::bin_edges(&report.crossovers, None))),
                }])
            },
        )
    }

    fn table(&self, _: &Context) -> Result<Table> {
        let mut table = super::cross::map_table(&self.cross);
        table.set("missing", self.report.marker_missing.clone().into())?;
        table.set("p", self.report.segregation_p.clone().into())?;
        table.set("distorted", Column::truths_from(self.is_distorted())).map(|()| table)
    }
}
