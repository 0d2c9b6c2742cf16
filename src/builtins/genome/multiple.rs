//! `find_loci`.

use super::subject::{self, Subject};
use super::{charts, joint};
use crate::builtins::models::qtl::{self, QtlView};
use crate::builtins::models::{Model, summary};
use crate::builtins::random::fresh_context;
use crate::data::number::{brief, significant};
use crate::data::{Column, Names, Table, Text};
use crate::error::{Result, bail, counted, listed};
use crate::interp::{Builtin, Call, Derivation, Fields, Object, Value, declare};
use crate::model::linear::Linear;
use crate::output::{Block, Grid};
use crate::plot::{Figure, Layer, Mark, Panel, parts};
use crate::stats::genome::multiple::{self, Candidates, Data, MOST_ENUMERATED, Posterior};
use crate::stats::{Context, describe};

pub const BUILTINS: &[Builtin] = &[declare(
    "find_loci(x, trait, expected = 1, covariates?, method?)",
    "The posterior over sets of loci: `find_loci(trait, G)` or `find_loci(cross, trait)`. Exact up to 20 candidates, and a seeded search beyond; `method` forces \"exact\" or \"search\". Fields: inclusion, count (for 0, 1, 2, ... loci), best (a qtl model), sets.",
    "stepwiseqtl susie mqmscan finemap",
    "d = dataset(\"song_loci\")\nfind_loci(d.freq, drop(d, [\"fly\", \"freq\"]))",
    find_loci,
)];

struct Found {
    subject: Subject,
    names: Names,
    posterior: Posterior,
    expected: f64,
    best: Model,
}

fn find_loci(call: &mut Call) -> Result<Value> {
    let (subject, traits) = Subject::with_traits(call, 0.0)?;
    let ((name, _), names, context) =
        (joint::single(&traits, "find_loci")?, subject.position_names(), fresh_context(call));
    crate::stats::memory::check_room(traits.rows(), 12)?;
    let held = subject::covariates(call, subject.cross(), traits.rows())?;
    let (covariates, mut y) = (subject::numeric_columns(&held)?, traits.columns()[0].to_vec());
    let covariates: Vec<&[f64]> = covariates.iter().map(Vec::as_slice).collect();
    if let (Subject::Plain(genotypes), true) = (&subject, subject.has_gaps()) {
        let before = describe::present(&y).len();
        genotypes
            .columns()
            .iter()
            .for_each(|column| y.iter_mut().zip(*column).filter(|(_, x)| x.is_nan()).for_each(|(y, _)| *y = f64::NAN));
        let lost = before - describe::present(&y).len();
        if 2 * lost > before {
            bail!("{lost} of the {before} individuals miss some genotype, and a set of loci needs them all"; "load the data as a cross, which fills genotypes in from their neighbours");
        }
        call.interp
            .context
            .note(format!("`find_loci` left out {} with a missing genotype", counted(lost, "individual")));
    }
    let rows = crate::stats::genome::scan::usable_rows(&[&y], &covariates);
    let data = subject.with_loci(|loci| Data::new(loci, &y, &covariates, &rows, &context))?;
    let is_exact = if call.has("method") {
        call.choice("method", &[("exact", true), ("search", false)])?
    } else {
        names.len() <= MOST_ENUMERATED
    };
    let expected = call.get("expected")?;
    let posterior = multiple::posterior(&Candidates::new(&data, expected)?, is_exact, &context)?;

    let chosen = names.take(&posterior.best);
    let specification = match &subject {
        Subject::Cross(cross, mapped) => {
            joint::Loci::new(cross, &chosen, mapped.model, &context)?.specification((name, y.into()), held)?
        }
        Subject::Plain(genotypes) => {
            let columns = describe::take(&genotypes.columns(), &posterior.best).into_iter().map(Value::from);
            qtl::specification((name, y.into()), held, chosen.iter().cloned().zip(columns).collect(), Vec::new())?
        }
    };
    let recipe = Linear(specification.terms.clone());
    Ok(Value::object(Found {
        best: Model::fit(call, specification, recipe, &QtlView)?,
        subject,
        names,
        posterior,
        expected,
    }))
}

impl Found {
    fn stand_ins(&self, set: &[(usize, f64)]) -> Vec<Text> {
        set.iter().map(|(candidate, _)| self.names[*candidate].clone()).collect()
    }
}

