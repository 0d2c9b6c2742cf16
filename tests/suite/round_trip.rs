//! Any table that is saved loads again with the same names and cells.

use crate::harness::{Folder, seeded};
use proptest::collection::vec;
use proptest::prelude::*;

fn number() -> impl Strategy<Value = String> {
    let any_finite =
        prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL | prop::num::f64::NEGATIVE | prop::num::f64::POSITIVE;
    prop_oneof![any_finite, -1e6..1e6, (-3000..3000).prop_map(f64::from)].prop_map(|x| format!("{x:e}"))
}

/// Rich in what a reader could take for something else.
fn text() -> impl Strategy<Value = String> {
    let lookalikes = vec![
        "NA", "007", "1e5", "1,5", "4", "-", ".", "Total", "mean", "(mm)", "H", "#N/A", "true", "inf", "sep=;", " a ",
    ];
    let characters = "[a-cσ0-2 ,;\t\n\"'=#@+.-]{1,6}";
    prop_oneof![prop::sample::select(lookalikes).prop_map(String::from), characters]
        .prop_map(|text| format!("{text:?}"))
}

/// The code of a column. Its first value is present, since a column of nothing but NA has no type to keep.
fn column(rows: usize, value: BoxedStrategy<String>) -> impl Strategy<Value = String> {
    let rest = vec(prop_oneof![5 => value.clone(), 1 => Just("NA".to_string())], rows - 1);
    (value, rest).prop_map(|(first, rest)| format!("[{}]", [vec![first], rest].concat().join(", ")))
}

fn table() -> impl Strategy<Value = String> {
    let columns = |rows| vec(prop_oneof![column(rows, number().boxed()), column(rows, text().boxed())], 1..5);
    let names = vec!["x", "wing length", "a,b", "σ", "4", "1100", ".", "sep=;", "mm"];
    ((1..7usize).prop_flat_map(columns), Just(names).prop_shuffle()).prop_map(|(columns, names)| {
        let named: Vec<_> = names.iter().zip(columns).map(|(name, values)| format!("`{name}` = {values}")).collect();
        format!("table({})", named.join(", "))
    })
}

/// Labels such as `4` come back from delimited text as numbers, so the cells are compared as they are spelt.
fn check(table: &str, file: &str) -> Result<(), TestCaseError> {
    let cells = if file.ends_with(".json") { "d" } else { "[names(d), map(names(d), name => text(d[name]))]" };
    let run = Folder::new().eval(&format!(
        "d = {table}; save(d, '{file}'); print(json({cells})); d = load('{file}'); print(json({cells}))"
    ));
    run.success(table).map_err(TestCaseError::fail)?;
    let (saved, loaded) = run.out.trim().split_once('\n').unwrap();
    prop_assert_eq!(saved, loaded);
    Ok(())
}

/// Each of these was found by fuzzing.
#[test]
fn the_head_of_a_saved_file_is_not_misread() {
    for table in [
        "table(S = ['k', NA, NA, '1'])",
        "table(`4` = [2], a = [NA])",
        "table(`.` = [1], `6` = [2])",
        "table(`sep=;` = ['a', 'b'])",
        "table(`5.1` = [5.1], b = ['x'], `4` = ['y'])",
    ] {
        check(table, "d.csv").unwrap();
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn through_csv(table in table()) {
        check(&table, "d.csv")?;
    }

    #[test]
    fn through_tsv(table in table()) {
        check(&table, "d.tsv")?;
    }

    #[test]
    fn through_json(table in table()) {
        check(&table, "d.json")?;
    }
}
