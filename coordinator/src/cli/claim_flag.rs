//! The flags that name properties and classes: `--claim`, `--properties` and `--instance-of`.

use itertools::Itertools;
use wikiparq_release::user_input::normal_id;

/// The conditions of one `--claim`, each as `P31:Q5,Q6256` or a bare property.
#[derive(Clone)]
pub(super) struct Conditions(pub(super) Vec<String>);

/// Splits `P31:Q5` into its property and the rest.
fn split(text: &str) -> Option<(String, &str)> {
    text.match_indices(':').find_map(|(at, _)| Some((normal_id(&text[..at])?, &text[at + 1..])))
}

pub(super) fn property(text: &str) -> Result<String, String> {
    match (split(text), normal_id(text)) {
        (Some((property, _)), _) => Err(format!(
            "give only a property, such as {property}. To choose entities by its value:  --claim {}",
            text.trim()
        )),
        (None, Some(id)) if id.starts_with('P') => Ok(id),
        (None, Some(id)) => Err(format!("{id} is not a property. For the instances of {id}:  --claim P31:{id}")),
        (None, None) => Err("give a property, such as P31; in --claim, values may follow, as in P31:Q5".into()),
    }
}

pub(super) fn class(text: &str) -> Result<String, String> {
    let class = split(text).filter(|(property, _)| property == "P31").map_or(text, |(_, class)| class);
    normal_id(class)
        .ok_or_else(|| "give a class, such as Q5. Only `release` can choose by another property, with --claim".into())
}

/// Parses one `--claim`. A value that has a property before it begins another condition.
pub(super) fn conditions(text: &str) -> Result<Conditions, String> {
    let mut conditions: Vec<(String, Vec<String>)> = Vec::new();
    let value =
        |text: &str| normal_id(text).ok_or_else(|| format!("{text:?} is not an id. Values are entities, as in P31:Q5"));
    for word in text.split(',') {
        match (split(word), conditions.last_mut()) {
            (Some((first, rest)), _) => conditions.push((property(&first)?, vec![value(rest)?])),
            (None, None) => conditions.push((property(word)?, Vec::new())),
            (None, Some((last, values))) => {
                // All of a property's values are of one type.
                let next = value(word)?;
                if values.first().is_none_or(|first| first.starts_with('P') != next.starts_with('P')) {
                    let before = spell(last, values);
                    return Err(match next.starts_with('P') {
                        true => format!(
                            "{next} cannot be a value here. For entities that have both:  --claim {before} --claim {next}"
                        ),
                        false => format!("put a colon between a property and its values, as in {last}:{next}"),
                    });
                }
                values.push(next);
            }
        }
    }
    if let Some(repeated) = conditions.iter().map(|(property, _)| property).duplicates().next() {
        return Err(format!(
            "{repeated} is given twice. For any of its values, list them after one colon; for all, repeat --claim"
        ));
    }
    Ok(Conditions(conditions.iter().map(|(property, values)| spell(property, values)).collect()))
}

fn spell(property: &str, values: &[String]) -> String {
    if values.is_empty() {
        property.to_owned()
    } else {
        format!("{property}:{}", values.iter().sorted().dedup().join(","))
    }
}
