//! `polygenic`, and what `predict` and `cv` make of it.

use super::arguments::{self, Genotypes};
use super::kinship;
use crate::builtins::models::validation;
use crate::builtins::plots::chosen_panels;
use crate::error::{Result, bail, counted};
use crate::formula::Frame;
use crate::genetics::covariates;
use crate::genetics::kinship::polygenic::{Data, Polygenic};
use crate::genetics::kinship::reml::HIGHEST;
use crate::genetics::population::Population;
use crate::genetics::prediction::{HeldOut, values_for};
use crate::genetics::scan::is_binary;
use crate::lang::{Builtin, Call, Derivation, Fields, Object, Value, declare};
use crate::numeric::{describe, linalg};
use crate::render::Block;
use crate::render::plot::{Figure, Layer, Panel, colour};
use crate::runtime::Context;
use crate::table::number::{brief, decimals, from_log10, percent};
use crate::table::{Column, Names, Table, Text};

pub const BUILTINS: &[Builtin] = &[declare(
    "polygenic(x, trait, covariates?, kinship?)",
    "Heritability and genomic prediction (GBLUP) in a cross or panel, or as `polygenic(trait, G)`: relatives resemble \
     each other through many small effects. `kinship` may be a matrix of your own. Fields: h2, h2_interval, log10_bf \
     (against h² = 0), values (everyone's predicted genetic value, measured or not), reliability, effects (for each \
     marker), variances. `cv` gives the accuracy of prediction, and `predict(m, other)` the values in another panel.",
    "est_herit mixed.solve kin.blup gblup heritability greml",
    "polygenic(dataset(\"iron\"), \"spleen\", covariates = \"sex\")",
    polygenic,
)];

pub struct Heritability {
    genotypes: Genotypes,
    name: Text,
    ids: Names,
    data: Data,
    fit: Polygenic,
    /// Sentences on what the model holds.
    held: Vec<String>,
}

fn polygenic(call: &mut Call) -> Result<Value> {
    let (genotypes, traits) = Genotypes::with_traits(call)?;
    let (name, y) = arguments::single(&traits, "polygenic")?;
    let given = arguments::covariates(call, "covariates", genotypes.population(), y.len())?;
    let kinship = match call.value("kinship") {
        Value::Nothing => Some(kinship::of_markers(&genotypes, false, call)?),
        _ => kinship::option(call, &genotypes)?.filter(|kinship| !kinship.leaves_out),
    };
    let kinship = kinship.ok_or_else(|| call.mismatch("kinship", "\"all\" or a matrix"))?;
    let mut held = vec![format!("It uses the kinship {}.", kinship.description())];
    held.extend(covariates::described("Covariates", &given));
    held.extend(is_binary(&y).then(|| "The trait is 0 or 1, and h² is on that scale, not the liability's.".into()));
    let ids = genotypes.individuals().1.unwrap_or_else(|| Names::numbered("", y.len()));
    let data = Data::new(y, covariates::columns(&given), &kinship)?;
    drop(kinship);
    let fit = data.fit(&data.rows(), &call.interp.context)?;
    Ok(Value::object(Heritability { genotypes, name, ids, data, fit, held }))
}

impl Heritability {
    fn interval(&self) -> [f64; 2] {
        self.fit.likelihood().interval(self.fit.h2)
    }

    fn by_id(&self, values: Vec<f64>) -> Value {
        Value::named(values, self.ids.clone())
    }

    /// The trait less the covariates' part.
    fn adjusted(&self) -> Vec<f64> {
        self.data.y.iter().zip(self.fit.fixed_part(&self.data)).map(|(y, fixed)| y - fixed).collect()
    }

    /// `predict(m, new)`
    pub fn predict(&self, call: &Call) -> Result<Value> {
        let context = &call.interp.context;
        if !call.has("new") {
            return Ok(self.by_id(self.fit.values.clone()));
        }
        let value = call.value("new");
        let (Some(other), Genotypes::Population(fitted, reading)) = (value.downcast::<Population>(), &self.genotypes)
        else {
            bail!("a polygenic model predicts from one cross or panel to another, matching the markers by name";
                "for a matrix, make panels with `panel`, or fit everyone together with NA for the unmeasured");
        };
        let values = values_for(other, fitted, &self.fit.marker_effects(&self.data, context)?, *reading, context)?;
        Ok(Value::named(values, other.ids.clone()))
    }

