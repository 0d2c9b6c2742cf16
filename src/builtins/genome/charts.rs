//! Plots along the genome.

use super::permute::thresholds;
use super::scan::Scan;
use super::subject::Subject;
use crate::data::Matrix;
use crate::data::number::decimals;
use crate::error::{Result, bail};
use crate::interp::Call;
use crate::plot::{Colour, Figure, Layer, Mark, Panel, axis, colour, parts};
use crate::stats::evidence::probability;
use crate::stats::genome::peaks::{Map, Peak};
use std::ops::Range;

/// More traits than this make a heat map.
const MOST_LINES: usize = 6;
/// With no more chromosomes than this, the axis is in cM.
const CLOSE_UP: usize = 4;

/// The chosen chromosomes, laid end to end.
pub struct Genome {
    /// Each position's place on the axis; NaN if it is not shown.
    pub x: Vec<f64>,
    /// Each shown chromosome's name and positions. With no map, there is one, without a name.
    shown: Vec<(String, Range<usize>)>,
    places: Vec<f64>,
    gap: f64,
}

impl Genome {
    pub fn new(subject: &Subject, map: &Map, call: &Call) -> Result<Genome> {
        let Some(cross) = subject.cross() else {
            if call.has("chr") {
                bail!("a plain genotype matrix has no chromosomes"; "show some of its columns with `xlim`");
            }
            return Ok(Genome {
                x: map.places.clone(),
                shown: vec![(String::new(), 0..map.places.len())],
                places: map.places.clone(),
                gap: 1.0,
            });
        };
        let chosen = super::cross::chosen_chromosomes(call, cross)?;
        let shown: Vec<(String, Range<usize>)> =
            chosen.iter().map(|&i| (cross.genotypes.chromosomes[i].name.clone(), map.chromosomes[i].clone())).collect();
        if shown.is_empty() {
            bail!("`chr` names no chromosome");
        }
        let length: f64 = shown.iter().map(|(_, span)| map.places[span.end - 1] - map.places[span.start]).sum();
        let (gap, mut x) = ((0.2 * length / shown.len() as f64).max(1.0), vec![f64::NAN; map.places.len()]);
        let mut start = map.places[shown[0].1.start];
        for (_, span) in &shown {
            span.clone().for_each(|j| x[j] = start + map.places[j] - map.places[span.start]);
            start = x[span.end - 1] + gap;
        }
        Ok(Genome { x, shown, places: map.places.clone(), gap })
    }

    fn centimorgans(&self, span: &Range<usize>, most: usize) -> Vec<(f64, String)> {
        let (low, high) = (self.places[span.start], self.places[span.end - 1]);
        let ticks = if high - low > 1.0 {
            axis::Range { low, high }.round_ticks(most + 1)
        } else {
            vec![(low, decimals(low, 0))]
        };
        ticks.into_iter().map(|(at, label)| (self.x[span.start] + at - low, label)).collect()
    }

    pub fn panel(&self, ylabel: &str) -> Panel {
        let ends = |(_, span): &(String, Range<usize>)| {
            (self.x[span.start] - self.gap / 2.0, self.x[span.end - 1] + self.gap / 2.0)
        };
        let mut panel = Panel { is_wide: true, ..Panel::new("chromosome", ylabel) };
        match &self.shown[..] {
            [(name, _)] if name.is_empty() => panel.x.label = "marker".into(),
            [(name, _)] => panel.x.label = format!("position on chromosome {name} (cM)"),
            all => {
                panel.x.ticks =
                    Some(all.iter().map(|own| (ends(own).0.midpoint(ends(own).1), own.0.clone())).collect());
                if all.len() <= CLOSE_UP {
                    panel.x.label = format!(
                        "position (cM) on chromosomes {}",
                        all.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
                    );
                    panel.x.ticks =
                        Some(all.iter().flat_map(|(_, span)| self.centimorgans(span, 12 / all.len())).collect());
                }
                panel.x.limits = Some((ends(&all[0]).0, ends(&all[all.len() - 1]).1));
                panel.layers.push(
                    Layer::from(Mark::Stripes(all.iter().skip(1).step_by(2).map(ends).collect()))
                        .coloured(colour::WHITE),
                );
            }
        }
        panel
    }

    /// Where few chromosomes are shown, there is room for their markers, and for each peak's interval.
    fn close_up(&self, scan: &Scan, peaks: &[(usize, Peak)]) -> Vec<Layer> {
        let Subject::Cross(_, mapped) = &scan.setup.subject else { return Vec::new() };
        if self.shown.len() > CLOSE_UP {
            return Vec::new();
        }
        let is_shown = |j: usize| !self.x[j].is_nan();
        let top = scan
            .lod
            .columns()
            .iter()
            .flat_map(|lod| (0..lod.len()).filter(|&j| is_shown(j)).map(|j| lod[j]))
            .fold(1.0, f64::max);
        let markers = mapped
            .positions
            .iter()
            .flatten()
            .enumerate()
            .filter(|(j, position)| position.marker.is_some() && is_shown(*j));
        let rug = Mark::Segments(markers.map(|(j, _)| [self.x[j], -0.03 * top, self.x[j], 0.0]).collect());
        let interval = |(t, peak): &(usize, Peak)| {
            let (shift, height) = (self.x[peak.position] - scan.setup.map.places[peak.position], peak.lod + 0.05 * top);
            Layer::from(Mark::Segments(vec![[peak.interval.0 + shift, height, peak.interval.1 + shift, height]]))
                .coloured(if scan.lod.cols == 1 { colour::BLACK } else { Colour::nth(*t) })
        };
        let mut layers: Vec<Layer> = peaks.iter().filter(|(_, peak)| is_shown(peak.position)).map(interval).collect();
        if let (Some(first), 1) = (layers.first_mut(), scan.lod.cols) {
            first.label = Some("95% interval".into());
        }
        layers.push(Layer::from(rug).coloured(colour::BLACK));
        layers
    }

