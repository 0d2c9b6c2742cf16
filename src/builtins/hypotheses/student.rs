//! `t_test`, and how its result shows.

use super::samples::Samples;
use crate::error::{Result, bail};
use crate::lang::{Call, Derivation, Fields, Object, Value};
use crate::numeric::describe::{self, mean, sd, sem};
use crate::numeric::hypothesis::student::{self, TTest};
use crate::render::Block;
use crate::render::plot::{Figure, Layer, colour, parts};
use crate::runtime::Context;
use crate::table::number::{brief, p_is};
use crate::table::{Column, Table};

struct MeansTest {
    samples: Samples,
    test: TTest,
    is_pooled: bool,
}

pub fn run(call: &mut Call) -> Result<Value> {
    let samples = Samples::read(call)?;
    let null =
        Some(call.get::<f64>("mean")?).filter(|x| x.is_finite()).ok_or_else(|| call.mismatch("mean", "finite"))?;
    let is_pooled = call.get("equal")?;
    let [x, y] = samples.sides();
    let test = match &samples.groups[..] {
        [only] => student::one_sample(only, null)?,
        both @ [_, _] if samples.is_paired => student::paired(&both[x], &both[y], null)?,
        both @ [_, _] => student::two_samples(&both[x], &both[y], is_pooled, null)?,
        all => bail!("`{}` has {} groups, and a t test takes two; `compare` takes more", samples.factor, all.len();
            "write `compare(lm({} ~ {1}, d), \"{1}\")`, which allows for the number of pairs",
            samples.response, samples.factor),
    };
    Ok(Value::object(MeansTest { samples, test, is_pooled }))
}

/// A result's numbers as a table of one row.
pub fn one_row(figures: &[(&str, f64)]) -> Table {
    Table::of(figures.iter().map(|&(name, x)| (name, Column::from(vec![x]))))
}

impl MeansTest {
    fn figures(&self) -> [(&'static str, f64); 8] {
        let test = &self.test;
        let (lo, hi) = test.interval();
        [
            ("estimate", test.estimate),
            ("se", test.se),
            ("t", test.t()),
            ("df", test.df),
            ("p", test.p()),
            ("lo", lo),
            ("hi", hi),
            ("log10_bf", test.log10_bf()),
        ]
    }

    fn is_too_skewed(&self) -> bool {
        match &self.samples.groups[..] {
            [x, y] if self.samples.is_paired => {
                student::is_too_skewed(&[x.iter().zip(y).map(|(x, y)| x - y).collect()])
            }
            groups => student::is_too_skewed(groups),
        }
    }

    fn verdict(&self) -> String {
        if self.is_too_skewed() {
            return "The values are too skewed, for samples of these sizes, for this p to be trusted: test their \
                    logarithms, or use `rank_test`."
                .into();
        }
        format!("{}.{}", super::verdict(self.test.p(), "a difference"), super::evidence(self.test.log10_bf()))
    }

    fn kind(&self) -> &'static str {
        match self.samples.groups.len() {
            1 => "One-sample",
            _ if self.samples.is_paired => "Paired",
            _ if self.is_pooled => "Student's",
            _ => "Welch's",
        }
    }
}

impl Object for MeansTest {
    fn type_name(&self) -> &'static str {
        "test"
    }

    fn fields(&self, fields: &mut Fields) {
        self.figures().into_iter().for_each(|(name, x)| fields.add(name, || x));
        fields.add("too_skewed", || self.is_too_skewed());
    }

    fn table(&self, _: &Context) -> Result<Table> {
        Ok(one_row(&self.figures()))
    }

    fn show(&self, _: &Context) -> Result<Vec<Block>> {
        let MeansTest { samples, test, .. } = self;
        let (lo, hi) = test.interval();
        let [estimate, lo, hi, null] = [test.estimate, lo, hi, test.null].map(brief);
        let answer = format!(
            "The mean of {} is {estimate} (95% interval {lo} to {hi}); {} against {null}.",
            samples.contrast(),
            p_is(test.p())
        );
        let words = format!("t = {} on {} degrees of freedom. {}", brief(test.t()), brief(test.df), self.verdict());
        Ok(vec![
            Block::Heading(format!("{} t test: {}", self.kind(), samples.described())),
            Block::Answer(answer),
            Block::Grid(samples.grid().numbers("mean", &samples.each(mean)).numbers("sd", &samples.each(sd))),
            Block::Text(words),
        ])
    }

    fn plot(&self, _: &mut Call) -> Result<Figure> {
        let means = self.samples.each(mean);
        let bars = parts::error_bars(&describe::counting(means.len()), &means, &self.samples.each(sem));
        let panel = self.samples.panel(&means, "mean").with(bars.coloured(colour::BLACK).labelled("± SEM"));
        let null = (means.len() == 1).then(|| Layer::hline(self.test.null));
        Ok(panel.with_all(null).titled(format!("{} t test, {}", self.kind(), p_is(self.test.p()))).into())
    }

    fn derivation(&self, _: &mut Call) -> Result<Derivation> {
        let groups = &self.samples.groups;
        let [x, y] = self.samples.sides().map(|side| groups[side.min(groups.len() - 1)].clone());
        Ok(Derivation::new("t_test")
            .with("_names", self.samples.side_names())
            .with("x", x)
            .with("y", y)
            .with("kind", self.kind())
            .with("mu_0", self.test.null))
    }
}
