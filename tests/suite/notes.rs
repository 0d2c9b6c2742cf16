//! What results say about themselves.

use crate::harness::Folder;

#[test]
fn a_narrow_prior_is_not_said_to_hold_a_far_estimate() {
    let shown =
        |code: &str| Folder::new().eval(&format!("d = dataset('song'); {code}")).passed().out.replace('\n', " ");
    assert!(shown("evidence(qtl(d.freq, d.geno))").contains("misses the estimate"));
    assert!(shown("evidence(qtl(d.freq, d.geno), width_b = 4)").contains("must be placed on the estimate"));
    assert!(!shown("evidence(qtl(d.freq, d.geno), width_b = 200)").contains("estimate"));
}

#[test]
fn a_prediction_far_from_the_data_comes_with_a_note() {
    let notes = |temp: f64| {
        let code = format!("predict(lm(Ozone ~ Temp, drop_na(dataset('airquality'))), table(Temp = {temp}))");
        Folder::new().eval(&code).passed().err
    };
    assert_eq!(notes(110.0), "");
    assert!(notes(300.0).contains("`Temp` lie far outside the fitted range, 57 to 97"));
}

#[test]
fn a_likelihood_without_its_logarithm_is_pointed_out() {
    let notes = |density: &str| {
        Folder::new().eval(&format!("posterior(p => {density}(binomial(20, p), 6), 0, 1)")).passed().err
    };
    assert!(notes("pdf").contains("logpdf"));
    assert_eq!(notes("logpdf"), "");
}

#[test]
fn r_squared_without_an_intercept_is_not_called_explained_variation() {
    let shown = Folder::new().eval("lm(Ozone ~ 0 + Wind, dataset('airquality'))").passed().out;
    assert!(shown.contains("measured from Ozone = 0") && !shown.contains("explains"));
}
