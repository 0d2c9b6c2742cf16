//! Values as JSON, through serde.

use crate::error::{Error, Result};
use crate::lang::{Builtin, Call, Value, declare, show};
use crate::runtime::Context;
use crate::table::Column;
use serde::ser::{Error as _, Serialize, Serializer};

pub const BUILTINS: &[Builtin] = &[declare(
    "json(x)",
    "One line of JSON that keeps every digit. NA is null; a matrix is an array of rows; a table is an object of \
     columns.",
    "toJSON dumps",
    "json({x: [0.1 + 0.2, NA], label: \"a\"})",
    |call: &mut Call| text(&call.value("x"), &call.interp.context).map(Value::from),
)];

const DEEPEST: usize = 200;

#[derive(Clone, Copy)]
struct Json<'a, T> {
    value: T,
    depth: usize,
    context: &'a Context,
}

/// Stops the writing once the text is too long.
struct Bounded(Vec<u8>);

impl std::io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        show::check_length(self.0.len()).map_err(|error| std::io::Error::other(error.to_string()))?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub fn write(value: &Value, sink: impl std::io::Write, context: &Context) -> serde_json::Result<()> {
    serde_json::to_writer(sink, &Json { value, depth: 0, context })
}

fn text(value: &Value, context: &Context) -> Result<String> {
    let mut sink = Bounded(Vec::new());
    let written = write(value, &mut sink, context);
    context.check()?;
    written.map_err(|cause| Error::new(cause.to_string()))?;
    Ok(String::from_utf8_lossy_owned(sink.0))
}

impl<'a, T> Json<'a, T> {
    fn inner<U>(&self, value: U) -> Json<'a, U> {
        Json { value, depth: self.depth + 1, context: self.context }
    }
}

impl Serialize for Json<'_, Value> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        self.inner(&self.value).serialize(serializer)
    }
}

impl Serialize for Json<'_, &Column> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        if self.value.is_dates() {
            return serializer.collect_seq(self.value.labels().iter().map(Option::as_deref));
        }
        serializer.collect_seq((0..self.value.len()).map(|row| self.inner(Value::cell(self.value, row))))
    }
}

impl Serialize for Json<'_, &Value> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        self.context.check().map_err(S::Error::custom)?;
        match self.value {
            _ if self.depth > DEEPEST => {
                Err(S::Error::custom(format!("this value is too deep for JSON: the limit is {DEEPEST} levels")))
            }
            Value::Number(x) if x.is_infinite() => serializer.serialize_str(if *x > 0.0 { "inf" } else { "-inf" }),
            Value::Number(x) if x.fract() == 0.0 && x.abs() < 1e15 => serializer.serialize_i64(*x as i64),
            Value::Number(x) => serializer.serialize_f64(*x),
            Value::Bool(truth) => serializer.serialize_bool(*truth),
            Value::Text(text) => serializer.serialize_str(text),
            Value::Vector(vector) => self.inner(&vector.cells).serialize(serializer),
            Value::List(list) => serializer.collect_seq(list.iter().map(|item| self.inner(item))),
            Value::Record(record) => {
                serializer.collect_map(record.iter().map(|(name, item)| (name.as_str(), self.inner(item))))
            }
            Value::Table(table) => {
                serializer.collect_map(table.iter().map(|(name, column)| (name.as_str(), self.inner(column))))
            }
            Value::Matrix(matrix) => serializer
                .collect_seq((0..matrix.rows).map(|i| self.inner(Value::from(matrix.take_rows(&[i]).cells())))),
            other => Err(S::Error::custom(format!(
                "{} has no form in JSON; put the fields that you need in a record",
                other.describe()
            ))),
        }
    }
}