    /// `cv(m, folds)`
    pub fn cv(&self, call: &Call) -> Result<Value> {
        let mut y = vec![f64::NAN; self.data.y.len()];
        self.fit.rows.iter().for_each(|&row| y[row] = self.data.y[row]);
        let frame = Frame::new(y.len(), Vec::new(), Some(arguments::response(self.name.clone(), y))).complete()?;
        let folds = validation::folds(call, &frame)?;
        let found = HeldOut::of(&self.data, &folds, &call.interp.context)?;
        let ids = self.ids.take(&self.fit.rows);
        Ok(Value::object(Accuracy { name: self.name.clone(), ids, h2: self.fit.h2, folds: folds.labels(), found }))
    }

    fn likelihood_panel(&self) -> Panel {
        let likelihood = self.fit.likelihood();
        let top = likelihood.at(self.fit.h2);
        let grid = describe::linspace(0.0, HIGHEST, 200);
        let curve: Vec<f64> = grid.iter().map(|&h2| (likelihood.at(h2) - top).exp()).collect();
        let [low, high] = self.interval();
        let inside: Vec<usize> = (0..grid.len()).filter(|&i| (low..=high).contains(&grid[i])).collect();
        let band =
            Layer::band(describe::take(&grid, &inside), vec![0.0; inside.len()], describe::take(&curve, &inside));
        let layers =
            [band.coloured(colour::BLUE).labelled("95% interval"), Layer::line(grid, curve).coloured(colour::BLUE)];
        Panel::new("heritability, h²", "likelihood, over its best").with_all(layers)
    }
}

impl Object for Heritability {
    fn type_name(&self) -> &'static str {
        "polygenic model"
    }

    fn fields(&self, fields: &mut Fields) {
        let Polygenic { h2, variance, rows, values, .. } = &self.fit;
        fields.add("h2", || *h2);
        fields.add("h2_interval", || self.interval().to_vec());
        fields.try_add("log10_bf", |_| self.fit.likelihood().log10_bayes_factor());
        fields.add("values", || self.by_id(values.clone()));
        fields.try_add("reliability", |context| Ok(self.by_id(self.fit.reliability(&self.data, context)?)));
        fields.try_add("effects", |context| {
            self.fit.marker_effects(&self.data, context).map(|markers| Value::named(markers.effects, markers.names))
        });
        let parts = || ["genetic", "residual"].into_iter().collect::<Names>();
        fields.add("variances", || Value::named(vec![h2 * variance, (1.0 - h2) * variance], parts()));
        let fitted =
            || self.fit.fixed_part(&self.data).iter().zip(values).map(|(fixed, value)| fixed + value).collect();
        fields.add("fitted", || self.by_id(fitted()));
        fields
            .add("residuals", || self.by_id(self.adjusted().iter().zip(values).map(|(y, value)| y - value).collect()));
        fields.add("n", || rows.len());
    }

    fn show(&self, _: &Context) -> Result<Vec<Block>> {
        let Polygenic { h2, variance, rows, .. } = &self.fit;
        let [low, high] = self.interval().map(|end| decimals(end, 2));
        let log10_bf = self.fit.likelihood().log10_bayes_factor()?;
        let answer = format!(
            "Genes explain {} of the variation in {}{}: h² = {}, with a 95% interval from {low} to {high}.",
            percent(*h2),
            self.name,
            if self.data.covariates.is_empty() { "" } else { " that the covariates leave" },
            decimals(*h2, 2)
        );
        let figures = format!(
            "The data favour {} by {} to 1 (log₁₀ BF = {}). The genetic sd is {}, and the noise's {}.",
            if log10_bf > 0.0 { "some heritability over none" } else { "no heritability over some" },
            from_log10(log10_bf.abs()),
            decimals(log10_bf, 2),
            brief((h2 * variance).sqrt()),
            brief(((1.0 - h2) * variance).sqrt())
        );
        let advice = "Whatever else relatives share, such as a cage, counts as genetic unless it is a covariate. \
            `m.values` predicts each individual's genetic value, and `cv(m)` tells how well.";
        let title = format!("Polygenic model of {} ({})", self.name, counted(rows.len(), "individual"));
        let paragraphs = [figures, self.held.join(" "), advice.into()].map(Block::Text);
        Ok([Block::Heading(title), Block::Answer(answer)].into_iter().chain(paragraphs).collect())
    }

    fn plot(&self, call: &mut Call) -> Result<Figure> {
        chosen_panels(call, &["likelihood", "values"], 2, |kind, _| {
            let [x, y] = [&self.fit.values, &self.adjusted()].map(|all| describe::take(all, &self.fit.rows));
            let values =
                Panel::new("predicted genetic value", format!("{}, adjusted", self.name)).with(Layer::points(x, y));
            Ok(vec![if kind == "values" { values } else { self.likelihood_panel() }])
        })
    }

    fn derivation(&self, _: &mut Call) -> Result<Derivation> {
        let rows = &self.fit.rows;
        let likelihood = self.fit.likelihood();
        let (kinship, size) = crate::genetics::kinship::centred_on(&self.data.products, rows)?;
        let grid: Vec<f64> = (0..2000).map(|i| (f64::from(i) + 0.5) / 2000.0 * HIGHEST).collect();
        let none = likelihood.at(0.0);
        Ok(Derivation::new("polygenic")
            .with("response", self.name.clone())
            .with("_ids", &self.ids.take(rows))
            .with("_K", kinship / size)
            .with("_r", describe::take(&self.adjusted(), rows))
            .with("_weights", linalg::combine(rows.len(), &[&self.fit.weights], &[size]))
            .with("_values", describe::take(&self.fit.values, rows))
            .with("_gains", grid.iter().map(|&h2| likelihood.at(h2) - none).collect::<Vec<f64>>())
            .with("_grid", grid))
    }

    fn table(&self, context: &Context) -> Result<Table> {
        Ok(Table::of([
            ("id", Column::texts_from(self.ids.iter().cloned())),
            ("observed", self.data.y.clone().into()),
            ("value", self.fit.values.clone().into()),
            ("reliability", self.fit.reliability(&self.data, context)?.into()),
        ]))
    }
}

