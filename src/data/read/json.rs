//! Reads a table from JSON: the object of columns that `save` writes, or a list of rows.

use crate::data::{Column, Table, Text};
use crate::error::{Error, Result, bail};
use crate::stats::memory;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value as Json;
use std::sync::Arc;

fn number(cell: &Json) -> Option<f64> {
    cell.as_f64().or_else(|| cell.as_str().filter(|text| ["inf", "-inf"].contains(text))?.parse().ok())
}

/// An object's entries. A map would silently keep only the last of a repeated name.
struct Entries(Vec<(String, Json)>);

impl<'de> Visitor<'de> for Entries {
    type Value = Entries;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Entries, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Entries, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

/// A name that a row lacks is missing there.
fn by_column(rows: Vec<Entries>) -> Result<Vec<(String, Json)>> {
    let (mut columns, count) = (serde_json::Map::new(), rows.len());
    for (row, Entries(entries)) in rows.into_iter().enumerate() {
        for (name, cell) in entries {
            // A JSON value takes the room of about ten numbers.
            memory::check(10 * count, columns.len() + 1)?;
            let column = columns.entry(&name).or_insert_with(|| vec![Json::Null; count].into());
            if !std::mem::replace(&mut column[row], cell).is_null() {
                bail!("row {} has `{name}` twice", row + 1);
            }
        }
    }
    Ok(columns.into_iter().collect())
}

pub fn parse(text: &str) -> Result<Table> {
    let malformed = |cause: serde_json::Error| {
        Error::new(cause.to_string())
            .hint("a table in JSON is an object of columns, {\"x\": [1, 2]}, or a list of rows, [{\"x\": 1}]")
    };
    let columns = if text.trim_start().starts_with('[') {
        by_column(serde_json::from_str(text).map_err(malformed)?)?
    } else {
        serde_json::from_str::<Entries>(text).map_err(malformed)?.0
    };
    let column = |(name, cells): &(String, Json)| {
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
    Table::new(columns.iter().map(|(name, _)| name).collect(), columns.iter().map(column).collect::<Result<_>>()?)
}
