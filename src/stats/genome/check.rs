//! Signs of trouble in a cross's genotypes.

use super::{Cross, Lineage, call};
use crate::stats::distribution::Distribution;
use crate::stats::{Context, Result, describe};
use rayon::prelude::*;

/// Duplicates are sought at no more than this many markers, spread evenly.
const COMPARED_MARKERS: usize = 1024;

pub struct Report {
    /// For each marker, the share of calls missing, and the p-value against Mendel's ratios.
    pub marker_missing: Vec<f64>,
    pub segregation_p: Vec<f64>,
    /// For each individual, the share of calls missing, and the crossovers that its calls imply.
    pub individual_missing: Vec<f64>,
    pub crossovers: Vec<f64>,
    /// The individuals with far more crossovers than the rest.
    pub excess_crossovers: Vec<usize>,
    /// Pairs that are nearly the same, and the share of their calls that agree.
    pub duplicates: Vec<(usize, usize, f64)>,
}

pub fn check(cross: &Cross, context: &Context) -> Result<Report> {
    let n = cross.individuals();
    let (mut marker_missing, mut segregation_p, mut crossovers) = (Vec::new(), Vec::new(), vec![0.0; n]);
    for chromosome in &cross.chromosomes {
        context.check()?;
        let allowed: Vec<[u8; 8]> =
            cross.lineages.iter().map(|&lineage: &Lineage| cross.allowed_states(chromosome.is_x, lineage)).collect();
        let (states, mut last) = (cross.kind.states(chromosome.is_x), vec![None::<u32>; n]);
        for calls in chromosome.markers.clone().map(|marker| cross.calls_at(marker)) {
            let mut counts = [0.0; 3];
            for (i, seen) in calls
                .iter()
                .zip(&allowed)
                .map(|(&own, allowed)| allowed[own as usize])
                .enumerate()
                .filter(|(_, seen)| seen.is_power_of_two())
            {
                let state = seen.trailing_zeros();
                counts[state as usize] += 1.0;
                crossovers[i] += last[i].replace(state).map_or(0.0, |before| f64::from(before.abs_diff(state)));
            }
            let expected = cross.kind.start(chromosome.is_x).map(|chance| chance * describe::sum(&counts));
            let chi2: f64 = (0..states).map(|state| (counts[state] - expected[state]).powi(2) / expected[state]).sum();
            segregation_p.push(Distribution::chi_squared((states - 1) as f64).survival(chi2));
            marker_missing.push(calls.iter().filter(|&&own| own == call::MISSING).count() as f64 / n as f64);
        }
    }
    // Crossovers are about Poisson, and sparse typing only hides them, so the yardstick is the upper quartile.
    let usual = describe::quantile_of_sorted(&describe::sorted(&crossovers), 0.75).max(1.0);
    let excess_crossovers = (0..n)
        .filter(|&i| Distribution::Poisson { mean: usual }.survival(crossovers[i] - 1.0) < 0.01 / n as f64)
        .collect();
    let individual_missing = cross.typed_shares().iter().map(|share| 1.0 - share).collect();
    Ok(Report {
        marker_missing,
        segregation_p,
        individual_missing,
        crossovers,
        excess_crossovers,
        duplicates: duplicates(cross, context)?,
    })
}

fn duplicates(cross: &Cross, context: &Context) -> Result<Vec<(usize, usize, f64)>> {
    let markers: Vec<usize> =
        (0..cross.positions.len()).step_by(cross.positions.len().div_ceil(COMPARED_MARKERS)).collect();
    // For each 64 markers, a word of bits for each genotype.
    let pack = |i: usize| {
        let word = |markers: &[usize], genotype: u8| {
            markers.iter().fold(0u64, |bits, &marker| bits << 1 | u64::from(cross.calls_at(marker)[i] == genotype))
        };
        markers
            .chunks(64)
            .map(|markers| [call::AA, call::AB, call::BB].map(|genotype| word(markers, genotype)))
            .collect::<Vec<[u64; 3]>>()
    };
    let packed: Vec<Vec<[u64; 3]>> = (0..cross.individuals()).map(pack).collect();
    let (progress, enough) = (context.task("comparing individuals", packed.len()), (markers.len() / 2).max(40) as u32);
    let alike = |a: usize| {
        progress.tick()?;
        let agreement = |b: usize| {
            let tally = |(both, same), (x, y): (&[u64; 3], &[u64; 3])| {
                (
                    both + ((x[0] | x[1] | x[2]) & (y[0] | y[1] | y[2])).count_ones(),
                    same + (x[0] & y[0] | x[1] & y[1] | x[2] & y[2]).count_ones(),
                )
            };
            let (both, same): (u32, u32) = packed[a].iter().zip(&packed[b]).fold((0, 0), tally);
            (both >= enough && 20 * same >= 19 * both).then(|| (a, b, f64::from(same) / f64::from(both)))
        };
        Ok((a + 1..packed.len()).filter_map(agreement).take(10).collect::<Vec<_>>())
    };
    Ok((0..packed.len()).into_par_iter().map(alike).collect::<Result<Vec<_>>>()?.concat())
}
