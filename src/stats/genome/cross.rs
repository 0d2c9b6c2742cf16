//! A cross's genotypes, and what each call says about the hidden state at its marker.

use std::ops::Range;

/// A call is the set of genotypes that it allows, one bit each.
pub mod call {
    pub const AA: u8 = 1;
    pub const AB: u8 = 2;
    pub const BB: u8 = 4;
    pub const NOT_AA: u8 = AB | BB;
    pub const NOT_BB: u8 = AA | AB;
    pub const MISSING: u8 = AA | AB | BB;

    /// Copies of the second allele; NaN unless the call is complete.
    pub fn copies(call: u8) -> f64 {
        if call.is_power_of_two() { f64::from(call.trailing_zeros()) } else { f64::NAN }
    }
}
use call::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Backcross,
    F2,
    /// Recombinant inbred lines, by selfing.
    RiSelf,
    /// Recombinant inbred lines, by mating siblings.
    RiSib,
    DoubledHaploid,
}

/// What decides an individual's X chromosome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lineage {
    /// A female, or an inbred line, of the direction A×B.
    Forward,
    Reverse,
    Male,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MapFunction {
    Haldane,
    Kosambi,
}

#[derive(Clone, Debug)]
pub struct Chromosome {
    pub name: String,
    pub is_x: bool,
    pub markers: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Cross {
    pub kind: Kind,
    /// A backcross's homozygote: `AA` or `BB`.
    pub recurrent: u8,
    /// One for each individual.
    pub lineages: Vec<Lineage>,
    pub chromosomes: Vec<Chromosome>,
    /// Each marker's place in cM, rising within its chromosome.
    pub positions: Vec<f64>,
    /// All individuals at the first marker, then all at the next.
    pub calls: Vec<u8>,
}

impl MapFunction {
    /// The chance of an odd number of crossovers within a distance in cM.
    pub fn recombination(self, distance: f64) -> f64 {
        match self {
            MapFunction::Haldane => -0.5 * (-distance / 50.0).exp_m1(),
            MapFunction::Kosambi => 0.5 * (distance / 50.0).tanh(),
        }
    }
}

impl Kind {
    pub const NAMED: [(&str, Kind); 5] = [
        ("backcross", Kind::Backcross),
        ("f2", Kind::F2),
        ("riself", Kind::RiSelf),
        ("risib", Kind::RiSib),
        ("dh", Kind::DoubledHaploid),
    ];

    pub fn name(self) -> &'static str {
        Kind::NAMED.iter().find(|(_, kind)| *kind == self).map_or("", |(name, _)| name)
    }

    pub fn is_inbred(self) -> bool {
        !matches!(self, Kind::Backcross | Kind::F2)
    }

    /// How many genotypes an individual can have at one place.
    pub fn states(self, is_x: bool) -> usize {
        if self == Kind::F2 && !is_x { 3 } else { 2 }
    }

    /// Each state's chance at any one place.
    pub fn start(self, is_x: bool) -> [f64; 3] {
        match (self, is_x) {
            (Kind::F2, false) => [0.25, 0.5, 0.25],
            (Kind::RiSib, true) => [2.0 / 3.0, 1.0 / 3.0, 0.0],
            _ => [0.5, 0.5, 0.0],
        }
    }

    /// The chance of going from each state to each, over a stretch with recombination fraction `r`.
    pub fn transitions(self, is_x: bool, r: f64) -> [[f64; 3]; 3] {
        let (s, two_way) = (1.0 - r, |out: f64, back: f64| [[1.0 - out, out, 0.0], [back, 1.0 - back, 0.0], [0.0; 3]]);
        let switching = |chance: f64| two_way(chance, chance);
        match (self, is_x) {
            (Kind::F2, false) => {
                [[s * s, 2.0 * r * s, r * r], [r * s, s * s + r * r, r * s], [r * r, 2.0 * r * s, s * s]]
            }
            (Kind::RiSelf, _) => switching(2.0 * r / (1.0 + 2.0 * r)),
            (Kind::RiSib, false) => switching(4.0 * r / (1.0 + 6.0 * r)),
            (Kind::RiSib, true) => two_way(2.0 * r / (1.0 + 4.0 * r), 4.0 * r / (1.0 + 4.0 * r)),
            _ => switching(r),
        }
    }
}

