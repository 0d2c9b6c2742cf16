//! Assignment to variables, elements and fields. It works in place unless the value is shared,
//! and changes nothing if it fails.

use super::eval::Flow;
use super::index::{self, dotted, offset, select};
use super::node::{Code, Node, Step, Variable};
use super::{Interp, Value, Vector};
use crate::error::{Error, Result, bail, counted};
use crate::runtime::Context;
use crate::syntax::Name;
use crate::syntax::source::Span;
use crate::table::{Column, Matrix, Names, Table};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

#[derive(Clone)]
pub(super) enum Key<'a> {
    Path(&'a [Name]),
    Index(Vec<Value>),
}

/// As `Arc::get_mut`, without the lock that it takes against weak pointers, which would slow a tight loop.
#[inline(always)]
fn unshared(values: &mut Arc<Vec<f64>>) -> Option<&mut Vec<f64>> {
    let is_alone = Arc::strong_count(values) == 1;
    // Whatever other threads read before they let go is now finished.
    fence(Ordering::Acquire);
    // SAFETY: this is the only owner, and it is borrowed mutably. No weak pointer exists: `clippy.toml` forbids them.
    is_alone.then(|| unsafe { &mut *Arc::as_ptr(values).cast_mut() })
}

impl Interp {
    #[inline(never)]
    pub(super) fn assign(&mut self, variable: Variable, steps: &[Step], value: &Node, span: Span) -> Flow<Value> {
        match (steps, self.value_of(value)?) {
            ([], value) => self.place(variable).overwrite(value),
            ([Step::Index(indexes)], Value::Number(x)) if self.store_number(variable, indexes, x).is_some() => {}
            (_, value) => self.assign_part(variable, steps, value).map_err(|unwind| unwind.at(span))?,
        }
        Ok(Value::Nothing)
    }

    /// Runs the statement if it assigns plain arithmetic. In a tight loop that spares the calls of `eval` and `assign`.
    #[inline(always)]
    pub(super) fn assign_quickly(&mut self, statement: &Node) -> Option<()> {
        if let Code::Store(store, _) = &statement.code {
            let slots = &self.stack[self.base..];
            let x = Some(store.value.run(self, slots, self.depth)).filter(|x| !x.is_nan())?;
            let i = store.index.run(self, slots, self.depth);
            return self.store_element(store.target, i, None, x);
        }
        let Code::Assign(variable, steps, value) = &statement.code else { return None };
        let x = Some(self.scalar(value)).filter(|x| !x.is_nan())?;
        match &steps[..] {
            [] => self.place(*variable).set_number(x),
            [Step::Index(indexes)] => self.store_number(*variable, indexes, x)?,
            _ => return None,
        }
        Some(())
    }

    /// The quick way for `v[i] = x` and `M[i, j] = x`, where it applies.
    #[inline(always)]
    fn store_number(&mut self, variable: Variable, indexes: &[Node], x: f64) -> Option<()> {
        let (i, j) = match indexes {
            [i] => (self.scalar(i), None),
            [i, j] => (self.scalar(i), Some(self.scalar(j))),
            _ => return None,
        };
        self.store_element(variable, i, j, x)
    }

    #[inline(always)]
    fn store_element(&mut self, variable: Variable, i: f64, j: Option<f64>, x: f64) -> Option<()> {
        match (self.place(variable), j) {
            (Value::Vector(vector), None) => {
                let Column::Numbers(values) = &mut Rc::get_mut(vector)?.cells else { return None };
                let at = offset(i, values.len())?;
                unshared(values)?[at] = x;
            }
            (Value::Matrix(matrix), Some(j)) if !matrix.is_logical => {
                let at = offset(i, matrix.rows)? + matrix.rows * offset(j, matrix.cols)?;
                unshared(&mut Rc::get_mut(matrix)?.values)?[at] = x;
            }
            _ => return None,
        }
        Some(())
    }

    #[inline(never)]
    fn assign_part(&mut self, variable: Variable, steps: &[Step], value: Value) -> Flow<()> {
        let keys = self.keys(steps)?;
        self.store_at(variable, &keys, value)
    }

