//! Keeps a value that was made before croft had a record, and that shows only hashed, cut or wrapped.
//!
//! The value itself is unknown, so its call gets a stand-in, and what the template makes of that is exchanged for the old text.

use std::collections::BTreeMap;
use std::ops::Range;

use super::earlier::Earlier;
use super::fields;
use super::formers::formers;
use super::generated::Place;
use crate::diagnostic::Diagnostic;
use crate::object::Object;

/// For each text that comes of a stand-in, the one that is kept in its place.
pub(super) type Substitutes = BTreeMap<String, String>;

/// `substitutes` has an entry for each call that may be a stand-in. It is empty if that call is new.
pub(super) fn learn(
    objects: &[Object],
    places: &[Place],
    earlier: &Earlier<'_>,
    substitutes: &mut BTreeMap<usize, Substitutes>,
) -> Result<(), String> {
    let new: Vec<_> = substitutes.iter().filter(|(_, known)| known.is_empty()).map(|(call, _)| *call).collect();
    for place in places {
        let (object, ranges) = (&objects[place.object], place.ranges());
        let Some(old) = earlier.text(object, &place.field)? else { continue };
        let is_recorded = earlier.knows(object, &place.field);
        for (former, (span, (call, _))) in
            formers(&place.text, &ranges, &old, &earlier.texts).into_iter().zip(&place.spans)
        {
            // A hash gets a new salt in each render.
            let is_open = if new.contains(call) { !is_recorded } else { is_a_hash(&place.text, span) };
            if let Some((former, known)) = former.zip(substitutes.get_mut(call))
                && is_open
                && !is_a_checksum(object, &place.text[span.clone()])
            {
                known.entry(place.text[span.clone()].to_owned()).or_insert(former);
            }
        }
    }
    Ok(())
}

/// Fails if a stand-in shows in a form that has no old text: git has changed what the value is wrapped with.
pub(super) fn substitute(
    objects: &mut [Object],
    places: &[Place],
    substitutes: &BTreeMap<usize, Substitutes>,
) -> Result<(), Diagnostic> {
    for Place { object, field, text, spans } in places {
        let object = &mut objects[*object];
        let (mut kept, mut copied) = (String::new(), 0);
        for (span, (call, _)) in spans {
            let Some(known) = substitutes.get(call).filter(|known| !known.is_empty() && span.start >= copied) else {
                continue;
            };
            let covering = known.iter().find_map(|(made, old)| {
                let mut starts = text.match_indices(made.as_str()).map(|(at, _)| at);
                Some((starts.find(|at| *at >= copied && *at < span.end && span.start < at + made.len())?, made, old))
            });
            match covering {
                Some((at, made, old)) => {
                    kept.extend([&text[copied..at], old]);
                    copied = at + made.len();
                }
                None if is_a_checksum(object, &text[span.clone()]) => {}
                None => return Err(cannot_keep(object, &field.pointer, "croft knows it only in the form that it had")),
            }
        }
        let (mut value, kept) = (object.value(), field.encode(kept + &text[copied..]));
        if let Some(place) = value.pointer_mut(&field.pointer) {
            *place = kept.parse::<i64>().ok().filter(|_| place.is_number()).map_or(kept.into(), Into::into);
        }
        *object = object.with_value(value)?;
    }
    Ok(())
}

pub(super) fn cannot_keep(object: &Object, pointer: &str, why: &str) -> Diagnostic {
    let message = format!("the generated value of {object} at {pointer} cannot be kept: {why}");
    Diagnostic::render(object.source().clone(), message, "set its present value in the chart's values")
}

/// Outside a Secret, a checksum is there to change with what it sums.
fn is_a_checksum(object: &Object, word: &str) -> bool {
    !fields::is_secret(object) && matches!(word.len(), 40 | 64) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_a_hash(text: &str, span: &Range<usize>) -> bool {
    text[..span.start].rsplit([' ', ':', '\n']).next().is_some_and(|word| word.contains("$2a$"))
}
