//! A program's output as objects.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::sops;
use crate::diagnostic::{Diagnostic, Source};
use crate::file::{self, Dialect};
use crate::loader::Contents;
use crate::object::Object;

/// `locate` gives the best source for a line of the output, and for the object that starts there, if one does.
pub(super) fn read(
    output: &[u8],
    dialect: Dialect,
    locate: &dyn Fn(Option<u32>, Option<&Object>) -> Source,
) -> Result<Contents, Vec<Diagnostic>> {
    let relocate = |diagnostic: &mut Diagnostic| {
        if let Some(line) = diagnostic.source.line {
            diagnostic.message = format!("on line {line} of the rendered output, {}", diagnostic.message);
        }
        diagnostic.source = locate(diagnostic.source.line, None);
        diagnostic.column = None;
    };
    let anywhere = Source::file("");
    let mut loaded = file::parse(output, &anywhere, dialect).into_result(&anywhere).map_err(|mut errors| {
        errors.iter_mut().for_each(relocate);
        errors
    })?;
    loaded.skipped.clear();
    // To render nothing is the renderer's own word.
    loaded.gaps.retain(|gap| gap.source.line.is_some());
    loaded.gaps.iter_mut().for_each(|gap| gap.source = locate(gap.source.line, None));
    loaded.warnings.iter_mut().for_each(relocate);
    for object in &mut loaded.objects {
        object.provenance_mut().source = locate(object.source().line, Some(object));
        if embeds_encrypted_file(object) {
            return Err(file::still_encrypted(object.source().clone()).into());
        }
    }
    Ok(loaded)
}

/// Whether a generator or a template has put a whole file in a Secret or a ConfigMap without decrypting it.
fn embeds_encrypted_file(object: &Object) -> bool {
    let (encoded, plain) = match object.kind() {
        "Secret" => ("data", "stringData"),
        "ConfigMap" => ("binaryData", "data"),
        _ => return false,
    };
    let secret = object.value();
    let texts = |key| secret.get(key).and_then(Value::as_object).into_iter().flatten().filter_map(|(_, v)| v.as_str());
    let decoded = texts(encoded).filter_map(|text| STANDARD.decode(text).ok());
    decoded.chain(texts(plain).map(Vec::from)).any(|bytes| sops::is_encrypted(&bytes))
}