struct Accuracy {
    name: Text,
    ids: Names,
    h2: f64,
    folds: Vec<f64>,
    found: HeldOut,
}

impl Accuracy {
    fn rmse(&self) -> f64 {
        (self.found.press() / self.ids.len() as f64).sqrt()
    }
}

impl Object for Accuracy {
    fn type_name(&self) -> &'static str {
        "cross-validation"
    }

    fn fields(&self, fields: &mut Fields) {
        fields.add("accuracy", || self.found.accuracy());
        fields.add("predicted", || Value::named(self.found.predicted(), self.ids.clone()));
        fields.add("values", || Value::named(self.found.values.clone(), self.ids.clone()));
        fields.add("press", || self.found.press());
        fields.add("rmse", || self.rmse());
    }

    fn show(&self, _: &Context) -> Result<Vec<Block>> {
        let title = format!("Genomic prediction of {}, in {} folds", self.name, describe::range(&self.folds).1);
        let answer = format!(
            "For individuals that the model had not seen, the predicted genetic value has a correlation of {} with \
             the trait.",
            decimals(self.found.accuracy(), 2)
        );
        let text = format!(
            "The true genetic values would reach √h² = {}. A prediction's typical error is {}. Relatives of those left \
             out stay in the fit; for strangers, give each family a fold with `folds =`.",
            decimals(self.h2.sqrt(), 2),
            brief(self.rmse())
        );
        Ok(vec![Block::Heading(title), Block::Answer(answer), Block::Text(text)])
    }

    fn plot(&self, _: &mut Call) -> Result<Figure> {
        let panel = Panel::new("genetic value, predicted from the other folds", format!("{}, adjusted", self.name));
        Ok(panel.with(Layer::points(self.found.values.clone(), self.found.adjusted())).into())
    }

    fn derivation(&self, _: &mut Call) -> Result<Derivation> {
        Ok(Derivation::new("genomic_accuracy").with("_adjusted", self.found.adjusted()).with("_h2", self.h2))
    }

    fn table(&self, _: &Context) -> Result<Table> {
        Ok(Table::of([
            ("id", Column::texts_from(self.ids.iter().cloned())),
            ("fold", self.folds.clone().into()),
            ("observed", self.found.observed.clone().into()),
            ("predicted", self.found.predicted().into()),
            ("value", self.found.values.clone().into()),
        ]))
    }
}
