//! From the evidence at each position to a chromosome's odds of a QTL, and where that lies.

use super::chain::SAME_PLACE;
use crate::stats::describe::{self, log_sum_exp};
use std::f64::consts::LN_10;
use std::ops::Range;

/// How far the prior reaches beyond a chromosome's outermost positions, in cM.
const OVERHANG: f64 = 5.0;
const COVERAGE: f64 = 0.95;

/// The positions of a scan.
#[derive(Clone, Debug)]
pub struct Map {
    /// Each chromosome's positions. With no map, each position is its own.
    pub chromosomes: Vec<Range<usize>>,
    /// In cM; with no map, the column's number.
    pub places: Vec<f64>,
    /// ln of each position's share of the prior for one QTL.
    pub ln_prior: Vec<f64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Rule {
    /// Select and place by this LOD, rather than by the odds.
    pub lod: Option<f64>,
    /// Give the interval within this drop of the LOD, rather than the posterior's.
    pub drop: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Peak {
    pub chromosome: usize,
    pub position: usize,
    pub lod: f64,
    pub log10_odds: f64,
    pub interval: (f64, f64),
}

fn same_place(a: &f64, b: &f64) -> bool {
    (a - b).abs() < SAME_PLACE
}

impl Map {
    /// Each position gets the stretch that is nearer to it than to its neighbours; coincident ones share theirs.
    pub fn new(chromosomes: Vec<Range<usize>>, places: Vec<f64>) -> Map {
        let mut lengths = Vec::with_capacity(places.len());
        for span in &chromosomes {
            let sites: Vec<&[f64]> = places[span.clone()].chunk_by(same_place).collect();
            for (i, site) in sites.iter().enumerate() {
                let reach =
                    |neighbour: Option<&&[f64]>| neighbour.map_or(OVERHANG, |other| (other[0] - site[0]).abs() / 2.0);
                let length = reach(sites.get(i.wrapping_sub(1))) + reach(sites.get(i + 1));
                lengths.extend(site.iter().map(|_| length / site.len() as f64));
            }
        }
        let total = describe::sum(&lengths);
        Map { chromosomes, places, ln_prior: lengths.iter().map(|length| (length / total).ln()).collect() }
    }

    pub fn unmapped(count: usize) -> Map {
        Map::new((0..count).map(|j| j..j + 1).collect(), (1..=count).map(|j| j as f64).collect())
    }

    /// ln(prior × Bayes factor) at each position.
    pub fn ln_weights(&self, log10_bf: &[f64]) -> Vec<f64> {
        log10_bf.iter().zip(&self.ln_prior).map(|(bf, prior)| bf * LN_10 + prior).collect()
    }

    /// For each chromosome, log10 of its odds of carrying a QTL.
    pub fn log10_odds(&self, ln_weights: &[f64]) -> Vec<f64> {
        let total = |span: &Range<usize>| {
            if span.len() == 1 { ln_weights[span.start] } else { log_sum_exp(&ln_weights[span.clone()]) }
        };
        self.chromosomes.iter().map(|span| total(span) / LN_10).collect()
    }

    pub fn peaks(&self, lod: &[f64], log10_bf: &[f64], rule: Rule) -> Vec<Peak> {
        let ln_weights = self.ln_weights(log10_bf);
        let mut peaks = Vec::new();
        for ((chromosome, span), log10_odds) in self.chromosomes.iter().enumerate().zip(self.log10_odds(&ln_weights)) {
            let heights = &(if rule.lod.is_some() { lod } else { log10_bf })[span.clone()];
            let top = describe::range(heights).1;
            if !rule.lod.map_or(log10_odds > 0.0, |threshold| top >= threshold) {
                continue;
            }
            let position = span.start + heights.iter().position(|height| *height >= top - 1e-9).unwrap_or(0);
            let inside: Vec<usize> = match rule.drop {
                Some(drop) => {
                    let floor = describe::range(&lod[span.clone()]).1 - drop;
                    span.clone().filter(|&j| lod[j] >= floor).collect()
                }
                None => {
                    let (mut ranked, mut held): (Vec<usize>, f64) = (span.clone().collect(), 0.0);
                    ranked.sort_by(|&a, &b| log10_bf[b].total_cmp(&log10_bf[a]));
                    let is_needed = |&j: &usize| {
                        let was_short = held < COVERAGE;
                        held += (ln_weights[j] - log10_odds * LN_10).exp();
                        was_short
                    };
                    ranked.into_iter().take_while(is_needed).collect()
                }
            };
            let (places, (low, high)) = (
                &self.places[span.clone()],
                describe::range(&describe::take(&self.places, &[&inside[..], &[position]].concat())),
            );
            let below = places.iter().rfind(|place| **place < low && !same_place(place, &low)).unwrap_or(&low);
            let above = places.iter().find(|place| **place > high && !same_place(place, &high)).unwrap_or(&high);
            peaks.push(Peak { chromosome, position, lod: lod[position], log10_odds, interval: (*below, *above) });
        }
        peaks
    }
}
