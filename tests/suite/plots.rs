//! Plots as files.

use crate::harness::Folder;

#[test]
fn a_plot_of_many_positions_stays_small() {
    let folder = Folder::new();
    let scan = "scan(draw(normal(), 20), matrix(draw(binomial(1, 0.5), 2000000), 20))";
    folder.eval(&format!("save(plot({scan}), \"p.svg\")")).passed();
    assert!(folder.read("p.svg").len() < 500_000);
}

#[test]
fn shown_plots_never_replace_each_other() {
    let folder = Folder::new();
    folder.eval("hist([1, 2, 2]); hist([3, 4])").passed();
    folder.eval("hist([5, 6])").passed();
    assert_eq!(folder.path("plots").read_dir().unwrap().count(), 3);
}

#[test]
fn a_scan_drawn_over_another_hides_none_of_it() {
    let folder = Folder::new();
    let scans = ["liver", "spleen"].map(|name| format!("plot(scan(dataset('iron'), '{name}', method = 'hk'))"));
    folder.eval(&format!("save({}, 'p.svg')", scans.join(" + "))).passed();
    let svg = folder.read("p.svg");
    let (stripe, blue, red) = ("#F0F2F5", "#0072B2", "#D55E00");
    let (lod, evidence) = svg.split_once("spleen").unwrap();
    assert!(lod.rfind(stripe).unwrap() < lod.find(blue).unwrap() && lod.contains(red) && evidence.contains(red));
}
