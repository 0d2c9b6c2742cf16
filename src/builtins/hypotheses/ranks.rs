//! `rank_test`, and how its result shows.

use super::samples::Samples;
use super::student::one_row;
use crate::error::Result;
use crate::lang::{Call, Derivation, Fields, Object, Value};
use crate::numeric::describe;
use crate::numeric::hypothesis::ranks::{self, RankTest};
use crate::render::Block;
use crate::render::plot::Figure;
use crate::runtime::Context;
use crate::table::Table;
use crate::table::number::{brief, p_is};

struct Ranked {
    samples: Samples,
    test: RankTest,
    kind: &'static str,
}

pub fn run(call: &mut Call) -> Result<Value> {
    let samples = Samples::read(call)?;
    let count = samples.count();
    let work = move || {
        let [x, y] = samples.sides();
        let (kind, test) = match &samples.groups[..] {
            [only] => ("Signed-rank", ranks::signed_ranks(only, &vec![0.0; only.len()])),
            both @ [_, _] if samples.is_paired => ("Signed-rank", ranks::signed_ranks(&both[x], &both[y])),
            both @ [_, _] => ("Mann–Whitney", ranks::mann_whitney(&both[x], &both[y])),
            all => ("Kruskal–Wallis", ranks::kruskal_wallis(&Vec::from_iter(all.iter().map(Vec::as_slice)))),
        };
        test.map(|test| Ranked { samples, test, kind })
    };
    Ok(Value::object(call.interp.context.in_bulk(count, work)??))
}

fn median(x: &[f64]) -> f64 {
    describe::quantiles(x, &[0.5])[0]
}

impl Ranked {
    fn has_many_groups(&self) -> bool {
        self.samples.groups.len() > 2
    }

    fn figures(&self) -> [(&'static str, f64); 3] {
        let df = (self.samples.groups.len() - 1) as f64;
        let first = if self.has_many_groups() { ("df", df) } else { ("estimate", self.test.estimate) };
        [first, ("statistic", self.test.statistic), ("p", self.test.p)]
    }
}

impl Object for Ranked {
    fn type_name(&self) -> &'static str {
        "test"
    }

    fn fields(&self, fields: &mut Fields) {
        self.figures().into_iter().for_each(|(name, x)| fields.add(name, || x));
        fields.add("exact", || self.test.is_exact);
    }

    fn table(&self, _: &Context) -> Result<Table> {
        Ok(one_row(&self.figures()))
    }

    fn show(&self, _: &Context) -> Result<Vec<Block>> {
        let Ranked { samples, test, kind } = self;
        let answer = if self.has_many_groups() {
            format!("For a difference among the {} groups, {}.", samples.groups.len(), p_is(test.p))
        } else {
            format!("The typical value of {} is {}; {}.", samples.contrast(), brief(test.estimate), p_is(test.p))
        };
        let source = if test.is_exact { "exact, ties included" } else { "a large-sample approximation" };
        let verdict = super::verdict(test.p, "a difference");
        Ok(vec![
            Block::Heading(format!("{kind} test: {}", samples.described())),
            Block::Answer(answer),
            Block::Grid(samples.grid().numbers("median", &samples.each(median)).at_most(20)),
            Block::Text(format!("The statistic is {}, and p is {source}. {verdict}.", brief(test.statistic))),
        ])
    }

    fn plot(&self, _: &mut Call) -> Result<Figure> {
        let panel = self.samples.panel(&self.samples.each(median), "median");
        Ok(panel.titled(format!("{} test, {}", self.kind, p_is(self.test.p))).into())
    }

    fn derivation(&self, _: &mut Call) -> Result<Derivation> {
        let mut sizes = self.samples.each(|group| group.len() as f64);
        if let [_, _] = sizes[..] {
            sizes = self.samples.sides().map(|side| sizes[side]).into();
        }
        Ok(Derivation::new("rank_test")
            .with("_names", self.samples.side_names())
            .with("r", self.test.ranks.clone())
            .with("n", sizes)
            .with("kind", self.kind))
    }
}
