//! Colours that stay distinct under the common kinds of colour blindness: Okabe and Ito's set.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Colour(pub u8, pub u8, pub u8);

pub const BLUE: Colour = Colour(0, 114, 178);
pub const RED: Colour = Colour(213, 94, 0);
pub const GREEN: Colour = Colour(0, 158, 115);
pub const ORANGE: Colour = Colour(230, 159, 0);
pub const BLACK: Colour = Colour(34, 34, 34);
pub const GREY: Colour = Colour(125, 125, 125);
pub const PALE: Colour = Colour(200, 200, 200);
pub const WHITE: Colour = Colour(255, 255, 255);

pub const NAMED: [(&str, Colour); 11] = [
    ("blue", BLUE),
    ("red", RED),
    ("green", GREEN),
    ("purple", Colour(204, 121, 167)),
    ("orange", ORANGE),
    ("sky", Colour(86, 180, 233)),
    ("black", BLACK),
    ("yellow", Colour(222, 208, 48)),
    ("grey", GREY),
    ("gray", GREY),
    ("white", WHITE),
];

impl Colour {
    pub fn nth(index: usize) -> Colour {
        NAMED[index % 9].1
    }

    /// A name, or `#rrggbb`.
    pub fn parse(text: &str) -> Option<Colour> {
        let hex = || u32::from_str_radix(text.strip_prefix('#').filter(|digits| digits.len() == 6)?, 16).ok();
        let named = NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, colour)| *colour);
        named.or_else(|| hex().map(u32::to_be_bytes).map(|[_, red, green, blue]| Colour(red, green, blue)))
    }
}

/// The colours of a heat map: pale to dark blue, or red to blue through white where the values change sign.
#[derive(Clone, Copy)]
pub struct Ramp {
    pub low: f64,
    pub high: f64,
}

impl Ramp {
    /// From the first shade to the last. Few shades let neighbouring cells merge, which keeps the file small.
    pub const STEPS: u8 = 48;

    pub fn over(values: &[f64]) -> Ramp {
        let finite = values.iter().filter(|x| x.is_finite());
        let (low, high) = finite.fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
        match (low, high) {
            _ if low > high => Ramp { low: 0.0, high: 1.0 },
            _ if low < -1e-9 * high && high > 0.0 => Ramp { low: low.min(-high), high: high.max(-low) },
            _ => Ramp { low, high },
        }
    }

    pub fn colour(self, value: f64) -> Colour {
        const RISING: [Colour; 4] = [Colour(250, 252, 255), Colour(150, 200, 232), BLUE, Colour(6, 36, 82)];
        const DIVERGING: [Colour; 5] =
            [Colour(140, 50, 0), Colour(235, 160, 100), WHITE, Colour(120, 180, 220), Colour(0, 70, 130)];
        let stops: &[Colour] = if self.low < 0.0 && self.low == -self.high { &DIVERGING } else { &RISING };
        let share = if self.high > self.low {
            (value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0)
        } else {
            0.5
        };
        let steps = f64::from(Ramp::STEPS);
        let place = (share.clamp(0.0, 1.0) * steps).round() / steps * (stops.len() - 1) as f64;
        let a = stops[place.floor() as usize];
        let b = stops[place.ceil() as usize];
        let mix = |a: u8, b: u8| (f64::from(a) + place.fract() * (f64::from(b) - f64::from(a))).round() as u8;
        if value.is_nan() { PALE } else { Colour(mix(a.0, b.0), mix(a.1, b.1), mix(a.2, b.2)) }
    }
}
