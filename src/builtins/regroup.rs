//! Grouping, joining, and turning tables long or wide.

use super::tables::{as_table, from_records};
use crate::error::{Error, Result, bail, counted};
use crate::lang::{Builtin, Call, Value, declare, index};
use crate::table::join::{self, Keep};
use crate::table::{Column, Names, Table, Text, pivot};
use std::rc::Rc;

/// The groups' tables are cut out this many at a time.
const BATCH: usize = 256;

pub const BUILTINS: &[Builtin] = &[
    declare(
        "group(d, by, f)",
        "Runs f on the rows of each level of the `by` columns, in level order. A record or a named vector from f \
         makes one row, and a table makes several.",
        "aggregate groupby tapply summarise group_by",
        "group(dataset(\"song\"), \"geno\", t => {n: nrow(t), freq: mean(t.freq)})",
        group,
    ),
    declare(
        "join(a, b, by, keep = \"both\")",
        "Pairs the rows whose `by` columns match, in a's order. `keep = \"left\"` keeps all of a's rows, and \"all\" \
         then adds b's. It notes rows left out and keys repeated.",
        "merge inner_join left_join full_join",
        "join(table(id = [1, 2], x = [5, 6]), table(id = [2, 1], y = [8, 7]), \"id\")",
        join,
    ),
    declare(
        "longer(d, columns, names = \"name\", values = \"value\")",
        "Stacks columns into one, with a row for each of their cells: each row's columns in turn.",
        "pivot_longer melt gather stack unpivot",
        "longer(table(id = [\"a\", \"b\"], h0 = [1, 2], h6 = [3, 5]), [\"h0\", \"h6\"], names = \"hour\")",
        longer,
    ),
    declare(
        "wider(d, names, values)",
        "Makes a column for each label in `names`, filled from `values`. The other columns say which row a cell is in.",
        "pivot_wider dcast spread unstack pivot",
        "wider(table(id = [1, 1, 2], hour = [\"h0\", \"h6\", \"h0\"], od = [1, 3, 2]), \"hour\", \"od\")",
        wider,
    ),
];

fn key_columns(call: &Call, table: &Table) -> Result<Vec<usize>> {
    let by = Some(call.get::<Names>("by")?)
        .filter(|by| !by.is_empty())
        .ok_or_else(|| call.mismatch("by", "one or more column names"))?;
    by.iter().map(|name| table.names.find(name, "column").map_err(|error| call.point_at("by", error))).collect()
}

/// What `f` gave for a group, as a record or a table.
fn as_rows(result: Value, call: &Call) -> Result<Value> {
    match (&result, result.element_names().zip(result.items())) {
        (Value::Record(_) | Value::Table(_), _) => Ok(result),
        (Value::Object(_), _) => as_table(&result, "value", &call.interp.context).map(Value::from),
        (_, Some((names, items))) => Ok(Value::record(names.iter().cloned().zip(items))),
        _ => Ok(Value::record([("value", result)])),
    }
}

/// Each group's key beside the rows that it gave.
fn assembled(levels: Table, results: &[Value]) -> Result<Table> {
    let table_of = |value: &Value| if let Value::Table(table) = value { Some(Table::clone(table)) } else { None };
    if results.is_empty() {
        return Ok(levels);
    }
    let Some(tables) = results.iter().map(table_of).collect::<Option<Vec<Table>>>() else {
        return Table::side_by_side(&[levels, from_records(results)?]);
    };
    let owners: Vec<usize> = tables.iter().enumerate().flat_map(|(i, table)| vec![i; table.rows]).collect();
    let stacked = Table::stacked(&tables)?;
    // A table that still has the keys need not be given them again.
    let kept: Vec<usize> = levels.names.iter().filter_map(|name| stacked.names.position(name)).collect();
    Table::side_by_side(&[levels.take_rows(&owners), stacked.without_columns(&kept)?])
}

