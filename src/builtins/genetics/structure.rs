//! `pca` of a cross or a panel.

use crate::builtins::plots::{chosen_panels, groups};
use crate::error::{Result, counted};
use crate::genetics::kinship::structure::Structure;
use crate::genetics::population::Population;
use crate::lang::{Call, Derivation, Fields, Object, Value};
use crate::numeric::{describe, linalg};
use crate::render::plot::{Figure, Layer, Panel, parts};
use crate::render::{Block, Grid};
use crate::runtime::Context;
use crate::table::number::{brief, percent};
use crate::table::{Column, Matrix, Names, Table};

struct Components {
    population: Population,
    found: Structure,
}

pub fn pca(population: &Population, context: &Context) -> Result<Value> {
    let found = Structure::of(&population.kinship(population.usual_reading(), false, context)?, context)?;
    Ok(Value::object(Components { population: population.clone(), found }))
}

impl Components {
    fn names(&self) -> Names {
        Names::numbered("PC", self.found.sd.len())
    }

    fn scores(&self) -> Matrix {
        Matrix::from(self.found.scores.clone()).named(self.population.ids.clone(), self.names())
    }
}

impl Object for Components {
    fn type_name(&self) -> &'static str {
        "set of components"
    }

    fn fields(&self, fields: &mut Fields) {
        fields.add("sd", || Value::named(self.found.sd.clone(), self.names()));
        fields.add("explained", || Value::named(self.found.explained.clone(), self.names()));
        fields.add("scores", || self.scores());
    }

    fn show(&self, _: &Context) -> Result<Vec<Block>> {
        let Structure { sd, explained, .. } = &self.found;
        let count = self.population.ids.len();
        let grid = Grid::default()
            .left("component", self.names().iter())
            .right("sd", sd.iter().map(|&sd| brief(sd)))
            .right("explained", explained.iter().map(|&share| percent(share)));
        let answer = format!(
            "The first component holds {} of the genotypes' variation, {} times the mean of them all.",
            percent(explained[0]),
            crate::table::number::significant(explained[0] * (count - 1) as f64, 2)
        );
        let advice = "Components that stand well above the rest are subpopulations or large families. \
            `plot(m, by = ...)` colours the individuals. A scan's kinship already allows for them.";
        let title = format!("Principal components of the autosomes of {}", counted(count, "individual"));
        Ok(vec![Block::Heading(title), Block::Answer(answer), Block::Grid(grid.at_most(8)), Block::Text(advice.into())])
    }

    fn plot(&self, call: &mut Call) -> Result<Figure> {
        let Structure { explained, scores, .. } = &self.found;
        chosen_panels(call, &["scores", "explained"], 2, |kind, call| {
            if kind == "explained" {
                let points = Layer::points(describe::counting(explained.len()), explained.clone());
                return Ok(vec![Panel::new("component", "share of the variation").with(points)]);
            }
            let shown = [0, 1.min(explained.len() - 1)];
            let [x, y] = shown.map(|j| linalg::column(scores, j).to_vec());
            let [across, up] = shown.map(|j| format!("PC{} ({})", j + 1, percent(explained[j])));
            Ok(vec![Panel::new(across, up).with_all(match groups(call, x.len())? {
                Some(by) => parts::by_group(&x, &y, &by, Layer::points),
                None => vec![Layer::points(x, y)],
            })])
        })
    }

    fn derivation(&self, call: &mut Call) -> Result<Derivation> {
        let context = &call.interp.context;
        let products = self.population.kinship(self.population.usual_reading(), false, context)?.products()?;
        Ok(Derivation::new("structure").with("_products", products).with("id", self.population.ids[0].clone()))
    }

    fn table(&self, _: &Context) -> Result<Table> {
        let scores = self.scores();
        let names = self.names();
        let columns = names.iter().zip(scores.columns()).map(|(name, scores)| (name.as_str(), scores.to_vec().into()));
        Ok(Table::of([("id", Column::texts_from(self.population.ids.iter().cloned()))].into_iter().chain(columns)))
    }
}
