//! The groups within which a trait can be shuffled.

use super::Cross;
use crate::stats::describe;
use crate::stats::linalg::kernels;

/// A label for each individual, such that shuffling within labels keeps the design: the X's groups and,
/// if who was genotyped depended on the trait, the well and the poorly typed. Also says if it did.
pub fn natural_strata(cross: &Cross, y: &[f64]) -> (Vec<usize>, bool) {
    let rows: Vec<usize> = (0..y.len()).filter(|&row| !y[row].is_nan()).collect();
    let (shares, values) = (cross.typed_shares(), describe::take(y, &rows));
    let (sorted, count) = (describe::sorted(&describe::take(&shares, &rows)), rows.len() as f64);
    // The cut that best separates the shares into two groups.
    let (total, mut below) = (describe::sum(&sorted), 0.0);
    let separation = |i: usize| {
        below += sorted[i - 1];
        if sorted[i] > sorted[i - 1] {
            (below - total * i as f64 / count).powi(2) / (i as f64 * (count - i as f64))
        } else {
            f64::NAN
        }
    };
    let cut = describe::argmax((1..sorted.len()).map(separation)).map_or(0.0, |i| sorted[i + 1]);
    let is_well_typed: Vec<f64> = rows.iter().map(|&row| f64::from(shares[row] >= cut)).collect();
    let order = describe::sorted(&values);
    let ranks: Vec<f64> = values
        .iter()
        .map(|y| (order.partition_point(|x| x < y) + order.partition_point(|x| x <= y)) as f64 / count - 1.0)
        .collect();
    let z = |score: &[f64]| {
        let (a, b) = (describe::centred(score), describe::centred(&is_well_typed));
        count.sqrt() * kernels::dot(&a, &b).abs() / (kernels::norm(&a) * kernels::norm(&b))
    };
    let is_selective = z(&ranks) > 3.0 || z(&ranks.iter().map(|rank| rank.abs()).collect::<Vec<f64>>()) > 3.0;
    let has_x_groups = cross.chromosomes.iter().any(|chromosome| chromosome.is_x) && !cross.kind.is_inbred();
    let label = |row: usize| {
        2 * usize::from(has_x_groups) * cross.lineages[row] as usize + usize::from(is_selective && shares[row] >= cut)
    };
    ((0..y.len()).map(label).collect(), is_selective)
}
