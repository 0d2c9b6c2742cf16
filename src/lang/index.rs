//! Reading elements and fields.

use super::Value;
use crate::error::{Error, Result, bail, counted};
use crate::runtime::{Context, memory};
use crate::syntax::Name;
use crate::table::{Column, Matrix, Names, Table, number};

pub struct Selection {
    pub positions: Vec<usize>,
    /// One number or name was given, so the result has no length of its own.
    pub is_single: bool,
}

/// What `index` picks among `length` things called `noun`. `Value::Nothing`, the bare `:`, picks all.
pub fn select(index: &Value, length: usize, names: Option<&Names>, noun: &str) -> Result<Selection> {
    let position = |&x: &f64| offset(x, length).ok_or_else(|| out_of_range(x, length, noun));
    let positions = match index.cells() {
        None if index.is_nothing() => (0..length).collect(),
        None => {
            bail!("{} cannot be an index", index.describe();
                "index with numbers, names, or one true or false for each {noun}")
        }
        Some(Column::Numbers(numbers)) => numbers.iter().map(position).collect::<Result<_>>()?,
        Some(Column::Truths(mask)) if mask.len() == length => (0..length).filter(|&i| mask[i] == 1.0).collect(),
        Some(Column::Truths(mask)) => {
            bail!("the mask has {}, but there are {}", counted(mask.len(), "value"), counted(length, noun))
        }
        Some(labels) => {
            let Some(names) = names else { bail!("these {noun}s have no names"; "index them by number") };
            let named = |row| {
                labels
                    .text(row)
                    .map_or_else(|| Err(out_of_range(f64::NAN, length, noun)), |name| names.find(name, noun))
            };
            (0..labels.len()).map(named).collect::<Result<_>>()?
        }
    };
    Ok(Selection { positions, is_single: matches!(index, Value::Number(_) | Value::Text(_)) })
}

fn out_of_range(index: f64, length: usize, noun: &str) -> Error {
    let shown = number::exact(index);
    match index {
        _ if index.is_nan() => Error::new("an index cannot be NA"),
        0.0 => Error::new(format!("there is no {noun} 0")).hint("indexes start at 1: the first is `[1]`"),
        ..0.0 => Error::new(format!("an index cannot be negative, as {shown} is"))
            .hint("the last element is `v[len(v)]`; to leave some out use a mask, or `drop(d, names)`"),
        _ if index.fract() > 0.0 => {
            Error::new(format!("an index must be a whole number, not {shown}")).hint("use `floor` or `round`")
        }
        _ => Error::new(format!(
            "{noun} {shown} is past the end: there {} {length}",
            if length == 1 { "is" } else { "are" }
        )),
    }
}

pub fn select_in_matrix(matrix: &Matrix, rows: &Value, cols: &Value) -> Result<(Selection, Selection)> {
    let rows = select(rows, matrix.rows, matrix.rownames.as_ref(), "row")?;
    let cols = select(cols, matrix.cols, matrix.colnames.as_ref(), "column")?;
    memory::check(rows.positions.len(), cols.positions.len())?;
    Ok((rows, cols))
}

pub fn select_columns(table: &Table, index: &Value) -> Result<Selection> {
    select(index, table.columns.len(), Some(&table.names), "column")
}

pub fn select_rows(table: &Table, index: &Value) -> Result<Selection> {
    select(index, table.rows, table.rownames.as_ref(), "row")
}

/// Whether this is the one index that a matrix takes alone: a mask of its own shape.
pub fn is_cell_mask(index: &Value) -> bool {
    matches!(index, Value::Matrix(mask) if mask.is_logical)
}

pub fn misfit(base: &Value, count: usize) -> Error {
    let error = Error::new(format!(
        "{} cannot take {}",
        base.describe(),
        if count == 1 { "one index".into() } else { format!("{count} indexes") }
    ));
    match base {
        Value::Matrix(_) => error.hint("write `M[row, column]`, with `:` for all"),
        Value::Table(_) => error.hint("write `d[rows, :]` for rows, and `d[\"name\"]` or `d[:, columns]` for columns"),
        Value::Function(_) | Value::Builtin(_) => error.hint("call a function with round brackets"),
        _ => error,
    }
}

