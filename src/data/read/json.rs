//! Reads back the object of columns that `save` writes for a table.

use crate::data::{Column, Table, Text};
use crate::error::{Error, Result, bail};
use serde_json::Value as Json;
use std::sync::Arc;

fn number(cell: &Json) -> Option<f64> {
    cell.as_f64().or_else(|| cell.as_str().filter(|text| ["inf", "-inf"].contains(text))?.parse().ok())
}

pub fn parse(text: &str) -> Result<Table> {
    let object: serde_json::Map<String, Json> = serde_json::from_str(text).map_err(|cause| {
        Error::new(cause.to_string()).hint("a table in JSON is an object of columns: {\"x\": [1, 2]}")
    })?;
    let column = |(name, cells): (&String, &Json)| {
        let cells = cells.as_array().map_or(std::slice::from_ref(cells), Vec::as_slice);
        let all = |read: fn(&Json) -> Option<f64>| {
            cells
                .iter()
                .map(|cell| if cell.is_null() { Some(f64::NAN) } else { read(cell) })
                .collect::<Option<Vec<_>>>()
        };
        if let Some(numbers) = all(number) {
            Ok(numbers.into())
        } else if let Some(truths) = all(|cell| cell.as_bool().map(f64::from)) {
            Ok(Column::Truths(Arc::new(truths)))
        } else if cells.iter().all(|cell| cell.is_null() || cell.is_string()) {
            Ok(Column::Texts(Arc::new(cells.iter().map(|cell| cell.as_str().map(Text::new)).collect())))
        } else {
            bail!("`{name}` is not a column of one type")
        }
    };
    Table::new(object.keys().collect(), object.iter().map(column).collect::<Result<_>>()?)
}
