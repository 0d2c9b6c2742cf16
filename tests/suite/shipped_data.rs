//! The simulated data sets come from the scripts beside them.

use crate::harness::{Folder, project, read};

fn run(script: &str) -> Folder {
    let folder = Folder::new();
    folder.eval(&read(&project(&format!("stdlib/data/{script}")))).passed();
    folder
}

#[test]
fn the_generators_write_the_files_that_are_shipped() {
    let generators =
        [("simulate.stat", &["song_strains.csv", "spectra.csv"][..]), ("simulate_genomes.stat", &["families.csv"])];
    for (script, files) in generators {
        let folder = run(script);
        for file in files {
            let cells = |path: &str| folder.eval(&format!("print(json(load('{path}')))")).passed().out;
            folder.write("shipped.csv", read(&project(&format!("stdlib/data/{file}"))));
            assert!(cells(file) == cells("shipped.csv"), "{file}");
        }
    }
}

/// The mean, the effects and the noise are those in `simulate_song.R`.
#[test]
fn the_song_data_hold_the_planted_effects() {
    let code = "loci = dataset('song_loci'); song = dataset('song')
        assert(all(song.freq == loci.freq and song.geno == loci.locus3))
        m = lm(freq ~ . - fly, loci)
        assert(all(abs(m.coef - [185, 0, 0, -5, 0, 0, 0, -1.8, 0, 0, 0]) < 4 * m.se) and abs(m.sigma - 4) < 0.5)";
    Folder::new().eval(code).passed();
}