fn group(call: &mut Call) -> Result<Value> {
    let table = Table::clone(&*call.get::<Rc<Table>>("d")?);
    let f = call.function("f")?;
    let key_positions = key_columns(call, &table)?;
    let keys = Table { rownames: None, ..table.take_columns(&key_positions)? };
    let shared = keys.clone();
    let groups = call.interp.context.in_bulk(table.rows, move || shared.groups())?;
    let left_out = table.rows - groups.iter().map(Vec::len).sum::<usize>();
    if left_out > 0 {
        call.interp.context.note(format!("`group` left out {} with a missing key", counted(left_out, "row")));
    }
    let levels = keys.take_rows(&groups.iter().map(|rows| rows[0]).collect::<Vec<_>>());
    if groups.is_empty() {
        // The columns that `f` would make are known only if it can run on no rows.
        let made = call.interp.probe(|interp| interp.call(&f, [table.take_rows(&[]).into()]));
        call.interp.context.check()?;
        call.interp.context.take_notes();
        let shape = made.and_then(|made| assembled(keys.blank_row(), &[as_rows(made, call)?]));
        return Ok(shape.map_or(levels, |shape| shape.take_rows(&[])).into());
    }
    let mut results = Vec::with_capacity(groups.len());
    for batch in groups.chunks(BATCH) {
        for part in table.split(batch, &key_positions)? {
            let i = results.len();
            let in_group = |error: Error| {
                let cell =
                    |(name, column): (&Text, &Column)| format!("{name} = {}", column.label(i).unwrap_or_default());
                error.hint(format!("this was in the group {}", Vec::from_iter(levels.iter().map(cell)).join(", ")))
            };
            let result = call.interp.call(&f, [part.into()]).map_err(in_group)?;
            results.push(as_rows(result, call)?);
        }
    }
    assembled(levels, &results).map(Value::from)
}

fn join(call: &mut Call) -> Result<Value> {
    let a = Table::clone(&*call.get::<Rc<Table>>("a")?);
    let b = Table::clone(&*call.get::<Rc<Table>>("b")?);
    let keys = [key_columns(call, &a)?, key_columns(call, &b)?];
    let keep = call.choice("keep", &[("both", Keep::Both), ("left", Keep::Left), ("all", Keep::All)])?;
    let context = &call.interp.context;
    let joined = context.in_bulk(a.rows + b.rows, move || join::join(&a, &b, [&keys[0], &keys[1]], keep))??;
    if let [first, second] = joined.left_out
        && first + second > 0
    {
        let first = counted(first, "row");
        context.note(format!(
            "`join` left out {first} of the first table and {second} of the second, which have no match"
        ));
    }
    if joined.repeats_keys {
        context.note("`join` found repeated keys, so some rows appear more than once");
    }
    Ok(joined.table.into())
}

fn longer(call: &mut Call) -> Result<Value> {
    let table = Table::clone(&*call.get::<Rc<Table>>("d")?);
    let chosen = index::select_columns(&table, &call.value("columns"));
    let stacked = chosen.map_err(|error| call.point_at("columns", error))?.positions;
    if stacked.is_empty() {
        bail!("`longer` needs at least one column to stack");
    }
    let names: Text = call.get("names")?;
    let values: Text = call.get("values")?;
    let cells = table.rows * stacked.len();
    Ok(call.interp.context.in_bulk(cells, move || pivot::longer(&table, &stacked, &names, &values))??.into())
}

fn wider(call: &mut Call) -> Result<Value> {
    let table = Table::clone(&*call.get::<Rc<Table>>("d")?);
    let find = |name: &str| table.names.find(&call.get::<Text>(name)?, "column").map_err(|e| call.point_at(name, e));
    let names = find("names")?;
    let values = find("values")?;
    Ok(call.interp.context.in_bulk(table.rows, move || pivot::wider(&table, names, values))??.into())
}
