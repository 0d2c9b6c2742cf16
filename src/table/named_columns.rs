//! Named columns of equal length.

use super::keys::{Buckets, Numbering};
use super::{Column, Matrix, Names, Text};
use crate::error::{Result, bail, counted};
use crate::numeric::describe::complement;
use crate::runtime::memory;
use rayon::prelude::*;

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub names: Names,
    pub columns: Vec<Column>,
    pub rownames: Option<Names>,
    pub rows: usize,
}

impl Table {
    pub fn new(names: Names, columns: Vec<Column>) -> Result<Table> {
        if let Some(name) = names.first_repeated() {
            bail!("two columns are named `{name}`"; "give each column a name of its own");
        }
        let rows = columns.first().map_or(0, Column::len);
        if let Some(odd) = columns.iter().position(|column| column.len() != rows) {
            bail!(
                "column `{}` has {}, but `{}` has {rows}",
                names[odd],
                counted(columns[odd].len(), "value"),
                names[0]
            );
        }
        Ok(Table { names, columns, rownames: None, rows })
    }

    /// For columns that the program made itself, and so knows to be alike in length.
    pub fn of<'a>(columns: impl IntoIterator<Item = (&'a str, Column)>) -> Table {
        let (names, columns): (Vec<&str>, Vec<Column>) = columns.into_iter().unzip();
        Table {
            names: names.into_iter().collect(),
            rows: columns.first().map_or(0, Column::len),
            columns,
            rownames: None,
        }
    }

    pub fn from_matrix(matrix: &Matrix) -> Result<Table> {
        let kind = if matrix.is_logical { Column::Truths } else { Column::Numbers };
        let columns = matrix.columns().iter().map(|column| kind(column.to_vec().into())).collect();
        Ok(Table { rownames: matrix.rownames.clone(), ..Table::new(matrix.colnames_or("col"), columns)? })
    }

    pub fn column(&self, name: &str) -> Result<&Column> {
        Ok(&self.columns[self.names.find(name, "column")?])
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, &Column)> {
        self.names.iter().zip(&self.columns)
    }

    /// Adds or replaces a column; a single value fills it.
    pub fn set(&mut self, name: &str, mut column: Column) -> Result<()> {
        if self.columns.is_empty() && self.rows == 0 {
            self.rows = column.len();
        } else if column.len() == 1 {
            column = column.take(&vec![0; self.rows]);
        } else if column.len() != self.rows {
            bail!(
                "the table has {}, but `{name}` was given {}",
                counted(self.rows, "row"),
                counted(column.len(), "value")
            );
        }
        match self.names.position(name) {
            Some(j) => self.columns[j] = column,
            None => {
                self.names.push(name.into());
                self.columns.push(column);
            }
        }
        Ok(())
    }

    /// `f` of each column's position: in parallel, if it handles enough rows to be worth that.
    fn each_column<T: Send>(&self, rows: usize, f: impl Fn(usize) -> T + Send + Sync) -> Vec<T> {
        let all = 0..self.columns.len();
        if rows < 20_000 { all.map(f).collect() } else { all.into_par_iter().map(f).collect() }
    }

    fn with_rows(&self, rows: &[usize], columns: Vec<Column>) -> Table {
        let rownames = self.rownames.as_ref().map(|names| names.take(rows));
        Table { names: self.names.clone(), columns, rownames, rows: rows.len() }
    }

    pub fn take_rows(&self, rows: &[usize]) -> Table {
        self.with_rows(rows, self.each_column(rows.len(), |j| self.columns[j].take(rows)))
    }

    /// A table for each group of rows. A group's rows agree in the `keys`, whose text need be fetched only once.
    pub fn split(&self, groups: &[Vec<usize>], keys: &[usize]) -> Result<Vec<Table>> {
        let rows = groups.iter().map(Vec::len).sum();
        memory::check_room(rows, self.columns.len())?;
        let split = |j: usize| match &self.columns[j] {
            Column::Texts(texts) if keys.contains(&j) => {
                groups.iter().map(|rows| Column::Texts(vec![texts[rows[0]].clone(); rows.len()].into())).collect()
            }
            column => column.split(groups),
        };
        let mut parts = self.each_column(rows, |j| split(j).into_iter());
        Ok(groups
            .iter()
            .map(|rows| self.with_rows(rows, parts.iter_mut().flat_map(Iterator::next).collect()))
            .collect())
    }

    /// One row of missing cells, in columns of these types.
    pub fn blank_row(&self) -> Table {
        let columns = self.columns.iter().map(|column| column.gather([None].into_iter())).collect();
        Table { names: self.names.clone(), columns, rownames: None, rows: 1 }
    }

    pub fn without_columns(&self, cols: &[usize]) -> Result<Table> {
        let mut rising = cols.to_vec();
        rising.sort_unstable();
        self.take_columns(&complement(self.columns.len(), &rising))
    }

    pub fn take_columns(&self, cols: &[usize]) -> Result<Table> {
        let table = Table::new(self.names.take(cols), cols.iter().map(|&j| self.columns[j].clone()).collect())?;
        Ok(Table { rownames: self.rownames.clone(), rows: self.rows, ..table })
    }

    pub fn complete_rows(&self) -> Vec<usize> {
        let mut rows: Vec<usize> = (0..self.rows).collect();
        self.columns.iter().for_each(|column| rows.retain(|&row| !column.is_missing(row)));
        rows
    }

    pub fn to_matrix(&self) -> Result<Matrix> {
        let mut values = memory::reserve(self.rows, self.columns.len())?;
        for (name, column) in self.iter() {
            let Some(numbers) = column.numbers() else {
                super::read::refuse_stray_word(name, column)?;
                bail!("column `{name}` holds text, and a matrix holds numbers";
                    "leave it out with `drop(d, \"{name}\")`");
            };
            values.extend_from_slice(numbers);
        }
        Ok(Matrix::new(values, self.rows, self.columns.len()).named(self.rownames.clone(), self.names.clone()))
    }

    /// The rows of each combination of the columns' levels that occurs, in level order.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let Numbering { ids, firsts } = Numbering::combined(self.rows, self.columns.iter().map(Numbering::of));
        let buckets = Buckets::of(&ids, firsts.len());
        let levels = self.take_rows(&firsts);
        let mut order = levels.complete_rows();
        levels.columns.iter().rev().for_each(|column| column.sort_rows(&mut order, false));
        order.into_iter().map(|id| buckets.get(id).to_vec()).collect()
    }

    pub fn side_by_side(tables: &[Table]) -> Result<Table> {
        let names = tables.iter().flat_map(|table| table.names.iter().cloned()).collect();
        let joined = Table::new(names, tables.iter().flat_map(|table| table.columns.iter().cloned()).collect())?;
        Ok(Table {
            rownames: tables.iter().find_map(|table| table.rownames.clone().filter(|names| names.len() == joined.rows)),
            ..joined
        })
    }

    /// Matches the columns by name.
    pub fn stacked(tables: &[Table]) -> Result<Table> {
        let names = &tables[0].names;
        if let Some(odd) = tables.iter().find(|table| table.names.len() != names.len()) {
            bail!("tables with {} and {} columns cannot be stacked", names.len(), odd.names.len());
        }
        memory::check(tables.iter().map(|table| table.rows).sum(), names.len())?;
        let column = |name: &Text| {
            let parts: Vec<Column> = tables.iter().map(|table| table.column(name).cloned()).collect::<Result<_>>()?;
            Column::concat(&parts).map_err(|error| error.within(format!("column `{name}`")))
        };
        let rownames = tables
            .iter()
            .map(|table| table.rownames.as_deref())
            .collect::<Option<Vec<&[Text]>>>()
            .map(|all| all.concat().into_iter().collect());
        Ok(Table { rownames, ..Table::new(names.clone(), names.iter().map(column).collect::<Result<_>>()?)? })
    }
}
