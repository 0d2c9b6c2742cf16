//! What a file's genotype codes mean, and which kind of cross they come from.

use crate::data::Text;
use crate::error::{Error, Result, bail};
use crate::stats::genome::Kind;
use crate::stats::genome::call::*;

pub const MISSING_CODES: [&str; 8] = ["", "-", "NA", "N/A", "--", ".", "?", "NaN"];

/// Gives a code's call, or `None` if the code is not known.
pub type Reader = Box<dyn Fn(&str) -> Option<u8>>;

/// From the codes that the user lists.
pub fn listed(codes: &[Text], kind: Option<Kind>) -> Result<Reader> {
    let calls: &[u8] = match (codes.len(), kind) {
        (2, Some(kind)) if kind.is_inbred() => &[AA, BB],
        (2, None) => {
            bail!("two genotypes could be a backcross or inbred lines"; "say which with `type =`: \"backcross\", \"riself\", \"risib\" or \"dh\"")
        }
        (2..=5, _) => &[AA, AB, BB, NOT_BB, NOT_AA],
        _ => bail!("`genotypes` must list 2 to 5 codes: for AA, AB, BB, not BB and not AA"),
    };
    let pairs: Vec<(Text, u8)> = codes.iter().cloned().zip(calls.iter().copied()).collect();
    Ok(Box::new(move |code| {
        pairs
            .iter()
            .find(|(known, _)| known == code)
            .map(|(_, call)| *call)
            .or(MISSING_CODES.contains(&code).then_some(MISSING))
    }))
}

/// From the autosomes' codes with their counts, commonest first: A/H/B/C/D, or two letters.
pub fn conventional(seen: &[(&Text, usize)]) -> Reader {
    let letters = |code: &str| {
        <[char; 2]>::try_from(code.to_uppercase().chars().filter(|c| !"/|".contains(*c)).collect::<Vec<_>>()).ok()
    };
    let pairs: Vec<[char; 2]> = seen
        .iter()
        .filter(|(code, _)| !MISSING_CODES.contains(&code.as_str()) && !code.starts_with("not "))
        .map_while(|(code, _)| letters(code))
        .collect();
    let homozygous: Vec<char> = pairs.iter().filter(|[a, b]| a == b).map(|[a, _]| *a).collect();
    // The commonest heterozygote's spelling orders the alleles, except that a backcross's own comes first.
    let alleles = match (pairs.iter().find(|[a, b]| a != b), &homozygous[..]) {
        (Some(&[a, b]), &[only]) if only == b => Some([b, a]),
        (Some(&pair), _) => Some(pair),
        (None, &[a, b, ..]) => Some([a.min(b), a.max(b)]),
        _ => None,
    };
    let plain = move |code: &str| match (alleles, code.to_uppercase().as_str()) {
        _ if MISSING_CODES.contains(&code) => Some(MISSING),
        (Some(alleles), _) => letters(code)?
            .iter()
            .map(|letter| alleles.iter().position(|allele| allele == letter))
            .sum::<Option<usize>>()
            .map(|copies| 1 << copies),
        (None, "A") => Some(AA),
        (None, "H") => Some(AB),
        (None, "B") => Some(BB),
        (None, "C") => Some(NOT_AA),
        (None, "D") => Some(NOT_BB),
        _ => None,
    };
    // R/qtl writes a partial call as `not BB`.
    Box::new(move |code| match code.strip_prefix("not ") {
        Some(ruled_out) => plain(ruled_out).filter(|call| [AA, BB].contains(call)).map(|call| MISSING ^ call),
        None => plain(code),
    })
}

/// From how often each call occurs on the autosomes.
pub fn kind_of(counts: &[usize; 8]) -> Result<Kind> {
    let [aa, ab, bb] = [AA, AB, BB].map(|call| counts[call as usize] as f64);
    let ask = |doubt: &str, choices: &str| {
        Err(Error::new(format!("the kind of cross is not clear: {doubt}"))
            .hint(format!("say which with `type =`: {choices}")))
    };
    match aa + ab + bb {
        0.0 => {
            ask("the autosomes have no complete genotypes", "\"backcross\", \"f2\", \"riself\", \"risib\" or \"dh\"")
        }
        all if ab < 0.2 * all => {
            ask("nearly all genotypes are homozygous, as in any inbred lines", "\"riself\", \"risib\" or \"dh\"")
        }
        _ if aa.min(bb) == 0.0 => Ok(Kind::Backcross),
        all if aa.min(bb) < 0.05 * all => {
            ask("one homozygote is rare, which could be an error in a backcross", "\"backcross\" or \"f2\"")
        }
        _ => Ok(Kind::F2),
    }
}

/// The first of the codes that stands for each of AA, AB and BB. A genotype with none gets a usual one that is free.
pub fn spellings(codes: &[(Text, u8)]) -> [Text; 3] {
    let first = |wanted: u8| codes.iter().find(|(_, call)| *call == wanted).map(|(code, _)| code.clone());
    let free = |usual: [&str; 2]| usual[usize::from(codes.iter().any(|(code, _)| code == usual[0]))].into();
    [(AA, ["AA", "BB"]), (AB, ["AB", "H"]), (BB, ["BB", "AA"])].map(|(call, usual)| first(call).unwrap_or(free(usual)))
}
