//! Adjusted means and their comparisons as values.

use super::chart;
use crate::builtins::models::{Model, families};
use crate::error::{Result, listed};
use crate::formula::{Data, Frame};

use crate::lang::{Call, Derivation, Fields, Object};
use crate::models::means::{Difference, Estimate};
use crate::numeric::family::{Family, Link};
use crate::render::plot::Figure;
use crate::render::{Block, Grid};
use crate::runtime::Context;
use crate::table::number::{brief, p_value, percent, significant};
use crate::table::{Column, Factor, Names, Table, Text};
use std::sync::Arc;

const MOST_SHOWN: usize = 60;

pub struct Means {
    pub model: Model,
    /// The factor, then those of `by`: their variables, names and levels.
    pub factors: Vec<usize>,
    pub names: Vec<Text>,
    pub levels: Vec<Names>,
    pub typical: Frame,
    /// Each mean's level of each factor.
    pub cells: Vec<Vec<usize>>,
    pub estimates: Vec<Estimate>,
    pub level: f64,
}

pub struct Comparisons {
    pub means: Means,
    pub differences: Vec<Difference>,
    pub has_control: bool,
}

type Figures = Vec<(&'static str, Column)>;

/// The factors' columns, then the figures. A factor that has a figure's name gives way.
fn table_of(factors: Vec<(Text, Column)>, figures: Figures) -> Result<Table> {
    let free = |name: Text| {
        if figures.iter().any(|(taken, _)| *taken == name) { format!("{name}_level").into() } else { name }
    };
    let factors: Vec<(Text, Column)> = factors.into_iter().map(|(name, column)| (free(name), column)).collect();
    let figures = figures.into_iter().map(|(name, column)| (name.into(), column));
    let (names, columns): (Vec<Text>, Vec<Column>) = factors.into_iter().chain(figures).unzip();
    Table::new(names.into_iter().collect(), columns)
}

fn offer(fields: &mut Fields, figures: Figures, table: Result<Table>) {
    figures.into_iter().for_each(|(name, column)| fields.add(name, || column));
    table.iter().for_each(|table| fields.add_columns(table));
}

fn grid_of(table: &Table) -> Grid {
    let mut grid = Grid::default();
    for (name, column) in table.iter() {
        grid = match column.numbers() {
            None => grid.left(name, column.labels().into_iter().map(Option::unwrap_or_default)),
            Some(values) if name == "df" && values.iter().all(|df| !df.is_finite()) => grid,
            Some(values) if name == "df" => grid.right(name, values.iter().map(|&df| significant(df, 3))),
            Some(values) if name == "p" => grid.right(name, values.iter().map(|&p| p_value(p))),
            Some(values) => grid.right(name, crate::table::number::aligned(values, 4)),
        };
    }
    grid.at_most(MOST_SHOWN)
}

impl Means {
    pub fn family(&self) -> Family {
        self.model.any_fit().family()
    }

    /// One factor's level in some cells.
    fn column(&self, factor: usize, cells: impl Iterator<Item = usize>) -> Column {
        let codes = cells.map(|cell| Some(self.cells[cell][factor] as u32)).collect();
        Column::Factor(Factor { codes: Arc::new(codes), levels: self.levels[factor].clone() })
    }

    fn figures(&self) -> Figures {
        let shown: Vec<[f64; 4]> =
            self.estimates.iter().map(|mean| mean.as_mean(self.family().link, self.level)).collect();
        let column = |(j, name)| (name, Column::numbers_from(shown.iter().map(|figures: &[f64; 4]| figures[j])));
        let df = ("df", Column::numbers_from(self.estimates.iter().map(Estimate::df)));
        ["mean", "se", "lo", "hi"].into_iter().enumerate().map(column).chain([df]).collect()
    }

    fn subject(&self) -> String {
        let within =
            if self.names.len() > 1 { format!(", within {}", listed(&self.names[1..], 4)) } else { String::new() };
        format!("{} by {}{within}", self.model.frame.response.name, self.names[0])
    }

    /// What was averaged over or held, and what that hides.
    fn adjustment(&self) -> String {
        let frame = &self.model.frame;
        let terms = self.model.any_fit().terms();
        let others: Vec<usize> =
            super::factors(&self.model).into_iter().filter(|j| !self.factors.contains(j)).collect();
        let labels =
            |variables: &[usize]| listed(&variables.iter().map(|&j| &frame.variables[j].label).collect::<Vec<_>>(), 5);
        let mut text = String::new();
        if !others.is_empty() {
            text += &format!(" The levels of {} weigh equally.", labels(&others));
        }
        let held = |variable: &crate::formula::Variable| match &variable.data {
            Data::Numbers(values) if values.cols == 1 => {
                Some(format!("{} = {}", variable.name, brief(values.values[0])))
            }
            Data::Numbers(_) => Some(format!("the mean of {}", variable.name)),
            _ => None,
        };
        let numbers: Vec<String> = terms.variables().iter().filter_map(|&j| held(&self.typical.variables[j])).collect();
        if !numbers.is_empty() {
            text += &format!(" They are for {}.", listed(&numbers, 5));
        }
        let together = |j: &&usize| {
            terms.list.iter().any(|term| [self.factors[0], **j].iter().all(|&v| term.variables().any(|w| w == v)))
        };
        if let Some(&other) = others.iter().find(together) {
            let other = super::plain_name(&self.model, other);
            text += &format!(
                " The model lets the effect of {} depend on {other}: by = \"{other}\" shows how.",
                self.names[0]
            );
        }
        text
    }

    fn with_coefficients(&self, derivation: Derivation, grid: crate::models::means::Grid) -> Derivation {
        derivation
            .with("_beta", grid.coef.as_slice())
            .with("_terms", &grid.coef_names)
            .with("_V", grid.covariance)
            .with("_factor", self.names[0].clone())
            .with("_link", self.family().link.name())
            .with("_level", self.level)
    }

    fn cell_name(&self, cell: usize) -> String {
        self.cells[cell]
            .iter()
            .zip(&self.levels)
            .map(|(&level, names)| names[level].as_str())
            .collect::<Vec<_>>()
            .join(", ")
    }
}

fn nothing_to_derive() -> crate::error::Error {
    crate::error::Error::new("nothing here could be estimated, so there is nothing to derive")
}

impl Object for Means {
    fn type_name(&self) -> &'static str {
        "set of means"
    }

    fn fields(&self, fields: &mut Fields) {
        offer(fields, self.figures(), self.table(&Context::default()));
    }

    fn show(&self, context: &Context) -> Result<Vec<Block>> {
        let scale = match self.family().link {
            Link::Identity => String::new(),
            link => format!(" The means were averaged on the {} scale.", link.name()),
        };
        Ok(vec![
            Block::Heading(format!("Adjusted means of {}", self.subject())),
            Block::Grid(grid_of(&self.table(context)?)),
            Block::Text(format!("lo and hi bound each {} interval.{scale}{}", percent(self.level), self.adjustment())),
        ])
    }

    fn plot(&self, _: &mut Call) -> Result<Figure> {
        Ok(chart::means(self, self.factors.len() > 1)?.into())
    }

    fn derivation(&self, call: &mut Call) -> Result<Derivation> {
        let cell = self.estimates.iter().position(|mean| mean.se > 0.0).ok_or_else(nothing_to_derive)?;
        let grid = super::grid(self, call)?;
        let derivation = Derivation::new("means")
            .with("_cell", self.cell_name(cell))
            .with("_c", grid.contrasts.row(cell).iter().copied().collect::<Vec<f64>>())
            .with("_offset", grid.offset)
            .with("_df", self.estimates[cell].df());
        Ok(self.with_coefficients(derivation, grid))
    }

    fn table(&self, _: &Context) -> Result<Table> {
        let factor = |(j, name): (usize, &Text)| (name.clone(), self.column(j, 0..self.cells.len()));
        table_of(self.names.iter().enumerate().map(factor).collect(), self.figures())
    }
}

