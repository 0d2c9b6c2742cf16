//! The values that a test compares: from a formula and a table, or from vectors.

use crate::builtins::columns::Columns;
use crate::error::{Result, bail, counted};
use crate::lang::{Call, Numbers, Value};
use crate::numeric::describe::association::complete_pairs;
use crate::numeric::describe::{self, take};
use crate::render::Grid;
use crate::render::plot::{Layer, Mark, Panel, colour, parts};
use crate::runtime::memory;
use crate::table::{Column, Factor, Table, Text, pivot};
use std::rc::Rc;

/// No value is missing.
#[derive(Clone)]
pub struct Samples {
    pub response: Text,
    pub factor: Text,
    pub names: Vec<Text>,
    pub groups: Vec<Vec<f64>>,
    pub is_paired: bool,
    /// Levels are compared as the second less the first, and vectors as the first less the second.
    pub are_levels: bool,
}

/// The columns of a formula in `x`, with the table in `y`.
pub fn formula_columns(call: &mut Call) -> Result<Option<Columns>> {
    if let (Value::Table(_), Value::Formula(_)) = (call.value("x"), call.value("y")) {
        bail!("the formula comes first, then the table"; "write `{}(y ~ group, d)`", call.name);
    }
    let Value::Formula(formula) = call.value("x") else { return Ok(None) };
    let table: Option<Rc<Table>> = call.optional("y")?;
    Columns::read(call, &formula, table.as_deref()).map(Some)
}

pub fn note_left_out(call: &Call, count: usize, noun: &str) {
    if count > 0 {
        call.interp.context.note(format!("`{}` left out {} with a missing value", call.name, counted(count, noun)));
    }
}

/// Each level's value for each id, side by side.
fn by_id(call: &Call, values: &Numbers, levels: &Factor) -> Result<Vec<Vec<f64>>> {
    let ids = match (call.value("pair"), call.value("y")) {
        (Value::Text(name), Value::Table(table)) => table.column(&name).map_err(|e| call.point_at("pair", e))?.clone(),
        _ => call.get::<Column>("pair")?,
    };
    if ids.len() != values.len() {
        return Err(call.mismatch("pair", "a column's name, or an id for each row"));
    }
    if levels.levels.len() != 2 {
        bail!("pairs need exactly 2 groups, and there are {}", levels.levels.len();
            "for more, fit `m = lm(y ~ group + id, d)` and use `compare(m, \"group\")`");
    }
    let long = Table::of([("id", ids), ("level", levels.places().into()), ("value", Column::Numbers(values.clone()))]);
    let rows = long.complete_rows();
    note_left_out(call, long.rows - rows.len(), "row");
    let long = long.take_rows(&rows);
    if let Some(repeated) = long.take_columns(&[0, 1])?.groups().iter().find(|rows| rows.len() > 1) {
        let id = long.columns[0].label(repeated[0]).unwrap_or_default();
        bail!("`{id}` has {} rows in one group, so its pair is unclear", repeated.len();
            "average each id's replicates first, with `group`");
    }
    let wide = pivot::wider(&long, 1, 2)?;
    let side =
        |name| wide.column(name).ok().and_then(Column::numbers).map_or(vec![f64::NAN; wide.rows], |x| x.to_vec());
    Ok(vec![side("1"), side("2")])
}

impl Samples {
    /// The names of the two `sides`.
    pub fn side_names(&self) -> Column {
        Column::texts_from(self.sides().map(|side| self.names[side.min(self.names.len() - 1)].clone()))
    }

    pub fn read(call: &mut Call) -> Result<Samples> {
        let mut samples = match formula_columns(call)? {
            Some(columns) => Samples::of_levels(call, columns)?,
            None => Samples::of_vectors(call)?,
        };
        let before: Vec<usize> = samples.groups.iter().map(Vec::len).collect();
        if samples.is_paired {
            samples.groups = <[_; 2]>::from(complete_pairs(&samples.groups[0], &samples.groups[1])).into();
            note_left_out(call, before[0] - samples.groups[0].len(), "pair");
        } else {
            samples.groups.iter_mut().for_each(|group| group.retain(|x| !x.is_nan()));
            note_left_out(call, before.iter().sum::<usize>() - samples.count(), "row");
        }
        Ok(samples)
    }

