//! Seeded mutation of good code and good files: the outcome is a result or an error, never a panic or a hang.
//!
//! `LODESTAT_FUZZ=50 cargo test fuzz` runs fifty times as many cases.

use crate::crosses::cross_forms;
use crate::files::{forms, sheet_rows, workbook};
use crate::harness::{Folder, check_all, project, read};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

const CODE: &str =
    "( ) [ ] { } \" ' ` , ; : . ~ ^ - = => |> \\ # ## $ \n fn if else return not NA inf 1e999 0 -1 σ \0 {x:.99}";
const DATA: &str = ", ; \t \" ' \n \r \0 # - . NA 1e999 -1 0 99999999999 \u{feff} é [ { : X sep= H";

fn rounds() -> std::ops::Range<u64> {
    0..std::env::var("LODESTAT_FUZZ").map_or(1, |count| count.parse().unwrap())
}

fn mutate(original: &[u8], pieces: &str, random: &mut Pcg64) -> Vec<u8> {
    let pieces: Vec<_> = pieces.split(' ').collect();
    let mut bytes = original.to_vec();
    for _ in 0..random.random_range(1..4) {
        let start = random.random_range(0..=bytes.len());
        let end = (start + random.random_range(0..6)).min(bytes.len());
        let replacement = match random.random_range(0..12) {
            0 => vec![random.random()],
            1 => {
                bytes.truncate(start);
                continue;
            }
            2 | 3 => Vec::new(),
            4 | 5 => bytes[start..end].repeat(3),
            _ => pieces.choose(random).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

#[test]
fn mutated_code() {
    let scripts =
        ["language", "functions", "tables"].map(|name| read(&project(&format!("tests/scripts/values/{name}.stat"))));
    // A mutated loop may rightly never end.
    let is_seed = |line: &&str| line.len() > 10 && !line.contains("while") && !line.starts_with('#');
    let lines: Vec<_> = scripts.iter().flat_map(|script| script.lines()).filter(is_seed).collect();
    check_all(rounds(), |seed| {
        let (folder, mut random) = (Folder::new(), Pcg64::seed_from_u64(seed));
        folder.write("checks.stat", read(&project("tests/scripts/checks.stat")));
        let mutants: Vec<_> =
            (0..1500).map(|_| mutate(lines.choose(&mut random).unwrap().as_bytes(), CODE, &mut random)).collect();
        let mut uses = String::from("use \"checks.stat\"\n");
        for (i, mutant) in mutants.iter().enumerate() {
            folder.write(&format!("{i}.stat"), mutant);
            uses += &format!("use \"{i}.stat\"\n");
        }
        folder.write("fuzz.stat", uses);
        let run = folder.run(&["report", "fuzz.stat"]);
        let refused =
            folder.path("fuzz.html").exists().then(|| folder.read("fuzz.html").matches("class=\"error\"").count());
        run.verdict(
            refused.is_some_and(|count| (500..1500).contains(&count)),
            &format!("seed {seed}: {refused:?} refused"),
        )
    });
}

#[test]
fn mutated_tables() {
    check_all(rounds(), |seed| {
        let (folder, mut random, mut attempts) = (Folder::new(), Pcg64::seed_from_u64(seed), Vec::new());
        let mut add = |name: String, contents: Vec<u8>| {
            folder.write(&name, contents);
            attempts.push(format!("summary(load(\"{name}\"))"));
        };
        for i in 0..80 {
            forms().iter().for_each(|(name, good)| add(format!("{i}_{name}"), mutate(good, DATA, &mut random)));
            // Damage to the archive fails its checksum, so the sheet is also damaged before it is packed.
            add(format!("{i}_sheet.xlsx"), workbook(&mutate(sheet_rows().as_bytes(), DATA, &mut random)));
        }
        folder.attempt_all(&format!("seed {seed}"), "", &attempts)
    });
}

#[test]
fn mutated_crosses() {
    check_all(rounds(), |seed| {
        let (folder, mut random, mut attempts) = (Folder::new(), Pcg64::seed_from_u64(seed), Vec::new());
        for (i, (files, arguments)) in cross_forms().iter().cycle().take(800).enumerate() {
            let damaged = random.random_range(0..files.len());
            for (place, (name, text)) in files.iter().enumerate() {
                let contents =
                    if place == damaged { mutate(text.as_bytes(), DATA, &mut random) } else { text.clone().into() };
                folder.write(&format!("{i}/{name}"), contents);
            }
            let arguments =
                arguments.replace("\"c.", &format!("\"{i}/c.")).replace("\"traits", &format!("\"{i}/traits"));
            attempts.push(format!("(x => [check_cross(x), scan(x, \"y\", step = 0)])(load_cross({arguments}))"));
        }
        folder.attempt_all(&format!("seed {seed}"), "", &attempts)
    });
}