impl Object for Found {
    fn type_name(&self) -> &'static str {
        "search for loci"
    }

    fn fields(&self, fields: &mut Fields) {
        let Posterior { inclusion, count, best, sets, .. } = &self.posterior;
        fields.add("inclusion", || Value::named(inclusion.clone(), self.names.clone()));
        fields.add("count", || {
            Value::named(count.clone(), (0..count.len()).map(|loci| loci.to_string()).collect::<Names>())
        });
        fields.add("best", || Value::object(self.best.clone()));
        fields.add("loci", || Value::from(&self.names.take(best)));
        fields.add("sets", || {
            Value::list(sets.iter().map(|set| {
                Value::named(
                    Column::numbers_from(set.iter().map(|(j, _)| (j + 1) as f64)),
                    Names::from_iter(self.stand_ins(set)),
                )
            }))
        });
    }

    fn show(&self, _: &Context) -> Result<Vec<Block>> {
        let (Posterior { inclusion, count, best, sets, search }, response) =
            (&self.posterior, &self.best.frame.response.name);
        let likeliest = describe::argmax(count.iter().copied()).unwrap_or(0);
        let mut blocks = vec![
            Block::Heading(format!(
                "Loci for {response}, among {} ({})",
                counted(self.names.len(), "candidate"),
                summary::rows_used(&self.best.frame)
            )),
            Block::Answer(format!(
                "The likeliest number of loci is {likeliest} (probability {}). The likeliest set is {}.",
                significant(count[likeliest], 2),
                if best.is_empty() { "the empty one".into() } else { listed(&self.names.take(best), 12) }
            )),
        ];
        let grid = Grid::default()
            .left("locus", self.names.take(best).iter())
            .right("inclusion", best.iter().map(|&j| significant(inclusion[j], 3)));
        blocks
            .extend((!best.is_empty()).then(|| {
                Block::Grid(grid.left("its 95% set", sets.iter().map(|set| listed(&self.stand_ins(set), 5))))
            }));
        let method = search.map_or("Every set was weighed.".into(), |(steps, error)| {
            format!(
                "The search took {steps} steps; its probabilities are good to about ±{}.",
                significant(error.max(0.001), 1)
            )
        });
        blocks.push(Block::Text(format!(
            "Inclusion is a candidate's probability of being a locus; given that one is there, its set holds 95% of the doubt about which candidate it is. The prior expects {} of the candidates to be loci. {method}",
            brief(self.expected)
        )));
        Ok(blocks)
    }

    fn plot(&self, call: &mut Call) -> Result<Figure> {
        let (map, Posterior { inclusion, count, best, .. }) = (self.subject.map(), &self.posterior);
        crate::builtins::plots::chosen_panels(call, &["inclusion", "count"], 1, |kind, call| {
            if kind == "count" {
                let shown =
                    count.iter().rposition(|chance| *chance > 0.001).map_or(1, |last| (last + 2).min(count.len()));
                return Ok(vec![
                    Panel::new("number of loci", "probability")
                        .over_groups(&(0..shown).collect::<Vec<_>>())
                        .with(parts::bars(&count[..shown])),
                ]);
            }
            let axis = charts::Genome::new(&self.subject, &map, call)?;
            let spikes = axis
                .x
                .iter()
                .zip(inclusion)
                .filter(|(_, chance)| **chance > 0.001)
                .map(|(&x, &chance)| [x, 0.0, x, chance]);
            let mut panel = axis.panel("probability of being a locus").with(Mark::Segments(spikes.collect()).into());
            panel.y.limits = Some((0.0, 1.1));
            Ok(vec![
                panel.with(Layer::notes(best.iter().map(|&j| (axis.x[j], inclusion[j], self.names[j].to_string())))),
            ])
        })
    }

    fn derivation(&self, _: &mut Call) -> Result<Derivation> {
        let found = self.best.own_fit::<crate::model::linear::LinearFit>().comparison();
        let derivation = Derivation::new("find_loci")
            .with("_L", self.names.len())
            .with("_expected", self.expected)
            .with("is_exact", self.posterior.search.is_none());
        Ok(derivation.with("_q", found.q).with("_k", found.k))
    }

    fn table(&self, _: &Context) -> Result<Table> {
        let places = [("chr", self.subject.chromosome_column()), ("pos", self.subject.map().places.into())];
        Ok(Table::of(
            [("marker", Column::texts_from(self.names.iter().cloned()))]
                .into_iter()
                .chain(places)
                .chain([("inclusion", self.posterior.inclusion.clone().into())]),
        ))
    }
}