    /// A line that breaks between chromosomes; points where there are few markers and no map, or a chromosome has one position.
    fn trace(&self, values: &[f64], colour: Colour) -> [Layer; 2] {
        let joined = |source: &[f64]| {
            self.shown
                .iter()
                .flat_map(|(_, span)| source[span.clone()].iter().copied().chain([f64::NAN]))
                .collect::<Vec<f64>>()
        };
        let is_dotted =
            |(name, span): &&(String, Range<usize>)| span.len() == 1 || (name.is_empty() && span.len() <= 300);
        let (x, y): (Vec<f64>, Vec<f64>) = self
            .shown
            .iter()
            .filter(is_dotted)
            .flat_map(|(_, span)| span.clone().map(|j| (self.x[j], values[j])))
            .unzip();
        [Layer::line(joined(&self.x), joined(values)).coloured(colour), Layer::points(x, y).coloured(colour)]
    }
}

pub fn scan(scan: &Scan, call: &mut Call) -> Result<Figure> {
    let (setup, traits) = (&scan.setup, scan.lod.cols);
    let genome = Genome::new(&setup.subject, &setup.map, call)?;
    let (kinds, usual): (&[&str], _) = if traits > MOST_LINES {
        (&["heatmap", "lod", "evidence", "posterior"], 1)
    } else {
        (&["lod", "evidence", "posterior", "heatmap"], 2)
    };
    crate::builtins::plots::chosen_panels(call, kinds, usual, |kind, call| {
        if kind == "heatmap" {
            return Ok(vec![heatmap(scan, &genome)]);
        }
        if traits > 50 {
            bail!("{traits} traits are too many to draw as lines"; "use kind = \"heatmap\", or scan the ones that you want to see");
        }
        let mut panel = genome.panel(match kind {
            "lod" => "LOD",
            "evidence" => "log₁₀ Bayes factor",
            _ => "posterior of one QTL",
        });
        for t in 0..traits {
            let values = match kind {
                "lod" => scan.lod.column(t).to_vec(),
                "evidence" => scan.log10_bf_of(t),
                _ => scan.posterior().column(t).to_vec(),
            };
            let [line, points] = genome.trace(&values, Colour::nth(t));
            panel = panel.with(Layer { label: (traits > 1).then(|| setup.names[t].to_string()), ..line }).with(points);
        }
        let peaks = scan.peaks();
        Ok(vec![match kind {
            "lod" => {
                let tops = peaks
                    .iter()
                    .map(|(t, peak)| {
                        Layer::points(vec![genome.x[peak.position]], vec![peak.lod]).coloured(Colour::nth(*t))
                    })
                    .take(200);
                let limits = thresholds(call, "threshold", &setup.names)?;
                let rules = limits.iter().take(MOST_LINES).enumerate().map(|(t, &at)| {
                    Layer::hline(at).coloured(if limits.len() > 1 { Colour::nth(t) } else { colour::GREY })
                });
                let title = if traits == 1 { &setup.names[0] } else { "" };
                panel.titled(title).with_all(tops).with_all(rules).with_all(genome.close_up(scan, &peaks))
            }
            "evidence" => {
                let note = |(t, peak): &(usize, crate::stats::genome::peaks::Peak)| {
                    let chance = probability(peak.log10_odds);
                    (
                        genome.x[peak.position],
                        scan.log10_bf_of(*t)[peak.position],
                        if chance > 0.995 { ">99%".into() } else { format!("{}%", decimals(100.0 * chance, 0)) },
                    )
                };
                panel
                    .titled(if peaks.is_empty() { "" } else { "The evidence, and each peak's probability of a QTL" })
                    .with(Layer::hline(0.0))
                    .with(Layer::notes(peaks.iter().take(60).map(note)))
            }
            _ => panel,
        }])
    })
}

/// Traits down and positions across. Each cell holds the greatest LOD of those that it covers.
fn heatmap(scan: &Scan, genome: &Genome) -> Panel {
    let positions: Vec<usize> = genome.shown.iter().flat_map(|(_, span)| span.clone()).collect();
    let (wide, traits) = (positions.len().div_ceil(600), scan.lod.cols);
    let greatest = |cell: &[usize], t: usize| cell.iter().map(|&j| scan.lod.column(t)[j]).fold(f64::NAN, f64::max);
    let by_trait: Vec<f64> =
        (0..traits).flat_map(|t| positions.chunks(wide).map(move |cell| greatest(cell, t))).collect();
    let mut panel = parts::heatmap(
        &Matrix::new(by_trait, positions.len().div_ceil(wide), traits)
            .named(None, scan.lod.colnames.clone())
            .transpose(),
    )
    .titled("LOD");
    let (mut start, mut ticks) = (0.0, Vec::new());
    for (name, span) in &genome.shown {
        let width = span.len() as f64 / wide as f64;
        panel.layers.extend((start > 0.0).then(|| Layer::vline(start + 0.5)));
        ticks.push((0.5 + start + width / 2.0, name.clone()));
        start += width;
    }
    (panel.x.ticks, panel.is_wide) = (Some(ticks), true);
    (panel.x.label, panel.y.label) =
        (if genome.shown[0].0.is_empty() { "marker" } else { "chromosome" }.into(), "trait".into());
    panel
}