impl Comparisons {
    pub fn method(&self) -> &'static str {
        if self.has_control { "Dunnett" } else { "Tukey" }
    }

    fn figures(&self) -> Figures {
        let column = |figure: fn(&Difference) -> f64| Column::numbers_from(self.differences.iter().map(figure));
        let side = |side: usize| self.means.column(0, self.differences.iter().map(move |pair| pair.cells[side]));
        let mut figures = vec![
            ("first", side(0)),
            ("second", side(1)),
            ("difference", column(|pair| pair.estimate.value)),
            ("se", column(|pair| pair.estimate.se)),
            ("df", column(|pair| pair.estimate.df())),
            ("p", column(|pair| pair.p)),
            ("lo", column(|pair| pair.estimate.value - pair.margin)),
            ("hi", column(|pair| pair.estimate.value + pair.margin)),
        ];
        figures.extend(
            families::ratio_name(self.means.family()).map(|_| ("ratio", column(|pair| pair.estimate.value.exp()))),
        );
        figures
    }

    /// The comparisons in each combination of `by`.
    fn set_size(&self) -> usize {
        self.differences.len() * self.means.levels[0].len() / self.means.cells.len()
    }
}

impl Object for Comparisons {
    fn type_name(&self) -> &'static str {
        "set of comparisons"
    }

    fn fields(&self, fields: &mut Fields) {
        offer(fields, self.figures(), self.table(&Context::default()));
    }

    fn show(&self, context: &Context) -> Result<Vec<Block>> {
        let means = &self.means;
        let clear = self.differences.iter().filter(|pair| pair.p < 1.0 - means.level).count();
        let verdict = format!(
            "{clear} of {} differences in {} {} more than chance would explain (adjusted p < {}).",
            self.differences.len(),
            means.subject(),
            if clear == 1 { "is" } else { "are" },
            brief(1.0 - means.level)
        );
        let scale = match (means.family().link, families::ratio_name(means.family())) {
            (Link::Identity, _) => String::new(),
            (link, Some(ratio)) => format!(", on the {} scale; ratio is the {ratio}", link.name()),
            (link, None) => format!(", on the {} scale", link.name()),
        };
        let text = format!(
            "Each is the second less the first{scale}. p and the {} intervals allow for {} at a time, by {}'s \
             method.{}",
            percent(means.level),
            crate::error::counted(self.set_size(), "comparison"),
            self.method(),
            means.adjustment()
        );
        Ok(vec![Block::Answer(verdict), Block::Grid(grid_of(&self.table(context)?)), Block::Text(text)])
    }

    fn plot(&self, call: &mut Call) -> Result<Figure> {
        Ok(chart::comparisons(self, &call.interp.context)?.into())
    }

    fn derivation(&self, call: &mut Call) -> Result<Derivation> {
        let pair = self.differences.iter().find(|pair| pair.estimate.se > 0.0).ok_or_else(nothing_to_derive)?;
        let grid = super::grid(&self.means, call)?;
        let derivation = Derivation::new("compare")
            .with("_first", self.means.cell_name(pair.cells[0]))
            .with("_second", self.means.cell_name(pair.cells[1]))
            .with("_c", grid.differences(&[pair.cells]).as_slice())
            .with("_df", pair.estimate.df())
            .with("_count", self.set_size())
            .with("_method", self.method())
            .with("_p", pair.p)
            .with("_critical", pair.margin / pair.estimate.se);
        Ok(self.means.with_coefficients(derivation, grid))
    }

    fn table(&self, _: &Context) -> Result<Table> {
        let by = |j: usize| {
            (self.means.names[j].clone(), self.means.column(j, self.differences.iter().map(|pair| pair.cells[0])))
        };
        table_of((1..self.means.names.len()).map(by).collect(), self.figures())
    }
}
