//! The X, GeneNetwork's files, and slips in the files of panels and founder crosses, through the binary.

use crate::harness::{Folder, check_all};

/// Forty individuals, the odd ones male. At the markers on `x`, males have no heterozygote.
fn plink_files(folder: &Folder, x: &str, has_sex: bool) {
    let chromosomes = ["1", "2", x];
    let mut bed = vec![0x6c, 0x1b, 0x01];
    let mut bim = String::new();
    for marker in 0..30 {
        let code = |i: usize| match (i * i + marker * (i / 2 + 3)) % 7 {
            0..=2 if marker < 20 || i.is_multiple_of(2) => 0b10,
            0..=4 => 0b00,
            _ => 0b11,
        };
        bed.extend((0..10).map(|byte| (0..4).map(|place| code(4 * byte + place) << (2 * place)).sum::<u8>()));
        bim += &format!("{} m{marker} 0 {} A G\n", chromosomes[marker / 10], 1000 * (marker + 1));
    }
    let sex = |i: usize| if has_sex { 2 - i % 2 } else { 0 };
    let line = |i: usize| format!("f s{i} 0 0 {} {}\n", sex(i), 9.0 * (i % 2) as f64 + (i as f64).sin());
    folder.write("p.bed", bed);
    folder.write("p.bim", bim);
    folder.write("p.fam", (0..40).map(line).collect::<String>());
}

#[test]
fn on_the_x_of_a_panel_sex_joins_the_null_however_the_x_is_spelt() {
    for x in ["X", "chrX", "23"] {
        let folder = Folder::new();
        plink_files(&folder, x, true);
        let code = "x = load_panel('p'); fn lod(c) { scan(x, 'phenotype', kinship = 'none', covariates = c).lod }
            alone = scan(x, 'phenotype', kinship = 'none').lod
            assert_near(alone[21:30], lod('sex')[21:30])
            assert_near(kinship(x), kinship(subset(x, chr = 1:2)))";
        folder.eval(code).passed();
    }
}

#[test]
fn a_chromosome_23_that_the_calls_cannot_place_is_asked_about() {
    let folder = Folder::new();
    plink_files(&folder, "23", false);
    folder.eval("load_panel('p')").refusal(&["could be the X"], "23").unwrap();
    folder.eval("assert(load_panel('p', chr23 = 'autosome').map.chr[30] == '23')").passed();
}

/// PLINK's manual codes males as 1 and females as 2.
#[test]
fn sexes_in_words_are_saved_in_the_fam() {
    let code = "x = dataset('families'); save(x, 'f.bed')
        assert(all(load_panel('f.bed').pheno.sex == ifelse(x.pheno.sex == 'male', 1, 2)))";
    Folder::new().eval(code).passed();
}

#[test]
fn a_geno_file_counts_the_fathers_allele() {
    let folder = Folder::new();
    let head = "# made up\n@name:BXD\n@type:riset\n@mat:B\n@pat:D\n@het:H\n@unk:U\n";
    folder
        .write("x.geno", format!("{head}Chr\tLocus\tcM\tMb\tL1\tL2\tL3\n1\ta\t0\t3\tB\tD\tU\n1\tb\t9\t20\tD\tD\tB\n"));
    folder.write("t.csv", "strain,mass\nL3,5\nL1,7\n");
    let code = "x = load_cross('x.geno', phenotypes = 't.csv')
        found = [x.type, x.geno[:, 1], x.map.mbp, x.pheno.mass]
        assert(json(found) == json(['risib', [0, 2, NA], [3, 20], [7, NA, 5]]))";
    folder.eval(code).passed();
}

/// Three founders on one autosome and the X. B and C cannot be told apart, and the odd individuals are males.
fn founder_files() -> [(&'static str, String); 5] {
    let markers = ["a", "b", "c", "x", "y", "z"];
    let call = |i: usize, j: usize| {
        if j >= 3 && i % 2 == 1 { ["A", "B"][i / 2 % 2] } else { ["A", "H", "B"][(i + i / 5 * j / 2) % 3] }
    };
    let row = |i: usize| format!("i{i},{}\n", (0..6).map(|j| call(i, j)).collect::<Vec<_>>().join(","));
    let covariates = |i: usize| format!("i{i},{},6,{}\n", ["f", "m"][i % 2], 9.0 * (i % 2) as f64 + (i as f64).sin());
    let places = (0..6).map(|j| format!("{},{},{}\n", markers[j], ["1", "X"][j / 3], j % 3));
    let control = "crosstype: ail3\ngeno: g.csv\nfounder_geno: f.csv\ngmap: m.csv\ncovar: c.csv\nx_chr: X\n\
        genotypes: {A: 1, H: 2, B: 3}\nsex: {covar: sex, f: female, m: male}\ncross_info: {covar: ngen}\n";
    let header = format!("id,{}\n", markers.join(","));
    [
        ("c.yaml", control.into()),
        ("g.csv", header.clone() + &(0..60).map(row).collect::<String>()),
        ("f.csv", header + "A,A,A,A,A,A,A\nB,B,B,B,B,B,B\nC,B,B,B,B,B,B\n"),
        ("m.csv", "marker,chr,pos\n".to_string() + &places.collect::<String>()),
        ("c.csv", "id,sex,ngen,y\n".to_string() + &(0..60).map(covariates).collect::<String>()),
    ]
}

#[test]
fn twin_founders_and_a_males_x_give_sound_results() {
    let folder = Folder::new();
    for (name, text) in founder_files() {
        folder.write(name, text);
    }
    let code = "x = load_cross('c.yaml'); s = scan(x, 'y', step = 0); assert(max(s.lod) < 2)
        e = qtl(x, x.pheno.y + 5 * x.geno[:, 'b'], 'b', covariates = 'sex').founders.effect
        assert(abs(e[2] - e[3]) < 1e-6 and abs(e[2] - e[1] - 10) < 1.5)
        assert_near(probabilities(x, 'y')[2, 1], 1, 1e-4)
        save(x, 'x.zip'); assert_near(scan(load_cross('x.zip'), 'y', step = 0).lod, s.lod)";
    folder.eval(code).passed();
}

#[test]
fn a_slip_in_a_founder_cross_is_refused_by_its_cause() {
    let cases = [
        ("c.yaml", "ail3", "do", "has 8 founders, but `founder_geno` has 3"),
        ("c.yaml", "ail3", "dof1", "`dof1` is not supported"),
        ("c.yaml", "founder_geno: f.csv\n", "", "needs the founders' genotypes"),
        ("c.yaml", "cross_info: {covar: ngen}\n", "", "needs `cross_info`"),
        ("c.csv", "i7,m,6", "i7,m,NA", "individual `i7` its generation"),
    ];
    check_all(cases, |(broken, good, bad, words)| {
        let folder = Folder::new();
        for (name, text) in founder_files() {
            folder.write(name, if name == broken { text.replace(good, bad) } else { text });
        }
        folder.eval("load_cross('c.yaml')").refusal(&[words], words)
    });
}
