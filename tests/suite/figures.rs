//! Figures for print: their files, sizes and options, and what they say about points that they cannot show.

use crate::harness::{Folder, check_all, eval};

fn svg(plot: &str) -> String {
    let folder = Folder::new();
    folder.eval(&format!("save({plot}, 'p.svg')")).passed();
    folder.read("p.svg")
}

fn words(svg: &str) -> Vec<&str> {
    svg.lines().filter(|line| !line.starts_with('<')).collect()
}

/// An attribute of each element of one kind.
fn numbers(svg: &str, element: &str, name: &str) -> Vec<f64> {
    let value = |line: &str| line.split_once(&format!(" {name}=\""))?.1.split('"').next()?.parse().ok();
    svg.lines().filter(|line| line.starts_with(&format!("<{element} "))).filter_map(value).collect()
}

#[test]
fn print_files_have_the_size_asked_for_and_carry_their_font() {
    let folder = Folder::new();
    let save = "for end in ['pdf', 'png', 'svg'] { save(hist(1:9), \"p.{end}\", width = '85mm', height = '2in') }";
    folder.eval(save).passed();
    assert!(folder.read("p.svg").starts_with(r#"<svg width="85mm" height="50.8mm""#));
    let pdf = String::from_utf8_lossy(&std::fs::read(folder.path("p.pdf")).unwrap()).into_owned();
    // 85 mm is 240.94 points.
    assert!(pdf.contains("/MediaBox [0 0 240.94") && pdf.contains("/FontFile2") && !pdf.contains("/Subtype /Image"));
    let file = std::io::BufReader::new(std::fs::File::open(folder.path("p.png")).unwrap());
    let png = png::Decoder::new(file).read_info().unwrap();
    assert_eq!(png.info().size(), (1004, 600));
    assert_eq!(png.info().pixel_dims.unwrap().xppu, 11_811);
}

#[test]
fn a_font_size_is_in_points() {
    let folder = Folder::new();
    folder.eval("save(hist(1:9), 'p.svg', width = '2in', height = '2in', font_size = 6)").passed();
    let svg = folder.read("p.svg");
    let units_per_point = numbers(&svg, "rect", "width")[0] / 144.0;
    let smallest = numbers(&svg, "text", "font-size").into_iter().fold(f64::MAX, f64::min);
    assert!((smallest / units_per_point - 6.0).abs() < 0.01);
}

#[test]
fn a_log_axis_spaces_powers_evenly_and_keeps_zero() {
    let svg = svg("scatter([0, 0.1, 1, 10], 1:4, log = 'x')");
    let [zero, a, b, c] = numbers(&svg, "circle", "cx")[..] else { panic!("a point is lost") };
    assert!(zero < a && ((b - a) - (c - b)).abs() <= 1.0);
}

#[test]
fn a_plot_says_what_it_cannot_show() {
    let cases = [
        ("scatter(log10([0, 1, 10]), 1:3)", "1 point at infinity"),
        ("scatter([-1, 1, 10], 1:3, log = 'x')", "1 point below zero"),
        ("scatter(1:3, 1:3, xlim = [0, 2]) + hline(1)", "1 point beyond its limits"),
        ("hline(1, xlim = [0, 1.5]) + scatter(1:3, 1:3)", "2 points beyond its limits"),
        ("scatter(1:3, 1:3, by = ['a', NA, 'b'])", "1 row with a missing value"),
        ("save(hist(1:3, title = '漢'), 'p.pdf')", "has no `漢`"),
    ];
    check_all(cases, |(code, note)| {
        let run = eval(code);
        run.verdict(run.err.contains(note), code)
    });
}

#[test]
fn overlays_repeat_no_entry_and_no_outlier() {
    let both = svg("scatter(1:4, 1:4, by = ['p', 'p', 'q', 'q']) + lines(1:4, 1:4, by = ['p', 'p', 'q', 'q'])");
    assert_eq!(words(&both).iter().filter(|word| **word == "p").count(), 1);
    let boxed = svg("boxplot([1, 2, 3, 4, 50], repeat('a', 5)) + scatter(repeat('a', 5), [1, 2, 3, 4, 50])");
    assert_eq!(boxed.matches("<circle").count(), 5);
}

#[test]
fn points_stand_over_the_bar_of_their_own_name() {
    let svg = svg("bars(['wt', 'ko'], [1, 9]) + scatter(['wt', 'ko'], [1, 9])");
    let [wt, ko] = numbers(&svg, "circle", "cx")[..] else { panic!("a point is lost") };
    assert!(wt < ko);
}

#[test]
fn replicate_lines_do_not_run_back() {
    let curves = |plot: &str| svg(plot).matches("stroke=\"#0072B2\"").count();
    assert_eq!(curves("lines([1, 2, 3, 1, 2, 3], 1:6)"), 2);
    assert_eq!(curves("lines([1, 1, 2, 2], 1:4, each = ['a', 'b', 'a', 'b'])"), 2);
    assert_eq!(curves("lines(cos(0:20), sin(0:20))"), 1);
}

#[test]
fn panels_nest_and_are_lettered_through() {
    let svg = svg("panels([hist(1:3), panels([hist(1:3), hist(1:3)], columns = 1)], widths = [2, 1])");
    let letters: Vec<&str> = svg.lines().filter(|line| line.contains("bold")).collect();
    let [x, y] = ["x", "y"].map(|name| numbers(&letters.join("\n"), "text", name));
    assert_eq!(words(&svg).iter().filter(|word| ["A", "B", "C"].contains(word)).count(), 3);
    assert!(x[1] == x[2] && y[0] == y[1] && y[2] > y[1]);
    assert!(((x[1] - x[0]) / numbers(&svg, "rect", "width")[0] - 2.0 / 3.0).abs() < 0.001);
}

#[test]
fn a_million_points_make_a_small_file_that_keeps_its_outlier() {
    let svg = svg("scatter(1:1000001, concat(-log10(draw(uniform(0, 1), 1000000)), 30))");
    assert!(svg.len() < 300_000);
    assert_eq!(numbers(&svg, "circle", "cy").iter().filter(|&&y| y < 1000.0).count(), 1);
}

#[test]
fn a_report_fills_in_its_prose_and_rounds_p_values() {
    let folder = Folder::new();
    let script =
        "x = 1.23456; s = '<b>'\n## It is {x:.2} {s}, in $a_{x}$ and {nothing}.\ntable(p = [0.058212976, 0.00012345])";
    folder.write("r.stat", script);
    folder.run(&["report", "r.stat"]).passed();
    let page = folder.read("r.html");
    assert!(page.contains("It is 1.23 &lt;b&gt;,") && page.contains("and {nothing}.") && page.contains(">0.0582<"));
}

#[test]
fn neighbouring_columns_of_one_name_are_replicates() {
    let folder = Folder::new();
    folder.write("a.csv", "dose,WT,WT,KO,KO\n1,2,3,4,5\n2,3,4,5,6\n");
    let run = folder.eval("print(json(names(load('a.csv'))))").passed();
    assert_eq!(run.out.trim(), r#"["dose","WT_1","WT_2","KO_1","KO_2"]"#);
}