    pub(super) fn keys<'a>(&mut self, steps: &'a [Step]) -> Flow<Vec<Key<'a>>> {
        let mut keys = Vec::new();
        for step in steps {
            keys.push(match step {
                Step::Path(names) => Key::Path(names),
                Step::Index(indexes) => Key::Index(self.indexes(indexes)?),
            });
        }
        Ok(keys)
    }

    pub(super) fn store_at(&mut self, variable: Variable, keys: &[Key], value: Value) -> Flow<()> {
        if !keys.is_empty() && self.place(variable).is_nothing() {
            let Some(outer) = self.peek(variable).clone().given() else {
                bail!("there is no `{}` to assign a part of", self.globals.slots[variable.global as usize].name;
                    "create it first; a name with a dot in it goes in backticks");
            };
            *self.place(variable) = outer;
        }
        Ok(store(self.place(variable), keys, value)?)
    }
}

/// The position of the longest dotted name that `path` starts with, and how many of its parts that takes.
///
/// Letter case counts in an assignment, so a new name costs no search of the others.
pub(super) fn exact_match(names: &Names, path: &[Name]) -> Option<(usize, usize)> {
    (1..=path.len()).rev().find_map(|parts| Some((names.position(&dotted(&path[..parts]))?, parts)))
}

fn store(target: &mut Value, keys: &[Key], value: Value) -> Result<()> {
    let [key, deeper @ ..] = keys else {
        *target = value;
        return Ok(());
    };
    match (target, key) {
        (Value::Table(table), Key::Path(path)) => store_column(Rc::make_mut(table), &dotted(path), deeper, value),
        (Value::Record(record), Key::Path(path)) => {
            let found = exact_match(&record.names, path);
            let record = Rc::make_mut(record);
            match found {
                Some((i, parts)) if parts == path.len() => store(&mut record.values.0[i], deeper, value),
                Some((i, parts)) => {
                    store(&mut record.values.0[i], &[&[Key::Path(&path[parts..])], deeper].concat(), value)
                }
                None if deeper.is_empty() => {
                    record.names.push(dotted(path).into());
                    record.values.0.push(value);
                    Ok(())
                }
                None => bail!("there is no field `{}`", dotted(path)),
            }
        }
        (target @ (Value::Table(_) | Value::Record(_)), Key::Index(indexes))
            if matches!(indexes[..], [Value::Text(_)]) =>
        {
            let Value::Text(name) = &indexes[0] else { return Ok(()) };
            store(
                target,
                &[&[Key::Path(&[Name { text: (**name).clone(), span: Span::default() }])], deeper].concat(),
                value,
            )
        }
        (Value::Object(object), Key::Path([name, inner @ ..])) => {
            let mut field = object.field(&name.text, &Context::default())?;
            let keys: Vec<Key> =
                (!inner.is_empty()).then_some(Key::Path(inner)).into_iter().chain(deeper.iter().cloned()).collect();
            store(&mut field, &keys, value)?;
            *object = Rc::new(object.with_field(&name.text, &field)?.into());
            Ok(())
        }
        (Value::List(list), Key::Index(indexes)) if matches!(indexes[..], [Value::Number(_)]) => {
            let position = select(&indexes[0], list.len(), None, "item")?.positions[0];
            store(&mut Rc::make_mut(list).0[position], deeper, value)
        }
        (target, Key::Index(indexes)) if deeper.is_empty() => store_cells(target, indexes, &value),
        (target, _) => bail!("that part of {} cannot be assigned to", target.describe()),
    }
}

fn cells_of(value: &Value) -> Result<Column> {
    value.cells().ok_or_else(|| {
        Error::new(format!("{} cannot be stored among cells", value.describe()))
            .hint("keep such values in a list or a record")
    })
}