pub fn get(base: &Value, indexes: &[Value]) -> Result<Value> {
    Ok(match (base, indexes) {
        (Value::List(list), [index]) => match select(index, list.len(), None, "item")? {
            Selection { positions, is_single: true } => list[positions[0]].clone(),
            Selection { positions, .. } => take(base, &positions)?,
        },
        (Value::Record(record), [Value::Text(name)]) => record.values[record.names.find(name, "field")?].clone(),
        (Value::Table(table), [Value::Text(name)]) => table.column(name)?.clone().into(),
        (Value::Table(table), [names]) if names.cells().is_some_and(|cells| cells.is_text()) => {
            table.take_columns(&select_columns(table, names)?.positions)?.into()
        }
        (Value::Table(table), [rows, cols]) => {
            let cols = select_columns(table, cols)?;
            let mut part = table.take_columns(&cols.positions)?;
            if !rows.is_nothing() {
                let rows = select_rows(table, rows)?.positions;
                memory::check(rows.len(), part.columns.len())?;
                part = part.take_rows(&rows);
            }
            match (cols.is_single, rows) {
                (true, Value::Number(_) | Value::Text(_)) => Value::cell(&part.columns[0], 0),
                (true, _) => part.columns.remove(0).into(),
                (false, _) => part.into(),
            }
        }
        (Value::Matrix(matrix), [rows, cols]) => {
            let (rows, cols) = select_in_matrix(matrix, rows, cols)?;
            let part = matrix.take(&rows.positions, &cols.positions);
            match (rows.is_single, cols.is_single) {
                (true, true) => Value::cell(&part.cells(), 0),
                (true, false) => Value::named(part.cells(), part.colnames),
                (false, true) => Value::named(part.cells(), part.rownames),
                (false, false) => part.into(),
            }
        }
        (Value::Matrix(_), [index]) if !is_cell_mask(index) => return Err(misfit(base, 1)),
        (Value::Matrix(matrix), [mask]) => {
            matrix.cells().take(&select(mask, matrix.values.len(), None, "element")?.positions).into()
        }
        (_, [index]) => {
            let cells = base.cells().ok_or_else(|| misfit(base, 1))?;
            match select(index, cells.len(), base.element_names(), "element")? {
                Selection { positions, is_single: true } => Value::cell(&cells, positions[0]),
                Selection { positions, .. } => take(base, &positions)?,
            }
        }
        _ => return Err(misfit(base, indexes.len())),
    })
}

/// Those elements of a vector or list, or those rows of a table or matrix.
pub fn take(base: &Value, positions: &[usize]) -> Result<Value> {
    let width = match base {
        Value::Table(table) => table.columns.len(),
        Value::Matrix(matrix) => matrix.cols,
        _ => 1,
    };
    memory::check(positions.len(), width)?;
    Ok(match base {
        Value::Table(table) => table.take_rows(positions).into(),
        Value::Matrix(matrix) => matrix.take_rows(positions).into(),
        Value::List(list) => Value::list(positions.iter().map(|&i| list[i].clone())),
        _ => {
            let cells = base.cells().ok_or_else(|| misfit(base, 1))?;
            Value::named(cells.take(positions), base.element_names().map(|names| names.take(positions)))
        }
    })
}

pub fn dotted(path: &[Name]) -> String {
    path.iter().map(|name| name.text.as_str()).collect::<Vec<_>>().join(".")
}

/// The position of the longest dotted name that `path` starts with, and how many of its parts that takes.
pub fn longest_match(names: &Names, path: &[Name]) -> Option<(usize, usize)> {
    (1..=path.len().min(12)).rev().find_map(|parts| Some((names.position_in_any_case(&dotted(&path[..parts]))?, parts)))
}

/// Follows `value.a.b`.
pub fn follow(mut value: Value, mut path: &[Name], context: &Context) -> Result<Value> {
    while let Some(first) = path.first() {
        let look_up = |names: &Names, noun| {
            longest_match(names, path).map_or_else(|| names.find(&dotted(path), noun).map(|i| (i, 1)), Ok)
        };
        let step = match (&value, value.element_names()) {
            (Value::Table(table), _) => {
                look_up(&table.names, "column").map(|(j, parts)| (table.columns[j].clone().into(), parts))
            }
            (Value::Record(record), _) => {
                look_up(&record.names, "field").map(|(i, parts)| (record.values[i].clone(), parts))
            }
            (Value::Vector(vector), Some(names)) => {
                look_up(names, "element").map(|(i, parts)| (Value::cell(&vector.cells, i), parts))
            }
            (Value::Object(object), _) => object.field(&first.text, context).map(|field| (field, 1)),
            _ => Err(Error::new(format!("{} has no field `{}`", value.describe(), first.text))
                .hint(format!("a function is called as `{}(x)`", first.text))),
        };
        let (next, parts) = step.map_err(|error| error.at(first.span))?;
        value = next;
        path = &path[parts..];
    }
    Ok(value)
}

/// The offset of a 1-based index, if it is whole and within `length`.
#[inline(always)]
pub fn offset(index: f64, length: usize) -> Option<usize> {
    // Adding 2⁵² leaves the nearest integer in the low bits, at half the cost of a cast.
    const ROUNDER: f64 = (1u64 << 52) as f64;
    let rounded = index + ROUNDER;
    let offset = rounded.to_bits().wrapping_sub(ROUNDER.to_bits() + 1);
    (rounded - ROUNDER == index && offset < length as u64).then_some(offset as usize)
}
