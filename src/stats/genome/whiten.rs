//! The small symmetric systems that arise at each position: at most three effects.

pub const MOST_EFFECTS: usize = 3;

pub type Small = [[f64; MOST_EFFECTS]; MOST_EFFECTS];

/// The inverse W of a Cholesky factor of S, so that uᵀS⁻¹u = ‖Wu‖².
#[derive(Clone, Copy, Default)]
pub struct Whitener(pub Small);

impl Whitener {
    /// From S's lower triangle. An effect whose pivot is not above its `floor` depends on the others, and gets a row of zeros.
    #[inline(always)]
    pub fn new(k: usize, s: &Small, floors: [f64; MOST_EFFECTS]) -> Whitener {
        let mut w = Small::default();
        for a in 0..k {
            let (mut row, mut pivot) = ([0.0; MOST_EFFECTS], s[a][a]);
            row[a] = 1.0;
            for (b, earlier) in w[..a].iter().enumerate() {
                let shared: f64 = (0..=b).map(|c| earlier[c] * s[a][c]).sum();
                pivot -= shared * shared;
                (0..=b).for_each(|c| row[c] -= shared * earlier[c]);
            }
            let scale = if pivot > floors[a] { 1.0 / pivot.sqrt() } else { 0.0 };
            w[a] = row.map(|entry| entry * scale);
        }
        Whitener(w)
    }

    #[inline(always)]
    pub fn apply(&self, u: [f64; MOST_EFFECTS]) -> [f64; MOST_EFFECTS] {
        self.0.map(|row| row[0] * u[0] + row[1] * u[1] + row[2] * u[2])
    }

    /// uᵀS⁻¹u
    #[inline(always)]
    pub fn explained(&self, u: [f64; MOST_EFFECTS]) -> f64 {
        self.apply(u).iter().map(|z| z * z).sum()
    }

    /// S⁻¹u
    pub fn solve(&self, u: [f64; MOST_EFFECTS]) -> [f64; MOST_EFFECTS] {
        let z = self.apply(u);
        std::array::from_fn(|c| (0..MOST_EFFECTS).map(|a| self.0[a][c] * z[a]).sum())
    }

    pub fn is_full_rank(&self, k: usize) -> bool {
        (0..k).all(|a| self.0[a][a] > 0.0)
    }
}