fn store_column(table: &mut Table, name: &str, deeper: &[Key], value: Value) -> Result<()> {
    if deeper.is_empty() {
        if matches!(&value, Value::Matrix(matrix) if matrix.cols != 1) {
            bail!("{} cannot be one column", value.describe(); "add its columns with `cbind(d, M)`");
        }
        return table.set(name, cells_of(&value)?);
    }
    // Taking the column out leaves it unshared, so that it is changed in place.
    let j = table.names.find(name, "column")?;
    let mut column = Value::from(std::mem::replace(&mut table.columns[j], Vec::new().into()));
    let outcome = store(&mut column, deeper, value);
    table.columns[j] = cells_of(&column)?;
    outcome
}

fn store_cells(target: &mut Value, indexes: &[Value], value: &Value) -> Result<()> {
    match (&mut *target, indexes) {
        (Value::Vector(vector), [index]) => {
            let positions = select(index, vector.cells.len(), vector.names.as_ref(), "element")?.positions;
            let Vector { cells, .. } = Rc::make_mut(vector);
            cells.assign(&positions, &cells_of(value)?)
        }
        (Value::Matrix(matrix), [mask]) if index::is_cell_mask(mask) => {
            let positions = select(mask, matrix.values.len(), None, "cell")?.positions;
            store_in_matrix(Rc::make_mut(matrix), &positions, value)
        }
        (Value::Matrix(matrix), [rows, cols]) => {
            let (rows, cols) = index::select_in_matrix(matrix, rows, cols)?;
            let shape = (rows.positions.len(), cols.positions.len());
            if matches!(value, Value::Matrix(new) if new.values.len() > 1 && (new.rows, new.cols) != shape) {
                bail!("{} does not fit {} × {} places", value.describe(), rows.positions.len(), cols.positions.len());
            }
            let height = matrix.rows;
            let positions: Vec<usize> =
                cols.positions.iter().flat_map(|j| rows.positions.iter().map(move |i| i + j * height)).collect();
            store_in_matrix(Rc::make_mut(matrix), &positions, value)
        }
        (Value::Table(table), [rows, cols]) => {
            let rows = index::select_rows(table, rows)?.positions;
            let cols = index::select_columns(table, cols)?.positions;
            let parts = column_parts(value, rows.len(), cols.len())?;
            // Every column is checked before any is changed.
            cols.iter().zip(&parts).try_for_each(|(&j, part)| table.columns[j].check_assign(rows.len(), part))?;
            let table = Rc::make_mut(table);
            cols.iter().zip(&parts).try_for_each(|(&j, part)| table.columns[j].assign(&rows, part))
        }
        (Value::Number(_) | Value::Bool(_) | Value::Text(_), [_]) => {
            let mut vector = Value::from(cells_of(target)?);
            store_cells(&mut vector, indexes, value).map(|()| *target = vector)
        }
        _ => Err(index::misfit(target, indexes.len())),
    }
}

fn store_in_matrix(matrix: &mut Matrix, positions: &[usize], value: &Value) -> Result<()> {
    let new = cells_of(value)?;
    if new.is_text() {
        bail!("a matrix holds numbers, not text"; "use a table");
    }
    let mut cells = matrix.cells();
    matrix.values = Arc::default();
    let outcome = cells.assign(positions, &new);
    *matrix = matrix.with_cells(&cells).expect("no text was stored");
    outcome
}

/// What each of `cols` columns is given, when `value` is assigned to a part of a table.
fn column_parts(value: &Value, rows: usize, cols: usize) -> Result<Vec<Column>> {
    let parts = match value {
        Value::Table(table) => table.columns.clone(),
        Value::Matrix(matrix) => Table::from_matrix(matrix)?.columns,
        _ if cols == 1 || value.cells().is_some_and(|cells| cells.len() == 1) => vec![cells_of(value)?; cols],
        _ if rows == 1 => value.items().into_iter().flatten().map(|item| cells_of(&item)).collect::<Result<_>>()?,
        _ => Vec::new(),
    };
    if parts.len() != cols {
        bail!("{} does not fit {} of {}", value.describe(), counted(rows, "row"), counted(cols, "column"));
    }
    Ok(parts)
}