    fn of_levels(call: &Call, Columns { response: (response, values), terms }: Columns) -> Result<Samples> {
        let is_paired = call.has("pair");
        // At worst each row is a level, with a label and a list of its own.
        memory::check_room(values.len(), 24)?;
        if call.get::<bool>("paired")? && !is_paired {
            bail!("rows of a table are never paired by their order, so `pair` is needed";
                "name the column that says who is who, as in `pair = \"id\"`");
        }
        let (factor, column) = match &terms[..] {
            [] => (Text::default(), Column::texts_from(values.iter().map(|_| response.clone()))),
            [only] => only.clone(),
            _ => bail!("`{}` takes one grouping, as in `y ~ group`", call.name; "for more, fit `lm(y ~ a * b, d)`"),
        };
        let measured = column.gather((0..values.len()).map(|row| (!values[row].is_nan()).then_some(row)));
        let levels = Factor::of(&measured).without_unused_levels();
        if levels.levels.len() < 1 + terms.len() {
            bail!(
                "`{response}` has values in {}, which leaves nothing to compare",
                counted(levels.levels.len(), "group")
            );
        }
        let groups = if is_paired {
            by_id(call, &values, &levels)?
        } else {
            note_left_out(call, values.len() - levels.counts().iter().sum::<usize>(), "row");
            levels.groups().iter().map(|rows| take(&values, rows)).collect()
        };
        Ok(Samples { response, factor, names: levels.levels.to_vec(), groups, is_paired, are_levels: true })
    }

    fn of_vectors(call: &Call) -> Result<Samples> {
        if call.has("pair") {
            bail!("`pair` is for a formula and a table"; "two vectors pair by `paired = true`");
        }
        if call.value("y").cells().is_some_and(|cells| cells.is_text()) {
            bail!("`y` holds text, not measurements"; "to compare groups, write `{}(y ~ group, d)`", call.name);
        }
        let given = if call.has("y") { &["x", "y"][..] } else { &["x"] };
        let vectors: Vec<Numbers> = given.iter().map(|name| call.get(name)).collect::<Result<_>>()?;
        memory::check_room(vectors.iter().map(|values| values.len()).sum(), 4)?;
        let groups: Vec<Vec<f64>> = vectors.iter().map(|values| values.to_vec()).collect();
        let is_paired = call.get("paired")?;
        if is_paired && groups.get(1).is_none_or(|y| y.len() != groups[0].len()) {
            bail!("`paired` needs two vectors of one length");
        }
        let mut names: Vec<Text> = given.iter().map(|name| call.label(name)).collect();
        if names.get(1) == names.first() {
            names = vec!["x".into(), "y".into()];
        }
        Ok(Samples { response: "value".into(), factor: Text::default(), names, groups, is_paired, are_levels: false })
    }

    pub fn count(&self) -> usize {
        self.groups.iter().map(Vec::len).sum()
    }

    /// Of two groups, the one that is subtracted from, and then the other.
    pub fn sides(&self) -> [usize; 2] {
        if self.are_levels { [1, 0] } else { [0, 1] }
    }

    /// `ko less wt`, or the name of the only group.
    pub fn contrast(&self) -> String {
        match &self.names[..] {
            [only] => only.to_string(),
            names => self.sides().map(|side| names[side].as_str()).join(" less "),
        }
    }

    /// Completes a heading.
    pub fn described(&self) -> String {
        let size = if self.is_paired { counted(self.count() / 2, "pair") } else { counted(self.count(), "value") };
        match self.factor.as_str() {
            "" => format!("{} ({size})", self.names.join(" and ")),
            factor => format!("{} by {factor} ({size})", self.response),
        }
    }

    pub fn each(&self, f: fn(&[f64]) -> f64) -> Vec<f64> {
        self.groups.iter().map(|group| f(group)).collect()
    }

    pub fn grid(&self) -> Grid {
        Grid::default().left(&self.factor, &self.names).right("n", self.groups.iter().map(Vec::len))
    }

    /// Every value, with pairs joined, and a stroke at each group's centre.
    pub fn panel(&self, centres: &[f64], centre_name: &str) -> Panel {
        let places = describe::counting(self.groups.len());
        let x: Vec<f64> = self.groups.iter().zip(&places).flat_map(|(group, &x)| vec![x; group.len()]).collect();
        let mut panel = Panel::new(&self.factor, &self.response).over_groups(&self.names);
        if self.is_paired {
            let links = self.groups[0].iter().zip(&self.groups[1]).map(|(&a, &b)| [1.0, a, 2.0, b]);
            panel = panel.with(Layer::from(Mark::Segments(links.collect())).coloured(colour::PALE));
        }
        let x = if self.is_paired { x } else { parts::jittered(&x, 0.3) };
        let strokes = places.iter().zip(centres).map(|(x, &centre)| [x - 0.22, centre, x + 0.22, centre]);
        panel
            .with(Layer::points(x, self.groups.concat()).coloured(colour::BLUE))
            .with(Layer::from(Mark::Segments(strokes.collect())).coloured(colour::BLACK).labelled(centre_name))
    }
}
