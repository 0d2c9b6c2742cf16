//! A cross with known QTL, drawn from the same chain that scans assume.

use super::{Chromosome, Cross, Kind, Lineage, MapFunction, call};
use crate::stats::distribution::Distribution;
use crate::stats::{Context, Result, memory, require};
use rand::RngExt;

#[derive(Clone, Copy, Debug)]
pub struct Qtl {
    /// Counted from 0.
    pub chromosome: usize,
    pub at: f64,
    /// The change in the trait for each copy of the second allele.
    pub effect: f64,
    /// What a heterozygote gets on top.
    pub dominance: f64,
}

pub struct Plan {
    pub kind: Kind,
    pub individuals: usize,
    /// Each chromosome's length in cM.
    pub lengths: Vec<f64>,
    pub spacing: f64,
    pub qtl: Vec<Qtl>,
}

/// The cross, and a trait whose noise has a standard deviation of 1.
pub fn simulate(plan: &Plan, context: &Context) -> Result<(Cross, Vec<f64>)> {
    let (n, mut random) = (plan.individuals, context.random(0));
    require!(n >= 2 && !plan.lengths.is_empty(), "a cross needs at least 2 individuals and one chromosome");
    require!(
        plan.spacing > 0.0 && plan.lengths.iter().all(|length| *length >= 0.0 && length.is_finite()),
        "spacing must be above 0, and length finite and not negative"
    );
    for qtl in &plan.qtl {
        let is_placed = plan.lengths.get(qtl.chromosome).is_some_and(|length| (0.0..=*length).contains(&qtl.at));
        require!(
            is_placed && (qtl.effect + qtl.dominance).is_finite(),
            "each qtl needs a finite effect, and a place on one of the chromosomes"
        );
    }
    memory::check(n.max(64), plan.lengths.iter().map(|length| length / plan.spacing + 1.0).sum::<f64>() as usize)?;
    let mut cross = Cross {
        kind: plan.kind,
        recurrent: call::AA,
        lineages: vec![Lineage::Forward; n],
        chromosomes: Vec::new(),
        positions: Vec::new(),
        calls: Vec::new(),
    };
    let mut y: Vec<f64> = (0..n).map(|_| Distribution::STANDARD_NORMAL.draw(&mut random)).collect();
    let written = cross.state_calls(false, Lineage::Forward).map(|calls| calls[0]);
    for (index, length) in plan.lengths.iter().enumerate() {
        let markers =
            (0..=(length / plan.spacing + 1e-9) as usize).map(|i| (i as f64 * plan.spacing.min(f64::MAX), None));
        let mut sites: Vec<(f64, Option<&Qtl>)> = markers
            .chain(plan.qtl.iter().filter(|qtl| qtl.chromosome == index).map(|qtl| (qtl.at, Some(qtl))))
            .collect();
        sites.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (first, mut states, mut before) = (cross.positions.len(), vec![0; n], None);
        for (at, qtl) in sites {
            context.check()?;
            let chances = before.replace(at).map_or([plan.kind.start(false); 3], |before| {
                plan.kind.transitions(false, MapFunction::Haldane.recombination(at - before))
            });
            for state in &mut states {
                let (draw, from): (f64, _) = (random.random(), chances[*state]);
                *state = (usize::from(draw >= from[0]) + usize::from(draw >= from[0] + from[1]))
                    .min(plan.kind.states(false) - 1);
            }
            let calls = states.iter().map(|&state| written[state]);
            match qtl {
                Some(qtl) => y.iter_mut().zip(calls).for_each(|(y, own)| {
                    *y += qtl.effect * call::copies(own) + qtl.dominance * f64::from(own == call::AB)
                }),
                None => {
                    cross.calls.extend(calls);
                    cross.positions.push(at);
                }
            }
        }
        cross.chromosomes.push(Chromosome {
            name: (index + 1).to_string(),
            is_x: false,
            markers: first..cross.positions.len(),
        });
    }
    Ok((cross, y))
}