impl Cross {
    pub fn individuals(&self) -> usize {
        self.lineages.len()
    }

    pub fn calls_at(&self, marker: usize) -> &[u8] {
        &self.calls[marker * self.individuals()..(marker + 1) * self.individuals()]
    }

    /// For each state, the complete calls that stand for it. The first is how the state is written.
    pub fn state_calls(&self, is_x: bool, lineage: Lineage) -> [[u8; 2]; 3] {
        let (only, other) = (|call: u8| [call, 0], (AA | BB) ^ self.recurrent);
        match (self.kind, is_x, lineage) {
            (Kind::F2, false, _) => [AA, AB, BB].map(only),
            (Kind::F2, true, Lineage::Forward) => [AA, AB, 0].map(only),
            (Kind::F2, true, Lineage::Reverse) => [BB, AB, 0].map(only),
            // Backcross males are found written both as homozygotes and as heterozygotes.
            (Kind::Backcross, true, Lineage::Male) => [only(self.recurrent), [other, AB], [0; 2]],
            (Kind::Backcross, true, Lineage::Reverse) => [[self.recurrent, other], only(AB), [0; 2]],
            (Kind::Backcross, ..) => [self.recurrent, AB, 0].map(only),
            (Kind::RiSib, true, Lineage::Reverse) => [BB, AA, 0].map(only),
            _ => [AA, BB, 0].map(only),
        }
    }

    /// For each call, the states that it allows, one bit each; 0 if the cross cannot give that call.
    pub fn allowed_states(&self, is_x: bool, lineage: Lineage) -> [u8; 8] {
        let states = self.state_calls(is_x, lineage);
        std::array::from_fn(|call| {
            (0..3)
                .filter(|&state| (states[state][0] | states[state][1]) & call as u8 != 0)
                .map(|state| 1 << state)
                .sum()
        })
    }

    /// Makes the calls that the cross cannot give missing, and counts them.
    pub fn drop_impossible_calls(&mut self) -> usize {
        let (count, mut dropped) = (self.individuals(), 0);
        for chromosome in &self.chromosomes {
            let allowed: Vec<[u8; 8]> =
                self.lineages.iter().map(|&lineage| self.allowed_states(chromosome.is_x, lineage)).collect();
            let calls = &mut self.calls[chromosome.markers.start * count..chromosome.markers.end * count];
            for (call, _) in
                calls.iter_mut().zip(allowed.iter().cycle()).filter(|(call, allowed)| allowed[**call as usize] == 0)
            {
                (*call, dropped) = (MISSING, dropped + 1);
            }
        }
        dropped
    }

    /// The lineages among `rows` that get means of their own on the X. Inbred lines are all one group.
    pub fn x_groups(&self, rows: &[usize]) -> Vec<Lineage> {
        let present: std::collections::BTreeSet<Lineage> = rows.iter().map(|&row| self.lineages[row]).collect();
        present.into_iter().take(if self.kind.is_inbred() { 1 } else { 3 }).collect()
    }

    /// The share of each individual's markers that have a call.
    pub fn typed_shares(&self) -> Vec<f64> {
        let mut typed = vec![0u32; self.individuals()];
        (0..self.positions.len()).for_each(|marker| {
            typed.iter_mut().zip(self.calls_at(marker)).for_each(|(count, &call)| *count += u32::from(call != MISSING))
        });
        typed.iter().map(|&count| f64::from(count) / self.positions.len() as f64).collect()
    }

    /// Only these individuals, and these markers, which must be in rising order.
    pub fn subset(&self, rows: &[usize], markers: &[usize]) -> Cross {
        let narrowed = |chromosome: &Chromosome| {
            let [start, end] = [chromosome.markers.start, chromosome.markers.end]
                .map(|edge| markers.partition_point(|&marker| marker < edge));
            (start < end).then(|| Chromosome { markers: start..end, ..chromosome.clone() })
        };
        Cross {
            lineages: crate::stats::describe::take(&self.lineages, rows),
            chromosomes: self.chromosomes.iter().filter_map(narrowed).collect(),
            positions: crate::stats::describe::take(&self.positions, markers),
            calls: markers.iter().flat_map(|&marker| rows.iter().map(move |&row| self.calls_at(marker)[row])).collect(),
            ..*self
        }
    }
}
